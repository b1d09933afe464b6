"""What a match comes to, and how many games a given precision needs.

Every total is a sum of integers, so the parts of a match add up to the same whole in any order.
"""

import dataclasses
import math
import operator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ludo_agents.arena.intervals import Z95, DealSums, Interval, adjusted_interval, win_interval
from ludo_env.errors import LudoError, brief
from ludo_env.rules import Rules

WIN = 2**20  # A win, in the whole numbers that luck-adjusted scores are kept in.

_FINEST = 0.00001
_COARSEST = 0.25
_PILOT_SHARE = 0.05  # Of the games that unrelated coin tosses would need.
_FEWEST_PILOT_DEALS = 60
_MOST_PILOT_DEALS = 20_000
_SAFETY = 2  # Standard errors of the measured variance.

Sum = TypeVar("Sum")


@dataclass(frozen=True)
class LuckAdjusted:
    """A win rate with the luck of the dice taken out, and its 95% interval."""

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
        """From the GAME_RESULT of consecutive games, the first of which begins a deal."""
        won = outcomes["won"]
        seat = outcomes["seat"]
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
    """The sum of two numbers, or of two tuples or dataclasses field by field."""
    if dataclasses.is_dataclass(second):
        return type(first)(*map(added, vars(first).values(), vars(second).values()))
    if isinstance(second, tuple):
        return type(first)(map(operator.add, first, second))
    return first + second


def pilot_games(precision: float, rules: Rules) -> int:
    """The length of a pilot match, which measures the noise and is then thrown away.

    Playing on until the interval looked narrow enough would favour lucky streaks. A length that
    is fixed beforehand cannot.
    """
    if not isinstance(precision, int | float) or not _FINEST <= precision <= _COARSEST:
        raise LudoError(
            f"precision is a share from {_FINEST:.5f} to {_COARSEST}, where 0.01 or 1% means one "
            f"point each way, not {brief(precision)}"
        )
    deals = _PILOT_SHARE * (Z95 / (2 * precision)) ** 2 / rules.players
    return _whole_rounds(min(max(deals, _FEWEST_PILOT_DEALS), _MOST_PILOT_DEALS), rules)


def games_needed(precision: float, pilot: MatchResult, rules: Rules) -> int:
    """For the luck-adjusted interval if the pilot has one, else for the raw interval."""
    estimate = pilot.luck_adjusted or pilot
    low, high = estimate.ci95
    half_width = max(estimate.win_rate - low, high - estimate.win_rate)
    deals = pilot.won.deals * (half_width / precision) ** 2
    # The pilot may have been quieter than usual, and the match may be noisier.
    tails = _heavy_tails(pilot)
    margin = 1 + _SAFETY * math.sqrt(tails / pilot.won.deals + tails / max(deals, 1))
    return _whole_rounds(deals * margin * pilot.games / pilot.won.deals / rules.players, rules)


def _heavy_tails(pilot: MatchResult) -> float:
    """A deal's kurtosis less one: 2 for normal data, and far more when wins or losses are rare."""
    rate = (pilot.wins + 0.5) / (pilot.games + 1)
    of_a_game = (1 - 2 * rate) ** 2 / (rate * (1 - rate))
    return max(2.0, of_a_game * pilot.won.deals / pilot.games)


def _whole_rounds(deals: float, rules: Rules) -> int:
    """The games in at least this many deals, with each colour moving first equally often."""
    colours = len(rules.colours)
    return max(math.ceil(deals / colours), 1) * colours * rules.players
