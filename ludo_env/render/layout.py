"""Where pieces and names are drawn, in the points of `core.grid`."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ludo_env.core.board import HOME, YARD
from ludo_env.core.grid import SIDE, Point, centre_of, yard_centre
from ludo_env.turn import Turn

PieceId = tuple[str, int]

MIDDLE: Point = (SIDE / 2, SIDE / 2)

_YARD_SCALE = 1.25
_HOME_SCALE = 0.58


class Spot(NamedTuple):
    """Where a piece is drawn, and how large: 1 fills a square."""

    x: float
    y: float
    scale: float = 1.0


def name_centre(colour: str) -> Point:
    """The strip of a yard, at the board's top or bottom edge, that holds the player's name."""
    x, y = yard_centre(colour)
    return x, y + math.copysign(2.48, y - MIDDLE[1])


def partner_centre(colour: str) -> Point:
    """The strip of a yard across from the name, which tells the player's partner."""
    x, y = yard_centre(colour)
    return x, y - math.copysign(2.48, y - MIDDLE[1])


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
