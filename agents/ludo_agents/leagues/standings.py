"""The outcome of a league, and the files that hold it."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ludo_agents.arena.intervals import Interval
from ludo_agents.arena.results import MatchResult
from ludo_agents.leagues.ratings import Pairing, Ratings, fit_ratings
from ludo_env.files.spreadsheet import write_csv
from ludo_env.files.storage import write_atomically
from ludo_env.rules import Rules

FORMAT_VERSION = 1


class HeadToHead(NamedTuple):
    """One agent against a table of another."""

    games: int
    wins: int
    win_rate: float
    ci95: Interval


@dataclass(frozen=True)
class Standings:
    names: list[str]
    reference: int
    rules: Rules
    seed: int
    results: dict[Pairing, MatchResult]

    @functools.cached_property
    def ratings(self) -> Ratings:
        wins = {pairing: result.won for pairing, result in self.results.items()}
        return fit_ratings(wins, len(self.names), self.rules.players, self.reference)

    def head_to_head(self, agent: int, opponent: int) -> HeadToHead:
        if result := self.results.get((agent, opponent)):
            return HeadToHead(result.games, result.wins, result.win_rate, result.ci95)
        games, losses, _, (low, high) = self.head_to_head(opponent, agent)
        return HeadToHead(games, games - losses, (games - losses) / games, (1 - high, 1 - low))

    def to_dict(self) -> dict[str, Any]:
        """As `ludo league --json` prints it, with the strongest agent first."""
        names, ratings, ranking = self.names, self.ratings, self.ratings.ranking()
        return {
            "version": FORMAT_VERSION,
            "rules": self.rules.to_dict(),
            "seed": self.seed,
            "reference": names[self.reference],
            "ratings": [
                {"agent": names[a], "rating": float(ratings.values[a]), "ci95": ratings.ci95(a)}
                for a in ranking
            ],
            "cannot_tell_apart": [[names[a], names[b]] for a, b in ratings.too_close()],
            "matches": [
                {"agent": names[a], "opponent": names[b]} | self.head_to_head(a, b)._asdict()
                for a in ranking
                for b in ranking
                if a != b
            ],
        }

    def save(self, folder: Path) -> None:
        summary = self.to_dict()
        write_atomically(folder / "league.json", json.dumps(summary, indent=2) + "\n")
        for table, digits in (("ratings", 1), ("matches", 5)):
            headings = [*list(summary[table][0])[:-1], "ci95_low", "ci95_high"]
            rows = [[*list(entry.values())[:-1], *entry["ci95"]] for entry in summary[table]]
            rounded = [[_rounded(cell, digits) for cell in row] for row in rows]
            write_csv(folder / f"{table}.csv", [headings, *rounded])


def _rounded(cell: Any, digits: int) -> Any:
    return round(cell, digits) if isinstance(cell, float) else cell
