"""The seeds and options that a reset takes, and Gymnasium's `np_random`."""

import difflib
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.utils import seeding

from ludo_env.batch import PositionBatch, checked_column, states_of
from ludo_env.compiled.dice import KEY_LIMIT, key_from_seed
from ludo_env.core.state import NOBODY, STATE
from ludo_env.errors import LudoError, brief
from ludo_env.position import Position
from ludo_env.rules import Rules

START = np.dtype([("state", STATE), ("is_given", np.bool_), ("die", np.int8)], align=True)
"""Where a game is asked to begin, and with which roll (0 for any)."""

_OPTIONS = ("position", "die", "reset_mask")
_NEAR_MISSES = {"dice": "die", "start": "position", "state": "position"}


def seeds_of(seed: Any, count: int) -> Sequence[int | None]:
    """A seed for each game, from None, the first game's seed, or a list of them all."""
    if seed is None:
        return [None] * count
    if is_list(seed):
        if len(seed) != count:
            raise LudoError(f"a list of seeds needs one for each of {count} games, not {len(seed)}")
        return seed
    key_from_seed(seed)  # Refuses what is no seed.
    return range(int(seed), int(seed) + count)


def is_list(seed: Any) -> bool:
    return isinstance(seed, list | tuple | range) or np.ndim(seed) > 0


def starts_of(options: Mapping[str, Any] | None, rules: Rules, count: int) -> np.ndarray | None:
    """The START array that a reset's options ask for. Options of other libraries are ignored."""
    if not options:
        return None
    if not isinstance(options, Mapping):
        raise LudoError(f"a reset's options must be a dict, not {brief(options)}")
    for name in set(map(str, options)).difference(_OPTIONS):
        near = difflib.get_close_matches(name.lower(), _OPTIONS, n=1, cutoff=0.75)
        if meant := _NEAR_MISSES.get(name) or next(iter(near), None):
            warnings.warn(
                f"the reset option {name!r} is ignored. Did you mean {meant!r}?", stacklevel=3
            )
    starts = np.zeros(count, START)
    if options.get("position") is not None:
        starts["state"], starts["is_given"] = _states(options["position"], rules, count), True
    if options.get("die") is not None:
        starts["die"] = checked_column("a die", options["die"], count, 1, 6)
    return starts


def _states(given: Any, rules: Rules, count: int) -> np.ndarray:
    if not isinstance(given, Position | PositionBatch | list | tuple):
        raise LudoError(
            f"the position option must be a Position or a PositionBatch, not {brief(given)}"
        )
    batch = PositionBatch.of([given] if isinstance(given, Position) else given)
    if batch.rules != rules:
        raise LudoError("the position has other rules than the environment")
    if not isinstance(given, Position) and len(batch) != count:
        raise LudoError(f"the position option needs {count} rows, one a game, not {len(batch)}")
    for row in np.flatnonzero(batch.winner != NOBODY):
        where = f"row {row}: " if len(batch) > 1 else ""
        raise LudoError(f"{where}the game is already over in '{batch[row]}'")
    return states_of(batch)


class Seeded:
    """`np_random` for an environment whose dice come from seeds, and not from a generator."""

    _np_random: np.random.Generator | None = None
    _np_random_seed: int | None = None
    _stepper: Any

    @property
    def np_random(self) -> np.random.Generator:
        """Assign a generator for new dice to come. The position and the waiting die stay."""
        if self._np_random is None:
            self._np_random, self._np_random_seed = seeding.np_random()
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        if not isinstance(generator, np.random.Generator):
            raise LudoError(f"np_random must be a numpy Generator, not {brief(generator)}")
        self._stepper.reseed(_seed_from(generator))
        self._np_random, self._np_random_seed = generator, -1

    @property
    def np_random_seed(self) -> int:
        """The seed that deals these games again, or -1 if a generator was assigned."""
        if self._np_random_seed is None:
            self._np_random, self._np_random_seed = seeding.np_random()
        return self._np_random_seed

    def _deal(self, seed: Any, starts: np.ndarray | None, chosen: np.ndarray | None = None) -> None:
        stepper = self._stepper
        given = self.np_random_seed if seed is None and not stepper.is_seeded else seed
        stepper.reset(seeds_of(given, len(stepper.games)), starts, chosen)
        if seed is not None and not is_list(seed):
            self._np_random, self._np_random_seed = seeding.np_random(int(seed))


def _seed_from(generator: np.random.Generator) -> int:
    """An unused `default_rng(s)` stands for the seed `s`, as it does in any other environment."""
    seed = getattr(generator.bit_generator.seed_seq, "entropy", None)
    is_unused = (
        isinstance(seed, int | np.integer)
        and isinstance(generator.bit_generator, np.random.PCG64)
        and generator.bit_generator.state == np.random.PCG64(int(seed)).state
    )
    drawn = generator.integers(KEY_LIMIT // 2)  # Always, so that a shared generator moves on.
    return int(seed if is_unused else drawn)  # type: ignore[arg-type]
