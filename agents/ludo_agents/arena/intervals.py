"""95% intervals for games that come in deals.

Games of one deal share their dice, so only whole deals are independent of each other.
"""

import math
import operator
from dataclasses import dataclass

import numpy as np

Interval = tuple[float, float]

Z95 = 1.959963984540054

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
        sizes, totals = np.minimum(len(scores) - firsts, deal_size), np.add.reduceat(scores, firsts)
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


def student_t(degrees: float) -> float:
    """How many standard errors a 95% interval reaches each way."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 0.975))


def _pooled_variance(sums: DealSums, deviations: float, assumed: float, imaginary: int) -> float:
    """The variance that a game adds, pooled with `imaginary` deals in which it is `assumed`."""
    return (deviations * sums.deals / sums.games + imaginary * assumed) / (
        sums.deals - 1 + imaginary
    )


def effective_games(wins: DealSums) -> float:
    """How many unrelated games would give the win rate as precisely."""
    unrelated = wins.mean * (1 - wins.mean)
    if not unrelated:
        return wins.games
    return (
        wins.games
        * unrelated
        / _pooled_variance(wins, wins.squared_deviations, unrelated, _IMAGINARY_DEALS)
    )


def win_interval(wins: DealSums) -> Interval:
    """Wilson's score interval, on the effective number of games."""
    rate = wins.mean
    weight = student_t(wins.deals - 1 + _IMAGINARY_DEALS) ** 2 / effective_games(wins)
    centre = (rate + weight / 2) / (1 + weight)
    half_width = math.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return (centre - half_width if rate > 0 else 0.0, centre + half_width if rate < 1 else 1.0)


def adjusted_interval(scores: DealSums, unit: int) -> Interval:
    """Student's interval for a win rate, from scores in which a win is worth `unit`."""
    rate = min(max(scores.mean / unit, 0.0), 1.0)
    smoothed = (rate * scores.games + 2) / (scores.games + 4)
    typical = _KEPT_BY_ADJUSTING * smoothed * (1 - smoothed)
    variance = _pooled_variance(scores, scores.squared_deviations / unit**2, typical, imaginary=1)
    half_width = student_t(scores.deals) * math.sqrt(variance / scores.games)
    return max(rate - half_width, 0.0), min(rate + half_width, 1.0)


def mean_interval(samples: np.ndarray) -> Interval | None:
    """Student's interval for the mean of independent win rates, or None for a single one."""
    if len(samples) < 2:
        return None
    mean = float(samples.mean())
    half_width = student_t(len(samples) - 1) * float(samples.std(ddof=1)) / math.sqrt(len(samples))
    return max(mean - half_width, 0.0), min(mean + half_width, 1.0)


def difference_interval(differences: DealSums, unit: int) -> Interval:
    """Student's interval for the gap between two win rates, from game-by-game differences."""
    gap = differences.mean / unit
    deviations = differences.squared_deviations / unit**2
    # Agents that are much alike differ in few games, so allow for one more each way.
    variance = _pooled_variance(differences, deviations + 2, 0.0, imaginary=1)
    half_width = student_t(differences.deals) * math.sqrt(variance / differences.games)
    return max(gap - half_width, -1.0), min(gap + half_width, 1.0)
