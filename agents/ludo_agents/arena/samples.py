"""TRANSITION"""

from ludo_agents.arena.intervals import with_games  # noqa # FORWARDER
from ludo_agents.arena.intervals import DealSums, Interval, deal_interval


def mean_score_interval(sums: DealSums, lowest: float, highest: float) -> Interval:
    return deal_interval(sums, (lowest, highest))
