"""The board: colours, progress, bitboards, and where each square lies on the 15x15 grid.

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


# These bitboards are the same for every colour, by the board's symmetry.
TRACK = _bitboard(range(START, TRACK_END + 1))
TRACK_AND_COLUMN = _bitboard(range(START, HOME))
SAFE = _bitboard(SAFE_SQUARES)
STARTS = _bitboard(START_SQUARES)
LONG_STARS, SHORT_STARS = _bitboard(JUMP_SQUARES[::2]), _bitboard(JUMP_SQUARES[1::2])


@inline
def as_counted_by(turns: int, progress: int) -> int:
    """A track square as the colour `turns` quarter turns on counts it. That colour skips 51."""
    theirs = progress - QUARTER * turns
    return where(theirs < 0, theirs + TRACK_LENGTH, theirs)


@inline
def seen_from_behind(turns: int, squares: int) -> int:
    """The track squares of the colour `turns` quarter turns on, as this colour counts them."""
    ahead = QUARTER * turns
    return ((squares << ahead) | (squares >> (TRACK_LENGTH - ahead))) & TRACK


# The grid, which the pictures and the `board` observation share. Red has the top left yard, and
# every other colour is red turned clockwise about the middle.

Point = tuple[float, float]
"""(x, y), in squares from the top left corner."""

SIDE = 15

_FIRST_QUARTER = (
    *((x + 0.5, 6.5) for x in range(1, 6)),
    *((6.5, y + 0.5) for y in range(5, -1, -1)),
    (7.5, 0.5),
    (8.5, 0.5),
)
_YARD_SPREAD = 1.18


def turned(point: Point, colour: str) -> Point:
    """For this colour, the counterpart of a point of red's."""
    x, y = point
    for _ in range(COLOURS.index(colour)):
        x, y = SIDE - y, x
    return x, y


TRACK_CENTRES = tuple(turned(point, colour) for colour in COLOURS for point in _FIRST_QUARTER)
"""The centre of each track square, by the engine's square number."""


def yard_centre(colour: str) -> Point:
    return turned((3, 3), colour)


def centre_of(colour: str, progress: int, piece: int = 0) -> Point:
    """The centre of a piece's square. In the yard and at home, each piece has its own place."""
    if progress == YARD:
        x, y = yard_centre(colour)
        row, column = divmod(piece, 2)
        return x + (2 * column - 1) * _YARD_SPREAD, y + (2 * row - 1) * _YARD_SPREAD
    if progress <= TRACK_END:
        return TRACK_CENTRES[(QUARTER * COLOURS.index(colour) + progress) % TRACK_LENGTH]
    if progress < HOME:
        return turned((progress - TRACK_END + 0.5, 7.5), colour)
    return turned((6.36, 7.5 + 0.54 * (piece - 1.5)), colour)
