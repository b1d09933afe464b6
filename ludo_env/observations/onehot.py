"""The raw state: the turn, then each piece's progress, one-hot."""

import numpy as np

from ludo_env.core.board import HOME, PIECES, YARD
from ludo_env.core.jit import kernel
from ludo_env.core.state import pieces_of, progress_of
from ludo_env.observations.sight import (
    TURN_SIZE,
    Layout,
    clear,
    colour_in_slot,
    in_play,
    read,
    slot_count,
    write_turn,
)

_PROGRESSES = HOME - YARD + 1


def highest(flags: int) -> np.ndarray:
    return np.ones(TURN_SIZE + slot_count(flags) * PIECES * _PROGRESSES, dtype=np.int8)


def layout(flags: int) -> Layout:
    return Layout(slice(None), slice(TURN_SIZE, TURN_SIZE + PIECES * _PROGRESSES))


@kernel
def write(flags: int, sights: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(sights)):
        state, die, observer = read(sights[index])
        row = out[index]
        clear(row)
        write_turn(row, state, die, observer)
        for slot in range(slot_count(flags)):
            colour = colour_in_slot(flags, observer, slot)
            if in_play(flags, colour):
                pieces = pieces_of(state, colour)
                for piece in range(PIECES):
                    field = TURN_SIZE + (slot * PIECES + piece) * _PROGRESSES
                    row[field + progress_of(pieces, piece) - YARD] = 1
