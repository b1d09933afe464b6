"""What a match comes to. Everything is a sum of integers, so parts add up to the same whole."""

import dataclasses
import operator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ludo_agents.arena.intervals import DealSums, Interval, adjusted_interval, win_interval

WIN = 2**20  # A win, in the whole numbers that luck-adjusted scores are kept in.

Sum = TypeVar("Sum")


@dataclass(frozen=True)
class LuckAdjusted:
    win_rate: float
    ci95: Interval
    variance_ratio: float | None  # How many times fewer games it needs than the raw win rate.

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"ci95": list(self.ci95)}


@dataclass(frozen=True)
class MatchResult:
    """The agent's side of a match."""

    won: DealSums
    adjusted: DealSums  # Wins less luck; empty unless luck was measured.
    games_by_seat: tuple[int, ...]
    wins_by_seat: tuple[int, ...]
    places: int  # This and the rest are totals over the games.
    rolls: int
    captures_made: int  # In pieces, so a move that captures on both of its stars counts twice.
    captures_suffered: int
    repelled: int  # Its own moves that ended in its yard, which are nobody's captures.

    @classmethod
    def empty(cls, seats: int) -> "MatchResult":
        return cls(DealSums(), DealSums(), (0,) * seats, (0,) * seats, 0, 0, 0, 0, 0)

    @classmethod
    def of(cls, outcomes: np.ndarray, seats: int, deal_size: int, with_luck: bool) -> "MatchResult":
        """From the OUTCOME of consecutive games, the first of which begins a deal."""
        won, seat = outcomes["won"], outcomes["seat"]
        adjusted = DealSums.of(scores_of(outcomes), deal_size) if with_luck else DealSums()
        totals = ("place", "rolls", "captures_made", "captures_suffered", "repelled")
        return cls(
            DealSums.of(won, deal_size),
            adjusted,
            tuple(np.bincount(seat, minlength=seats).tolist()),
            tuple(np.bincount(seat[won == 1], minlength=seats).tolist()),
            *(int(outcomes[name].sum()) for name in totals),
        )

    def __add__(self, other: "MatchResult") -> "MatchResult":
        return added(self, other)

    @property
    def games(self) -> int:
        return self.won.games

    @property
    def wins(self) -> int:
        return self.won.score

    @property
    def win_rate(self) -> float:
        return self.won.mean

    @property
    def ci95(self) -> Interval:
        return win_interval(self.won)

    @property
    def mean_place(self) -> float:
        return self.places / self.games

    @property
    def luck_adjusted(self) -> LuckAdjusted | None:
        if not self.adjusted.games:
            return None
        deviations = self.adjusted.squared_deviations / WIN**2
        ratio = (
            self.won.squared_deviations / deviations
            if deviations and self.won.squared_deviations
            else None
        )
        # The estimate is not clipped to the range from 0 to 1, as that would bias it.
        rate = self.adjusted.mean / WIN
        return LuckAdjusted(rate, adjusted_interval(self.adjusted, WIN), ratio)

    def to_dict(self) -> dict[str, Any]:
        """As `ludo bench --json` prints it."""
        by_seat = enumerate(zip(self.games_by_seat, self.wins_by_seat, strict=True))
        summary = {
            "games": self.games,
            "wins": self.wins,
            "win_rate": self.win_rate,
            "ci95": list(self.ci95),
            "mean_place": self.mean_place,
            "mean_rolls": self.rolls / self.games,
            "captures_made": self.captures_made / self.games,
            "captures_suffered": self.captures_suffered / self.games,
            "repelled": self.repelled / self.games,
            "by_seat": [
                {"seat": seat, "games": games, "wins": wins, "win_rate": _share(wins, games)}
                for seat, (games, wins) in by_seat
            ],
        }
        if adjusted := self.luck_adjusted:
            summary["luck_adjusted"] = adjusted.to_dict()
        return summary


def scores_of(outcomes: np.ndarray) -> np.ndarray:
    """Each game's win less its luck, if that was measured, in units of which a win has `WIN`."""
    return np.rint((outcomes["won"] - outcomes["luck"]) * WIN).astype(np.int64)


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def added(first: Any, second: Sum) -> Sum:
    """Field by field."""
    if dataclasses.is_dataclass(second):
        return type(first)(*map(added, vars(first).values(), vars(second).values()))
    if isinstance(second, tuple):
        return type(first)(map(operator.add, first, second))
    return first + second
