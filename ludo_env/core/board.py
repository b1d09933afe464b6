"""The board in numbers: colours, progress, and bitboards.

A bitboard is a set of squares as an integer, with one bit per progress as one colour counts it.
Moving all of its squares by a roll is then a single shift.
"""

from collections.abc import Iterable

from ludo_env.core.arithmetic import bit_at, inline, where

COLOURS = ("red", "green", "yellow", "blue")
COLOUR_COUNT = len(COLOURS)
PIECES = 4

YARD = -1
START = 0
TRACK_END = 50
HOME = 56

TRACK_LENGTH = 52
QUARTER = 13
START_SQUARES = (0, 13, 26, 39)
GLOBE_SQUARES = (8, 21, 34, 47)
SAFE_SQUARES = frozenset(START_SQUARES + GLOBE_SQUARES)

# Under `star_jumps`, a roll that ends on one of these goes on to the next, or from the last home.
JUMP_SQUARES = (4, 11, 17, 24, 30, 37, 43, 50)
LONG_JUMP, SHORT_JUMP = 7, 6  # They alternate.

# The other colours, by quarter turns clockwise.
LEFT, OPPOSITE, RIGHT = 1, 2, 3


@inline
def square_of(colour: int, progress: int) -> int:
    """The track square under a piece whose progress is 0 to 50."""
    return (QUARTER * colour + progress) % TRACK_LENGTH


@inline
def bit(progress: int) -> int:
    """The bitboard that holds just this progress."""
    return 1 << (progress + 1)


@inline
def holds(squares: int, progress: int) -> int:
    """1 if the bitboard holds this progress, else 0."""
    return bit_at(squares, progress + 1)


def _bitboard(progresses: Iterable[int]) -> int:
    return sum(bit(progress) for progress in progresses)


# These are the same for every colour, by the board's symmetry.
TRACK = _bitboard(range(START, TRACK_END + 1))
TRACK_AND_COLUMN = _bitboard(range(START, HOME))
SAFE = _bitboard(SAFE_SQUARES)
STARTS = _bitboard(START_SQUARES)
LONG_STARS, SHORT_STARS = _bitboard(JUMP_SQUARES[::2]), _bitboard(JUMP_SQUARES[1::2])


@inline
def as_counted_by(turns: int, progress: int) -> int:
    """A track square in the progress of the colour that is `turns` on. 51 is not on its way."""
    theirs = progress - QUARTER * turns
    return where(theirs < 0, theirs + TRACK_LENGTH, theirs)


@inline
def seen_from_behind(turns: int, squares: int) -> int:
    """That colour's bitboard of track squares, as ours."""
    ahead = QUARTER * turns
    return ((squares << ahead) | (squares >> (TRACK_LENGTH - ahead))) & TRACK
