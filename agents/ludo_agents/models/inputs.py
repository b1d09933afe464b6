"""A value network's input as a sparse vector, which every version of the features writes.

Each feature is a row of the first layer's weights, so the code calls a feature's index its row.
"""

from typing import NamedTuple

import numpy as np

from ludo_env.core.arithmetic import inline
from ludo_env.core.board import COLOUR_COUNT, TRACK_END, square_of

TRACK_ROWS = TRACK_END + 1

# `[turns, progress]`: how the colour that many turns on counts the same square.
THEIR_PROGRESS = np.array(
    [
        [square_of(-turns, progress) for progress in range(TRACK_ROWS)]
        for turns in range(COLOUR_COUNT)
    ]
)


class Inputs(NamedTuple):
    """The features that are not zero, their values, and a scratch buffer for computing them."""

    rows: np.ndarray
    amounts: np.ndarray
    notes: np.ndarray


@inline
def add(inputs: Inputs, count: int, row: int, amount: float) -> int:
    """Append a row, and return the new count. One whose amount is zero is written over next."""
    inputs.rows[np.uint64(count)] = row
    inputs.amounts[np.uint64(count)] = amount
    return count + (amount != 0)
