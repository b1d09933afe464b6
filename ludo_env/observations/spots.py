"""What a piece has to hope and to fear on one square, each as a number from 0 to 1."""

from typing import NamedTuple

import numpy as np

from ludo_env.core.board import (
    HOME,
    LEFT,
    ONE_ROLL_BEHIND,
    OPPOSITE,
    RIGHT,
    SAFE,
    SEEN_AS,
    START,
    TRACK,
    TRACK_END,
    TRACK_LENGTH,
    YARD,
    attack_table,
    holds,
    square_of,
)
from ludo_env.core.engine import View
from ludo_env.core.intrinsics import count_bits, highest_bit
from ludo_env.core.jit import inline, subroutine
from ludo_env.core.state import PARTNERED, State, count_at, pieces_of
from ludo_env.observations.sight import consecutive

_TWO_ROLLS_BEHIND = attack_table(range(7, 13))
_ANYWHERE_BEHIND = attack_table(range(1, TRACK_LENGTH))
_ONE_ROLL = 0b111111
_MANY = 4  # Counts stop here.

(
    _PROGRESS,
    _IN_YARD,
    _SAFE,
    _IN_COLUMN,
    _HOME,
    _ONE_MATE,
    _MORE_MATES,
    _THREAT,
    _STAKE,
    _FAR_THREAT,
    _PURSUERS,
    _RIVALS_BEHIND,
    _PREY,
    _FAR_PREY,
    _WALL_AHEAD,
    SPOT_SIZE,
) = range(16)
SPOT_FIELDS = consecutive(
    **dict.fromkeys(("progress", "in_yard", "safe", "in_column", "home", "one_mate"), 1),
    **dict.fromkeys(("more_mates", "threat", "stake", "far_threat", "pursuers"), 1),
    **dict.fromkeys(("rivals_behind", "prey", "far_prey", "wall_ahead"), 1),
)


class Surroundings(NamedTuple):
    """A colour's view, with what else its squares are judged by."""

    board: View
    partner: int  # The packed pieces of the player's other colour, or 0.
    waiting: int  # The start squares of the rival colours that have a piece in the yard.


@inline
def surroundings_of(flags: int, state: State, view: View, colour: int) -> Surroundings:
    waiting = 0
    for turns in range(LEFT, RIGHT + 1):
        is_rival = turns != OPPOSITE or not flags & PARTNERED
        if is_rival and count_at(pieces_of(state, colour + turns), YARD):
            waiting |= SEEN_AS[turns, START + 1]
    partner = pieces_of(state, colour + OPPOSITE) if flags & PARTNERED else 0
    return Surroundings(view, partner, waiting)


@inline
def _count_behind(table: np.ndarray, view: View, progress: int) -> int:
    return (
        count_bits(view.left & table[LEFT, progress + 1])
        + count_bits(view.opposite & table[OPPOSITE, progress + 1])
        + count_bits(view.right & table[RIGHT, progress + 1])
    )


@inline
def _scaled(count: int) -> float:
    return min(count, _MANY) * (1 / _MANY)


@inline
def worth(progress: int) -> float:
    """The share of its way that a piece has come."""
    return (progress - YARD) * (1 / (HOME - YARD))


@inline
def threat(view: View, progress: int) -> float:
    """The rival pieces that one roll brings here."""
    return _scaled(_count_behind(ONE_ROLL_BEHIND, view, progress))


@inline
def far_threat(around: Surroundings, progress: int) -> float:
    """Those that need two rolls, the first of which may be the one that leaves the yard."""
    entering = 0
    for turns in range(LEFT, RIGHT + 1):
        entering |= SEEN_AS[turns, START + 1] & ONE_ROLL_BEHIND[turns, progress + 1]
    on_track = _count_behind(_TWO_ROLLS_BEHIND, around.board, progress)
    return _scaled(on_track + count_bits(entering & around.waiting))


@inline
def pursuers(view: View, progress: int) -> float:
    """The rival pieces on the track that have still to come by here."""
    return min(_count_behind(_ANYWHERE_BEHIND, view, progress), 2 * _MANY) * (0.5 / _MANY)


@inline
def owner_of(view: View, progress: int) -> int:
    """Which other colour, in quarter turns clockwise, has the prey on this square."""
    return (
        LEFT if holds(view.left, progress) else RIGHT if holds(view.right, progress) else OPPOSITE
    )


@inline
def _best_prey(view: View, squares: int) -> float:
    best, prey = 0, view.prey & squares
    while prey:
        progress = highest_bit(prey) - 1
        prey ^= 1 << (progress + 1)
        best = max(best, square_of(-owner_of(view, progress), progress) + 1)
    return worth(best - 1)


@inline
def mates_at(around: Surroundings, progress: int) -> int:
    """The player's pieces, of either colour, on a track square."""
    if not holds(TRACK, progress):
        return 0
    as_partner = square_of(-OPPOSITE, progress)
    partners = count_at(around.partner, as_partner) if as_partner <= TRACK_END else 0
    return count_at(around.board.pieces, progress) + partners


@subroutine
def write_spot(out: np.ndarray, at: int, around: Surroundings, progress: int, mates: int) -> None:
    """Describe a piece at `progress` that shares its square with `mates` of its player's own."""
    view = around.board
    out[at + _PROGRESS] = worth(progress)
    out[at + _IN_YARD] = progress == YARD
    out[at + _IN_COLUMN] = TRACK_END < progress < HOME
    out[at + _HOME] = progress == HOME
    if not holds(TRACK, progress):
        return
    one_roll_ahead = _ONE_ROLL << (progress + 2)
    one_roll_behind = (_ONE_ROLL << (progress + 1)) >> 6
    out[at + _SAFE] = holds(SAFE, progress)
    out[at + _ONE_MATE] = mates == 1
    out[at + _MORE_MATES] = mates > 1
    out[at + _THREAT] = threat(view, progress)
    out[at + _STAKE] = (mates == 0) * threat(view, progress) * worth(progress)
    out[at + _FAR_THREAT] = far_threat(around, progress)
    out[at + _PURSUERS] = pursuers(view, progress)
    rivals = (view.left | view.opposite | view.right) & TRACK
    out[at + _RIVALS_BEHIND] = _scaled(count_bits(rivals & one_roll_behind))
    out[at + _PREY] = _best_prey(view, one_roll_ahead)
    out[at + _FAR_PREY] = _best_prey(view, one_roll_ahead << 6)
    out[at + _WALL_AHEAD] = view.walls & one_roll_ahead != 0
