"""Running sums over independent games, each of which is a deal of its own to `intervals`."""

import math

import numpy as np

from ludo_agents.arena.intervals import DealSums, Interval, student_t


def with_games(sums: DealSums, scores: np.ndarray, tries: np.ndarray | None = None) -> DealSums:
    """Add games that each scored a whole number, out of `tries` if the mean is to be a share."""
    scores = scores.astype(np.int64)
    tries = np.ones_like(scores) if tries is None else tries.astype(np.int64)
    more = (len(scores), tries.sum(), scores.sum(), tries @ tries, scores @ scores, tries @ scores)
    return sums + DealSums(*map(int, more))


def mean_score_interval(sums: DealSums, lowest: float, highest: float) -> Interval:
    """Student's interval for the mean score of at least two games, kept within its bounds."""
    half_width = student_t(sums.deals - 1) * math.sqrt(
        sums.squared_deviations / (sums.deals - 1) / sums.deals
    )
    return max(sums.mean - half_width, lowest), min(sums.mean + half_width, highest)
