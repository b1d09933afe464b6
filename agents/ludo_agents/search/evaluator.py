"""The one interface for judging positions, and the moves that it is asked about."""

from typing import NamedTuple, Protocol

import numpy as np

from ludo_env.compiled.jit import as_int, kernel
from ludo_env.compiled.records import STATE, load, store
from ludo_env.core.board import PIECES
from ludo_env.core.engine import movable, play
from ludo_env.core.flags import player_of
from ludo_env.core.state import NO_PIECE, NOBODY
from ludo_env.core.view import first_piece_on, pieces_on, survey
from ludo_env.rules import Rules, pack

FACES = 6


class Evaluator(Protocol):
    """A network, a search, rollouts or an exact table. It may be called from any thread."""

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        """Each player's chance to win from each element of a STATE array, before the roll.

        The result is float32, shaped (states, players), and exact for a finished game.
        Partners both hold their team's chance.
        """
        ...


MOVE = np.dtype(
    [
        ("roll", np.int32),  # Which of the given rolls it answers.
        ("player", np.int8),  # Who makes it.
        ("piece", np.int8),  # The lowest piece that makes it, or NO_PIECE for a pass.
        ("twins", np.int8),  # Every piece that makes it, a bit each.
    ],
    align=True,
)


class Moves(NamedTuple):
    """The distinct moves of many rolls, in the order of the rolls; at least one for each."""

    moves: np.ndarray  # Of MOVE.
    after: np.ndarray  # Of STATE.


@kernel
def _list_moves(
    flags: int, states: np.ndarray, dice: np.ndarray, moves: np.ndarray, after: np.ndarray
) -> int:
    count = 0
    for roll in range(len(states)):
        state, die = load(states[roll]), as_int(dice[roll])
        view = survey(flags, state, state.colour)
        playing = state.winner == NOBODY
        starts = movable(flags, state, view, die) if playing else 0
        while True:
            start = starts & -starts
            piece = first_piece_on(view.pieces, start)
            move = moves[count]
            move.roll, move.player = roll, player_of(flags, state.colour)
            move.piece, move.twins = piece, pieces_on(view.pieces, start)
            store(after[count], play(flags, state, view, die, piece) if playing else state)
            count += 1
            starts -= start
            if starts == 0:
                break
    return count


def list_moves(rules: Rules, states: np.ndarray, dice: np.ndarray) -> Moves:
    """Pieces that stand together give one move. No legal move, or a finished game, gives a pass."""
    room = PIECES * len(states)
    moves, after = np.empty(room, dtype=MOVE), np.empty(room, dtype=STATE)
    dice = np.ascontiguousarray(dice, dtype=np.int8)
    count = _list_moves(pack(rules), np.ascontiguousarray(states), dice, moves, after)
    return Moves(moves[:count], after[:count])


def every_roll(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each state six times over, with the dice 1 to 6."""
    faces = np.arange(1, FACES + 1, dtype=np.int8)
    return np.repeat(states, FACES), np.tile(faces, len(states))


def move_chances(
    evaluator: Evaluator, rules: Rules, states: np.ndarray, dice: np.ndarray
) -> np.ndarray:
    """The chances after moving each piece: (states, 4, players), NaN where it may not move."""
    moves, after = list_moves(rules, states, dice)
    real = moves["piece"] != NO_PIECE
    moves, chances = moves[real], evaluator.chances(rules, after[real])
    result = np.full((len(states), PIECES, rules.players), np.nan, dtype=np.float32)
    for piece in range(PIECES):
        made = (moves["twins"] >> piece) & 1 == 1
        result[moves["roll"][made], piece] = chances[made]
    return result
