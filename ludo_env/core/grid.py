"""The 15x15 cross, which the pictures and the `board` observation share.

A point is (x, y) in squares from the top left corner. Red has the top left yard, and every other
colour is red turned clockwise about the middle.
"""

from ludo_env.core.board import COLOURS, HOME, QUARTER, TRACK_END, TRACK_LENGTH, YARD

Point = tuple[float, float]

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


TRACK = tuple(turned(point, colour) for colour in COLOURS for point in _FIRST_QUARTER)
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
        return TRACK[(QUARTER * COLOURS.index(colour) + progress) % TRACK_LENGTH]
    if progress < HOME:
        return turned((progress - TRACK_END + 0.5, 7.5), colour)
    return turned((6.36, 7.5 + 0.54 * (piece - 1.5)), colour)
