"""The few operations that the rules need beyond Python's operators.

The same functions run on plain integers, in compiled loops over many games, and on JAX arrays. So
they may branch on the rules, but never on a game: they choose with `where`, and join tests with
`&` and `|`. A comparison gives 0 or 1.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")

Small: TypeAlias = Any
"""An integer that fits 16 bits, or one such for each of many games."""

COMPILER_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_UNWRAPPED = COMPILER_OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def inline(function: Function) -> Function:
    """A plain function that compiled code may call too, and copies into each caller."""
    return cast(Function, register_jitable(forceinline=True, **_UNWRAPPED)(function))


def subroutine(function: Function) -> Function:
    """The same, for one that is too large to copy."""
    return cast(Function, register_jitable(**_UNWRAPPED)(function))


def where(condition: Any, chosen: Value, other: Value) -> Value:
    """`chosen if condition else other`, for each game."""
    if hasattr(condition, "select"):
        return cast(Value, condition.select(chosen, other))
    return chosen if condition else other


def minimum(a: Any, b: Any) -> Any:
    return where(a < b, a, b)


def maximum(a: Any, b: Any) -> Any:
    return where(a > b, a, b)


def bit_at(bits: int, index: Any) -> Any:
    return (bits >> index) & 1


def count_bits(bits: int) -> int:
    return bits.bit_count()


def highest_bit(bits: int) -> int:
    return bits.bit_length() - 1


def lowest_bit(bits: int) -> int:
    """There must be one."""
    return highest_bit(bits & -bits)


@inline
def below(noise: int, bound: int) -> int:
    """A uniform number from 0 to `bound - 1`, from the top 48 of 63 random bits."""
    return ((noise >> 15) * bound) >> 48


def widened(number: Small) -> Any:
    """The same number, with room for products of up to 32 bits."""
    return number


def possibly(condition: Small) -> bool:
    """False only if the condition is known to hold in none of the games, so work can be saved."""
    return True


def put(rows: Any, row: int, game: int, number: int) -> None:
    """Set one game's number in a table of `Small`s. Uncompiled, a table is one game's list."""
    rows[row] = number
