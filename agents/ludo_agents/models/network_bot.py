"""A value network as the compiled loop asks it. It plays as a search of depth 0 does."""

import numpy as np

from ludo_agents.models.features import MAX_ACTIVE, NOTES_SHAPE, responder_flags
from ludo_agents.models.inputs import Inputs
from ludo_agents.models.layers import Weights, Workspace, evaluate
from ludo_env.compiled.deciders import Bot
from ludo_env.compiled.intrinsics import array_at, on_stack
from ludo_env.compiled.jit import address_of
from ludo_env.compiled.lanes import LANES, view_in
from ludo_env.compiled.records import state_in
from ludo_env.core.arithmetic import inline
from ludo_env.core.board import COLOUR_COUNT
from ludo_env.core.engine import has_choice, play, take_move
from ludo_env.core.flags import player_of, team_of

_MOST_UNITS = 4096  # In both hidden layers. Their room is on the stack, so threads share nothing.
_ROOM = (MAX_ACTIVE + _MOST_UNITS,)
_new_room = on_stack(
    np.dtype(
        [
            ("layer", np.float32, (_MOST_UNITS,)),
            ("notes", np.int64, NOTES_SHAPE),
            ("rows", np.int32, _ROOM),
            ("amounts", np.float32, _ROOM),
            ("chances", np.float32, (1, COLOUR_COUNT)),
        ]
    )
)

# A bot's memory is these numbers, and then the address of each tensor.
_VERSION, _RESPONDS, _ROWS, _WIDE, _NARROW, _TENSORS = range(6)
_MEMORY = _TENSORS + len(Weights._fields)


@inline
def _weights_in(memory: np.ndarray) -> Weights:
    wide, narrow, at = memory[_WIDE], memory[_NARROW], memory[_TENSORS:]
    return Weights(
        array_at(at[0], (memory[_ROWS], wide // 2), np.uint32),
        array_at(at[1], (wide,), np.float32),
        array_at(at[2], (wide, narrow), np.float32),
        array_at(at[3], (narrow,), np.float32),
        array_at(at[4], (narrow, COLOUR_COUNT), np.float32),
        array_at(at[5], (COLOUR_COUNT,), np.float32),
    )


def _answer(lanes: np.record, count: int, flags: int, decider: int, address: int) -> int:
    memory, room = array_at(address, (_MEMORY,), np.int64), _new_room()
    inputs, chances = Inputs(room.rows[:], room.amounts[:], room.notes[:]), room.chances[:]
    space = Workspace(memory[_VERSION], _weights_in(memory), inputs, room.layer[:])
    for lane in range(count):
        starts = lanes.starts[lane]
        if lanes.decider[lane] != decider or not has_choice(starts):
            continue
        state, view, best = state_in(lanes, lane), view_in(lanes, lane), np.float32(-1)
        mover = player_of(flags, state.colour)
        seated = flags | responder_flags(flags, team_of(flags, mover)) * memory[_RESPONDS]
        while starts:
            piece, starts = take_move(view, starts)
            evaluate(seated, play(flags, state, view, lanes.die[lane], piece), space, chances, 0)
            if chances[0, mover] >= best:  # As in the search, a tie goes to the foremost piece.
                best, lanes.piece[lane] = chances[0, mover], piece
    return 0


class NetworkBot:
    """Holds `packed` weights for as long as the loop may read them."""

    def __init__(self, feature_version: int, weights: Weights, responds: bool) -> None:
        self._weights = weights
        sizes = len(weights.first), *weights.second.shape
        addresses = (tensor.ctypes.data for tensor in weights)
        self._memory = np.array([feature_version, responds, *sizes, *addresses], dtype=np.int64)

    def bot(self) -> Bot | None:
        """None for weights that are not packed, or too wide for the stack."""
        weights = self._weights
        if weights.first.dtype != np.uint32 or sum(weights.second.shape) > _MOST_UNITS:
            return None
        return Bot(address_of(_answer, LANES), self._memory.ctypes.data)
