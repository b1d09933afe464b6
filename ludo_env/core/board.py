"""The board in numbers: colours, progress, and sets of squares.

A set of squares is an integer with one bit per progress, as one colour counts it. Moving every
square of a set by a roll is then a single shift.
"""

from collections.abc import Iterable

import numpy as np

from ludo_env.core.jit import inline

COLOURS = ("red", "green", "yellow", "blue")
PIECES = 4

YARD = -1
START = 0
TRACK_END = 50
HOME = 56

TRACK_LENGTH = 52
QUARTER = 13
START_SQUARES = (0, 13, 26, 39)
STAR_SQUARES = (8, 21, 34, 47)
SAFE_SQUARES = frozenset(START_SQUARES + STAR_SQUARES)

# The other colours, by quarter turns clockwise.
LEFT, OPPOSITE, RIGHT = 1, 2, 3


@inline
def square_of(colour: int, progress: int) -> int:
    """The track square under a piece whose progress is 0 to 50."""
    return (QUARTER * colour + progress) % TRACK_LENGTH


@inline
def bit(progress: int) -> int:
    """The set that holds just this progress."""
    return 1 << (progress + 1)


@inline
def holds(squares: int, progress: int) -> int:
    """1 if the set holds this progress, else 0."""
    return (squares >> (progress + 1)) & 1


def _set_of(progresses: Iterable[int]) -> int:
    return sum(bit(progress) for progress in progresses)


TRACK = _set_of(range(START, TRACK_END + 1))
TRACK_AND_COLUMN = _set_of(range(START, HOME))
SAFE = _set_of(SAFE_SQUARES)  # The same for every colour, by the board's symmetry.

# A colour never visits the square behind its own start, but a rival there can hit it.
_BEHIND_START = bit(HOME + 1)


def _seen_as(turns: int, progress: int) -> int:
    if not START <= progress <= TRACK_END:
        return 0
    square = square_of(turns, progress)
    return bit(square) if square <= TRACK_END else _BEHIND_START


def _attack_squares(turns: int, target: int, distances: range) -> int:
    theirs = square_of(-turns, target)
    if not START <= target <= TRACK_END or target in SAFE_SQUARES or theirs > TRACK_END:
        return 0
    return sum(_seen_as(turns, theirs - distance) for distance in distances)


def attack_table(distances: range) -> np.ndarray:
    """`[turns, progress + 1]`: where that rival is one of `distances` short of capturing there."""
    return np.array(
        [
            [_attack_squares(turns, target, distances) for target in range(YARD, HOME + 1)]
            for turns in range(len(COLOURS))
        ],
        dtype=np.int64,
    )


ONE_ROLL_BEHIND = attack_table(range(1, 7))

# `[turns, progress + 1]`: the track square of a piece of that other colour, as a set of ours.
SEEN_AS = np.array(
    [
        [_seen_as(turns, progress) for progress in range(YARD, HOME + 1)]
        for turns in range(len(COLOURS))
    ],
    dtype=np.int64,
)
