"""A league's `state.json`: who has played, how far each match has got, and what may be reused."""

import functools
import json
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ludo_agents.arena.ratings import SharedWins
from ludo_agents.arena.referee import Conduct
from ludo_agents.arena.statistics import MatchResult
from ludo_agents.builtin import FIRST_CHAMPION, NEWEST_CHAMPION
from ludo_agents.loading.names import Identity, digest, versioned_name
from ludo_env.errors import LudoError, located
from ludo_env.files.reading import parse_json, read_text
from ludo_env.files.storage import write_atomically
from ludo_env.files.validation import check_version
from ludo_env.rules import Rules, checked_rules, teams_of

FORMAT_VERSION = 4
STATE_FILE = "state.json"

_MOST_MATCHES = 50_000  # Above this, those of agents that have left are dropped.
_MAX_BYTES = 2**30  # Enough for twice that many, with faults in each.


@dataclass
class Limits:
    """The options that change how a user's agent fares."""

    on_fault: str
    move_time: float | None


@dataclass
class Disqualification:
    reason: str
    conduct: Conduct


@dataclass
class EntrantState:
    """Who played under a name."""

    key: str | None  # Of its `Identity`.
    limits: Limits | None  # None if it runs no user's code, and so has no limits.
    disqualified: Disqualification | None = None

    def why_play_again(self, identity: Identity, limits: Limits | None, reuse: bool) -> str | None:
        """Why its games cannot count for the agent that now has its name, or None if they can."""
        if identity.key is None:
            return "an object cannot be compared with the one that played before"
        if self.key is None:
            return "the folder does not record what played before"
        if self.key != identity.key:
            return "the agent or its file has changed"
        if self.limits != limits:
            return "the move time or the handling of faults has changed"
        if not identity.matches(self.key, reuse):
            return (
                "a user's code can change in ways that its file does not show. If only the named "
                "files can have changed, give --reuse (in Python, reuse=True)"
            )
        return None


@dataclass
class MatchState:
    """Its games are counted in order, so its result also says how far it has got."""

    agents: tuple[str, ...]
    number: int  # Which of the seed's matches it is.
    result: MatchResult  # Of the first agent.
    conduct: dict[int, Conduct] = field(default_factory=dict)  # Of users' agents, by their index.
    shared_wins: SharedWins | None = None  # If every seat has another agent.


@dataclass
class LeagueState:
    rules: dict[str, Any]
    games: int
    mixed: bool
    seed: int
    champion: str = NEWEST_CHAMPION  # What the plain name stood for when the league began.
    entrants: dict[str, EntrantState] = field(default_factory=dict)  # Those that have left too.
    matches: list[MatchState] = field(default_factory=list)

    @property
    def sides(self) -> int:
        """How many players or teams there are in a game."""
        return len(set(teams_of(checked_rules(self.rules))))

    @functools.cached_property
    def has_mixed_seats(self) -> bool:
        """With two sides, a mixed league is the same as any other."""
        return self.mixed and self.sides > 2

    def difference(self, rules: Rules, games: int, mixed: bool, seed: int | None) -> str | None:
        """Why its games cannot count towards a league with these settings."""
        if checked_rules(self.rules) != rules:
            return "under other rules"
        if self.games != games:
            return "of another length"
        if self.mixed != mixed:
            return "that is seated in the other way, mixed or head to head"
        if seed not in (None, self.seed):
            return f"with the seed {self.seed}"
        return None

    def enter(
        self, name: str, identity: Identity, limits: Limits | None, reuse: bool
    ) -> str | None:
        """Record who plays under a name. If that drops its earlier games, return the reason."""
        earlier = self.entrants.get(name)
        reason = earlier.why_play_again(identity, limits, reuse) if earlier else None
        if earlier and not reason:
            return None
        self.entrants[name] = EntrantState(identity.key, limits)
        for match in self.matches:
            if name in match.agents:  # It keeps its number, and so its dice.
                match.result = MatchResult.empty(len(match.result.games_by_seat))
                match.conduct = {}
                match.shared_wins = None
        return reason

    def drop_absent_if_full(self, present: Collection[str]) -> None:
        if len(self.matches) > _MOST_MATCHES:
            self.matches = [each for each in self.matches if set(each.agents) <= set(present)]
            self.entrants = {name: self.entrants[name] for name in present}

    def save(self, path: Path) -> None:
        data = _adapter().dump_python(self)
        write_atomically(path, json.dumps({"version": FORMAT_VERSION} | data) + "\n")

    @classmethod
    def load(cls, path: Path) -> "LeagueState":
        """Read a state of any version. An old one is also kept as it is, under another name."""
        text = read_text(path, min(path.stat().st_size, _MAX_BYTES))
        with located(path):
            data = parse_json(text, _MAX_BYTES)
            version = check_version(data, FORMAT_VERSION, required=True)
            try:
                state: LeagueState = _adapter().validate_python(_migrated(data, version))
                is_sound = state._is_sound()
            except (ValueError, LookupError, TypeError, AttributeError):
                is_sound = False
            if not is_sound:
                raise LudoError("damaged, or not the state of a league")
        if version < FORMAT_VERSION:
            write_atomically(path.with_stem(f"state-v{version}"), text)
        return state

    def _is_sound(self) -> bool:
        seats = checked_rules(self.rules).players
        return all(
            len(match.result.games_by_seat) == seats
            and match.result.games >= 0
            and (match.result.games <= self.games or match.shared_wins is not None)
            for match in self.matches
        )


