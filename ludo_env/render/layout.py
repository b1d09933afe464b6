"""Where everything stands on the 15x15 cross.

A point is (x, y) in squares from the top left corner. Red has the top left yard, and every other
colour is red turned clockwise about the middle.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ludo_env.board import COLOURS, HOME, QUARTER, TRACK_END, TRACK_LENGTH, YARD
from ludo_env.turn import Turn

Point = tuple[float, float]
PieceId = tuple[str, int]

SIDE = 15
MIDDLE: Point = (SIDE / 2, SIDE / 2)

_FIRST_QUARTER = (
    *((x + 0.5, 6.5) for x in range(1, 6)),
    *((6.5, y + 0.5) for y in range(5, -1, -1)),
    (7.5, 0.5),
    (8.5, 0.5),
)
_YARD_SPREAD = 1.18
_YARD_SCALE = 1.25
_HOME_SCALE = 0.58


class Spot(NamedTuple):
    """Where a piece is drawn, and how large: 1 fills a square."""

    x: float
    y: float
    scale: float = 1.0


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


def name_centre(colour: str) -> Point:
    """The strip of a yard, at the board's top or bottom edge, that holds the player's name."""
    x, y = yard_centre(colour)
    return x, y + math.copysign(2.48, y - MIDDLE[1])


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


def spots(pieces: Mapping[str, Sequence[int]]) -> dict[PieceId, Spot]:
    """Every piece's spot. Those that share a square shrink, so that each stays in view."""
    found: dict[PieceId, Spot] = {}
    squares: dict[Point, list[PieceId]] = defaultdict(list)
    for colour, own in pieces.items():
        for piece, progress in enumerate(own):
            centre = centre_of(colour, progress, piece)
            if progress in (YARD, HOME):
                found[colour, piece] = Spot(*centre, _HOME_SCALE if progress > 0 else _YARD_SCALE)
            else:
                squares[centre].append((colour, piece))
    for (x, y), standing in squares.items():
        for who, offset in zip(standing, _huddle(len(standing)), strict=True):
            found[who] = Spot(x + offset.x, y + offset.y, offset.scale)
    return found


def _huddle(count: int) -> list[Spot]:
    if count == 1:
        return [Spot(0, 0)]
    if count == 2:
        return [Spot(-0.2, -0.2, 0.72), Spot(0.2, 0.2, 0.72)]
    columns = math.ceil(math.sqrt(count))
    rows, gap = math.ceil(count / columns), 1.02 / columns
    huddle = []
    for index in range(count):
        row, column = divmod(index, columns)
        in_row = min(columns, count - row * columns)
        x, y = column - (in_row - 1) / 2, row - (rows - 1) / 2
        huddle.append(Spot(x * gap, y * gap, 1.2 * gap))
    return huddle


def route(turn: Turn) -> list[Point]:
    """The squares that the moved piece stood on, from first to last. Empty after a pass."""
    if turn.piece is None:
        return []
    start, end = (at.pieces[turn.colour][turn.piece] for at in (turn.before, turn.after))
    return [centre_of(turn.colour, progress, turn.piece) for progress in range(start, end + 1)]


def sent_to_yard(turn: Turn) -> PieceId | None:
    """The piece that a capture or a third six took off the track."""
    return turn.captured or (None if turn.sent_back is None else (turn.colour, turn.sent_back))
