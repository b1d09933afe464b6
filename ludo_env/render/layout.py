"""Where pieces and names are drawn, and the way that a move takes, in points of `core.grid`."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from ludo_env.core.board import COLOURS, HOME, JUMP_SQUARES, TRACK_END, YARD, holds
from ludo_env.core.grid import SIDE, Point, centre_of, yard_centre
from ludo_env.core.view import protected_squares
from ludo_env.move import Move
from ludo_env.rules import Rules, pack
from ludo_env.turn import Turn

PieceId = tuple[str, int]

MIDDLE: Point = (SIDE / 2, SIDE / 2)

_YARD_SCALE = 1.25
_HOME_SCALE = 0.58
_ARC_STEPS = 16


class Spot(NamedTuple):
    """Where a piece is drawn, and how large: 1 fills a square."""

    x: float
    y: float
    scale: float = 1.0


class Leg(NamedTuple):
    """One piece's part in a turn. The last three kinds are flights to the yard."""

    kind: Literal["walk", "jump", "captured", "repelled", "third_six"]
    who: PieceId
    path: tuple[Spot, ...]


def symbols(rules: Rules) -> dict[Point, Literal["safe_star", "jump_star", "globe"]]:
    """What is printed on the track. Where stars jump, safe squares must look different."""
    protected = protected_squares(pack(rules))
    has_globes = rules.star_jumps or rules.safe_squares == "globes"
    return {
        centre_of(colour, at): (
            "jump_star" if at in JUMP_SQUARES else "globe" if has_globes else "safe_star"
        )
        for colour in COLOURS
        for at in range(TRACK_END + 1)
        if holds(protected, at) or (rules.star_jumps and at in JUMP_SQUARES)
    }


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


def walk(colour: str, move: Move) -> list[Point]:
    """The square that the piece starts from, and those that the die counts out."""
    counted = [*range(move.start, move.landings[0] + 1)]
    if move.bounces:
        counted = [*range(move.start, HOME), *range(HOME, move.landings[0] - 1, -1)]
    return [centre_of(colour, progress, move.piece) for progress in counted]


def footprints(colour: str, move: Move) -> list[Point]:
    """The squares that a piece has left behind it. A bounce treads on its own."""
    squares = walk(colour, move)
    return squares[:1] if move.bounces else squares[:-1]


def landings(colour: str, move: Move) -> list[Point]:
    """Where the piece comes down. A jump is left out if the first star ends the whole move."""
    stops_short = move.repelled_at == move.landings[0] and not move.victims
    shown = move.landings[:1] if stops_short else move.landings
    return [centre_of(colour, progress, move.piece) for progress in shown]


def arc(start: Point, end: Point) -> list[Point]:
    """A jump's curve, which bows to the outside of the track."""
    dx, dy = end[0] - start[0], end[1] - start[1]
    parts = (step / _ARC_STEPS for step in range(_ARC_STEPS + 1))
    bowed = ((part, 0.9 * part * (1 - part)) for part in parts)
    return [(start[0] + on * dx + out * dy, start[1] + on * dy - out * dx) for on, out in bowed]


def legs(turn: Turn) -> Iterator[Leg]:
    """All that moves in a turn, in order."""
    colour, move = turn.colour, turn.move
    before, after = spots(turn.before.pieces), spots(turn.after.pieces)
    if turn.sent_back is not None:
        who = colour, turn.sent_back
        yield Leg("third_six", who, (before[who], after[who]))
    if move is None:
        return
    mover, stops = (colour, move.piece), landings(colour, move)
    here = before[mover]
    for stop in stops:
        is_jump = stop != stops[0]
        points = arc(stops[0], stop) if is_jump else walk(colour, move)
        end = after[mover] if stop == stops[-1] and not move.repelled else Spot(*stop)
        on_the_way = (Spot(x, y, 1.35 if is_jump else 1) for x, y in points[1:-1])
        yield Leg("jump" if is_jump else "walk", mover, (here, *on_the_way, here := end))
        for who in move.victims:
            if math.dist(before[who][:2], stop) < 0.5:
                yield Leg("captured", who, (before[who], after[who]))
    if move.repelled:
        yield Leg("repelled", mover, (here, after[mover]))
