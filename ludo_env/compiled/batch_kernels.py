"""The compiled loops under `PositionBatch`, over STATE arrays."""

import numpy as np

from ludo_env.compiled.dice import FIRST_PLAYER, below, derive
from ludo_env.compiled.intrinsics import lowest_bit
from ludo_env.compiled.jit import inline, kernel
from ludo_env.core.board import (
    COLOURS,
    HOME,
    PIECES,
    SAFE_SQUARES,
    START,
    TRACK_END,
    square_of,
)
from ludo_env.core.engine import movable, pieces_on, play, survey
from ludo_env.core.state import (
    ALL_HOME,
    NO_PIECE,
    NO_STACKING,
    NOBODY,
    SHELTER,
    State,
    count_at,
    load,
    pieces_of,
    progress_of,
    store,
    team_count,
    team_of_colour,
)

_COLOUR_COUNT = len(COLOURS)
_SAFE = sum(1 << square for square in SAFE_SQUARES)


@kernel
def draw_first_movers(first_seed: int, colours: int, out: np.ndarray) -> None:
    """What `Game` draws for each seed from `first_seed` up, as an index into the colours."""
    for row in range(len(out)):
        out[row] = below(derive(derive(first_seed + row, 0), FIRST_PLAYER), colours)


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
def expand(
    flags: int,
    states: np.ndarray,
    dice: np.ndarray,
    after: np.ndarray,
    rows: np.ndarray,
    pieces: np.ndarray,
) -> int:
    """Write each distinct move, with room for four to a row, and return how many there are."""
    count = 0
    for row in range(len(states)):
        state, die = load(states[row]), dice[row]
        playing = state.winner == NOBODY
        view = survey(flags, state, state.colour)
        starts = movable(flags, state, view, die) if playing else 0
        while True:
            piece = lowest_bit(pieces_on(view.pieces, starts)) if starts else NO_PIECE
            store(after[count], play(flags, state, view, die, piece) if playing else state)
            rows[count], pieces[count] = row, piece
            count += 1
            starts &= ~(1 << (progress_of(view.pieces, piece & 3) + 1))
            if not starts:
                break
    return count


@inline
def _track_squares(state: State, colour: int) -> int:
    """One bit for each square of the shared track that this colour stands on."""
    squares = 0
    for piece in range(PIECES):
        progress = progress_of(pieces_of(state, colour), piece)
        if START <= progress <= TRACK_END:
            squares |= 1 << square_of(colour, progress)
    return squares


@inline
def _shares_wrongly(flags: int, state: State, colour: int) -> bool:
    own, wrong = pieces_of(state, colour), False
    for other in range(colour):
        shared = _track_squares(state, colour) & _track_squares(state, other)
        if team_of_colour(flags, other) == team_of_colour(flags, colour):
            wrong |= flags & NO_STACKING != 0 and shared != 0
        else:
            wrong |= flags & SHELTER == 0 and shared & ~_SAFE != 0
    for piece in range(PIECES if flags & NO_STACKING else 0):
        progress = progress_of(own, piece)
        wrong |= START <= progress < HOME and count_at(own, progress) > 1
    return wrong


@kernel
def judge(flags: int, states: np.ndarray, impossible: np.ndarray) -> None:
    """Fill in each winner, and mark the boards that `Position` would refuse."""
    for row in range(len(states)):
        state, finished = load(states[row]), (1 << team_count(flags)) - 1
        for colour in range(_COLOUR_COUNT):
            impossible[row] |= _shares_wrongly(flags, state, colour)
            if pieces_of(state, colour) != ALL_HOME:
                finished &= ~(1 << team_of_colour(flags, colour))
        states[row].winner = lowest_bit(finished) if finished else NOBODY
        if finished:
            impossible[row] |= finished & (finished - 1) != 0
        else:
            impossible[row] |= pieces_of(state, state.colour) == ALL_HOME
