"""An observation cut into a context and a part for each move, for a scorer that the moves share.

The `track` cut reads `onehot` or `board` along the track, as a convolution would that is computed
only under each piece and its destination. It places pieces, and judges nothing.
"""

import math
from typing import Any, TypeVar

import numpy as np

from ludo_env.compiled.intrinsics import on_stack
from ludo_env.compiled.jit import as_int, kernel
from ludo_env.core.arithmetic import subroutine
from ludo_env.core.board import (
    COLOUR_COUNT,
    HOME,
    PIECES,
    QUARTER,
    START,
    TRACK_END,
    TRACK_LENGTH,
    YARD,
)
from ludo_env.core.engine import route
from ludo_env.envs.own_observation import OwnEncoder
from ludo_env.errors import LudoError
from ludo_env.files.validation import choose_name
from ludo_env.observations import planes
from ludo_env.observations.encoder import Encoder
from ludo_env.observations.viewpoint import clear, slot_count, turns_per_slot
from ludo_env.rules import pack

_Array = TypeVar("_Array", bound=Any)  # numpy's or torch's.

NETWORKS = ("moves", "track")

PROGRESSES = HOME - YARD + 1
_BEHIND, _AHEAD = 12, 6
_WINDOW = _BEHIND + 1 + _AHEAD
_FACES, _RUNS_OF_SIXES = 6, 3
_TURN = _FACES + _RUNS_OF_SIXES

# Each colour's pieces on each square, from `_BEHIND` the observer's start and on round the track.
_new_ring = on_stack(np.dtype([("counts", np.uint8, (COLOUR_COUNT, TRACK_LENGTH + _WINDOW))]))


