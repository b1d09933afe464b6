"""The `board` observation: 15x15 planes, turned so that the observer's yard is where red's is."""

import numpy as np

from ludo_env.compiled.jit import kernel
from ludo_env.core.arithmetic import inline, lowest_bit
from ludo_env.core.board import (
    COLOUR_COUNT,
    COLOURS,
    HOME,
    JUMP_SQUARES,
    OPPOSITE,
    PIECES,
    SIDE,
    YARD,
    centre_of,
    holds,
)
from ludo_env.core.engine import move_of, protected_squares, survey
from ludo_env.core.flags import STAR_JUMPS, TEAMS, THREE_TRIES, in_play
from ludo_env.core.state import NO_PIECE, pieces_of, progress_of
from ludo_env.observations.viewpoint import (
    Layout,
    Track,
    checked_track,
    clear,
    consecutive,
    own_moves,
    read,
    turns_per_slot,
    turns_to_mover,
)

AREA = SIDE * SIDE

_OWN_PIECE = 0
_OTHER_COLOUR = _OWN_PIECE + PIECES
_DESTINATION = _OTHER_COLOUR + COLOUR_COUNT - 1
_SAFE, _LAST_MOVED, _DIE, _SIXES, _TO_MOVE, _PARTNER = range(
    _DESTINATION + PIECES, _DESTINATION + PIECES + 6
)


def _cell(turns: int, progress: int) -> int:
    x, y = centre_of(COLOURS[turns], progress, piece=1)  # One cell for a yard, one for a home.
    return int(y) * SIDE + int(x)


# `[turns, progress + 1]`: where a piece of the colour that far clockwise is, in a flat plane.
CELLS = np.array(
    [[_cell(turns, p) for p in range(YARD, HOME + 1)] for turns in range(COLOUR_COUNT)],
    dtype=np.int16,
)


def fields(flags: int) -> dict[str, slice]:
    return consecutive(
        own_pieces=PIECES,
        other_colours=COLOUR_COUNT - 1,
        destinations=PIECES,
        **dict.fromkeys(("safe", "last_moved", "die", "sixes", "to_move"), 1),
        partner=1 if flags & TEAMS else 0,
        stars=1 if flags & STAR_JUMPS else 0,
        tried=1 if flags & THREE_TRIES else 0,
    )


def highest(flags: int) -> np.ndarray:
    most = {
        "other_colours": PIECES,
        "partner": PIECES,
        "die": 6,
        "sixes": 2,
        "to_move": 3,
        "tried": 2,
    }
    planes = np.ones((max(field.stop for field in fields(flags).values()), SIDE, SIDE), np.int8)
    for name, field in fields(flags).items():
        planes[field] = most.get(name, 1)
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
def write_planes(flags: int, viewpoints: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(viewpoints)):
        state, die, observer = read(viewpoints[index])
        row = out[index]
        view = survey(flags, state, observer)
        mover = turns_to_mover(state, observer)
        starts = own_moves(flags, state, view, die, observer)
        clear(row)
        for piece in range(PIECES):
            progress = progress_of(view.pieces, piece)
            _mark(row, _OWN_PIECE + piece, 0, progress)
            if holds(starts, progress):
                _mark(row, _DESTINATION + piece, 0, move_of(flags, state, view, die, piece).end)
            for turns in range(1, COLOUR_COUNT):
                if in_play(flags, observer + turns):
                    progress = progress_of(pieces_of(state, observer + turns), piece)
                    _mark(row, _OTHER_COLOUR + turns - 1, turns, progress)
                    if flags & TEAMS and turns == OPPOSITE:
                        _mark(row, _PARTNER, turns, progress)
        safe = protected_squares(flags)
        while safe:
            _mark(row, _SAFE, 0, lowest_bit(safe) - 1)
            safe &= safe - 1
        if flags & STAR_JUMPS:
            for square in JUMP_SQUARES:
                _mark(row, _PARTNER + (flags & TEAMS != 0), 0, square)
        if flags & THREE_TRIES:
            _fill(row, len(row) // AREA - 1, state.tried)
        if state.last_moved != NO_PIECE:
            progress = progress_of(pieces_of(state, state.colour), state.last_moved)
            _mark(row, _LAST_MOVED, mover, progress)
        _fill(row, _DIE, die)
        _fill(row, _SIXES, state.sixes)
        _fill(row, _TO_MOVE, mover)


def track(flags: int, rows: np.ndarray) -> Track:
    others = np.arange(0, COLOUR_COUNT, turns_per_slot(flags))[1:]
    planes = np.concatenate([_OWN_PIECE + np.arange(PIECES), _OTHER_COLOUR + others - 1])
    cells = CELLS[[*[0] * PIECES, *others]]
    places = rows.take((planes[:, None] * AREA + cells).ravel(), axis=1)
    is_mover = rows[:, _TO_MOVE * AREA] == 0
    return checked_track(rows[:, _DIE * AREA], rows[:, _SIXES * AREA], is_mover, places)


def legal_pieces(flags: int, rows: np.ndarray) -> np.ndarray:
    destinations = rows[:, layout(flags).moves].reshape(len(rows), PIECES, AREA)
    return np.asarray((destinations > 0).any(axis=2))
