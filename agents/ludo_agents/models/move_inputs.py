"""An observation cut into a context and a part for each move, for a scorer that the moves share.

The `track` cut reads `onehot` or `board` along the track, as a convolution would that is computed
only under each piece and its destination. It places pieces, and judges nothing.
"""

import math
from typing import Any

import numpy as np

from ludo_env.compiled.jit import kernel
from ludo_env.core.board import (
    COLOURS,
    HOME,
    PIECES,
    QUARTER,
    START,
    TRACK_END,
    TRACK_LENGTH,
    YARD,
)
from ludo_env.core.engine import destination
from ludo_env.errors import LudoError
from ludo_env.files.validation import choose_name
from ludo_env.observations import planes
from ludo_env.observations.encoder import Encoder
from ludo_env.observations.sight import slot_count
from ludo_env.rules import pack

NETWORKS = ("moves", "track")

_PROGRESSES = HOME - YARD + 1
_BEHIND, _AHEAD = 12, 6
_WINDOW = _BEHIND + 1 + _AHEAD
_TURN = 6 + 3  # The die and the run of sixes, one-hot.


@kernel
def _along_track(
    flat: np.ndarray,
    own_cells: np.ndarray,
    other_cells: np.ndarray,
    turns: np.ndarray,
    ring: np.ndarray,
    context: np.ndarray,
    moves: np.ndarray,
) -> None:
    """The cells index `flat` by piece, or by slot and plane, and then by progress."""
    slots, spot_size = len(ring), moves.shape[2] // 2
    for row in range(len(flat)):
        seen, die = flat[row], turns[row, 0]
        context[row, max(die, 1) - 1], context[row, 6 + turns[row, 1]] = die > 0, 1
        for slot in range(slots):
            cells, further = own_cells if slot == 0 else other_cells[slot - 1], 0
            ring[slot] = 0
            for index in range(_PROGRESSES - 1, -1, -1):
                count = 0
                for part in range(len(cells)):
                    count += seen[cells[part, index]]
                further += count
                context[row, _TURN + slot * _PROGRESSES + index] = further
                if count and START <= index + YARD <= TRACK_END:
                    square = index + YARD + QUARTER * slot * (len(COLOURS) // slots)
                    first = (square + _BEHIND) % TRACK_LENGTH
                    for place in range(first, ring.shape[1], TRACK_LENGTH):
                        ring[slot, place] = count
        for piece in range(PIECES):
            start = YARD
            for index in range(_PROGRESSES):
                start += index * (seen[own_cells[piece, index]] != 0)
            start = min(start, HOME)  # Whatever a caller's array holds, stay inside ours.
            for side, progress in enumerate((start, destination(start, die))):
                spot = moves[row, piece, side * spot_size :]
                spot[progress - YARD], spot[_PROGRESSES] = 1, progress - YARD
                for slot in range(slots if START <= progress <= TRACK_END else 0):
                    for offset in range(_WINDOW):
                        column = _PROGRESSES + 1 + slot * _WINDOW + offset
                        spot[np.uint64(column)] = ring[slot, np.uint64(progress + offset)]


class MoveInputs:
    """Call it on observations for the context, (N, C), and the moves, (N, 4, M)."""

    def __init__(self, network: str, encoder: Any) -> None:
        self._network, self._encoder = choose_name("network", network, NETWORKS), encoder
        name = encoder.name if isinstance(encoder, Encoder) else None
        if self._network == "track":
            if name not in ("onehot", "board"):
                raise LudoError('the "track" network reads only the onehot and board observations')
            self.slots = slots = slot_count(pack(encoder.rules))
            self.sizes = _TURN + slots * _PROGRESSES, 2 * (_PROGRESSES + 1 + slots * _WINDOW)
            self._cells = (_onehot_cells if name == "onehot" else _board_cells)(encoder, slots)
        else:
            self.sizes = encoder.part_sizes() if name else (math.prod(encoder.shape), PIECES)

    def __call__(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count, encoder = len(observations), self._encoder
        flat = observations.reshape(count, math.prod(encoder.shape))
        if self._network == "track":
            return self._track(np.ascontiguousarray(flat, dtype=np.int8))
        if not isinstance(encoder, Encoder):  # Nothing is known of it, so a move is its number.
            return flat, np.tile(np.eye(PIECES, dtype=np.float32), (count, 1, 1))
        moves = flat[:, encoder.layout.moves].reshape(count, PIECES, self.sizes[1])
        return flat[:, encoder.layout.context], moves

    def _track(self, flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        die, sixes = (self._encoder.fields[name] for name in ("die", "sixes"))
        if self._encoder.name == "onehot":
            turns = np.stack([flat[:, die] @ np.arange(1, 7), flat[:, sixes] @ np.arange(3)], 1)
        else:
            turns = flat[:, [die.start * planes.AREA, sixes.start * planes.AREA]]
        turns = np.ascontiguousarray(turns.clip(0, (6, 2)), dtype=np.int64)
        ring = np.empty((self.slots, TRACK_LENGTH + _WINDOW), np.uint8)
        context = np.zeros((len(flat), self.sizes[0]), np.uint8)
        moves = np.zeros((len(flat), PIECES, self.sizes[1]), np.uint8)
        _along_track(flat, *self._cells, turns, ring, context, moves)
        return context, moves


def _onehot_cells(encoder: Encoder, slots: int) -> tuple[np.ndarray, np.ndarray]:
    columns = np.arange(encoder.size, dtype=np.uint32)[encoder.fields["progress"]]
    cells = columns.reshape(slots, PIECES, _PROGRESSES)
    return cells[0], cells[1:]


def _board_cells(encoder: Encoder, slots: int) -> tuple[np.ndarray, np.ndarray]:
    own = (encoder.fields["own_pieces"].start + np.arange(PIECES))[:, None] * planes.AREA
    turns = np.arange(1, slots) * (len(COLOURS) // slots)
    others = (encoder.fields["other_colours"].start + turns - 1)[:, None] * planes.AREA
    cells = own + planes.CELLS[0], (others + planes.CELLS[turns])[:, None]
    return cells[0].astype(np.uint32), cells[1].astype(np.uint32, order="C")
