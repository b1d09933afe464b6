"""How far a league has got. A match's games are counted in order, so its result says that.

Matches are kept under their agents' names and fingerprints, those of agents that have left too.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ludo_agents.arena.faults import Conduct, Limits
from ludo_agents.arena.results import MatchResult
from ludo_agents.builtin import champion
from ludo_agents.leagues.ratings import SharedWins
from ludo_agents.loading.names import versioned_name
from ludo_env.errors import LudoError, located
from ludo_env.files.reading import parse_json, read_text
from ludo_env.files.storage import write_atomically
from ludo_env.files.validation import check_version

FORMAT_VERSION = 2
STATE_FILE = "state.json"

_MAX_BYTES = 2**27


class Identity(NamedTuple):
    name: str
    fingerprint: str


@dataclass
class MatchState:
    agents: tuple[Identity, ...]
    number: int  # Which of the seed's matches it is.
    result: MatchResult  # Of the first agent.
    conduct: dict[int, Conduct] = field(default_factory=dict)  # Of users' agents, by their place.
    shared_wins: SharedWins | None = None  # If every seat has another agent.


@dataclass
class Disqualification:
    agent: Identity
    reason: str
    conduct: Conduct


@dataclass
class LeagueState:
    settings: dict[str, Any]  # The rules, the games and whether it is mixed, which never change.
    seed: int
    champion: str = champion.NEWEST  # What the plain name stood for when the league began.
    limits: Limits = field(default_factory=Limits)
    entrants: list[Identity] = field(default_factory=list)  # Those of the latest command.
    matches: list[MatchState] = field(default_factory=list)
    disqualified: list[Disqualification] = field(default_factory=list)

    def save(self, path: Path) -> None:
        data = _adapter().dump_python(self, mode="json")
        write_atomically(path, json.dumps({"version": FORMAT_VERSION} | data) + "\n")

    @classmethod
    def load(cls, path: Path) -> "LeagueState":
        text = read_text(path, _MAX_BYTES)
        with located(path):
            data = parse_json(text, _MAX_BYTES)
            version = check_version(data, FORMAT_VERSION, required=True)
            try:
                state: LeagueState = _adapter().validate_python(
                    _from_version_1(data) if version == 1 else data
                )
                seats, games = state.settings["rules"]["players"], state.settings["games"]
                if all(_is_sound(match, seats, games) for match in state.matches):
                    return state
            except (ValueError, LookupError, TypeError):
                pass
            raise LudoError("damaged, or not the state of a league")


def _is_sound(match: MatchState, seats: int, games: int) -> bool:
    fits = match.shared_wins is not None or match.result.games <= games
    return len(match.result.games_by_seat) == seats and match.result.games >= 0 and fits


def _adapter() -> Any:
    import pydantic  # Slow to import, and only a league with a folder needs it.

    return pydantic.TypeAdapter(LeagueState)


def _from_version_1(data: dict[str, Any]) -> dict[str, Any]:
    setup = data["setup"]
    names = [versioned_name(name, champion.FIRST) for name in setup["agents"]]
    entrants = list(zip(names, setup["fingerprints"], strict=True))
    return {
        "settings": {"rules": setup["rules"], "games": setup["games"], "mixed": False},
        "seed": data["seed"],
        "champion": champion.FIRST,
        "entrants": entrants,
        "matches": [
            {"agents": [entrants[index] for index in pair], "number": number, "result": result}
            for number, (pair, result) in enumerate(data["matches"])
        ],
    }
