"""95% intervals for games that come in deals.

Games of one deal share their dice, so only whole deals are independent of each other.
"""

import math
import operator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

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