def _adapter() -> Any:
    import pydantic  # Slow to import, and only a league with a folder needs it.

    return pydantic.TypeAdapter(LeagueState)


def _migrated(data: dict[str, Any], version: int) -> dict[str, Any]:
    """The data in today's format. Nothing outside this and its helpers knows an old one."""
    for upgrade in (_from_version_1, _from_version_2, _from_version_3)[version - 1 :]:
        data = upgrade(data)
    return data


def _from_version_1(data: dict[str, Any]) -> dict[str, Any]:
    """Its matches named agents by index, and `champion` had no version."""
    setup = data["setup"]
    entrants = [[versioned_name(name, FIRST_CHAMPION), None] for name in setup["agents"]]
    return {
        "settings": {"rules": setup["rules"], "games": setup["games"], "mixed": False},
        "seed": data["seed"],
        "champion": FIRST_CHAMPION,
        "entrants": entrants,
        "matches": [
            {"agents": [entrants[index] for index in pair], "number": number, "result": result}
            for number, (pair, result) in enumerate(data["matches"])
        ],
    }


def _from_version_2(data: dict[str, Any]) -> dict[str, Any]:
    """It knew an agent by a sample of its moves, which proves nothing, so no entrant is known.

    It also kept the matches of every agent that a name had stood for. Only the last one's stay.
    """
    played = [agent for match in data["matches"] for agent in match["agents"]]
    latest = dict([*played, *data["entrants"]])
    matches = [
        match
        | {"agents": [name for name, _ in match["agents"]]}
        | {"result": match["result"] | {"repelled": 0}}
        for match in data["matches"]
        if all(latest[name] == sample for name, sample in match["agents"])
    ]
    entrants = {name: {"fingerprint": None, "limits": None} for name in latest}
    return data | data["settings"] | {"entrants": entrants, "matches": matches}


def _from_version_3(data: dict[str, Any]) -> dict[str, Any]:
    """Its fingerprint of a model is today's key, and that of a built-in agent hashed today's key.

    That of a user's code, which is what had limits, cannot be compared with anything.
    """

    def key_of(name: str, entrant: dict[str, Any]) -> str | None:
        if entrant["limits"]:
            return None
        return name if entrant["fingerprint"] == digest([name]) else entrant["fingerprint"]

    entrants = {name: old | {"key": key_of(name, old)} for name, old in data["entrants"].items()}
    return data | {"entrants": entrants}
