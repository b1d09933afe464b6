"""The raw state: the turn, then each piece's progress, one-hot."""

import numpy as np

from ludo_env.board import HOME, PIECES, YARD
from ludo_env.jit import kernel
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
from ludo_env.state import pieces_of, progress_of

_PROGRESSES = HOME - YARD + 1


def highest(rules: int) -> np.ndarray:
    return np.ones(TURN_SIZE + slot_count(rules) * PIECES * _PROGRESSES, dtype=np.int8)


def layout(rules: int) -> Layout:
    return Layout(slice(None), slice(TURN_SIZE, TURN_SIZE + PIECES * _PROGRESSES))


@kernel
def write(rules: int, sights: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(sights)):
        state, die, observer = read(sights[index])
        row = out[index]
        clear(row)
        write_turn(row, state, die, observer)
        for slot in range(slot_count(rules)):
            colour = colour_in_slot(rules, observer, slot)
            if in_play(rules, colour):
                pieces = pieces_of(state, colour)
                for piece in range(PIECES):
                    field = TURN_SIZE + (slot * PIECES + piece) * _PROGRESSES
                    row[field + progress_of(pieces, piece) - YARD] = 1
