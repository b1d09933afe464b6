"""A position as JAX holds it, and the engine's functions on one."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import jax
import jax.numpy as jnp
import numpy as np

from ludo_env.compiled.records import STATE
from ludo_env.core.arithmetic import Function, where
from ludo_env.core.engine import movable
from ludo_env.core.state import NOBODY, State
from ludo_env.core.view import View, survey
from ludo_env.jax.integers import Integer, array_of

Board: TypeAlias = State
"""The engine's `State` in arrays of 32 bits, with a pair of them for each field of 64.

JAX has no wider ones unless the caller turns them on, which would change the caller's floats.
"""

_IS_WIDE = [STATE[name].itemsize > 4 for name in State._fields]


def in_64_bits(function: Function) -> Function:
    """For a function that takes and gives 32 bits, and runs the engine between."""

    @functools.wraps(function)
    def widened(*arguments: Any, **keywords: Any) -> Any:
        with jax.enable_x64(True):
            return function(*arguments, **keywords)

    return cast(Function, widened)


def narrow(number: Any) -> jax.Array:
    return jnp.asarray(array_of(number)).astype(np.int32)


def number(array: Any) -> Any:
    """An array as the engine takes it."""
    return Integer(jnp.asarray(array))


def to_board(state: State) -> Board:
    pairs = zip(state, _IS_WIDE, strict=True)
    fields: Any = ((narrow(n), narrow(n >> 32)) if is_wide else narrow(n) for n, is_wide in pairs)
    return Board(*fields)


def to_state(board: Board, number: Callable[[Any], int] = number) -> State:
    """With `int` for `number`, it is the state of one game outside JAX."""

    def joined(low: Any, high: Any) -> int:
        return number(low) & 0xFFFFFFFF | number(high) << 32

    fields: Any = zip(board, _IS_WIDE, strict=True)
    return State(*(joined(*field) if is_wide else number(field) for field, is_wide in fields))


def either(condition: Any, chosen: State, other: State) -> State:
    return State(*(where(condition, a, b) for a, b in zip(chosen, other, strict=True)))


def look(flags: int, state: State, die: int) -> tuple[View, int]:
    """What the mover sees, and what is `movable`. A die of 0 is no roll."""
    view = survey(flags, state, state.colour)
    is_live = (state.winner == NOBODY) & (die != 0)
    return view, where(is_live, movable(flags, state, view, die), 0)
