"""Self-play that turns games into positions with their targets."""

from typing import NamedTuple

import numpy as np

from ludo_agents.search.evaluator import FACES, Evaluator
from ludo_agents.search.expectimax import look_ahead
from ludo_env.core.state import NOBODY, STATE
from ludo_env.position import Position, to_states
from ludo_env.rules import Rules
from ludo_training.td.settings import TdSettings


class Samples(NamedTuple):
    states: np.ndarray
    targets: np.ndarray  # Each player's chance.


def opening_states(rules: Rules, count: int, rng: np.random.Generator) -> np.ndarray:
    starts = to_states(Position.start(rules, first) for first in rules.colours)
    return starts[rng.integers(len(starts), size=count)]


def play_round(
    network: Evaluator,
    rules: Rules,
    settings: TdSettings,
    games: np.ndarray,
    rng: np.random.Generator,
) -> Samples:
    """Play every game of a STATE array onward, in place, starting anew those that end."""
    shape = (settings.rolls_per_round, len(games))
    visited = np.empty(shape, dtype=STATE)
    expected = np.empty((*shape, rules.players), dtype=np.float32)
    reached = np.empty_like(expected)
    ended = np.empty(shape, dtype=np.bool_)
    fresh = opening_states(rules, len(games), rng)
    first_roll = FACES * np.arange(len(games))
    for step in range(settings.rolls_per_round):
        moves, after, chances, best = look_ahead(network, rules, games)
        rolls = first_roll + rng.integers(FACES, size=len(games))
        played = best.take(rolls)
        exploring = rng.random(len(games)) < settings.exploration
        played[exploring] = rng.integers(
            *np.searchsorted(moves["roll"], [rolls[exploring], rolls[exploring] + 1])
        )
        visited[step] = games
        expected[step] = chances.take(best.T, axis=0).sum(axis=0) / FACES
        reached[step] = chances.take(played, axis=0)
        after.take(played, out=games)
        ended[step] = games["winner"] != NOBODY
        games[ended[step]] = fresh[ended[step]]
    targets = lambda_returns(expected, reached, ended, settings.trace_decay)
    return Samples(visited.ravel(), targets.reshape(-1, rules.players))


def lambda_returns(
    expected: np.ndarray, reached: np.ndarray, ended: np.ndarray, trace_decay: float
) -> np.ndarray:
    """TD(lambda) targets with the luck of the dice taken out.

    The usual target starts from the value `reached` after the roll that fell. Starting from the
    value `expected` over all six has the same mean and far less noise, and it leaves an
    exploring move no way to bias the positions before it.
    """
    targets = expected.copy()
    for step in reversed(range(len(targets) - 1)):
        surprise = targets[step + 1] - reached[step]
        targets[step] += trace_decay * np.where(ended[step, :, None], 0, surprise)
    return targets
