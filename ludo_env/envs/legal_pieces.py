"""The action mask, read back from a built-in observation, for libraries that pass no masks."""

import numpy as np

from ludo_env.batch import from_states
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.records import load, store
from ludo_env.core.board import COLOURS, PIECES, YARD
from ludo_env.core.state import pieces_of, progress_of, shifted
from ludo_env.observations.encoder import Encoder
from ludo_env.observations.sight import slot_count
from ludo_env.observations.tactical import MOVE_FIELDS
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
    _place(slots.argmax(axis=3) + YARD, states)
    states["sixes"] = seen[:, fields["sixes"]].argmax(axis=1)
    return from_states(encoder.rules, states).legal_mask(seen[:, fields["die"]].argmax(axis=1) + 1)


@kernel
def _place(progress: np.ndarray, states: np.ndarray) -> None:
    """`progress` is by row, then by the colours that are shown, clockwise, then by piece."""
    for row in range(len(states)):
        state = load(states[row])
        for slot in range(progress.shape[1]):
            colour = slot * len(COLOURS) // progress.shape[1]
            for piece in range(PIECES):
                steps = progress[row, slot, piece] - progress_of(pieces_of(state, colour), piece)
                state = shifted(state, colour, piece, steps)
        store(states[row], state)
