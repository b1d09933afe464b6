"""What a player would see after each move, for a critic that judges moves before any die does."""

import numpy as np

from ludo_env.batch import states_of
from ludo_env.compiled.batch_kernels import list_moves
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.records import load, store
from ludo_env.core.board import PIECES
from ludo_env.envs.self_play import SelfPlayEnv
from ludo_env.observations.viewpoint import VIEWPOINT
from ludo_env.rules import pack


def observe_afterstates(games: SelfPlayEnv) -> tuple[np.ndarray, np.ndarray]:
    """The mover's observation after each distinct move, and each legal piece's row in those."""
    states = states_of(games.positions)
    moves, after = list_moves(pack(games.rules), states, games.dice)
    viewpoints, rows = np.empty(len(moves), VIEWPOINT), np.zeros((len(states), PIECES), np.int64)
    _look_back(states, moves, after, viewpoints, rows)
    return games.encoder.many(viewpoints), rows


@kernel
def _look_back(
    states: np.ndarray,
    moves: np.ndarray,
    after: np.ndarray,
    viewpoints: np.ndarray,
    rows: np.ndarray,
) -> None:
    for row in range(len(moves)):
        move, viewpoint = moves[row], viewpoints[row]
        store(viewpoint.state, load(after[row]))
        viewpoint.die, viewpoint.colour = 0, states[move.roll].colour
        for piece in range(PIECES):
            if move.twins >> piece & 1:
                rows[move.roll, piece] = row