@subroutine
def along_track(
    flags: int, die: int, sixes: int, places: np.ndarray, context: np.ndarray, moves: np.ndarray
) -> None:
    """Write one observation's context, and its four moves.

    `places` has `PROGRESSES` counts for each of the observer's pieces, and then for each piece of
    the other colours or else for each of those colours.
    """
    ring, slots = _new_ring().counts, slot_count(flags)
    parts = (len(places) // PROGRESSES - PIECES) // (slots - 1)
    clear(context)
    context[max(die, 1) - 1], context[_FACES + sixes] = die > 0, 1
    for slot in range(slots):
        first = PIECES + (slot - 1) * parts if slot else 0
        passed = context[_TURN + slot * PROGRESSES :]
        for part in range(first, PIECES + slot * parts):
            counts = places[part * PROGRESSES :]
            for index in range(PROGRESSES):
                passed[index] += counts[index]
        clear(ring[slot])
        further = 0
        for index in range(PROGRESSES - 1, -1, -1):
            count = as_int(passed[index])
            further += count
            passed[index] = further
            if count and START <= index + YARD <= TRACK_END:
                square = index + YARD + QUARTER * slot * turns_per_slot(flags)
                for place in range((square + _BEHIND) % TRACK_LENGTH, ring.shape[1], TRACK_LENGTH):
                    ring[slot, place] = count
    for piece in range(PIECES):
        start, counts = YARD, places[piece * PROGRESSES :]
        for index in range(PROGRESSES):
            start += index * (counts[index] != 0)
        start = min(start, HOME)  # Whatever a caller's array holds, stay inside ours.
        clear(moves[piece])
        for side, progress in enumerate((start, route(flags, start, die)[1])):
            spot = moves[piece, side * (moves.shape[1] // 2) :]
            spot[progress - YARD], spot[PROGRESSES] = 1, progress - YARD
            for slot in range(slots if START <= progress <= TRACK_END else 0):
                window, squares = spot[PROGRESSES + 1 + slot * _WINDOW :], ring[slot, progress:]
                for offset in range(_WINDOW):
                    window[offset] = squares[offset]


@kernel
def _all_along_track(
    flags: int, turns: np.ndarray, places: np.ndarray, context_size: int, inputs: np.ndarray
) -> None:
    for row in range(len(places)):
        context, moves = inputs[row, :context_size], inputs[row, context_size:].reshape(PIECES, -1)
        along_track(flags, turns[row, 0], turns[row, 1], places[row], context, moves)


def default_network(observation: object) -> str:
    return "track" if observation in ("onehot", "board") else "moves"


class MoveInputs:
    """Call it on observations for a row each, which holds the context and then the four moves."""

    def __init__(self, network: str, encoder: Encoder | OwnEncoder) -> None:
        self.network, self.encoder = choose_name("network", network, NETWORKS), encoder
        if self.network == "moves" and isinstance(encoder, Encoder):
            self.sizes = encoder.part_sizes()
        elif self.network == "moves":
            self.sizes = math.prod(encoder.shape), PIECES
        elif isinstance(encoder, Encoder) and encoder.name != "tactical":
            slots = slot_count(pack(encoder.rules))
            self.sizes = _TURN + slots * PROGRESSES, 2 * (PROGRESSES + 1 + slots * _WINDOW)
        else:
            raise LudoError('the "track" network reads only the onehot and board observations')

    @property
    def is_the_observation(self) -> bool:
        """Whether an observation is laid out as such a row already."""
        return isinstance(self.encoder, Encoder) and self.encoder.name == "tactical"

    @property
    def is_the_default(self) -> bool:
        """Whether this is a built-in observation with its default network."""
        encoder = self.encoder
        return isinstance(encoder, Encoder) and self.network == default_network(encoder.name)

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        count, encoder = len(observations), self.encoder
        flat = observations.reshape(count, math.prod(encoder.shape))
        if not isinstance(encoder, Encoder):  # Nothing is known of it, so a move is its number.
            return np.hstack([flat, np.tile(np.eye(PIECES).ravel(), (count, 1))], dtype=np.float32)
        if encoder.name == "tactical":  # It is laid out so already.
            return flat
        flat = flat.astype(np.int8, copy=False)
        if self.network == "track":
            return self._track(encoder, flat)
        parts = flat[:, encoder.layout.context], flat[:, encoder.layout.moves]
        return np.hstack(parts).astype(np.uint8, order="C")

    def split(self, inputs: _Array) -> tuple[_Array, _Array]:
        """The context, (N, C), and the moves, (N, 4, M)."""
        context_size, move_size = self.sizes
        moves = inputs[:, context_size:].reshape(-1, PIECES, move_size)
        return inputs[:, :context_size], moves

    def _track(self, encoder: Encoder, flat: np.ndarray) -> np.ndarray:
        die, sixes, to_move = (encoder.fields[name] for name in ("die", "sixes", "to_move"))
        if encoder.name == "onehot":
            faces, runs = np.arange(1, _FACES + 1), np.arange(_RUNS_OF_SIXES)
            turns = np.stack([flat[:, die] @ faces, flat[:, sixes] @ runs], 1)
            is_mover = flat[:, to_move.start] != 0
            places = np.ascontiguousarray(flat[:, encoder.fields["progress"]])
        else:
            turns = flat[:, [die.start * planes.AREA, sixes.start * planes.AREA]]
            is_mover = flat[:, to_move.start * planes.AREA] == 0
            places = flat.take(_board_cells(encoder), axis=1)
        turns = np.ascontiguousarray(turns.clip(0, (_FACES, _RUNS_OF_SIXES - 1)), np.int64)
        inputs = np.empty((len(flat), self.sizes[0] + PIECES * self.sizes[1]), np.uint8)
        _all_along_track(pack(encoder.rules), turns, places, self.sizes[0], inputs)
        # After a move no die waits, so the six's column is free to show a bonus roll.
        inputs[:, _FACES - 1] |= is_mover & (turns[:, 0] == 0)
        return inputs


def _board_cells(encoder: Encoder) -> np.ndarray:
    """Where a flat `board` holds the `places` that `along_track` takes."""
    step = turns_per_slot(pack(encoder.rules))
    turns = np.arange(step, COLOUR_COUNT, step)
    own = encoder.fields["own_pieces"].start + np.arange(PIECES)
    others = encoder.fields["other_colours"].start + turns - 1
    cells = planes.CELLS[[*[0] * PIECES, *turns]]
    return (np.concatenate([own, others])[:, None] * planes.AREA + cells).ravel()
