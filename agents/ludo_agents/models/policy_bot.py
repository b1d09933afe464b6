"""A policy model as the compiled loop asks it. It plays as `PolicyAgent.choose_many` does."""

from collections.abc import Callable

import numpy as np

from ludo_agents.models.dense import CONTEXT_LAYER, INPUT_LAYER, Network, forward
from ludo_agents.models.move_inputs import PROGRESSES, along_track
from ludo_agents.models.simd import aligned
from ludo_env.compiled.deciders import Bot
from ludo_env.compiled.intrinsics import array_at, on_stack
from ludo_env.compiled.jit import address_of, as_int
from ludo_env.compiled.lanes import LANES, view_in
from ludo_env.compiled.records import state_in, store
from ludo_env.compiled.vectors import WIDTH
from ludo_env.core.arithmetic import inline
from ludo_env.core.board import PIECES
from ludo_env.core.engine import has_choice
from ludo_env.core.view import pieces_on
from ludo_env.observations.kernels import write_tactical
from ludo_env.observations.onehot import write_ones
from ludo_env.observations.tactical import MOST_COLUMNS
from ludo_env.observations.viewpoint import VIEWPOINT, clear, read, slot_count, turn_size

TIE = 1e-4
"""Scores this close count as equal, so that rounding never decides between twin pieces."""

# A bot scores `WIDTH` games at a time. Its room is on the stack, so that threads share nothing.
_MOST_INPUTS, _MOST_OUTPUTS = 1536, 2**15  # Those of one game, and those of all.
_new_room = on_stack(
    np.dtype(
        [
            ("outputs", np.float32, (_MOST_OUTPUTS,)),
            ("inputs", np.float32, (WIDTH * _MOST_INPUTS,)),
            ("seen", np.float32, (WIDTH * MOST_COLUMNS,)),
            ("lanes", np.int64, (WIDTH,)),
            ("viewpoints", VIEWPOINT, (WIDTH,)),
        ]
    )
)
_HEADER = 8  # A bot's memory begins with this many numbers: the weights' shape, and then zeros.


@inline
def best_legal(scores: np.ndarray, legal: int, tie: float) -> int:
    """The lowest piece with the best of four scores. `legal` has a bit for each piece."""
    best = -1
    for piece in range(PIECES):
        if legal >> piece & 1 and (best < 0 or scores[piece] > scores[best] + tie):
            best = piece
    return best


@inline
def _copy(out: np.ndarray, source: np.ndarray) -> None:
    for index in range(len(out)):
        out[index] = source[index]


@inline
def _tactical_inputs(
    flags: int, viewpoints: np.ndarray, room: np.ndarray, context: np.ndarray, moves: np.ndarray
) -> None:
    size = context.shape[1] + moves[0].size
    seen = room[: len(viewpoints) * size].reshape(len(viewpoints), size)
    write_tactical(flags, viewpoints, seen)
    for row in range(len(viewpoints)):
        _copy(context[row], seen[row])
        _copy(moves[row].reshape(-1), seen[row, context.shape[1] :])


@inline
def _track_inputs(
    flags: int, viewpoints: np.ndarray, room: np.ndarray, context: np.ndarray, moves: np.ndarray
) -> None:
    """`board` would give the same as `onehot` does."""
    places = room[turn_size(flags) :][: slot_count(flags) * PIECES * PROGRESSES]
    for row in range(len(viewpoints)):
        state, die, observer = read(viewpoints[row])
        clear(places)
        write_ones(flags, room, state, die, observer)
        along_track(flags, die, as_int(state.sixes), places, context[row], moves[row])


@inline
def _network_at(address: int) -> Network:
    header = array_at(address, (_HEADER,), np.int64)
    layers, depth, width = header[0], header[1], header[2]
    weights = address + 8 * _HEADER
    biases = weights + 4 * layers * depth * width
    return Network(
        array_at(weights, (layers, depth, width), np.float32),
        array_at(biases, (layers, 1, width), np.float32),
        array_at(biases + 4 * layers * width, (layers, 2), np.int64),
    )


def _bot_reading(name: str, write_inputs: Callable[..., None]) -> Callable[..., int]:
    def answer(lanes: np.record, count: int, flags: int, decider: int, address: int) -> int:
        network, room, lane = _network_at(address), _new_room(), 0
        layers, _, width = network.weights.shape
        context_size, move_size = network.sizes[CONTEXT_LAYER, 0], network.sizes[INPUT_LAYER, 0]
        games = min(_MOST_OUTPUTS // (layers * PIECES * width), WIDTH)
        outputs = room.outputs[: layers * games * PIECES * width].reshape(layers, -1, width)
        while lane < count:
            size = 0
            while lane < count and size < games:
                if lanes.decider[lane] == decider and has_choice(lanes.starts[lane]):
                    viewpoint, room.lanes[size], size = room.viewpoints[size], lane, size + 1
                    store(viewpoint.state, state_in(lanes, lane))
                    viewpoint.die, viewpoint.colour = lanes.die[lane], lanes.colour[lane]
                lane += 1
            if not size:
                break
            context = room.inputs[: size * context_size].reshape(size, context_size)
            moves = room.inputs[context.size :][: size * PIECES * move_size].reshape(-1, move_size)
            by_game = moves.reshape(size, PIECES, move_size)
            write_inputs(flags, room.viewpoints[:size], room.seen[:], context, by_game)
            forward(network, context, moves, outputs)
            for row in range(size):
                asked = room.lanes[row]
                legal = pieces_on(view_in(lanes, asked).pieces, lanes.starts[asked])
                lanes.piece[asked] = best_legal(outputs[-1, PIECES * row :, 0], legal, TIE)
        return 0

    answer.__qualname__ = name  # The kernel cache tells functions apart by name.
    return answer


_BOTS = {
    "moves": _bot_reading("tactical", _tactical_inputs),
    "track": _bot_reading("track", _track_inputs),
}


class PolicyBot:
    """A network in one block of memory, which holds no addresses and so can be pickled.

    The `kind` is "moves" on the `tactical` observation, or "track".
    """

    def __init__(self, kind: str, network: Network) -> None:
        self._kind = kind
        layers, _, width = shape = network.weights.shape
        inputs = network.sizes[CONTEXT_LAYER, 0] + PIECES * network.sizes[INPUT_LAYER, 0]
        self._fits_the_stack = inputs <= _MOST_INPUTS and layers * PIECES * width <= _MOST_OUTPUTS
        header = np.pad(np.array(shape, np.int64), (0, _HEADER - len(shape)))
        parts = (part.ravel().view(np.int32) for part in (header, *network))
        self._memory = aligned(np.concatenate(list(parts)))

    def bot(self) -> Bot | None:
        if not self._fits_the_stack:
            return None
        return Bot(address_of(_BOTS[self._kind], LANES), self._memory.ctypes.data)
