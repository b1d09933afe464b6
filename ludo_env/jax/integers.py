"""A JAX array that behaves as one Python integer, which is what `ludo_env.core` is written for.

A bare array would not do: its truth values add as `or`, and it has no `bit_count`.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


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
        return Integer(jnp.where(self.array, array_of(chosen), array_of(other)))
