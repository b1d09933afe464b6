"""What a move means to a player: the engine's record of it, with blocks and danger."""

from typing import NamedTuple

from ludo_env.core.arithmetic import inline, subroutine
from ludo_env.core.board import (
    HOME,
    LEFT,
    OPPOSITE,
    PIECES,
    RIGHT,
    TRACK,
    TRACK_END,
    YARD,
    as_counted_by,
    bit,
    holds,
)
from ludo_env.core.engine import (
    Capture,
    MoveRecord,
    View,
    block_squares,
    movable,
    protected_squares,
    starts_landing_on,
    survey,
)
from ludo_env.core.flags import GLOBES, PARTNERED, may_be_rival
from ludo_env.core.state import NOBODY, State, begin_turn, count_at, pieces_of


class Tactics(NamedTuple):
    """The numbers and truth values of a `Move`, in its order. `Move` explains each."""

    start: int
    end: int
    captures: bool
    enters: bool
    reaches_safety: bool
    reaches_column: bool
    reaches_home: bool
    forms_block: bool
    breaks_block: bool
    jumps: bool
    bounces: bool
    repelled: bool
    rolls_again: bool
    danger_before: float
    danger_after: float


class Details(NamedTuple):
    """What else it takes to describe or to draw a move."""

    landing: int
    arrival: int
    repelled_at: int
    meets_block: bool  # What repels it there is a block, and not just a protected piece.
    first_victim: int  # PIECES times its colour plus its number, or NOBODY.
    second_victim: int


@subroutine
def danger(flags: int, state: State, colour: int, progress: int) -> float:
    """The chance that a piece is captured if each rival colour had one roll at it."""
    if not holds(TRACK & ~protected_squares(flags), progress):
        return 0.0
    escapes = 1.0
    for turns in range(LEFT, RIGHT + 1):
        if may_be_rival(flags, turns):
            theirs = begin_turn(state, (colour + turns) & 3)
            view = survey(flags, theirs, theirs.colour)
            target = view.prey & bit(as_counted_by(turns, progress))
            misses = 6
            for die in range(1, 7):
                hitting = view.own & starts_landing_on(flags, target, die)
                misses -= hitting != 0 and hitting & movable(flags, theirs, view, die) != 0
            escapes *= misses / 6
    return 1 - escapes


@inline
def _is_block_of_two(flags: int, state: State, colour: int, progress: int) -> bool:
    count = count_at(pieces_of(state, colour), progress)
    there = as_counted_by(OPPOSITE, progress)
    if flags & PARTNERED and there <= TRACK_END:
        count += count_at(pieces_of(state, colour + OPPOSITE), there)
    return (count == 2) & (holds(block_squares(flags), progress) != 0)


@inline
def tactics_of(flags: int, state: State, move: MoveRecord) -> Tactics:
    start, end, colour = move.start, move.end, state.colour
    return Tactics(
        start,
        end,
        captures=move.first_capture.happens | move.second_capture.happens != 0,
        enters=(start == YARD) & (end != YARD),
        reaches_safety=holds(protected_squares(flags), end) != 0,
        reaches_column=start <= TRACK_END < end,
        reaches_home=end == HOME,
        forms_block=_is_block_of_two(flags, move.after, colour, end),
        breaks_block=_is_block_of_two(flags, state, colour, start),
        jumps=move.arrival != move.landing,
        bounces=move.bounces != 0,
        repelled=move.repelled != 0,
        rolls_again=(move.bonus != 0) & (move.after.winner == NOBODY),
        danger_before=danger(flags, state, colour, start),
        danger_after=danger(flags, move.after, colour, end),
    )


@inline
def _victim(capture: Capture) -> int:
    return PIECES * capture.colour + capture.piece if capture.happens else NOBODY


@inline
def details_of(flags: int, state: State, view: View, move: MoveRecord) -> Details:
    square = move.landing if holds(view.repelling, move.landing) else move.arrival
    blocks = survey(flags & ~GLOBES, state, state.colour).repelling if move.repelled else 0
    first, second = _victim(move.first_capture), _victim(move.second_capture)
    return Details(move.landing, move.arrival, square, holds(blocks, square) != 0, first, second)
