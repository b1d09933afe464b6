"""The action mask, read back from a built-in observation, for libraries that pass no masks."""

import numpy as np

from ludo_env.batch import from_states
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.records import load
from ludo_env.core.board import COLOURS, PIECES
from ludo_env.core.state import pieces_of, plus
from ludo_env.observations.encoder import Encoder
from ludo_env.observations.tactical import MOVE_FIELDS
from ludo_env.observations.viewpoint import slot_count
from ludo_env.position import Position, to_states
from ludo_env.rules import pack


def legal_pieces_in(observations: np.ndarray, encoder: Encoder) -> np.ndarray:
    """(N, 4) booleans, for observations by the player to move. Only `onehot` needs the rules."""
    count, fields = len(observations), encoder.fields
    seen = observations.reshape(count, *encoder.shape)
    if encoder.name == "tactical":
        moves = seen[:, fields["moves"]].reshape(count, PIECES, -1)
        return moves[:, :, MOVE_FIELDS["legal"].start] > 0
    if encoder.name == "board":
        return np.asarray((seen[:, fields["destinations"]] > 0).any(axis=(2, 3)))
    # The board looks the same from every side, so the observer can stand in for red.
    states = to_states([Position.start(encoder.rules, "red")]).repeat(count)
    slots = seen[:, fields["progress"]].reshape(count, slot_count(pack(encoder.rules)), PIECES, -1)
    _place(slots.argmax(axis=3).astype(np.uint8).view("<u4")[:, :, 0], states)
    states["sixes"] = seen[:, fields["sixes"]].argmax(axis=1)
    return from_states(encoder.rules, states).legal_mask(seen[:, fields["die"]].argmax(axis=1) + 1)


@kernel
def _place(pieces: np.ndarray, states: np.ndarray) -> None:
    """`pieces` has those of each colour that is shown, clockwise, packed as a `State` has them."""
    for row in range(len(states)):
        for slot in range(pieces.shape[1]):
            state, colour = load(states[row]), slot * len(COLOURS) // pieces.shape[1]
            board = plus(state, colour, pieces[row, slot] - pieces_of(state, colour))
            states[row].red_yellow, states[row].green_blue = board
