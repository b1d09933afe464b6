"""A policy's network in compiled code: its inputs, its forward pass, and a bot for the game loop.

An observation is cut into a context and a part for each move, for a scorer that the moves share.
The `track` network reads `onehot` or `board` along the track, as a convolution would that is
computed only under each piece and its destination. It is told where pieces are, and no more.

NumPy and torch would take the GIL for each product, sum and maximum, and start threads that compete
with the games' own. Here a row's result also does not depend on the rest of its batch.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ludo_env.compiled.jit import address_of, kernel
from ludo_env.compiled.loop import LANES, Bot, view_in
from ludo_env.compiled.matrices import NO_FLOOR, RELU, TILE_COLUMNS, aligned, multiply
from ludo_env.compiled.records import array_at, on_stack, state_in, store
from ludo_env.compiled.vectors import WIDTH
from ludo_env.core.arithmetic import as_int, inline, subroutine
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
from ludo_env.core.engine import has_choice, pieces_on, route
from ludo_env.envs.custom import OwnEncoder
from ludo_env.errors import LudoError
from ludo_env.files.validation import choose_name
from ludo_env.observations.encoder import OBSERVATIONS, Encoder
from ludo_env.observations.onehot import write_ones
from ludo_env.observations.tactical import MOST_COLUMNS, write_tactical
from ludo_env.observations.viewpoint import (
    VIEWPOINT,
    clear,
    read,
    slot_count,
    turn_size,
    turns_per_slot,
)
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


# The forward pass.

TIE = 1e-4
"""Scores this close count as equal, so that rounding never decides between twin pieces."""

_CONTEXT_LAYER = 0
_MOVE_LAYER = 1
_GAMES_PER_CHUNK = 16  # Their activations stay in the processor's cache.

Layer = tuple[np.ndarray, np.ndarray]
"""Weights, (inputs, outputs), and biases."""


class PaddedLayers(NamedTuple):
    """A move scorer's layers, with ReLU between them, from a context and a move to one score.

    The outputs of the context's layer are the biases of the move's layer. Every layer is padded
    with zeros to one shape, so that kernels compile once for all networks.
    """

    weights: np.ndarray  # (layers, inputs, outputs)
    biases: np.ndarray  # (layers, 1, outputs)
    sizes: np.ndarray  # Each layer's inputs, and its outputs in whole tiles.

    @classmethod
    def of(cls, layers: Sequence[Layer]) -> "PaddedLayers":
        sizes = np.array([weight.shape for weight, _ in layers])
        sizes[:, 1] += -sizes[:, 1] % TILE_COLUMNS
        depth, width = sizes.max(axis=0)
        depth += -depth % TILE_COLUMNS
        weights = aligned(np.zeros((len(layers), depth, width), np.float32))
        biases = np.zeros((len(layers), 1, width), np.float32)
        for index, (weight, bias) in enumerate(layers):
            weights[index, : len(weight), : weight.shape[1]] = weight
            biases[index, 0, : len(bias)] = bias
        return cls(weights, biases, sizes)

    def scores(self, context: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """(N, 4), from the context, (N, C), and the moves, (N, 4, M)."""
        count, _, width = self.weights.shape
        activations = aligned(np.zeros((count, _GAMES_PER_CHUNK * PIECES, width), np.float32))
        context = context.astype(np.float32, order="C")
        move_rows = moves.astype(np.float32, order="C").reshape(-1, moves.shape[2])
        scores = np.empty((len(context), PIECES), np.float32)
        _score_all(self, context, move_rows, activations, scores.ravel())
        return scores


@subroutine
def _forward(
    layers: PaddedLayers, context: np.ndarray, moves: np.ndarray, activations: np.ndarray
) -> None:
    """`moves` has four rows for each of `context`. The scores are `activations[-1, :, 0]`."""
    weights, biases, sizes = layers
    shared = activations[_CONTEXT_LAYER, : len(context)]
    matrix = weights[_CONTEXT_LAYER, : sizes[_CONTEXT_LAYER, 0], : sizes[_CONTEXT_LAYER, 1]]
    multiply(shared, context, matrix, biases[_CONTEXT_LAYER], NO_FLOOR)
    inputs = moves
    for layer in range(_MOVE_LAYER, len(sizes)):
        outputs = activations[layer, : len(moves)]
        matrix = weights[layer, : sizes[layer, 0], : sizes[layer, 1]]
        bias = shared if layer == _MOVE_LAYER else biases[layer]
        floor = RELU if layer < len(sizes) - 1 else NO_FLOOR
        multiply(outputs, inputs, matrix, bias, floor)
        inputs = outputs


@kernel
def _score_all(
    layers: PaddedLayers,
    context: np.ndarray,
    moves: np.ndarray,
    activations: np.ndarray,
    scores: np.ndarray,
) -> None:
    chunk = activations.shape[1]
    for first in range(0, len(moves), chunk):
        shared = context[first // PIECES : (first + chunk) // PIECES]
        _forward(layers, shared, moves[first : first + chunk], activations)
        for row in range(len(shared) * PIECES):
            scores[first + row] = activations[-1, row, 0]


@inline
def best_legal(scores: np.ndarray, legal: int, tie: float) -> int:
    """The lowest piece with the best of four scores. `legal` has a bit for each piece."""
    best = -1
    for piece in range(PIECES):
        if legal >> piece & 1 and (best < 0 or scores[piece] > scores[best] + tie):
            best = piece
    return best


# The same as a bot inside the game loop.

# A bot scores `WIDTH` games at a time. Its buffers are on the stack, so that threads share nothing.
_MAX_INPUTS = 1536  # Of one game.
_MAX_ACTIVATIONS = 2**15  # Of all the games.
_new_buffers = on_stack(
    np.dtype(
        [
            ("activations", np.float32, (_MAX_ACTIVATIONS,)),
            ("inputs", np.float32, (WIDTH * _MAX_INPUTS,)),
            ("observations", np.float32, (WIDTH * MOST_COLUMNS,)),
            ("lanes", np.int64, (WIDTH,)),
            ("viewpoints", VIEWPOINT, (WIDTH,)),
        ]
    )
)
_HEADER = 8  # A bot's memory begins with this many int64: the weights' shape, and then zeros.


@inline
def _copy(out: np.ndarray, source: np.ndarray) -> None:
    for index in range(len(out)):
        out[index] = source[index]


@inline
def _tactical_inputs(
    flags: int, viewpoints: np.ndarray, buffer: np.ndarray, context: np.ndarray, moves: np.ndarray
) -> None:
    size = context.shape[1] + moves[0].size
    observations = buffer[: len(viewpoints) * size].reshape(len(viewpoints), size)
    write_tactical(flags, viewpoints, observations)
    for row in range(len(viewpoints)):
        _copy(context[row], observations[row])
        _copy(moves[row].reshape(-1), observations[row, context.shape[1] :])


@inline
def _track_inputs(
    flags: int, viewpoints: np.ndarray, buffer: np.ndarray, context: np.ndarray, moves: np.ndarray
) -> None:
    """It writes `onehot`, from which the `track` network reads the same as from `board`."""
    places = buffer[turn_size(flags) :][: slot_count(flags) * PIECES * PROGRESSES]
    for row in range(len(viewpoints)):
        state, die, observer = read(viewpoints[row])
        clear(places)
        write_ones(flags, buffer, state, die, observer)
        along_track(flags, die, as_int(state.sixes), places, context[row], moves[row])


@inline
def _layers_at(address: int) -> PaddedLayers:
    header = array_at(address, (_HEADER,), np.int64)
    count, depth, width = header[0], header[1], header[2]
    weights = address + 8 * _HEADER
    biases = weights + 4 * count * depth * width
    sizes = biases + 4 * count * width
    return PaddedLayers(
        array_at(weights, (count, depth, width), np.float32),
        array_at(biases, (count, 1, width), np.float32),
        array_at(sizes, (count, 2), np.int64),
    )


def _bot_function(name: str, write_inputs: Callable[..., None]) -> Callable[..., int]:
    """The `function` of a `Bot`, for one way of making the network's inputs."""

    def answer(lanes: np.record, count: int, flags: int, decider: int, address: int) -> int:
        layers = _layers_at(address)
        buffers = _new_buffers()
        layer_count, _, width = layers.weights.shape
        context_size = layers.sizes[_CONTEXT_LAYER, 0]
        move_size = layers.sizes[_MOVE_LAYER, 0]
        per_game = layer_count * PIECES * width
        max_games = min(_MAX_ACTIVATIONS // per_game, WIDTH)
        activations = buffers.activations[: max_games * per_game].reshape(layer_count, -1, width)
        lane = 0
        while lane < count:
            games = 0
            while lane < count and games < max_games:
                if lanes.decider[lane] == decider and has_choice(lanes.starts[lane]):
                    viewpoint = buffers.viewpoints[games]
                    store(viewpoint.state, state_in(lanes, lane))
                    viewpoint.die = lanes.die[lane]
                    viewpoint.colour = lanes.colour[lane]
                    buffers.lanes[games] = lane
                    games += 1
                lane += 1
            if not games:
                break
            context = buffers.inputs[: games * context_size].reshape(games, context_size)
            moves = buffers.inputs[context.size :][: games * PIECES * move_size]
            by_game = moves.reshape(games, PIECES, move_size)
            viewpoints = buffers.viewpoints[:games]
            write_inputs(flags, viewpoints, buffers.observations[:], context, by_game)
            _forward(layers, context, moves.reshape(-1, move_size), activations)
            for game in range(games):
                asked = buffers.lanes[game]
                legal = pieces_on(view_in(lanes, asked).pieces, lanes.starts[asked])
                lanes.piece[asked] = best_legal(activations[-1, PIECES * game :, 0], legal, TIE)
        return 0

    answer.__qualname__ = name  # The kernel cache tells functions apart by name.
    return answer


_BOT_FUNCTIONS = {
    "moves": _bot_function("tactical", _tactical_inputs),
    "track": _bot_function("track", _track_inputs),
}


class PolicyBot:
    """A network in one block of memory, which holds no addresses and so can be pickled.

    The `network` is "moves" on the `tactical` observation, or "track".
    """

    def __init__(self, network: str, layers: PaddedLayers) -> None:
        self._network = network
        shape = layers.weights.shape
        inputs = layers.sizes[_CONTEXT_LAYER, 0] + PIECES * layers.sizes[_MOVE_LAYER, 0]
        activations = shape[0] * PIECES * shape[2]
        self._fits_the_stack = inputs <= _MAX_INPUTS and activations <= _MAX_ACTIVATIONS
        header = np.pad(np.array(shape, np.int64), (0, _HEADER - len(shape)))
        parts = [part.ravel().view(np.int32) for part in (header, *layers)]
        self._memory = aligned(np.concatenate(parts))

    def bot(self) -> Bot | None:
        """None if the network is too large for a bot's buffers."""
        if not self._fits_the_stack:
            return None
        return Bot(address_of(_BOT_FUNCTIONS[self._network], LANES), self._memory.ctypes.data)
