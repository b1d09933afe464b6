"""How much of a result the dice gave.

A roll's luck is the win chance after it, less the mean of that over the six faces. As the die is
fair, that averages to zero for any evaluator and any players; a better evaluator only makes it
follow the result more closely.
"""

import numpy as np

from ludo_agents.evaluator import Evaluator
from ludo_agents.search import roll_chances
from ludo_env.rules import Rules


class LuckMeter:
    """An observer for `play_on` that adds up the luck of one seat at each table."""

    def __init__(self, evaluator: Evaluator, rules: Rules, seats: np.ndarray) -> None:
        self._evaluator = evaluator
        self._rules = rules
        self._seats = seats
        self.totals = np.zeros(len(seats))

    def __call__(self, before: np.ndarray, after: np.ndarray) -> None:
        rows = np.flatnonzero(after["rolls"] != before["rolls"])
        each = np.arange(len(rows))
        chances = roll_chances(self._evaluator, self._rules, before["state"].take(rows))
        by_face = chances[each, :, self._seats[rows]].astype(np.float64)
        self.totals[rows] += by_face[each, before["die"][rows] - 1] - by_face.mean(axis=1)
