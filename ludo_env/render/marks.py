"""The way that a move takes over the board, and the arrows, rings and tags that point it out."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from ludo_env.core.board import HOME, SIDE, Point, centre_of
from ludo_env.position import Move, Position, Turn
from ludo_env.render.artwork import (
    GOLD,
    MIDDLE,
    NIGHT,
    VIOLET,
    WHITE,
    Drawing,
    Figure,
    Label,
    PieceId,
    Spot,
    line,
    ring,
    spots,
)

PLAYED = VIOLET
BEST = GOLD
TAG_HEIGHT = 0.56

_ARC_STEPS = 16
_RING_RADIUS = 0.5
_HEAD_LENGTH = 0.36
_ARROW_SHIFT = 0.1  # How far two arrows keep to either side, so that both show on shared squares.
_TURNING_RADIUS = 0.24


class Leg(NamedTuple):
    """One piece's part in a turn. The last three kinds are flights to the yard."""

    kind: Literal["walk", "jump", "captured", "repelled", "third_six"]
    who: PieceId
    path: tuple[Spot, ...]


class Tag(NamedTuple):
    """A few words about one piece, on a plate with a line to a square."""

    piece: int
    at: Point
    width: float
    drawing: Drawing


@functools.lru_cache(maxsize=16)
def spots_in(position: Position) -> Mapping[PieceId, Spot]:
    """Where each piece is drawn. An animation asks about the same position many times."""
    return spots(position.pieces)


def walk(colour: str, move: Move) -> list[Point]:
    """The square that the piece starts from, and those that the die counts out."""
    if move.bounces:
        counted = [*range(move.start, HOME), *range(HOME, move.landings[0] - 1, -1)]
    else:
        counted = [*range(move.start, move.landings[0] + 1)]
    return [centre_of(colour, progress, move.piece) for progress in counted]


def footprints(colour: str, move: Move) -> list[Point]:
    """The squares that a piece has left behind it. For a bounce, only the first."""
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
    points = []
    for step in range(_ARC_STEPS + 1):
        along = step / _ARC_STEPS
        out = 0.9 * along * (1 - along)
        points.append((start[0] + along * dx + out * dy, start[1] + along * dy - out * dx))
    return points


def legs(turn: Turn) -> Iterator[Leg]:
    """All that moves in a turn, in order."""
    before, after = spots_in(turn.before), spots_in(turn.after)
    if turn.sent_back is not None:
        who = turn.colour, turn.sent_back
        yield Leg("third_six", who, (before[who], after[who]))
    move = turn.move
    if move is None:
        return
    mover = turn.colour, move.piece
    stops = landings(turn.colour, move)
    here = before[mover]
    for stop in stops:
        is_jump = stop != stops[0]
        points = arc(stops[0], stop) if is_jump else walk(turn.colour, move)
        on_the_way = (Spot(x, y, 1.35 if is_jump else 1) for x, y in points[1:-1])
        end = after[mover] if stop == stops[-1] and not move.repelled else Spot(*stop)
        yield Leg("jump" if is_jump else "walk", mover, (here, *on_the_way, end))
        here = end
        for who in move.victims:
            if math.dist(before[who][:2], stop) < 0.5:
                yield Leg("captured", who, (before[who], after[who]))
    if move.repelled:
        yield Leg("repelled", mover, (here, after[mover]))


def _arrow(points: Sequence[Point], paint: str, short_by: float = _RING_RADIUS) -> Drawing:
    """Along the points. By default it stops at the rim of a piece that stands on the last."""
    *shaft, end = points
    while len(shaft) > 1 and math.dist(shaft[-1], end) < short_by + _HEAD_LENGTH:
        shaft.pop()
    length = math.dist(shaft[-1], end)
    dx, dy = (end[0] - shaft[-1][0]) / length, (end[1] - shaft[-1][1]) / length

    def behind_tip(back: float, aside: float = 0) -> Point:
        back += short_by
        return end[0] - back * dx - aside * dy, end[1] - back * dy + aside * dx

    shaft.append(behind_tip(_HEAD_LENGTH))
    head = behind_tip(0.05), behind_tip(_HEAD_LENGTH, 0.19), behind_tip(_HEAD_LENGTH, -0.19)
    outline = line(shaft, 0.2, NIGHT), Figure(head, 0.08, NIGHT)
    return *outline, line(shaft, 0.11, paint), Figure(head, 0.035, paint)


def detour(colour: str, move: Move, paint: str) -> Drawing:
    """An arrow for a jump or a bounce, which the squares walked do not show. Else nothing."""
    stops = landings(colour, move)
    if len(stops) > 1:
        return _arrow(arc(*stops), paint)
    if not move.bounces:
        return ()
    # Up one side of the column, round at its head, and down the other.
    x, y = walk(colour, move)[0]
    end_x, end_y = stops[0]
    dx, dy = _towards((0, 0), (MIDDLE[0] - x, MIDDLE[1] - y), _TURNING_RADIUS)
    head_x, head_y = _towards(MIDDLE, (x, y), 1.3)
    turning = [
        (
            head_x + dx * math.sin(angle) + dy * math.cos(angle),
            head_y + dy * math.sin(angle) - dx * math.cos(angle),
        )
        for angle in (math.pi * step / 8 for step in range(9))
    ]
    return _arrow([(x + dy, y - dx), *turning, (end_x - dy, end_y + dx)], paint, 0.3)


