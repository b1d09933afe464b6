"""A user's observation function, in the place of one of ours."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space
from numpy.typing import ArrayLike

from ludo_env.batch import PositionBatch, from_states
from ludo_env.core.board import COLOURS
from ludo_env.core.state import player_of
from ludo_env.errors import LudoError, brief
from ludo_env.files.imports import import_named, is_import_path
from ludo_env.observations.encoder import Encoder
from ludo_env.rules import Rules, pack

ObservationFunction = Callable[[PositionBatch, np.ndarray, np.ndarray], ArrayLike]
"""From positions, their waiting dice (0 after the end) and the players who look, to (N, ...)."""


class OwnEncoder:
    version = 1

    def __init__(self, function: ObservationFunction, rules: Rules) -> None:
        self._function, self.rules = function, rules
        starts = PositionBatch.start(rules, 2, seed=0)
        self._space: Space[Any] = getattr(function, "space", None) or _space_like(
            self._ask(starts, np.full(len(starts), 6), starts.player)
        )
        if not isinstance(self._space, Space) or self._space.shape is None:
            raise LudoError(
                f"an observation's space must hold one array, as a Box does: {brief(self._space)}"
            )
        self.shape = self._space.shape

    def space(self) -> Space[Any]:
        return copy.deepcopy(self._space)

    def many(self, sights: np.ndarray) -> np.ndarray:
        by_colour = np.array(
            [player_of(pack(self.rules), colour) for colour in range(len(COLOURS))]
        )
        return self._observe(sights["state"], sights["die"], by_colour[sights["colour"]])

    def one(self, sights: np.ndarray) -> np.ndarray:
        return self.many(sights)[0, ...]

    def for_movers(self, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        return self._observe(states, dice, from_states(self.rules, states).player)

    def _observe(self, states: np.ndarray, dice: np.ndarray, players: np.ndarray) -> np.ndarray:
        seen = self._ask(from_states(self.rules, states.copy()), dice.astype(np.int64), players)
        if seen.shape[1:] != self.shape:
            raise LudoError(
                f"the observation function returned the shape {seen.shape[1:]} for each game, "
                f"but its space has {self.shape}"
            )
        return seen.astype(self._space.dtype)  # A copy, in case it fills one array again and again.

    def _ask(self, positions: PositionBatch, dice: np.ndarray, players: np.ndarray) -> np.ndarray:
        seen = np.asarray(self._function(positions, dice, players))
        if seen.dtype.kind not in "biuf" or seen.shape[:1] != (len(positions),):
            raise LudoError(
                f"an observation function must return numbers with a row for each of the "
                f"{len(positions)} games, not {seen.dtype} in the shape {seen.shape}"
            )
        return seen


def _space_like(seen: np.ndarray) -> Box:
    """One sample cannot tell the bounds, so they are those of its type."""
    if seen.dtype.kind in "iu":
        limits = np.iinfo(seen.dtype)
        return Box(limits.min, limits.max, seen.shape[1:], seen.dtype.type)
    low, high = (0, 1) if seen.dtype == bool else (-np.inf, np.inf)
    return Box(low, high, seen.shape[1:], seen.dtype.type)


def encoder_of(observation: str | ObservationFunction, rules: Rules) -> Encoder | OwnEncoder:
    """For the value of an `observation` option: a name, a function or "module:attribute"."""
    given: Any = import_named(str(observation)) if is_import_path(observation) else observation
    return OwnEncoder(given, rules) if callable(given) else Encoder(given, rules)
