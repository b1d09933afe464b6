"""The board as one colour sees it: where it may pass, land and capture."""

from typing import NamedTuple

from ludo_env.core.arithmetic import inline, lowest_bit, where
from ludo_env.core.board import (
    LEFT,
    OPPOSITE,
    PIECES,
    RIGHT,
    SAFE,
    START,
    STARTS,
    TRACK,
    TRACK_AND_COLUMN,
    bit,
    holds,
    seen_from_behind,
)
from ludo_env.core.flags import (
    GLOBES,
    NO_SAFE_SQUARES,
    NO_STACKING,
    PARTNERED,
    REPEL,
    SAFE_SQUARE_BLOCKS,
    SHELTER,
    WALLS,
)
from ludo_env.core.state import NO_PIECE, State, pieces_of, progress_of


class View(NamedTuple):
    """All but `pieces` are bitboards, in the colour's own progress."""

    pieces: int
    own: int
    left: int  # The track squares of the rival colour that moves next,
    opposite: int  # of the one after,
    rivals: int  # and of all of them.
    walls: int  # May not be passed.
    closed: int  # May not be landed on.
    prey: int  # Landing here captures.
    repelling: int  # Landing here sends the mover to its yard.


@inline
def protected_squares(flags: int) -> int:
    """Where on the track a colour's pieces cannot be captured, in its own progress."""
    if flags & GLOBES:
        return SAFE & ~STARTS | bit(START)
    return 0 if flags & NO_SAFE_SQUARES else SAFE


@inline
def block_squares(flags: int) -> int:
    """Where two pieces of one side are a block."""
    return TRACK if flags & (SAFE_SQUARE_BLOCKS | NO_SAFE_SQUARES | SHELTER) else TRACK & ~SAFE


@inline
def own_squares(pieces: int) -> tuple[int, int]:
    """Where a colour has at least one piece, and where at least two."""
    a, b = bit(progress_of(pieces, 0)), bit(progress_of(pieces, 1))
    c, d = bit(progress_of(pieces, 2)), bit(progress_of(pieces, 3))
    return a | b | c | d, (a & b) | (c & d) | ((a | b) & (c | d))


@inline
def _other_squares(state: State, colour: int, turns: int) -> tuple[int, int]:
    """Another colour's `own_squares` on the track, as we count them."""
    squares, pairs = own_squares(pieces_of(state, colour + turns))
    return seen_from_behind(turns, squares & TRACK), seen_from_behind(turns, pairs & TRACK)


@inline
def survey(flags: int, state: State, colour: int) -> View:
    pieces = pieces_of(state, colour)
    own, _ = own_squares(pieces)
    left, left_pairs = _other_squares(state, colour, LEFT)
    opposite, opposite_pairs = _other_squares(state, colour, OPPOSITE)
    right, right_pairs = _other_squares(state, colour, RIGHT)
    if flags & PARTNERED:
        friends, opposite = own | opposite, 0
        pairs = left_pairs | right_pairs | (left & right)
    else:
        friends, pairs = own, left_pairs | opposite_pairs | right_pairs
    rivals = left | opposite | right
    crowds = pairs | (left & right) | (opposite & (left | right))

    safe = protected_squares(flags)
    protected = left & seen_from_behind(LEFT, safe) | right & seen_from_behind(RIGHT, safe)
    protected = protected | opposite & seen_from_behind(OPPOSITE, safe) if flags & GLOBES else safe
    blocks = pairs & block_squares(flags)
    closed = 0 if flags & (SHELTER | REPEL) else blocks
    return View(
        pieces,
        own,
        left,
        opposite,
        rivals,
        walls=blocks if flags & WALLS else 0,
        closed=friends & TRACK_AND_COLUMN if flags & NO_STACKING else closed,
        prey=rivals & ~protected & ~crowds,
        repelling=(blocks if flags & REPEL else 0) | (protected if flags & GLOBES else 0),
    )


@inline
def pieces_on(pieces: int, squares: int) -> int:
    """The pieces that stand on any of `squares`, with one bit per piece number."""
    found = 0
    for piece in range(PIECES):
        found |= holds(squares, progress_of(pieces, piece)) << piece
    return found


@inline
def first_piece_on(pieces: int, squares: int) -> int:
    """The lowest-numbered piece on any of `squares`, or NO_PIECE."""
    found = pieces_on(pieces, squares)
    return where(found, lowest_bit(found), NO_PIECE)
