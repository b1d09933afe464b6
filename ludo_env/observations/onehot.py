"""The `onehot` observation: the turn, then each piece's progress, one-hot."""

import numpy as np

from ludo_env.compiled.jit import kernel, light
from ludo_env.core.arithmetic import inline
from ludo_env.core.board import HOME, OPPOSITE, PIECES, YARD, holds
from ludo_env.core.engine import movable, survey
from ludo_env.core.flags import in_play
from ludo_env.core.state import ALL_HOME, NO_PIECE, NOBODY, State, pieces_of, plus, progress_of
from ludo_env.observations.viewpoint import (
    Layout,
    Track,
    checked_track,
    clear,
    consecutive,
    partner_size,
    read,
    slot_count,
    turn_fields,
    turn_size,
    turns_per_slot,
    write_turn,
)

_PROGRESSES = HOME - YARD + 1


def fields(flags: int) -> dict[str, slice]:
    progress = slot_count(flags) * PIECES * _PROGRESSES
    return consecutive(**turn_fields(flags), progress=progress, partner=partner_size(flags))


def highest(flags: int) -> np.ndarray:
    return np.ones(max(field.stop for field in fields(flags).values()), dtype=np.int8)


def layout(flags: int) -> Layout:
    return Layout(slice(None), slice(turn_size(flags), turn_size(flags) + PIECES * _PROGRESSES))


@inline
def write_ones(flags: int, out: np.ndarray, state: State, die: int, observer: int) -> None:
    """`out` must be all zeros."""
    write_turn(flags, out, state, die, observer)
    field = turn_size(flags)
    for slot in range(slot_count(flags)):
        colour = observer + slot * turns_per_slot(flags)
        pieces = pieces_of(state, colour)
        for piece in range(PIECES):
            out[field + progress_of(pieces, piece) - YARD] = in_play(flags, colour)
            field += _PROGRESSES
    if partner_size(flags):
        out[field + OPPOSITE] = 1


@kernel
@light
def write_onehot(flags: int, viewpoints: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(viewpoints)):
        state, die, observer = read(viewpoints[index])
        clear(out[index])
        write_ones(flags, out[index], state, die, observer)


def track(flags: int, rows: np.ndarray) -> Track:
    named = {name: rows[:, field] for name, field in fields(flags).items()}
    dice = named["die"] @ np.arange(1, 7)
    sixes = named["sixes"] @ np.arange(3)
    return checked_track(dice, sixes, named["to_move"][:, 0] != 0, named["progress"])


def legal_pieces(flags: int, rows: np.ndarray) -> np.ndarray:
    named = {name: rows[:, field] for name, field in fields(flags).items()}
    slots = named["progress"].reshape(len(rows), slot_count(flags), PIECES, _PROGRESSES)
    packed = slots.argmax(axis=3).astype(np.uint8).view("<u4")[:, :, 0].astype(np.int64)
    legal = np.empty((len(rows), PIECES), bool)
    _find_legal(flags, packed, named["sixes"].argmax(axis=1), named["die"].argmax(axis=1), legal)
    return legal


@kernel
def _find_legal(
    flags: int, packed: np.ndarray, sixes: np.ndarray, faces: np.ndarray, legal: np.ndarray
) -> None:
    """The board looks the same from every side, so the observer can stand in for red."""
    for row in range(len(packed)):
        board = ALL_HOME | ALL_HOME << 32, ALL_HOME | ALL_HOME << 32
        for slot in range(packed.shape[1]):
            board = plus(board, slot * turns_per_slot(flags), packed[row, slot] - ALL_HOME)
        state = State(board[0], board[1], 0, sixes[row], NO_PIECE, NOBODY, 0)
        view = survey(flags, state, state.colour)
        starts = movable(flags, state, view, faces[row] + 1)
        for piece in range(PIECES):
            legal[row, piece] = holds(starts, progress_of(view.pieces, piece))
