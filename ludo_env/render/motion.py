"""A game as a run of moments, each with the time that it stays on show."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ludo_env.game import Game
from ludo_env.render.layout import PieceId, Spot, route, sent_to_yard, spots
from ludo_env.render.scene import Moment
from ludo_env.turn import Turn

SMOOTH = 18
"""Frames between the ends of a move that make its longest walk look fluent."""

_STEP_SECONDS = 0.07
_FLIGHT_SECONDS = 0.3
_PASS_SECONDS, _MOVE_SECONDS, _CAPTURE_SECONDS = 0.3, 0.3, 0.7
_OPENING_SECONDS, _CLOSING_SECONDS = 0.8, 4.0


class Frame(NamedTuple):
    moment: Moment
    seconds: float


def game_frames(game: Game, between: int = SMOOTH) -> Iterator[Frame]:
    """The start, every roll, and the result."""
    turns = game.turns
    yield Frame(Moment(game.start, names=game.players), _OPENING_SECONDS)
    for turn in turns:
        yield from turn_frames(turn, game.players, between)
    yield Frame(Moment(game.position, recent=turns[-1:], names=game.players), _CLOSING_SECONDS)


def turn_frames(turn: Turn, names: Sequence[str] | None, between: int = SMOOTH) -> Iterator[Frame]:
    """The walk and the capture, in at most `between` frames each, and then the outcome."""
    before, after, victim = spots(turn.before.pieces), spots(turn.after.pieces), sent_to_yard(turn)

    def travel(who: PieceId, path: list[Spot], seconds: float, arrived: bool) -> Iterator[Frame]:
        count = min(between, math.ceil(SMOOTH * seconds / (6 * _STEP_SECONDS)))
        position = turn.after if arrived else turn.before
        for index in range(count):
            moving = {who: _along(path, (index + 1) / (count + 1))}
            yield Frame(Moment(position, None, (turn,), names, True, moving), seconds / count)

    if turn.piece is not None:
        mover = turn.colour, turn.piece
        path = [before[mover], *(Spot(*square) for square in route(turn)[1:-1]), after[mover]]
        yield from travel(mover, path, _STEP_SECONDS * max(2, len(path) - 1), arrived=False)
    if victim:
        yield from travel(victim, [before[victim], after[victim]], _FLIGHT_SECONDS, arrived=True)
    rest = _CAPTURE_SECONDS if victim else _PASS_SECONDS if turn.piece is None else _MOVE_SECONDS
    yield Frame(Moment(turn.after, None, (turn,), names, in_motion=True), rest)


def _along(path: list[Spot], fraction: float) -> Spot:
    index, part = divmod(fraction * (len(path) - 1), 1)
    start, end = path[int(index)], path[int(index) + 1]
    return Spot(start.x + part * (end.x - start.x), start.y + part * (end.y - start.y), 1.15)
