"""What a piece has to hope and to fear on one square, each as a number from 0 to 1."""

from typing import Any, NamedTuple

import numpy as np

from ludo_env.core.board import (
    HOME,
    LEFT,
    OPPOSITE,
    RIGHT,
    SAFE,
    TRACK,
    TRACK_END,
    YARD,
    as_counted_by,
    bit,
    gaps_behind,
    holds,
    seen_from_behind,
)
from ludo_env.core.engine import View
from ludo_env.core.intrinsics import count_bits, highest_bit
from ludo_env.core.jit import inline
from ludo_env.core.state import PARTNERED, SHELTER, State, count_at, pieces_of
from ludo_env.observations.sight import consecutive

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
    partner: int  # The packed pieces of the other colour on its side, or 0.
    waiting: int  # Bit `turns` is set if that rival colour has a piece in the yard.
    shelters: int  # 1 if a third colour on a square keeps a piece there from being captured.


class Danger(NamedTuple):
    """The rival pieces behind a track square."""

    near: int  # One roll brings them here.
    far: int  # They need two rolls, the first of which may be the one that leaves the yard.
    pursuers: int  # They are on the track, and have still to come by here.


@inline
def surroundings_of(flags: int, state: State, view: View, colour: int) -> Surroundings:
    is_alone = flags & PARTNERED == 0
    opposite = pieces_of(state, colour + OPPOSITE)
    waiting = (count_at(pieces_of(state, colour + LEFT), YARD) != 0) << LEFT
    waiting |= ((count_at(opposite, YARD) != 0) & is_alone) << OPPOSITE
    waiting |= (count_at(pieces_of(state, colour + RIGHT), YARD) != 0) << RIGHT
    shelters = 1 if is_alone & (flags & SHELTER != 0) else 0
    return Surroundings(view, 0 if is_alone else opposite, waiting, shelters)


@inline
def _danger_from(rival: int, turns: int, waiting: int, progress: int, covered: int) -> Danger:
    there = as_counted_by(turns, progress)
    can_capture = (there <= TRACK_END) & ((covered | holds(SAFE, progress)) == 0)
    behind = rival & (bit(there) - 1) if can_capture else 0
    gaps = gaps_behind(behind, there, 12)
    entering = (waiting >> turns) & can_capture & (there >= 1) & (there <= 6)
    return Danger(
        count_bits(gaps >> 6), count_bits(gaps & _ONE_ROLL) + entering, count_bits(behind)
    )


@inline
def danger_at(around: Surroundings, progress: int, captures: int) -> Danger:
    """`captures` is 1 for a piece whose arrival sends the rival on this square away."""
    view, waiting, covers = around.board, around.waiting, around.shelters & (captures ^ 1)
    by_left = covers & holds(view.left, as_counted_by(LEFT, progress))
    by_opposite = covers & holds(view.opposite, as_counted_by(OPPOSITE, progress))
    by_right = covers & holds(view.right, as_counted_by(RIGHT, progress))
    a = _danger_from(view.left, LEFT, waiting, progress, by_opposite | by_right)
    b = _danger_from(view.opposite, OPPOSITE, waiting, progress, by_left | by_right)
    c = _danger_from(view.right, RIGHT, waiting, progress, by_left | by_opposite)
    return Danger(a.near + b.near + c.near, a.far + b.far + c.far, a[2] + b[2] + c[2])


@inline
def share(count: int, whole: int) -> Any:
    return np.int32(count) * (1 / whole)  # Few processors convert wider integers in vectors.


@inline
def scaled(count: int) -> float:
    return share(min(count, _MANY), _MANY)


@inline
def pursuit(danger: Danger) -> float:
    return share(min(danger.pursuers, 2 * _MANY), 2 * _MANY)


@inline
def worth(progress: int) -> float:
    """The share of its way that a piece has come."""
    return share(progress - YARD, HOME - YARD)


@inline
def best_prey(view: View, squares: int) -> float:
    """The worth of the furthest rival piece that can be captured on these squares."""
    prey = view.prey & squares
    theirs = view.left & seen_from_behind(RIGHT, prey) | view.right & seen_from_behind(LEFT, prey)
    theirs |= view.opposite & seen_from_behind(OPPOSITE, prey)
    return worth(highest_bit(theirs | bit(YARD)) - 1)


@inline
def mates_at(around: Surroundings, progress: int) -> int:
    """The side's pieces, of either colour, on a track square."""
    as_partner = as_counted_by(OPPOSITE, progress)
    partners = count_at(around.partner, as_partner) if as_partner <= TRACK_END else 0
    return count_at(around.board.pieces, progress) + partners if holds(TRACK, progress) else 0


@inline
def write_spot(
    out: Any, at: int, around: Surroundings, progress: int, arrives: int, shown: int
) -> None:
    """Describe a piece that stands at `progress`, or `arrives` there. Unless `shown`, write 0."""
    view, on_track = around.board, holds(TRACK, progress) & shown
    mates = (mates_at(around, progress) + arrives - 1) * on_track
    danger = danger_at(around, progress, arrives & holds(view.prey, progress))
    ahead = _ONE_ROLL << (progress + 2) if on_track else 0
    threat = scaled(danger.near * on_track)
    out[at + _PROGRESS] = worth(progress if shown else YARD)
    out[at + _IN_YARD] = share((progress < 0) & shown, 1)
    out[at + _SAFE] = share(holds(SAFE, progress) & shown, 1)
    out[at + _IN_COLUMN] = share((progress > TRACK_END) & (progress < HOME) & shown, 1)
    out[at + _HOME] = share((progress == HOME) & shown, 1)
    out[at + _ONE_MATE] = mates == 1
    out[at + _MORE_MATES] = mates > 1
    out[at + _THREAT] = threat
    out[at + _STAKE] = threat * worth(progress if mates == 0 else YARD)
    out[at + _FAR_THREAT] = scaled(danger.far * on_track)
    out[at + _PURSUERS] = pursuit(danger) if on_track else 0.0
    out[at + _RIVALS_BEHIND] = scaled(count_bits(view.rivals & ahead >> 7))
    out[at + _PREY] = best_prey(view, ahead)
    out[at + _FAR_PREY] = best_prey(view, ahead << 6)
    out[at + _WALL_AHEAD] = view.walls & ahead != 0
