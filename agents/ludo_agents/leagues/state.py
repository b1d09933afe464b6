"""How far a league has got. A match's games are counted in order, so its result says that."""

import json
import os
import sysconfig
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ludo_agents.arena.entrants import Entrant
from ludo_agents.arena.referee import Conduct, Limits
from ludo_agents.arena.results import MatchResult
from ludo_agents.builtin import champion
from ludo_agents.leagues.migrations import migrated, played_alike
from ludo_agents.leagues.ratings import SharedWins
from ludo_agents.loading.fingerprints import file_digest
from ludo_env.errors import LudoError, located
from ludo_env.files.reading import parse_json, read_text
from ludo_env.files.storage import cache_folder, write_atomically
from ludo_env.files.validation import check_version
from ludo_env.rules import Rules, checked_rules

FORMAT_VERSION = 3
STATE_FILE = "state.json"

_MOST_MATCHES = 50_000  # Above this, those of agents that have left are dropped.
_MOST_FILES = 1000  # For one agent.
_MAX_BYTES = 2**30  # Room for twice that many, with faults in each.


@dataclass
class Disqualification:
    reason: str
    conduct: Conduct


@dataclass
class EntrantState:
    """Who played under a name. Its games hold for as long as all of this is the same."""

    fingerprint: str
    limits: Limits | None  # None for one of ours, which has none.
    files: dict[str, str] = field(default_factory=dict)  # What it read as it played, with hashes.
    disqualified: Disqualification | None = None

    def note_files(self, paths: Iterable[str]) -> None:
        installed = _installed()
        new = {path for path in paths if path not in self.files and not path.startswith(installed)}
        if len(self.files) + len(new) > _MOST_FILES:
            self.fingerprint = ""  # No agent has this one, so its games are played again.
        else:
            self.files |= {path: file_digest(path) for path in sorted(new)}


@dataclass
class MatchState:
    agents: tuple[str, ...]
    number: int  # Which of the seed's matches it is.
    result: MatchResult  # Of the first agent.
    conduct: dict[int, Conduct] = field(default_factory=dict)  # Of users' agents, by their place.
    shared_wins: SharedWins | None = None  # If every seat has another agent.


@dataclass
class LeagueState:
    rules: dict[str, Any]
    games: int
    mixed: bool
    seed: int
    champion: str = champion.NEWEST  # What the plain name stood for when the league began.
    entrants: dict[str, EntrantState] = field(default_factory=dict)  # Those that have left too.
    matches: list[MatchState] = field(default_factory=list)

    def difference(self, rules: Rules, games: int, mixed: bool, seed: int | None) -> str | None:
        """Why its games cannot count towards a league with these settings."""
        differences = {
            "under other rules": checked_rules(self.rules) != rules,
            "of another length": self.games != games,
            "that is seated in the other way, mixed or head to head": self.mixed != mixed,
            f"with the seed {self.seed}": seed not in (None, self.seed),
        }
        return next((words for words, differs in differences.items() if differs), None)

    def enter(self, entrant: Entrant, fingerprint: str, limits: Limits) -> None:
        """Empty the matches under its name, unless it is known to be the same agent as before."""
        name, applied = entrant.name, None if entrant.is_ours else limits
        old = self.entrants.get(name)
        if old and played_alike(old.fingerprint, entrant, checked_rules(self.rules)):
            old.fingerprint, old.limits = fingerprint, applied and old.limits
        is_same = old and (old.fingerprint, old.limits) == (fingerprint, applied)
        if old and is_same and all(file_digest(path) == was for path, was in old.files.items()):
            return
        self.entrants[name] = EntrantState(fingerprint, applied)
        for match in self.matches:
            if name in match.agents:
                match.result = MatchResult.empty(len(match.result.games_by_seat))
                match.conduct, match.shared_wins = {}, None

    def make_room(self, present: Collection[str]) -> None:
        if len(self.matches) > _MOST_MATCHES:
            self.matches = [each for each in self.matches if set(each.agents) <= set(present)]
            self.entrants = {name: self.entrants[name] for name in present}

    def save(self, path: Path) -> None:
        data = _adapter().dump_python(self)
        write_atomically(path, json.dumps({"version": FORMAT_VERSION} | data) + "\n")

    @classmethod
    def load(cls, path: Path) -> "LeagueState":
        text = read_text(path, min(path.stat().st_size, _MAX_BYTES))
        with located(path):
            data = parse_json(text, _MAX_BYTES)
            version = check_version(data, FORMAT_VERSION, required=True)
            try:
                state: LeagueState = _adapter().validate_python(migrated(data, version))
                seats = checked_rules(state.rules).players
                if all(state._is_sound(match, seats) for match in state.matches):
                    if version < FORMAT_VERSION:  # It may hold games that can no longer count.
                        write_atomically(path.with_stem(f"state-v{version}"), text)
                    return state
            except (ValueError, LookupError, TypeError):
                pass
            raise LudoError("damaged, or not the state of a league")

    def _is_sound(self, match: MatchState, seats: int) -> bool:
        fits = match.shared_wins is not None or match.result.games <= self.games
        return len(match.result.games_by_seat) == seats and match.result.games >= 0 and fits


def _installed() -> tuple[str, ...]:
    """Folders of libraries and compiled kernels, which are too many to hash and no agent's own."""
    libraries = (sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))
    return tuple(f"{folder}{os.sep}" for folder in (*libraries, cache_folder()))


def _adapter() -> Any:
    import pydantic  # Slow to import, and only a league with a folder needs it.

    return pydantic.TypeAdapter(LeagueState)
