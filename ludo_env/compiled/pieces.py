"""The board's geometry for a `Vector` of pieces, one from each of several games."""

from ludo_env.compiled.jit import inline
from ludo_env.compiled.vectors import Rows, Vector, where
from ludo_env.core.board import QUARTER, STAR_SQUARES, START, TRACK_END

Four = tuple[Vector, Vector, Vector, Vector]
"""The progress of a colour's pieces."""

NOWHERE = 100  # A progress that is neither behind any square nor within two rolls ahead of one.


@inline
def four_from(rows: Rows, first: int) -> Four:
    return rows[first], rows[first + 1], rows[first + 2], rows[first + 3]


@inline
def between(value: Vector, lowest: int, highest: int) -> Vector:
    return (value >= lowest) & (value <= highest)


@inline
def on_track(progress: Vector) -> Vector:
    return between(progress, START, TRACK_END)


@inline
def is_safe(progress: Vector) -> Vector:
    in_half = where(progress >= 2 * QUARTER, progress - 2 * QUARTER, progress)
    in_quarter = where(in_half >= QUARTER, in_half - QUARTER, in_half)
    return (in_quarter == START) | (in_quarter == STAR_SQUARES[0])


@inline
def count_on(pieces: Four, progress: Vector) -> Vector:
    a, b, c, d = pieces
    return (a == progress) + (b == progress) + (c == progress) + (d == progress)


@inline
def count_under(pieces: Four, progress: Vector) -> Vector:
    a, b, c, d = pieces
    return (a < progress) + (b < progress) + (c < progress) + (d < progress)


@inline
def track_squares(pieces: Four) -> Four:
    """Each track square that the pieces hold, once. The rest are NOWHERE."""
    a, b, c, d = pieces
    return (
        where(on_track(a), a, NOWHERE),
        where(on_track(b) & (b != a), b, NOWHERE),
        where(on_track(c) & (c != a) & (c != b), c, NOWHERE),
        where(on_track(d) & (d != a) & (d != b) & (d != c), d, NOWHERE),
    )
