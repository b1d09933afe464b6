"""The engine as kernels: for one position, and for a STATE array of many."""

from typing import Any, get_type_hints

import numpy as np

from ludo_env.compiled.dice import FIRST_PLAYER, derive
from ludo_env.compiled.jit import kernel, light, of_fixed_types
from ludo_env.compiled.records import STATE, load, store, write
from ludo_env.core.arithmetic import below, inline
from ludo_env.core.board import PIECES, bit
from ludo_env.core.engine import (
    View,
    first_piece_on,
    movable,
    move_of,
    pieces_on,
    play,
    refusal,
    survey,
    take_move,
)
from ludo_env.core.flags import player_of
from ludo_env.core.rewards import place_of
from ludo_env.core.state import NO_PIECE, NOBODY, State, progress_of
from ludo_env.core.tactics import Tactics, details_of, tactics_of
from ludo_env.core.validity import SOUND, flaw_of, winner_of

Numbers = tuple[int, ...]
"""A `State` as a plain tuple, which a kernel takes and returns much faster than a named one."""

ILLEGAL = (NOBODY,) * len(State._fields)
"""What `play_one` returns for a move that is not legal."""

_STORED_AS = {int: np.int8, bool: np.bool_, float: np.float64}
_TACTICS_FIELDS = [(name, _STORED_AS[hint]) for name, hint in get_type_hints(Tactics).items()]
TACTICS = np.dtype([("legal", np.bool_), *_TACTICS_FIELDS], align=True)

DISTINCT_MOVE = np.dtype(
    [
        ("roll", np.int32),  # Which of the given rolls it answers.
        ("player", np.int8),  # Who makes it.
        ("piece", np.int8),  # The lowest piece that makes it, or NO_PIECE for a pass.
        ("twins", np.int8),  # Every piece that makes it, a bit each.
    ],
    align=True,
)


@inline
def _legal_pieces(flags: int, state: State, view: View, die: int) -> int:
    """One bit for each piece that may move. In a finished game, none may."""
    return pieces_on(view.pieces, movable(flags, state, view, die)) if state.winner == NOBODY else 0


@inline
def _allows(legal: int, piece: int) -> bool:
    """A pass is legal only when no move is."""
    return legal == 0 if piece == NO_PIECE else (legal >> piece) & 1 == 1


# One position.


@of_fixed_types
@kernel
def legal_in_one(flags: int, numbers: Numbers, die: int) -> int:
    state = State(*numbers)
    return _legal_pieces(flags, state, survey(flags, state, state.colour), die)


@of_fixed_types
@kernel
def play_one(flags: int, numbers: Numbers, die: int, piece: int) -> Numbers:
    """The game must not be over."""
    state = State(*numbers)
    view = survey(flags, state, state.colour)
    if not _allows(_legal_pieces(flags, state, view, die), piece):
        return ILLEGAL
    return play(flags, state, view, die, piece)[:]


@of_fixed_types
@kernel
def explain_one(flags: int, numbers: Numbers, die: int, piece: int) -> tuple[Any, Any, Numbers]:
    """A legal move's `Tactics`, its `Details` and the state after it, as plain tuples."""
    state = State(*numbers)
    view = survey(flags, state, state.colour)
    move = move_of(flags, state, view, die, piece)
    return tactics_of(flags, state, move)[:], details_of(flags, state, view, move)[:], move.after[:]


@kernel
def refusal_in_one(flags: int, numbers: Numbers, die: int, squares: int) -> int:
    state = State(*numbers)
    return refusal(flags, state, survey(flags, state, state.colour), die, squares)


@kernel
@light
def place_in_one(flags: int, numbers: Numbers, player: int) -> int:
    return place_of(flags, State(*numbers), player)


@kernel
@light
def check_one(flags: int, numbers: Numbers) -> tuple[int, Numbers]:
    """The winner, and the state's `Flaw` as a plain tuple."""
    state = State(*numbers)
    return winner_of(flags, state), flaw_of(flags, state)[:]


# Many positions.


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
        legal[row] = _legal_pieces(flags, state, survey(flags, state, state.colour), dice[row])


@kernel
def play_all(
    flags: int, states: np.ndarray, dice: np.ndarray, pieces: np.ndarray, after: np.ndarray
) -> int:
    """Return the first row whose piece is not legal, or -1."""
    for row in range(len(states)):
        state = load(states[row])
        if state.winner == NOBODY:
            view = survey(flags, state, state.colour)
            if not _allows(_legal_pieces(flags, state, view, dice[row]), pieces[row]):
                return row
            state = play(flags, state, view, dice[row], pieces[row])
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
        state = load(states[roll])
        die = dice[roll]
        view = survey(flags, state, state.colour)
        playing = state.winner == NOBODY
        starts = movable(flags, state, view, die) if playing else 0
        while True:
            piece = first_piece_on(view.pieces, starts) if by_piece else take_move(view, starts)[0]
            start = starts & bit(progress_of(view.pieces, piece & 3))
            move = moves[count]
            move.roll = roll
            move.player = player_of(flags, state.colour)
            move.piece = piece
            move.twins = pieces_on(view.pieces, start)
            store(after[count], play(flags, state, view, die, piece) if playing else state)
            count += 1
            starts -= start
            if not starts:
                break
    return count


def list_moves(
    flags: int, states: np.ndarray, dice: np.ndarray, *, by_piece: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Each roll's DISTINCT_MOVEs, from the rear or by piece number, and the states after them.

    Pieces that stand together give one move. No legal move, or a finished game, gives a pass.
    """
    moves = np.empty(PIECES * len(states), DISTINCT_MOVE)
    after = np.empty(PIECES * len(states), STATE)
    states = np.ascontiguousarray(states)
    dice = np.ascontiguousarray(dice, np.int8)
    count = _list_moves(flags, states, dice, by_piece, moves, after)
    return moves[:count], after[:count]


@kernel
def explain_all(flags: int, states: np.ndarray, dice: np.ndarray, tactics: np.ndarray) -> None:
    """Fill in the legal moves of an (N, 4) array of TACTICS, which must be all zeros."""
    for row in range(len(states)):
        state = load(states[row])
        view = survey(flags, state, state.colour)
        legal = _legal_pieces(flags, state, view, dice[row])
        for piece in range(PIECES):
            if legal >> piece & 1:
                move = move_of(flags, state, view, dice[row], piece)
                tactics[row, piece].legal = True
                write(tactics[row, piece], 0, tactics_of(flags, state, move))


@kernel
def check_all(flags: int, states: np.ndarray, impossible: np.ndarray) -> None:
    """Fill in each winner, and mark the states that cannot arise."""
    for row in range(len(states)):
        states[row].winner = winner_of(flags, load(states[row]))
        impossible[row] |= flaw_of(flags, load(states[row])).kind != SOUND
