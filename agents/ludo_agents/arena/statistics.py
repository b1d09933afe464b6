"""What a match comes to: its totals, their 95% intervals, and the games that a precision needs.

Games of one deal share their dice, so only whole deals are independent of each other. Every total
is a sum of integers, so the parts of a match add up to the same whole in any order.
"""

import dataclasses
import math
import operator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ludo_env.errors import LudoError, brief
from ludo_env.rules import Rules

Interval = tuple[float, float]

Z95 = 1.959963984540054
UNBOUNDED: Interval = (-math.inf, math.inf)
SHARES: Interval = (0.0, 1.0)
DIFFERENCES: Interval = (-1.0, 1.0)

# A few deals can agree by chance, so their variance is pooled with that of this many imaginary
# deals of unrelated games.
_IMAGINARY_DEALS = 4
# Adjusted scores hardly ever agree, so one will do, with the share of the variance that they keep.
_KEPT_BY_ADJUSTING = 0.1


@dataclass(frozen=True)
class DealSums:
    """Sums over deals of their sizes and scores. Being integers, they add up in any order."""

    deals: int = 0
    games: int = 0
    score: int = 0
    games_squared: int = 0
    score_squared: int = 0
    games_times_score: int = 0

    @classmethod
    def of(cls, scores: np.ndarray, deal_size: int) -> "DealSums":
        """From a whole number for each game, in order. The last deal may be short."""
        firsts = np.arange(0, len(scores), deal_size)
        sizes = np.minimum(len(scores) - firsts, deal_size)
        totals = np.add.reduceat(scores, firsts)
        products = (sizes @ sizes, totals @ totals, sizes @ totals)
        return cls(len(firsts), len(scores), int(totals.sum()), *map(int, products))

    def __add__(self, other: "DealSums") -> "DealSums":
        return DealSums(*map(operator.add, vars(self).values(), vars(other).values()))

    @property
    def mean(self) -> float:
        return self.score / self.games

    @property
    def squared_deviations(self) -> float:
        """The sum over deals of the squared distance of the score from its expected value."""
        games, score = self.games, self.score
        cross = 2 * games * score * self.games_times_score
        return (games**2 * self.score_squared - cross + score**2 * self.games_squared) / games**2


def with_games(sums: DealSums, scores: np.ndarray, tries: np.ndarray | None = None) -> DealSums:
    """Add independent games, each a deal of its own that scored a whole number.

    With `tries`, each scored that out of so many, and the mean is a share.
    """
    scores = scores.astype(np.int64)
    tries = np.ones_like(scores) if tries is None else tries.astype(np.int64)
    more = (len(scores), tries.sum(), scores.sum(), tries @ tries, scores @ scores, tries @ scores)
    return sums + DealSums(*map(int, more))


def _student_t(degrees: float) -> float:
    """How many standard errors a 95% interval reaches each way."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 0.975))


def student_interval(
    mean: float, standard_error: float, degrees: float, bounds: Interval = UNBOUNDED
) -> Interval:
    """Student's 95% interval, kept within the bounds of what is measured."""
    half_width = _student_t(degrees) * standard_error
    return max(mean - half_width, bounds[0]), min(mean + half_width, bounds[1])


def mean_interval(samples: ArrayLike, bounds: Interval = SHARES) -> Interval | None:
    """For the mean of independent samples, such as runs' win rates. None for a single one."""
    samples = np.asarray(samples, dtype=np.float64)
    if len(samples) < 2:
        return None
    error = float(samples.std(ddof=1)) / math.sqrt(len(samples))
    return student_interval(float(samples.mean()), error, len(samples) - 1, bounds)


def deal_interval(sums: DealSums, bounds: Interval = UNBOUNDED) -> Interval:
    """For the mean score of a game, from at least two deals."""
    error = math.sqrt(sums.squared_deviations * sums.deals / (sums.deals - 1)) / sums.games
    return student_interval(sums.mean, error, sums.deals - 1, bounds)


def _pooled_variance(sums: DealSums, deviations: float, assumed: float, imaginary: int) -> float:
    """The variance that a game adds, pooled with `imaginary` deals in which it is `assumed`."""
    degrees = sums.deals - 1 + imaginary
    return (deviations * sums.deals / sums.games + imaginary * assumed) / degrees


def effective_games(wins: DealSums) -> float:
    """How many unrelated games would give the win rate as precisely."""
    unrelated = wins.mean * (1 - wins.mean)
    if not unrelated:
        return wins.games
    variance = _pooled_variance(wins, wins.squared_deviations, unrelated, _IMAGINARY_DEALS)
    return wins.games * unrelated / variance


def win_interval(wins: DealSums) -> Interval:
    """Wilson's score interval, on the effective number of games."""
    rate = wins.mean
    weight = _student_t(wins.deals - 1 + _IMAGINARY_DEALS) ** 2 / effective_games(wins)
    centre = (rate + weight / 2) / (1 + weight)
    half_width = math.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return (centre - half_width if rate > 0 else 0.0, centre + half_width if rate < 1 else 1.0)


def adjusted_interval(scores: DealSums, unit: int) -> Interval:
    """Student's interval for a win rate, from scores in which a win is worth `unit`."""
    rate = min(max(scores.mean / unit, 0.0), 1.0)
    smoothed = (rate * scores.games + 2) / (scores.games + 4)
    typical = _KEPT_BY_ADJUSTING * smoothed * (1 - smoothed)
    variance = _pooled_variance(scores, scores.squared_deviations / unit**2, typical, imaginary=1)
    return student_interval(rate, math.sqrt(variance / scores.games), scores.deals, SHARES)


def difference_interval(differences: DealSums, unit: int) -> Interval:
    """Student's interval for the gap between two win rates, from game-by-game differences."""
    gap = differences.mean / unit
    deviations = differences.squared_deviations / unit**2
    # Agents that are much alike differ in few games, so allow for one more each way.
    variance = _pooled_variance(differences, deviations + 2, 0.0, imaginary=1)
    error = math.sqrt(variance / differences.games)
    return student_interval(gap, error, differences.deals, DIFFERENCES)


# A match's totals.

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
    """A win rate with the luck of the dice taken out, and its 95% interval.

    A roll's luck is the agent's chance to win after it, minus the mean over the six faces, by the
    champion's network. That averages to zero whatever the network believes, so the estimate is
    unbiased. Over very few games it can fall outside 0 to 1.
    """

    win_rate: float
    ci95: Interval
    variance_ratio: float | None
    """How many times more games the raw win rate needs for as narrow an interval."""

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


# The games that a precision needs.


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
