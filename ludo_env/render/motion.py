"""A game as a run of moments, each with the time that it stays on show."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ludo_env.game import Game
from ludo_env.render.layout import PieceId, Spot, legs
from ludo_env.render.scene import Moment
from ludo_env.turn import Turn

SMOOTH = 18
"""Frames between the ends of a move that make its longest walk look fluent."""

_STEP_SECONDS = 0.07
_FLIGHT_SECONDS, _JUMP_SECONDS = 0.3, 0.42
_REST_SECONDS, _REST_AFTER_EVENT_SECONDS = 0.3, 0.7
_OPENING_SECONDS, _CLOSING_SECONDS = 0.8, 4.0


class Frame(NamedTuple):
    moment: Moment
    seconds: float


def game_frames(game: Game, between: int = SMOOTH) -> Iterator[Frame]:
    """The start, every roll, and the result."""
    yield Frame(Moment(game.start, names=game.players), _OPENING_SECONDS)
    for turn in game.turns:
        yield from turn_frames(turn, game.players, between)
    yield Frame(Moment.last_of(game), _CLOSING_SECONDS)


def turn_frames(turn: Turn, names: Sequence[str] | None, between: int = SMOOTH) -> Iterator[Frame]:
    """Each leg of the turn, in at most `between` frames, and then the outcome."""
    moved: dict[PieceId, Spot] = {}
    rest = _REST_SECONDS
    for kind, who, path in legs(turn):
        if kind == "walk":
            seconds = _STEP_SECONDS * max(2, len(path) - 1)
        else:
            seconds = _JUMP_SECONDS if kind == "jump" else _FLIGHT_SECONDS
            rest = _REST_AFTER_EVENT_SECONDS
        count = min(between, math.ceil(SMOOTH * seconds / (6 * _STEP_SECONDS)))
        for index in range(count):
            moving = moved | {who: _along(path, (index + 1) / (count + 1))}
            yield Frame(Moment(turn.before, None, (turn,), names, True, moving), seconds / count)
        moved[who] = path[-1]
    yield Frame(Moment(turn.after, None, (turn,), names, in_motion=True), rest)


def _along(path: Sequence[Spot], fraction: float) -> Spot:
    index, part = divmod(fraction * (len(path) - 1), 1)
    start, end = path[int(index)], path[int(index) + 1]
    return Spot(start.x + part * (end.x - start.x), start.y + part * (end.y - start.y), 1.15)
