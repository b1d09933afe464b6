"""What a step changed, and the rewards that users work out from it."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ludo_env.batch import PositionBatch, from_states
from ludo_env.compiled.lanes import of_player
from ludo_env.envs.episodes import EVERY_SEAT
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import as_array
from ludo_env.rules import Rules


class Transition:
    """One step of every game, with the rivals' and the automatic moves in it.

    A reward function takes one and returns (N, players).

    Example:
        >>> def capture_bonus(transition):
        ...     return transition.win + 0.05 * transition.captures_made
    """

    def __init__(self, rules: Rules, changes: np.ndarray) -> None:
        self._rules = rules
        self._changes = changes.view(np.uint8).copy().view(changes.dtype)  # Quickest as bytes.

    def __len__(self) -> int:
        return len(self._changes)

    @functools.cached_property
    def before(self) -> PositionBatch:
        """The positions in which the actions were chosen."""
        return from_states(self._rules, self._changes["before"])

    @functools.cached_property
    def after(self) -> PositionBatch:
        """The positions at the next decision or at the end of the game, never the next deal."""
        return from_states(self._rules, self._changes["after"])

    @functools.cached_property
    def win(self) -> np.ndarray:
        """(N, players): the `win` reward, which is 0 until a game is won or forfeited."""
        wins = self._changes["win"][:, : self._rules.players]
        return np.where(self._changes["played"][:, None], wins, 0.0)

    @functools.cached_property
    def captures_made(self) -> np.ndarray:
        """(N, players): how many rival pieces each player captured in this step."""
        return self._by_player("captures_made")

    @functools.cached_property
    def captures_suffered(self) -> np.ndarray:
        """(N, players): how many of each player's pieces were captured in this step."""
        return self._by_player("captures_suffered")

    @functools.cached_property
    def repelled(self) -> np.ndarray:
        """(N, players): how many of each player's own moves ended in its yard, uncaptured."""
        return self._by_player("repelled")

    def _by_player(self, field: str) -> np.ndarray:
        counts = self._changes[field] * self._changes["played"]
        return np.stack([of_player(counts, n) for n in range(self._rules.players)], axis=1)


RewardFunction = Callable[[Transition], ArrayLike]


def own_rewards(function: RewardFunction, rules: Rules, changes: np.ndarray) -> np.ndarray:
    """A user's rewards for a step: the learner's, or each player's if it has every seat."""
    given, shape = function(Transition(rules, changes)), (len(changes), rules.players)
    rewards = as_array("a reward function's result", given)
    if rewards.shape != shape:
        raise LudoError(
            f"a reward function must return numbers in the shape {shape}, one for each game and "
            f"player, not the shape {rewards.shape}: {brief(given)}"
        )
    if not np.isfinite(rewards).all():
        row = np.argmin(np.isfinite(rewards).all(axis=1))
        raise LudoError(f"row {row}: a reward must be finite, not {rewards[row].tolist()}")
    if changes["seat"].min() != EVERY_SEAT:
        rewards = np.take_along_axis(rewards, changes["seat"][:, None], axis=1)
    return np.where(changes["played"][:, None], rewards, 0.0)
