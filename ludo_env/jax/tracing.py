"""Runs the engine's own source on JAX arrays: its integers, its positions and its observations.

`ludo_env.core` is written for Python's integers, with no branch that depends on the game. Given
stand-ins for those integers, it can be traced by JAX as it is.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ludo_env.compiled.records import STATE
from ludo_env.core.arithmetic import Function, where
from ludo_env.core.board import COLOUR_COUNT, PIECES
from ludo_env.core.engine import View, movable, pieces_on, survey
from ludo_env.core.state import NOBODY, State
from ludo_env.observations import onehot, tactical
from ludo_env.observations.tactical import ONE
from ludo_env.observations.viewpoint import slot_count, turn_size, turns_per_slot, write_turn

Board: TypeAlias = State
"""The engine's `State` in arrays of 32 bits, with a pair of them for each field of 64.

JAX has no wider ones unless the caller turns them on, which would change the caller's floats.
"""

Tree = TypeVar("Tree")

_IS_WIDE = [STATE[name].itemsize > 4 for name in State._fields]


def array_of(number: Any) -> Any:
    """An `Integer`, a Python number or an array as 64 bits. JAX's 64-bit mode must be on."""
    if isinstance(number, int):
        return np.int64(number)
    if isinstance(number, np.ndarray):
        return np.asarray(number, np.int64)
    return (number.array if isinstance(number, Integer) else number).astype(np.int64)


def _method(operation: Callable[..., jax.Array], *, swapped: bool = False) -> Any:
    def method(self: "Integer", other: Any) -> "Integer":
        a, b = array_of(self), array_of(other)
        return Integer(operation(b, a) if swapped else operation(a, b))

    return method


def _both_ways(operation: Callable[..., jax.Array]) -> tuple[Any, Any]:
    return _method(operation), _method(operation, swapped=True)


class Integer:
    """A JAX array that behaves as one Python integer.

    A bare array would not do: its truth values add as `or`, and it has no `bit_count`.
    """

    __slots__ = ("array",)
    __array_ufunc__ = None  # NumPy then leaves an operation with one of its arrays to us.

    def __init__(self, array: jax.Array) -> None:
        self.array = array

    __add__, __radd__ = _both_ways(lax.add)
    __sub__, __rsub__ = _both_ways(lax.sub)
    __mul__, __rmul__ = _both_ways(lax.mul)
    __and__, __rand__ = _both_ways(lax.bitwise_and)
    __or__, __ror__ = _both_ways(lax.bitwise_or)
    __xor__, __rxor__ = _both_ways(lax.bitwise_xor)
    __lshift__, __rlshift__ = _both_ways(lax.shift_left)
    __rshift__, __rrshift__ = _both_ways(lax.shift_right_arithmetic)
    __lt__, __gt__ = _both_ways(lax.lt)
    __le__, __ge__ = _both_ways(lax.le)
    __eq__, __ne__ = _method(lax.eq), _method(lax.ne)

    def __neg__(self) -> "Integer":
        return 0 - self

    def __invert__(self) -> "Integer":
        return self ^ -1

    def __bool__(self) -> bool:
        raise TypeError("the engine may not branch on a game: choose with `where`")

    def bit_count(self) -> "Integer":
        return Integer(lax.population_count(array_of(self)))

    def bit_length(self) -> "Integer":
        return 64 - Integer(lax.clz(array_of(self)))

    def select(self, chosen: Any, other: Any) -> "Integer":
        if not isinstance(chosen, Integer) and not isinstance(other, Integer):
            # JAX forgets which devices a choice between two constants is on.
            return cast(Integer, other + (self != 0) * (chosen - other))
        return Integer(jnp.where(self.array, array_of(chosen), array_of(other)))


def in_64_bits(function: Function) -> Function:
    """Turn on JAX's 64-bit mode inside a function whose arguments and results have 32 bits."""

    @functools.wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        with jax.enable_x64(True):
            return function(*arguments, **keywords)

    return cast(Function, wrapper)


def as_int32(number: Any) -> jax.Array:
    return jnp.asarray(array_of(number)).astype(np.int32)


def as_integer(array: Any) -> Any:
    """An array as the engine takes it."""
    return Integer(jnp.asarray(array))


def alike(arrays: Tree) -> Tree:
    """The same values, each now computed from all the arrays. XLA removes the arithmetic again.

    An array that is the same in every game is not split over the devices as the others are, and
    JAX refuses to mix the two kinds in a loop, a `stack` or a `vmap`.
    """
    zero: Any = 0 * sum(array.ravel()[0].astype(np.int32) for array in jax.tree.leaves(arrays))
    return cast(Tree, jax.tree.map(lambda array: array + zero.astype(array.dtype), arrays))


