"""The seeds and options that a reset takes."""

import difflib
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from ludo_env.batch import PositionBatch, checked_column, states_of
from ludo_env.compiled.dice import KEY_LIMIT, key_from_seed, keys_from_seed
from ludo_env.core.state import NOBODY
from ludo_env.envs.episodes import NO_KEY, START
from ludo_env.envs.options import OPTION_NAMES
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import as_array, plain
from ludo_env.position import Position
from ludo_env.rules import Rules, checked_rules

Seed = int | Sequence[int | None] | None
"""One number for all the games, or each game's own."""

_RESET_OPTIONS = ("position", "die", "reset_mask")
_NEAR_MISSES = {"dice": "die", "start": "position", "state": "position"}
_GIVEN_ELSEWHERE = {
    **dict.fromkeys(OPTION_NAMES, "make an environment with it"),
    **dict.fromkeys(("opponents", "partner"), "call set_opponents"),
    "seed": "call reset(seed=...)",
}


def keys_of(seed: Seed, count: int) -> np.ndarray:
    """Each game's key, or NO_KEY where a list of seeds has None."""
    if not isinstance(seed, Sequence) or isinstance(seed, str | bytes):
        return keys_from_seed(cast(int | None, seed), count)  # It refuses text.
    if len(seed) != count:
        raise LudoError(f"a list of seeds needs one for each of {count} games, not {len(seed)}")
    return np.array([NO_KEY if each is None else key_from_seed(each) for each in seed], np.int64)


def seed_from(generator: np.random.Generator) -> int:
    """An unused `default_rng(s)` stands for the seed `s`, as it does in any other environment."""
    if not isinstance(generator, np.random.Generator):
        raise LudoError(f"np_random must be a numpy Generator, not {brief(generator)}")
    seed = getattr(generator.bit_generator.seed_seq, "entropy", None)
    is_unused = (
        isinstance(seed, int | np.integer)
        and isinstance(generator.bit_generator, np.random.PCG64)
        and generator.bit_generator.state == np.random.PCG64(int(seed)).state
    )
    drawn = generator.integers(KEY_LIMIT // 2)  # Always, so that a shared generator moves on.
    return int(seed if is_unused else drawn)  # type: ignore[arg-type]


def starts_of(options: Mapping[str, Any] | None, rules: Rules, count: int) -> np.ndarray:
    """The START array that a reset's options ask for. Options of other libraries are ignored."""
    starts = np.zeros(count, START)
    if options is None:
        return starts
    if not isinstance(options, Mapping):
        raise LudoError(f"a reset's options must be a dict, not {brief(options)}")
    for name, value in options.items():
        if name not in _RESET_OPTIONS and not (name == "rules" and checked_rules(value) == rules):
            _check_ignorable(str(name))
    if options.get("position") is not None:
        starts["state"], starts["has_state"] = _states(options["position"], rules, count), True
    if options.get("die") is not None:
        starts["die"] = checked_column("a die", options["die"], count, 1, 6)
    if (given := options.get("reset_mask")) is not None:
        mask = as_array("reset_mask", given)
        if mask.shape != (count,) or mask.dtype != bool:
            raise LudoError(f"reset_mask must be {count} booleans, not {brief(given)}")
        starts["plays_on"] = ~mask
    return starts


def _check_ignorable(name: str) -> None:
    """Wrappers pass on options of their own, so only those that are surely ours are refused."""
    if name in _GIVEN_ELSEWHERE:
        raise LudoError(f"a reset's options cannot change {name}: {_GIVEN_ELSEWHERE[name]}")
    near = difflib.get_close_matches(name.lower(), _RESET_OPTIONS, n=1, cutoff=0.75)
    if meant := _NEAR_MISSES.get(name) or next(iter(near), None):
        warnings.warn(
            f"the reset option {name!r} is ignored. Did you mean {meant!r}?", stacklevel=4
        )


def _states(given: Any, rules: Rules, count: int) -> np.ndarray:
    if not isinstance(given := plain(given), Position | PositionBatch | list | tuple):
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