def _arrows(position: Position, move: Move, paint: str, shift: float = 0) -> Drawing:
    """Arrows along the whole of a move, `shift` to one side of the squares' centres."""
    colour = position.to_move
    if move.bounces:
        return detour(colour, move, paint)
    *squares, end = walk(colour, move)
    is_taken = any(math.dist(spot[:2], end) < 0.5 for spot in spots_in(position).values())
    path = [*((x + shift, y + shift) for x, y in squares), end]
    return _arrow(path, paint, _RING_RADIUS if is_taken else -0.2) + detour(colour, move, paint)


def tags(
    position: Position, die: int, texts: Mapping[int, str], paints: Mapping[int, str]
) -> list[Tag]:
    """A tag for each piece in `texts`, beside the square where its move lands."""
    targets = {move.piece: landings(position.to_move, move)[-1] for move in position.moves(die)}
    return tags_beside(position, targets, texts, paints)


def tags_beside(
    position: Position,
    targets: Mapping[int, Point],
    texts: Mapping[int, str],
    paints: Mapping[int, str],
) -> list[Tag]:
    """A tag for each piece in `texts`, where it hides least. Without a paint, it is dark."""
    taken = [MIDDLE, *targets.values(), *(spot[:2] for spot in spots_in(position).values())]
    found = []
    for piece, text in texts.items():
        width = 0.36 + 0.21 * len(text)
        at = _clearest(targets[piece], width, taken)
        x, y = at
        reach = (width - TAG_HEIGHT) / 2
        taken += [(x + reach * part / 2, y) for part in range(-2, 3)]
        ends = (x - reach, y), (x + reach, y)
        paint, ink = (paints[piece], NIGHT) if piece in paints else (NIGHT, WHITE)
        drawing = (
            line((at, _towards(targets[piece], at, _RING_RADIUS)), 0.07, NIGHT),
            line(ends, TAG_HEIGHT + 0.04, ink),
            line(ends, TAG_HEIGHT - 0.04, paint),
            Label(text, at, 0.36, ink),
        )
        found.append(Tag(piece, at, width, drawing))
    return found


def decision(
    position: Position, die: int, played: int, best: int, notes: Mapping[int, str]
) -> tuple[Drawing, Drawing]:
    """What goes under the pieces, and what goes over them, to compare two moves.

    Pieces that stand together make the same move, and share one tag.
    """
    own = position.pieces[position.to_move]
    if own[played] == own[best]:
        titles = {played: "Played best "}
        paints = {played: BEST}
    else:
        titles = {played: "Played ", best: "Best "}
        paints = {played: PLAYED, best: BEST}
    by_square: dict[int, int] = {}
    for piece in (*titles, *notes):
        by_square.setdefault(own[piece], piece)
    moves = {move.piece: move for move in position.moves(die)}
    under: Drawing = ()
    over: Drawing = ()
    texts = {}
    for piece in by_square.values():
        target = landings(position.to_move, moves[piece])[-1]
        paint = paints.get(piece, WHITE)
        if piece in titles:
            shift = _ARROW_SHIFT if piece == best else -_ARROW_SHIFT
            under += _arrows(position, moves[piece], paint, shift)
        over += ring(target, _RING_RADIUS, 0.17, NIGHT), ring(target, _RING_RADIUS, 0.09, paint)
        note = f": {notes[piece]}" if piece in notes else ""
        texts[piece] = f"{titles.get(piece, '')}{piece + 1}{note}"
    plates = (shape for tag in tags(position, die, texts, paints) for shape in tag.drawing)
    return under, (*over, *plates)


def _towards(start: Point, end: Point, distance: float) -> Point:
    part = distance / math.dist(start, end)
    return start[0] + part * (end[0] - start[0]), start[1] + part * (end[1] - start[1])


def _clearest(target: Point, width: float, taken: Sequence[Point]) -> Point:
    """The place near a target at which a tag covers least of what is `taken`."""
    aside = width / 2 + 0.6
    steps = [(0, 0.9), (0, -0.9), (aside, 0), (-aside, 0)]
    steps += [(right, down) for down in (0.9, -0.9, 1.8, -1.8) for right in (aside, -aside, 0)]
    places = [
        (
            min(max(target[0] + right, width / 2 - 0.15), SIDE + 0.15 - width / 2),
            min(max(target[1] + down, 0.1), SIDE - 0.1),
        )
        for right, down in steps
    ]

    def covered(place: Point) -> float:
        return sum(
            max(0, width / 2 + 0.5 - abs(x - place[0])) * max(0, 0.78 - abs(y - place[1]))
            for x, y in taken
        )

    return min((place for place in places if math.dist(place, target) > 0.6), key=covered)
