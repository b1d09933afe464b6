"""The board as 15x15 planes, turned so that the observer's yard is where red's is."""

import numpy as np

from ludo_env.compiled.jit import inline, kernel
from ludo_env.core.board import COLOURS, HOME, OPPOSITE, PIECES, SAFE_SQUARES, YARD, holds
from ludo_env.core.engine import destination, movable, survey
from ludo_env.core.grid import SIDE, centre_of
from ludo_env.core.state import NO_PIECE, TEAMS, pieces_of, progress_of
from ludo_env.observations.sight import Layout, clear, consecutive, in_play, read, turns_to_mover

VERSION = 1

AREA = SIDE * SIDE
_COLOUR_COUNT = len(COLOURS)

_OWN_PIECE = 0
_OTHER_COLOUR = _OWN_PIECE + PIECES
_DESTINATION = _OTHER_COLOUR + _COLOUR_COUNT - 1
_SAFE, _LAST_MOVED, _DIE, _SIXES, _TO_MOVE, _PARTNER = range(
    _DESTINATION + PIECES, _DESTINATION + PIECES + 6
)


def _cell(turns: int, progress: int) -> int:
    x, y = centre_of(COLOURS[turns], progress, piece=1)  # One cell for a yard, one for a home.
    return int(y) * SIDE + int(x)


# `[turns, progress + 1]`: where a piece of the colour that far clockwise is, in a flat plane.
CELLS = np.array(
    [[_cell(turns, p) for p in range(YARD, HOME + 1)] for turns in range(_COLOUR_COUNT)],
    dtype=np.int16,
)
_SAFE_CELLS = np.array([_cell(0, square) for square in sorted(SAFE_SQUARES)], dtype=np.int16)


def fields(flags: int) -> dict[str, slice]:
    return consecutive(
        own_pieces=PIECES,
        other_colours=_COLOUR_COUNT - 1,
        destinations=PIECES,
        **dict.fromkeys(("safe", "last_moved", "die", "sixes", "to_move"), 1),
        partner=1 if flags & TEAMS else 0,
    )


def highest(flags: int) -> np.ndarray:
    count = max(field.stop for field in fields(flags).values())
    planes = np.ones((count, SIDE, SIDE), dtype=np.int8)
    planes[_OTHER_COLOUR:_DESTINATION] = planes[_PARTNER:] = PIECES
    planes[_DIE], planes[_SIXES], planes[_TO_MOVE] = 6, 2, _COLOUR_COUNT - 1
    return planes


def layout(flags: int) -> Layout:
    return Layout(slice(None), slice(_DESTINATION * AREA, (_DESTINATION + PIECES) * AREA))


@inline
def _mark(out: np.ndarray, plane: int, turns: int, progress: int) -> None:
    out[plane * AREA + CELLS[turns, progress + 1]] += 1


@inline
def _fill(out: np.ndarray, plane: int, value: int) -> None:
    for cell in range(AREA):
        out[plane * AREA + cell] = value


@kernel
def write(flags: int, sights: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(sights)):
        state, die, observer = read(sights[index])
        row = out[index]
        view, mover = survey(flags, state, observer), turns_to_mover(state, observer)
        starts = movable(flags, state, view, die) if die and mover == 0 else 0
        clear(row)
        for piece in range(PIECES):
            progress = progress_of(view.pieces, piece)
            _mark(row, _OWN_PIECE + piece, 0, progress)
            if holds(starts, progress):
                _mark(row, _DESTINATION + piece, 0, destination(progress, die))
            for turns in range(1, _COLOUR_COUNT):
                if in_play(flags, (observer + turns) % _COLOUR_COUNT):
                    progress = progress_of(pieces_of(state, observer + turns), piece)
                    _mark(row, _OTHER_COLOUR + turns - 1, turns, progress)
                    if flags & TEAMS and turns == OPPOSITE:
                        _mark(row, _PARTNER, turns, progress)
        for square in range(len(_SAFE_CELLS)):
            row[_SAFE * AREA + _SAFE_CELLS[square]] = 1
        if state.last_moved != NO_PIECE:
            progress = progress_of(pieces_of(state, state.colour), state.last_moved)
            _mark(row, _LAST_MOVED, mover, progress)
        _fill(row, _DIE, die)
        _fill(row, _SIXES, state.sixes)
        _fill(row, _TO_MOVE, mover)
