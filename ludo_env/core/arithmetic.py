"""The few operations that the rules need beyond Python's operators.

The same functions run on plain integers, in compiled loops over many games, and on JAX arrays. So
they may branch on the rules, but never on a game: they choose with `where`, and join tests with
`&` and `|`. A comparison gives 0 or 1. `compiled.vectors` has each operation's machine code.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")

Small: TypeAlias = Any
"""An integer that fits 16 bits, or a vector of them with one for each of many games."""

NEW_HELPERS: list[tuple[Callable[..., Any], bool]] = []
"""The functions marked below that the compiler has not seen yet, and whether to inline each."""


def inline(function: Function) -> Function:
    """Mark a plain function as one that kernels may call. It is copied into each caller."""
    NEW_HELPERS.append((function, True))
    return function


def subroutine(function: Function) -> Function:
    """Like `inline`, for a function that is too large to copy."""
    NEW_HELPERS.append((function, False))
    return function


def as_int(number: Any) -> int:
    """The number as a signed integer of 64 bits."""
    return int(number)


def where(condition: Any, chosen: Value, other: Value) -> Value:
    """`chosen if condition else other`, for each game."""
    if hasattr(condition, "select"):  # A JAX value.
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
    """The index of the highest bit that is set."""
    return bits.bit_length() - 1


def lowest_bit(bits: int) -> int:
    """The index of the lowest bit that is set. There must be one."""
    return highest_bit(bits & -bits)


@inline
def below(noise: int, bound: int) -> int:
    """A uniform number from 0 to `bound - 1`, from the top 48 of 63 random bits."""
    return ((noise >> 15) * bound) >> 48


def as_32_bits(number: Small) -> Any:
    """The same number in 32 bits, so that a product with it does not overflow."""
    return number


def possibly(condition: Small) -> bool:
    """False only if the condition is known to hold in none of the games, so work can be skipped."""
    return True


def put(rows: Any, row: int, game: int, number: int) -> None:
    """Set one game's number in a table of `Small`s. In plain Python, a table has one game."""
    rows[row] = number
