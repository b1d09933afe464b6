"""Ratings from the matches of a league, on the Elo scale.

Each agent has a strength, and wins a game with its share of the strengths at the table (Luce's
model, which is Bradley and Terry's at two seats). The fit maximises the likelihood. Its covariance
comes from each match's own paired variance, so it holds even where the model fits badly.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ludo_agents.arena.intervals import Z95, DealSums, Interval, effective_games

Pairing = tuple[int, int]
"""An agent, and the agent in all the other seats."""

_ELO = 400 / math.log(10)
_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Ratings:
    values: np.ndarray  # The reference's is 0.
    covariance: np.ndarray

    def ci95(self, agent: int) -> Interval:
        reach = Z95 * math.sqrt(self.covariance[agent, agent])
        return float(self.values[agent] - reach), float(self.values[agent] + reach)

    def ranking(self) -> list[int]:
        return np.argsort(-self.values, kind="stable").tolist()

    def too_close(self) -> list[Pairing]:
        """The pairs for which the 95% interval of the difference holds zero."""
        return [pair for pair in itertools.combinations(self.ranking(), 2) if self._tied(*pair)]

    def _tied(self, a: int, b: int) -> bool:
        variance = self.covariance[a, a] + self.covariance[b, b] - 2 * self.covariance[a, b]
        return bool((self.values[a] - self.values[b]) ** 2 <= Z95**2 * variance)


def fit_ratings(
    matches: Mapping[Pairing, DealSums], agents: int, seats: int, reference: int
) -> Ratings:
    design = np.zeros((len(matches), agents))
    for row, (agent, opponent) in enumerate(matches):
        design[row, agent], design[row, opponent] = 1, -1
    free = np.arange(agents) != reference
    design = design[:, free]
    # One more game at par in each match keeps the rating of an unbeaten agent finite.
    games = np.array([wins.games + 1 for wins in matches.values()], dtype=np.float64)
    rates = np.array([wins.score + 1 / seats for wins in matches.values()]) / games

    strengths = np.zeros(agents - 1)  # As logarithms.
    for _ in range(1000):
        expected = 1 / (1 + (seats - 1) * np.exp(-design @ strengths))
        curvature = design.T * (games * expected * (1 - expected)) @ design
        step = np.linalg.solve(curvature, design.T @ (games * (rates - expected)))
        strengths += step / max(np.abs(step).max(), 1)  # Newton's method, in short steps.
        if np.abs(step).max() < _TOLERANCE:
            break

    noise = games**2 * rates * (1 - rates) / [effective_games(wins) for wins in matches.values()]
    influence = np.linalg.solve(curvature, design.T)
    values, covariance = np.zeros(agents), np.zeros((agents, agents))
    values[free] = _ELO * strengths
    covariance[np.ix_(free, free)] = _ELO**2 * (influence * noise) @ influence.T
    return Ratings(values, covariance)