def to_board(state: State) -> Board:
    fields: list[Any] = [
        (as_int32(value), as_int32(value >> 32)) if is_wide else as_int32(value)
        for value, is_wide in zip(state, _IS_WIDE, strict=True)
    ]
    return Board(*fields)


def to_state(board: Board, convert: Callable[[Any], Any] = as_integer) -> State:
    """`convert` makes a number of 64 bits from each array. With `int`, it works outside JAX."""

    def joined(low: Any, high: Any) -> int:
        return convert(low) & 0xFFFFFFFF | convert(high) << 32

    fields: Any = zip(board, _IS_WIDE, strict=True)
    return State(*(joined(*field) if is_wide else convert(field) for field, is_wide in fields))


def where_state(condition: Any, chosen: State, other: State) -> State:
    return State(*(where(condition, a, b) for a, b in zip(chosen, other, strict=True)))


def view_and_moves(flags: int, state: State, die: int) -> tuple[View, int]:
    """What the mover sees, and the squares that it may move from. A die of 0 is no roll."""
    view = survey(flags, state, state.colour)
    is_live = (state.winner == NOBODY) & (die != 0)
    return view, where(is_live, movable(flags, state, view, die), 0)


# The flat observations, written by the same functions that numba compiles.


class _Ones:
    """Stands in for an array of zeros, in which the game decides which places are written."""

    def __init__(self) -> None:
        self._written: list[tuple[jax.Array, jax.Array]] = []

    def __setitem__(self, place: Any, value: Any) -> None:
        self._written.append((as_int32(place), as_int32(value)))

    def array(self, size: int, dtype: type) -> jax.Array:
        places, values = map(jnp.stack, zip(*alike(self._written), strict=True))
        return jnp.zeros(size, dtype).at[places].set(values.astype(dtype), unique_indices=True)


class _Each(np.ndarray):
    """All pieces' or colours' numbers at once. Code given them is traced once, not four times."""

    def select(self, chosen: Any, other: Any) -> Any:
        return as_integer(np.asarray(self)).select(chosen, other)


class _Table:
    """Stands in for a list, whose places are known in advance and may come as an array."""

    def __init__(self) -> None:
        self._written: dict[tuple[int, ...], jax.Array] = {}

    def __setitem__(self, places: Any, value: Any) -> None:
        self._written[_listed(places)] = jnp.broadcast_to(as_int32(value), np.shape(places))

    def __getitem__(self, places: Any) -> Any:
        if np.ndim(places) and _listed(places) not in self._written:
            return as_integer(jnp.stack([self._written[(place,)] for place in _listed(places)]))
        return as_integer(self._written[_listed(places)])

    def in_order(self) -> jax.Array:
        values = jnp.concatenate([value.ravel() for value in self._written.values()])
        return values[np.argsort(np.concatenate([*self._written]))].astype(np.float32)


def _listed(places: Any) -> tuple[int, ...]:
    return tuple(np.ravel(places).tolist())


def _onehot(flags: int, state: State, die: int) -> jax.Array:
    ones: Any = _Ones()
    onehot.write_ones(flags, ones, state, die, state.colour)
    return ones.array(len(onehot.highest(flags)), np.int8)


def _tactical(flags: int, state: State, die: int) -> jax.Array:
    pieces: Any = np.arange(PIECES).view(_Each)
    slots: Any = np.arange(slot_count(flags)).view(_Each)
    view, starts = view_and_moves(flags, state, die)
    rows, columns = _Table(), _Table()
    rows[tactical.LEGAL] = pieces_on(view.pieces, starts)
    for turns in range(0, COLOUR_COUNT, turns_per_slot(flags)):
        tactical.put_colour(flags, rows, 0, state, view, state.colour, turns)
    tactical.put_move(flags, rows, 0, state, view, die, pieces)
    tactical.look_around(flags, rows)
    tactical.write_colour(flags, rows, columns, slots)
    tactical.write_move(flags, rows, columns, pieces)

    turn: Any = _Ones()
    write_turn(flags, turn, state, die, state.colour)
    return jnp.concatenate([turn.array(turn_size(flags), np.float32), columns.in_order() / ONE])


OBSERVE = {"tactical": _tactical, "onehot": _onehot}
