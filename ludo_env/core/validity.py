"""Which positions can arise under a set of rules."""

from typing import NamedTuple

from ludo_env.core.arithmetic import inline, lowest_bit, subroutine
from ludo_env.core.board import (
    COLOUR_COUNT,
    SAFE,
    STARTS,
    TRACK,
    TRACK_AND_COLUMN,
    YARD,
    seen_from_behind,
)
from ludo_env.core.engine import block_squares, own_squares
from ludo_env.core.flags import (
    COUNT_SIXES,
    GLOBES,
    NO_SAFE_SQUARES,
    NO_SIX_BONUS,
    NO_STACKING,
    REPEL,
    SHELTER,
    THREE_TRIES,
    team_count,
    team_of_colour,
)
from ludo_env.core.state import ALL_HOME, NO_PIECE, NOBODY, Board, State, pieces_of, progress_of

(
    SOUND,
    RIVALS_SHARE,
    FRIENDS_STACK,
    TWO_WINNERS,
    MOVER_IS_HOME,
    SIXES_UNCOUNTED,
    MOVED_WITHOUT_SIXES,
    MOVED_IS_IN_YARD,
    TRIED_WITHOUT_TRIES,
    TRIED_WITH_A_PIECE_OUT,
) = range(10)


class Flaw(NamedTuple):
    """What makes a position impossible."""

    kind: int  # One of the constants above. SOUND means that nothing does.
    colour: int  # Two colours that stand together, and where, in the first one's progress.
    other: int
    progress: int


@inline
def _shared_squares(flags: int) -> int:
    """Where rivals can come to stand together."""
    if flags & SHELTER:
        return TRACK
    if flags & GLOBES:  # On a start square, beside two pieces that are no block.
        return STARTS & ~block_squares(flags)
    return 0 if flags & NO_SAFE_SQUARES else SAFE


@inline
def _finished_teams(flags: int, board: Board) -> int:
    """A bit for each team whose pieces are all home."""
    finished = (1 << team_count(flags)) - 1
    for colour in range(COLOUR_COUNT):
        if pieces_of(board, colour) != ALL_HOME:
            finished &= ~(1 << team_of_colour(flags, colour))
    return finished


@inline
def winner_of(flags: int, board: Board) -> int:
    finished = _finished_teams(flags, board)
    return lowest_bit(finished) if finished else NOBODY


@inline
def _flaw_of_turn(flags: int, state: State) -> int:
    pieces = pieces_of(state, state.colour)
    finished = _finished_teams(flags, state)
    if finished & (finished - 1):
        return TWO_WINNERS
    if not finished and pieces == ALL_HOME:
        return MOVER_IS_HOME
    if state.sixes and flags & (COUNT_SIXES | NO_SIX_BONUS) != COUNT_SIXES:
        return SIXES_UNCOUNTED
    if state.last_moved != NO_PIECE:
        if not state.sixes:
            return MOVED_WITHOUT_SIXES
        if progress_of(pieces, state.last_moved) == YARD and not flags & (REPEL | GLOBES):
            return MOVED_IS_IN_YARD
    if state.tried and not flags & THREE_TRIES:
        return TRIED_WITHOUT_TRIES
    is_out = own_squares(pieces)[0] & TRACK_AND_COLUMN
    return TRIED_WITH_A_PIECE_OUT if state.tried and is_out else SOUND


@subroutine
def flaw_of(flags: int, state: State) -> Flaw:
    """The first thing that makes a state impossible. Each of its numbers must be in range."""
    for colour in range(COLOUR_COUNT):
        squares, stacks = own_squares(pieces_of(state, colour))
        if flags & NO_STACKING and stacks & TRACK_AND_COLUMN:
            return Flaw(FRIENDS_STACK, colour, colour, lowest_bit(stacks & TRACK_AND_COLUMN) - 1)
        for other in range(colour + 1, COLOUR_COUNT):
            theirs = own_squares(pieces_of(state, other))[0] & TRACK
            shared = squares & seen_from_behind(other - colour, theirs)
            if team_of_colour(flags, other) != team_of_colour(flags, colour):
                kind, shared = RIVALS_SHARE, shared & ~_shared_squares(flags)
            else:
                kind, shared = FRIENDS_STACK, shared if flags & NO_STACKING else 0
            if shared:
                return Flaw(kind, colour, other, lowest_bit(shared) - 1)
    return Flaw(_flaw_of_turn(flags, state), state.colour, state.colour, YARD)
