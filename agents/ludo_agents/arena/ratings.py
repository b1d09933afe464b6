"""Ratings from the matches of a league, on the Elo scale.

Each agent has a strength, and wins a game with its share of the strengths in it (Luce's model,
which is Bradley and Terry's at two seats). The fit maximises the likelihood. Its covariance comes
from how the deals' results really varied, so it holds even where the model fits badly.
"""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ludo_agents.arena.statistics import Z95, DealSums, Interval, effective_games

Lineup = tuple[int, ...]
"""The agents of a match. Of two, the second fills all the seats but one."""

_ELO = 400 / math.log(10)
_TOLERANCE = 1e-10
_IMAGINARY_WINS = 0.5  # For each agent, so that one that never wins has a finite rating.
_IMAGINARY_DEALS = 2  # For each agent, so that a few deals that agree cannot claim certainty.


@dataclass(frozen=True)
class SharedWins:
    """Sums over deals of each agent's wins, and of the products of every two."""

    wins: tuple[int, ...]
    products: tuple[int, ...]

    @classmethod
    def of(cls, winners: np.ndarray, agents: int) -> "SharedWins":
        """From whole deals, in each of which there is a game for each agent."""
        by_deal = (winners.reshape(-1, agents, 1) == np.arange(agents)).sum(axis=1)
        return cls(tuple(by_deal.sum(0).tolist()), tuple((by_deal.T @ by_deal).ravel().tolist()))

    def between(self, a: int, b: int) -> DealSums:
        """The wins of agent `a`, counting only the games that `a` or `b` won."""
        seats = len(self.wins)
        products = np.reshape(self.products, (seats, seats)).tolist()
        return DealSums(
            deals=sum(self.wins) // seats,
            games=self.wins[a] + self.wins[b],
            score=self.wins[a],
            games_squared=products[a][a] + 2 * products[a][b] + products[b][b],
            score_squared=products[a][a],
            games_times_score=products[a][a] + products[a][b],
        )


@dataclass(frozen=True)
class Ratings:
    values: np.ndarray  # The reference's is 0.
    covariance: np.ndarray

    def ci95(self, agent: int) -> Interval:
        half_width = Z95 * math.sqrt(self.covariance[agent, agent])
        return float(self.values[agent] - half_width), float(self.values[agent] + half_width)

    def ranking(self) -> list[int]:
        return np.argsort(-self.values, kind="stable").tolist()

    def too_close(self) -> list[tuple[int, int]]:
        """The pairs for which the 95% interval of the difference holds zero."""
        return [pair for pair in itertools.combinations(self.ranking(), 2) if self._tied(*pair)]

    def groups(self) -> list[list[int]]:
        """The longest runs of the ranking in which no two agents can be told apart."""
        ranking = self.ranking()
        groups = []
        last_end = 0
        for first in range(len(ranking)):
            end = first + 1
            while end < len(ranking) and all(
                self._tied(agent, ranking[end]) for agent in ranking[first:end]
            ):
                end += 1
            if end > max(last_end, first + 1):  # It is no part of an earlier group, nor alone.
                groups.append(ranking[first:end])
            last_end = max(last_end, end)
        return groups

    def _tied(self, a: int, b: int) -> bool:
        variance = self.covariance[a, a] + self.covariance[b, b] - 2 * self.covariance[a, b]
        return bool((self.values[a] - self.values[b]) ** 2 <= Z95**2 * variance)


def fit_ratings(
    matches: Mapping[Lineup, DealSums], agents: int, seats: int, reference: int
) -> Ratings:
    """From the first agent's wins in each match of two."""
    # One more game at par in each match keeps the rating of an unbeaten agent finite.
    games = np.array([wins.games + 1 for wins in matches.values()], dtype=np.float64)
    won = np.array([wins.score + 1 / seats for wins in matches.values()])
    variance = won * (games - won) / [effective_games(wins) for wins in matches.values()]
    noise = variance[:, None, None] * np.array([[1, -1], [-1, 1]])
    wins = np.stack([won, games - won], axis=1)
    copies = np.array([1, seats - 1])
    return _fit(np.array(list(matches)), wins, copies, lambda _: noise, agents, reference)


def fit_mixed_ratings(matches: Mapping[Lineup, SharedWins], agents: int, reference: int) -> Ratings:
    """From matches that have another agent in each seat."""
    lineups = np.array(list(matches))
    count, seats = lineups.shape
    wins = np.array([match.wins for match in matches.values()], dtype=np.float64)
    products = np.reshape([match.products for match in matches.values()], (count, seats, seats))
    deals = wins.sum(axis=1)[:, None, None] / seats
    share = agents / (count * seats)  # Of an agent's imaginary games, in each of its matches.

    def noise(chances: np.ndarray) -> np.ndarray:
        """Around the model's own means, since a match may have too few deals to have its own."""
        mean = seats * chances
        cross = wins[:, :, None] * mean[:, None]
        seen = products - cross - cross.swapaxes(1, 2) + deals * mean[:, :, None] * mean[:, None]
        # Imaginary wins vary as real ones do. Otherwise an agent with no win would seem certain.
        surprises = np.eye(seats) - chances[:, None]
        of_wins = _IMAGINARY_WINS * surprises.swapaxes(1, 2) @ surprises
        of_deals = _IMAGINARY_DEALS * seats * _covariance_of_a_game(chances)
        return seen + share * (of_wins + of_deals)

    return _fit(lineups, wins + share * _IMAGINARY_WINS, np.ones(seats), noise, agents, reference)


def _covariance_of_a_game(chances: np.ndarray) -> np.ndarray:
    """Of the agents' wins in one game of each match: the multinomial's."""
    return chances[:, :, None] * (np.eye(chances.shape[1]) - chances[:, None])


def _fit(
    lineups: np.ndarray,
    wins: np.ndarray,
    copies: np.ndarray,
    noise: Callable[[np.ndarray], np.ndarray],
    agents: int,
    reference: int,
) -> Ratings:
    """Maximum likelihood by Newton's method, with the sandwich estimate of its covariance.

    `lineups` and `wins` have a row for each match, and `copies` says how many seats each agent of
    a lineup fills. From the fitted chances, `noise` gives the covariance of each match's wins.
    """
    is_free = np.arange(agents) != reference
    games = wins.sum(axis=1, keepdims=True)

    def summed(by_match: np.ndarray) -> np.ndarray:
        """One matrix over all the free agents, from one over each match's own."""
        total = np.zeros((agents, agents))
        np.add.at(total, (lineups[:, :, None], lineups[:, None]), by_match)
        return total[np.ix_(is_free, is_free)]

    log_strengths = np.zeros(agents)
    for _ in range(1000):
        weights = copies * np.exp(log_strengths[lineups])
        chances = weights / weights.sum(axis=1, keepdims=True)
        information = summed(games[:, None] * _covariance_of_a_game(chances))
        gradient = np.bincount(lineups.ravel(), (wins - games * chances).ravel(), agents)
        step = np.linalg.solve(information, gradient[is_free])
        log_strengths[is_free] += step / max(np.abs(step).max(), 1)  # A long step may overshoot.
        if np.abs(step).max() < _TOLERANCE:
            break
    inverse = np.linalg.inv(information)
    covariance = np.zeros((agents, agents))
    covariance[np.ix_(is_free, is_free)] = _ELO**2 * inverse @ summed(noise(chances)) @ inverse
    return Ratings(_ELO * log_strengths, covariance)
