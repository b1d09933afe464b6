"""An observation cut into a context and a part for each move, for a scorer that the moves share.

The `track` network reads `onehot` or `board` along the track, as a convolution would that is
computed only under each piece and its destination. It is told where pieces are, and no more.
"""

import math
from typing import Any, TypeVar

import numpy as np

from ludo_env.compiled.jit import kernel
from ludo_env.compiled.records import on_stack
from ludo_env.core.arithmetic import as_int, subroutine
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
from ludo_env.envs.custom import OwnEncoder
from ludo_env.errors import LudoError
from ludo_env.files.validation import choose_name
from ludo_env.observations.encoder import OBSERVATIONS, Encoder
from ludo_env.observations.viewpoint import clear, slot_count, turns_per_slot
from ludo_env.rules import pack

_Array = TypeVar("_Array", bound=Any)  # numpy's or torch's.

NETWORKS = ("moves", "track")

PROGRESSES = HOME - YARD + 1
_BEHIND = 12  # The squares that a move sees behind a place,
_AHEAD = 6  # and ahead of it.
_WINDOW = _BEHIND + 1 + _AHEAD
_FACES = 6
_RUNS_OF_SIXES = 3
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
        start = min(start, HOME)  # Whatever a caller's array holds, stay inside the buffers.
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
    flags: int,
    dice: np.ndarray,
    sixes: np.ndarray,
    places: np.ndarray,
    context_size: int,
    inputs: np.ndarray,
) -> None:
    for row in range(len(places)):
        context = inputs[row, :context_size]
        moves = inputs[row, context_size:].reshape(PIECES, -1)
        along_track(flags, dice[row], sixes[row], places[row], context, moves)


def default_network(observation: object) -> str:
    """The built-in network that suits an observation's name, or a user's function."""
    is_built_in = isinstance(observation, str) and observation in OBSERVATIONS
    return "track" if is_built_in and OBSERVATIONS[str(observation)].shows_track else "moves"


class MoveInputs:
    """Call it on observations for a row each, which holds the context and then the four moves."""

    def __init__(self, network: str, encoder: Encoder | OwnEncoder) -> None:
        self.network = choose_name("network", network, NETWORKS)
        self.encoder = encoder
        self.is_the_observation = isinstance(encoder, Encoder) and encoder.describes_moves
        """Whether an observation is laid out as such a row already."""
        self.is_the_default = isinstance(encoder, Encoder) and self.network == default_network(
            encoder.name
        )
        """Whether this is a built-in observation with its default network."""
        self.sizes = self._sizes()
        """How many inputs the context has, and how many one move."""

    def _sizes(self) -> tuple[int, int]:
        encoder = self.encoder
        if self.network == "moves":
            if isinstance(encoder, Encoder):
                return encoder.part_sizes()
            return math.prod(encoder.shape), PIECES
        if not (isinstance(encoder, Encoder) and encoder.shows_track):
            readable = [name for name, each in OBSERVATIONS.items() if each.shows_track]
            raise LudoError(
                f'the "track" network reads only the {" and ".join(readable)} observations'
            )
        slots = slot_count(pack(encoder.rules))
        return _TURN + slots * PROGRESSES, 2 * (PROGRESSES + 1 + slots * _WINDOW)

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        encoder = self.encoder
        flat = observations.reshape(len(observations), math.prod(encoder.shape))
        if self.is_the_observation:
            return flat
        if not isinstance(encoder, Encoder):  # Nothing is known of it, so a move is its number.
            numbers = np.tile(np.eye(PIECES).ravel(), (len(flat), 1))
            return np.hstack([flat, numbers], dtype=np.float32)
        flat = flat.astype(np.int8, copy=False)
        if self.network == "moves":
            return np.hstack([flat[:, encoder.layout.context], flat[:, encoder.layout.moves]])
        track = encoder.track(flat)
        context_size, move_size = self.sizes
        inputs = np.empty((len(flat), context_size + PIECES * move_size), np.uint8)
        flags = pack(encoder.rules)
        _all_along_track(flags, track.dice, track.sixes, track.places, context_size, inputs)
        return inputs

    def split(self, inputs: _Array) -> tuple[_Array, _Array]:
        """The context, (N, C), and the moves, (N, 4, M)."""
        context_size, move_size = self.sizes
        return inputs[:, :context_size], inputs[:, context_size:].reshape(-1, PIECES, move_size)
