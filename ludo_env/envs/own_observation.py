"""A user's observation function, in the place of one of ours."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space
from numpy.typing import ArrayLike

from ludo_env.batch import PositionBatch, from_states
from ludo_env.core.board import COLOURS
from ludo_env.core.flags import player_of
from ludo_env.core.state import NOBODY
from ludo_env.errors import LudoError, brief
from ludo_env.files.imports import import_named, is_import_path
from ludo_env.files.validation import as_array
from ludo_env.observations.encoder import Encoder
from ludo_env.rules import Rules, pack

ObservationFunction = Callable[[PositionBatch, np.ndarray, np.ndarray], ArrayLike]
"""From positions, their waiting dice (0 after the end) and the players who look, to (N, ...)."""

_SAMPLE_SIZE = 128


class OwnEncoder:
    version = 1

    def __init__(self, function: ObservationFunction, rules: Rules) -> None:
        self._function, self.rules = function, rules
        self._space: Any = getattr(function, "space", None)
        if self._space is None:
            positions, dice = _sample_of_play(rules)
            self._space = _space_like(self._ask(positions, dice.copy(), positions.player))
        if not isinstance(self._space, Space) or self._space.shape is None:
            raise LudoError(
                f"an observation's space must hold one array, as a Box does: {brief(self._space)}"
            )
        self.shape = self._space.shape

    def space(self) -> Space[Any]:
        return copy.deepcopy(self._space)

    def many(self, viewpoints: np.ndarray) -> np.ndarray:
        by_colour = np.array(
            [player_of(pack(self.rules), colour) for colour in range(len(COLOURS))]
        )
        return self._observe(
            viewpoints["state"], viewpoints["die"], by_colour[viewpoints["colour"]]
        )

    def one(self, viewpoints: np.ndarray) -> np.ndarray:
        return self.many(viewpoints)[0, ...]

    def for_movers(self, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        return self._observe(states, dice, from_states(self.rules, states).player)

    def _observe(self, states: np.ndarray, dice: np.ndarray, players: np.ndarray) -> np.ndarray:
        seen = self._ask(from_states(self.rules, states.copy()), dice.astype(np.int64), players)
        if seen.shape[1:] != self.shape:
            raise LudoError(
                f"the observation function returned the shape {seen.shape[1:]} for each game, "
                f"but its space has {self.shape}"
            )
        with np.errstate(all="ignore"):
            cast = seen.astype(self._space.dtype)  # A copy, in case it reuses its array.
        if seen.dtype != cast.dtype:
            is_rounding = seen.dtype.kind == cast.dtype.kind == "f"
            lost = np.isinf(cast) & ~np.isinf(seen) if is_rounding else cast != seen
            for value in seen[lost]:
                raise LudoError(
                    f"the observation function returned {value}, which its space's {cast.dtype} "
                    "cannot hold: always return one type, such as np.float32, or give the "
                    "function a `space` of that type"
                )
        return cast

    def _ask(self, positions: PositionBatch, dice: np.ndarray, players: np.ndarray) -> np.ndarray:
        seen = as_array(
            "an observation function's result", self._function(positions, dice, players)
        )
        if seen.shape[:1] != (len(positions),):
            raise LudoError(
                f"an observation function must return numbers with a row for each of the "
                f"{len(positions)} games, not the shape {seen.shape}"
            )
        return seen


@functools.lru_cache
def _sample_of_play(rules: Rules) -> tuple[PositionBatch, np.ndarray]:
    """Positions and dice from all stages of some random games.

    The start alone would mislead about a function's type, since most features are whole there.
    """
    rng, games = np.random.default_rng(0), PositionBatch.start(rules, 4, seed=0)
    positions, rolls = [], []
    while (games.winner == NOBODY).any():
        dice = rng.integers(1, 7, len(games))
        legal = games.legal_mask(dice)
        deciding = np.asarray(legal.any(axis=1))
        positions.append(games[deciding])
        rolls.append(dice[deciding])
        games = games.play(
            dice, np.where(deciding, (rng.random(legal.shape) * legal).argmax(1), -1)
        )
    every = slice(None, None, 1 + sum(map(len, rolls)) // _SAMPLE_SIZE)
    dice = np.concatenate([np.concatenate(rolls)[every], np.zeros(len(games), np.int64)])
    return PositionBatch.of([PositionBatch.of(positions)[every], games]), dice


def _space_like(seen: np.ndarray) -> Box:
    """A sample cannot tell the bounds, so they are those of its type."""
    if seen.dtype.kind in "iu":
        limits = np.iinfo(seen.dtype)
        return Box(limits.min, limits.max, seen.shape[1:], seen.dtype.type)
    low, high = (0, 1) if seen.dtype == bool else (-np.inf, np.inf)
    return Box(low, high, seen.shape[1:], seen.dtype.type)


def encoder_of(observation: str | ObservationFunction, rules: Rules) -> Encoder | OwnEncoder:
    """For the value of an `observation` option: a name, a function or "module:attribute"."""
    given: Any = import_named(str(observation)) if is_import_path(observation) else observation
    return OwnEncoder(given, rules) if callable(given) else Encoder(given, rules)
