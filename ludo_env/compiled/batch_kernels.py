"""The engine over STATE arrays."""

from typing import get_type_hints

import numpy as np

from ludo_env.compiled.dice import FIRST_PLAYER, derive
from ludo_env.compiled.jit import as_int, kernel
from ludo_env.compiled.records import STATE, load, store, write
from ludo_env.core.arithmetic import below
from ludo_env.core.board import PIECES, bit
from ludo_env.core.engine import movable, move_of, play, take_move
from ludo_env.core.flags import player_of
from ludo_env.core.state import NOBODY, progress_of
from ludo_env.core.tactics import Story, Tactics, story_of, tactics_of
from ludo_env.core.validity import SOUND, flaw_of, winner_of
from ludo_env.core.view import first_piece_on, pieces_on, survey

_NARROW = {int: np.int8, bool: np.bool_, float: np.float64}


def _fields_of(kind: type) -> list[tuple[str, type]]:
    return [(name, _NARROW[hint]) for name, hint in get_type_hints(kind).items()]


TACTICS = np.dtype([("legal", np.bool_), *_fields_of(Tactics)], align=True)
STORY = np.dtype([("after", STATE), *_fields_of(Story)], align=True)

DISTINCT_MOVE = np.dtype(
    [
        ("roll", np.int32),  # Which of the given rolls it answers.
        ("player", np.int8),  # Who makes it.
        ("piece", np.int8),  # The lowest piece that makes it, or NO_PIECE for a pass.
        ("twins", np.int8),  # Every piece that makes it, a bit each.
    ],
    align=True,
)


@kernel
def draw_first_movers(game_keys: np.ndarray, colours: int, out: np.ndarray) -> None:
    """What `Game` draws for each key, as an index into the colours."""
    for row in range(len(out)):
        out[row] = below(derive(game_keys[row], FIRST_PLAYER), colours)


@kernel
def find_legal(flags: int, states: np.ndarray, dice: np.ndarray, legal: np.ndarray) -> None:
    """One bit for each piece that may move."""
    for row in range(len(states)):
        state = load(states[row])
        legal[row] = 0
        if state.winner == NOBODY:
            view = survey(flags, state, state.colour)
            legal[row] = pieces_on(view.pieces, movable(flags, state, view, dice[row]))


@kernel
def play_all(
    flags: int, states: np.ndarray, dice: np.ndarray, pieces: np.ndarray, after: np.ndarray
) -> int:
    """Return the first row whose piece is not legal, or -1."""
    for row in range(len(states)):
        state, die, piece = load(states[row]), dice[row], pieces[row]
        if state.winner == NOBODY:
            view = survey(flags, state, state.colour)
            legal = pieces_on(view.pieces, movable(flags, state, view, die))
            if not (2 * legal + (legal == 0)) >> (piece + 1) & 1:  # The lowest bit is the pass.
                return row
            state = play(flags, state, view, die, piece)
        store(after[row], state)
    return -1


@kernel
def _list_moves(
    flags: int,
    states: np.ndarray,
    dice: np.ndarray,
    by_piece: bool,
    moves: np.ndarray,
    after: np.ndarray,
) -> int:
    count = 0
    for roll in range(len(states)):
        state, die = load(states[roll]), as_int(dice[roll])
        view, playing = survey(flags, state, state.colour), state.winner == NOBODY
        starts = movable(flags, state, view, die) if playing else 0
        while True:
            piece = first_piece_on(view.pieces, starts) if by_piece else take_move(view, starts)[0]
            start, move = starts & bit(progress_of(view.pieces, piece & 3)), moves[count]
            move.roll, move.player = roll, player_of(flags, state.colour)
            move.piece, move.twins = piece, pieces_on(view.pieces, start)
            store(after[count], play(flags, state, view, die, piece) if playing else state)
            count, starts = count + 1, starts - start
            if not starts:
                break
    return count


def list_moves(
    flags: int, states: np.ndarray, dice: np.ndarray, *, by_piece: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Each roll's DISTINCT_MOVEs, from the rear or by piece number, and the states after them.

    Pieces that stand together give one move. No legal move, or a finished game, gives a pass.
    """
    moves, after = (np.empty(PIECES * len(states), kind) for kind in (DISTINCT_MOVE, STATE))
    states, dice = np.ascontiguousarray(states), np.ascontiguousarray(dice, np.int8)
    count = _list_moves(flags, states, dice, by_piece, moves, after)
    return moves[:count], after[:count]


@kernel
def explain_moves(
    flags: int, states: np.ndarray, dice: np.ndarray, tactics: np.ndarray, stories: np.ndarray
) -> None:
    """Fill in the legal moves of two (N, 4) arrays of zeros. `stories` may have no rows."""
    for row in range(len(states)):
        state, die = load(states[row]), dice[row]
        view = survey(flags, state, state.colour)
        starts = movable(flags, state, view, die) if state.winner == NOBODY else 0
        for piece in range(PIECES):
            if starts & bit(progress_of(view.pieces, piece)):
                move = move_of(flags, state, view, die, piece)
                tactics[row, piece].legal = True
                write(tactics[row, piece], 0, tactics_of(flags, state, move))
                if len(stories):
                    write(stories[row, piece], 0, story_of(flags, state, view, move))
                    store(stories[row, piece].after, move.after)


@kernel
def judge(flags: int, states: np.ndarray, impossible: np.ndarray) -> None:
    """Fill in each winner, and mark the states that cannot arise."""
    for row in range(len(states)):
        states[row].winner = winner_of(flags, load(states[row]))
        impossible[row] |= flaw_of(flags, load(states[row])).kind != SOUND
