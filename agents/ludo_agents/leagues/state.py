"""How far a league has got. Each match's games are counted in order, so its result says that."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ludo_agents.arena.results import MatchResult
from ludo_agents.leagues.ratings import Pairing
from ludo_env.errors import LudoError, located
from ludo_env.files.reading import parse_json, read_text
from ludo_env.files.storage import write_atomically
from ludo_env.files.validation import check_version, convert

FORMAT_VERSION = 1


@dataclass
class LeagueState:
    setup: dict[str, Any]
    seed: int
    results: dict[Pairing, MatchResult]

    @property
    def games(self) -> int:
        return sum(result.games for result in self.results.values())

    def save(self, path: Path) -> None:
        matches = [[pair, dataclasses.asdict(result)] for pair, result in self.results.items()]
        data = {"version": FORMAT_VERSION, "setup": self.setup, "seed": self.seed}
        write_atomically(path, json.dumps(data | {"matches": matches}) + "\n")

    @classmethod
    def load(cls, path: Path) -> "LeagueState":
        import pydantic  # Slow to import, and only a resumed league needs it.

        text = read_text(path)
        with located(path):
            data = parse_json(text)
            check_version(data, FORMAT_VERSION, required=True)
            reader = pydantic.TypeAdapter(list[tuple[Pairing, MatchResult]])
            try:
                matches = reader.validate_python(data.get("matches"))
            except pydantic.ValidationError:
                raise LudoError("damaged, or not the state of a league") from None
            setup = convert("setup", data.get("setup"), dict)
            return cls(setup, convert("seed", data.get("seed"), int), dict(matches))
