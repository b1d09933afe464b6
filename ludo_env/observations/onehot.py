"""The raw state: the turn, then each piece's progress, one-hot."""

import numpy as np

from ludo_env.compiled.jit import kernel
from ludo_env.core.board import HOME, OPPOSITE, PIECES, YARD
from ludo_env.core.state import pieces_of, progress_of
from ludo_env.observations.sight import (
    TURN_FIELDS,
    TURN_SIZE,
    Layout,
    clear,
    colour_in_slot,
    consecutive,
    in_play,
    partner_size,
    read,
    slot_count,
    write_turn,
)

VERSION = 1

_PROGRESSES = HOME - YARD + 1


def fields(flags: int) -> dict[str, slice]:
    progress = slot_count(flags) * PIECES * _PROGRESSES
    return consecutive(**TURN_FIELDS, progress=progress, partner=partner_size(flags))


def highest(flags: int) -> np.ndarray:
    return np.ones(max(field.stop for field in fields(flags).values()), dtype=np.int8)


def layout(flags: int) -> Layout:
    return Layout(slice(None), slice(TURN_SIZE, TURN_SIZE + PIECES * _PROGRESSES))


@kernel
def write(flags: int, sights: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(sights)):
        state, die, observer = read(sights[index])
        row = out[index]
        clear(row)
        write_turn(row, state, die, observer)
        if partner_size(flags):
            row[len(row) - partner_size(flags) + OPPOSITE] = 1
        for slot in range(slot_count(flags)):
            colour = colour_in_slot(flags, observer, slot)
            if in_play(flags, colour):
                pieces = pieces_of(state, colour)
                for piece in range(PIECES):
                    field = TURN_SIZE + (slot * PIECES + piece) * _PROGRESSES
                    row[field + progress_of(pieces, piece) - YARD] = 1
