"""The raw state: the turn, then each piece's progress, one-hot."""

import numpy as np

from ludo_env.core.arithmetic import inline
from ludo_env.core.board import HOME, OPPOSITE, PIECES, YARD
from ludo_env.core.flags import in_play
from ludo_env.core.state import State, pieces_of, progress_of
from ludo_env.observations.viewpoint import (
    Layout,
    consecutive,
    partner_size,
    slot_count,
    turn_fields,
    turn_size,
    turns_per_slot,
    write_turn,
)

VERSION = 1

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
        pieces, is_shown = pieces_of(state, colour), in_play(flags, colour)
        for piece in range(PIECES):
            out[field + progress_of(pieces, piece) - YARD] = is_shown
            field += _PROGRESSES
    if partner_size(flags):
        out[field + OPPOSITE] = 1
