"""A round robin: every agent against a table of every other, saved as it goes."""

import dataclasses
import hashlib
import itertools
import json
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ludo_agents.arena.deals import fresh_seed, match_key
from ludo_agents.arena.entrants import Entrant
from ludo_agents.arena.match import MAX_GAMES, Match, Report, play_match
from ludo_agents.arena.results import MatchResult
from ludo_agents.leagues.ratings import Pairing
from ludo_agents.leagues.standings import Standings
from ludo_agents.leagues.state import LeagueState
from ludo_agents.parallel.copies import own_modules
from ludo_agents.parallel.jobs import running
from ludo_agents.scripted import ScriptedBot
from ludo_agents.search.expectimax import Search, SearchAgent
from ludo_env.errors import LudoError
from ludo_env.files.storage import check_writable
from ludo_env.files.validation import whole_number
from ludo_env.rules import Rules, stored_form

MAX_AGENTS = 32
REFERENCE = "hard"
STATE_FILE = "state.json"

_SAVE_SECONDS = 2
_SAMPLE_GAMES = 96


@dataclass(frozen=True)
class _Matches:
    by_pairing: dict[Pairing, Match]

    def play(self, job: tuple[Pairing, range]) -> MatchResult:
        return self.by_pairing[job[0]].play(job[1])


class League:
    """Hard joins as the reference if it is not among the entrants. `games` is for each match."""

    def __init__(
        self, entrants: Mapping[str, Entrant], rules: Rules, games: int, seed: int | None
    ) -> None:
        self._entrants = dict(entrants)
        self._entrants.setdefault(REFERENCE, Entrant(ScriptedBot(REFERENCE)))
        if not 2 <= len(self._entrants) <= MAX_AGENTS:
            raise LudoError(f"a league needs from 1 to {MAX_AGENTS - 1} agents beside {REFERENCE}")
        self._rules = rules
        self._games = whole_number("games", games, 1, MAX_GAMES)
        self._seed = seed
        self._setup = {
            "agents": list(self._entrants),
            "fingerprints": [_fingerprint(entrant, rules) for entrant in self._entrants.values()],
            "rules": stored_form(rules),
            "games": games,
        }

    @property
    def name(self) -> str:
        """The same for the same league, so that its folder can be found again."""
        return f"league-{_digest([self._setup, self._seed])[:8]}"

    def play(
        self,
        folder: Path,
        workers: int | None = None,
        ray: str | None = None,
        report: Report | None = None,
    ) -> Standings:
        """Play the games that the state in `folder` lacks."""
        path = folder / STATE_FILE
        check_writable(path)
        state = self._state_at(path)
        state.save(path)
        matches = self._matches(state.seed)
        jobs = (
            (pairing, chunk)
            for pairing, match in matches.items()
            for chunk in match.chunks(self._games, start=state.results[pairing].games)
        )
        isolated = any(match.isolated for match in matches.values())
        saved = time.monotonic()
        try:
            with running(_Matches(matches).play, jobs, workers, ray, isolated=isolated) as results:
                for (pairing, _), result in results:
                    state.results[pairing] += result
                    if time.monotonic() > saved + _SAVE_SECONDS:
                        state.save(path)
                        saved = time.monotonic()
                    if report:
                        report(state.games / (self._games * len(matches)))
        finally:
            state.save(path)
        names = list(self._entrants)
        return Standings(names, names.index(REFERENCE), self._rules, state.seed, state.results)

    def _pairings(self) -> list[Pairing]:
        """With two seats, a match already shows both of its sides."""
        pairs = itertools.combinations if self._rules.players == 2 else itertools.permutations
        return [(a, b) for a, b in pairs(range(len(self._entrants)), 2)]

    def _matches(self, seed: int) -> dict[Pairing, Match]:
        entrants = list(self._entrants.values())
        return {
            (a, b): Match(entrants[a], entrants[b], self._rules, match_key(seed, "league", number))
            for number, (a, b) in enumerate(self._pairings())
        }

    def _state_at(self, path: Path) -> LeagueState:
        empty = dict.fromkeys(self._pairings(), MatchResult.empty(self._rules.players))
        if not path.exists():
            seed = fresh_seed() if self._seed is None else self._seed
            return LeagueState(self._setup, seed, empty)
        state = LeagueState.load(path)
        if difference := self._difference(state):
            raise LudoError(f"{path.parent} holds a league {difference}: pick another --out")
        if state.results.keys() != empty.keys() or not all(
            len(result.games_by_seat) == self._rules.players and 0 <= result.games <= self._games
            for result in state.results.values()
        ):
            raise LudoError(f"{path} is damaged: its matches are not those of its league")
        return state

    def _difference(self, state: LeagueState) -> str | None:
        wording = {
            "agents": "of other agents",
            "rules": "under other rules",
            "games": "of another length",
            "fingerprints": "whose agents have changed since",
        }
        for field, words in wording.items():
            if state.setup.get(field) != self._setup[field]:
                return words
        return None if self._seed in (None, state.seed) else f"with the seed {state.seed}"


def _fingerprint(entrant: Entrant, rules: Rules) -> str:
    """Changes when an agent is retrained or edited, so that old games never mix with new ones.

    Ours are known by how they play a few games. A user's may be slow, so its source stands for it.
    """
    agent, depth = entrant.shared, None
    if agent is None:
        modules = [sys.modules.get(entrant.module), *own_modules()]
        files = {Path(getattr(module, "__file__", None) or "") for module in modules}
        return _digest(sorted(file.read_bytes().hex() for file in files if file.is_file()))
    if isinstance(agent, SearchAgent):
        depth = agent.search.depth
        agent = SearchAgent(agent.name, Search(agent.search.leaf, 0))
    sample = play_match(agent, ScriptedBot(REFERENCE), rules, _SAMPLE_GAMES, 0, purpose="pilot")
    return _digest([depth, dataclasses.astuple(sample)])


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
