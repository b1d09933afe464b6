"""Version 3 of the value network's inputs. Stored models depend on every row: never change one.

It is version 2, whose tactics already follow what the engine allows, and then a band of rows for
each colour that tell of jumps, globes, repelling, bounces, tries and a six with no bonus.
"""

import math
from itertools import accumulate

import numpy as np

from ludo_agents.models import features_v2
from ludo_agents.models.inputs import THEIR_PROGRESS, TRACK_ROWS, Inputs, add
from ludo_env.core import flags as option
from ludo_env.core.arithmetic import count_bits, inline, lowest_bit
from ludo_env.core.board import (
    COLOUR_COUNT,
    HOME,
    JUMP_SQUARES,
    LEFT,
    LONG_STARS,
    OPPOSITE,
    PIECES,
    RIGHT,
    SAFE,
    SAFE_SQUARES,
    SHORT_STARS,
    START,
    TRACK_AND_COLUMN,
    TRACK_END,
    YARD,
    bit,
    holds,
)
from ludo_env.core.engine import (
    View,
    block_squares,
    movable,
    own_squares,
    protected_squares,
    route,
    starts_landing_on,
    survey,
)
from ludo_env.core.state import ALL_HOME, State, begin_turn, count_at, pieces_of, progress_of

(
    _RACE_LEAD,  # By whether there are jumps, and by whether a six earns a roll.
    _ROLLS_TO_GO,  # Likewise.
    _WAITING,  # By the pieces in the yard, under three tries, and by whether it gets them.
    _WAITING_ONCE,  # By the pieces in the yard, where a six earns no roll.
    _DOOMED,  # The worth of what it loses to dice whose every move is repelled.
    _JUMP_SHOTS,  # The worth of the rivals that it can hit after a jump.
    _BOUNCING,  # By progress in the column.
    _UNPROTECTED,  # By safe square, where these rules give it no protection.
    _AT_THE_DOOR,  # By the rival on whose start it stands, when that one has three tries.
    _JUMPED_ON,  # By star, the dice that hit it after a jump, and by whether that rival is first.
    _AMONG_STARS,  # By progress on the track.
    _GUARDING,  # Likewise, where it repels rivals.
    _REPELLED,  # By progress from the yard on: the dice with which its move is repelled,
    _FORCED_BACK,  # and those that leave no better move.
    _BAND,
) = accumulate(
    (
        *(4, 4, 2 * (PIECES + 1), PIECES + 1, 1, 1, HOME - TRACK_ROWS),
        *(len(SAFE_SQUARES), COLOUR_COUNT, 2 * len(JUMP_SQUARES)),
        *(TRACK_ROWS, TRACK_ROWS, TRACK_ROWS + 1, TRACK_ROWS + 1),
    ),
    initial=0,
)

_OPTIONS = (
    *(option.REPEL, option.GLOBES, option.NO_SAFE_SQUARES, option.STAR_JUMPS),
    *(option.BOUNCE, option.THREE_TRIES, option.NO_SIX_BONUS),
)
_FIRST_BAND = features_v2.FEATURE_COUNT
_TRIED = _FIRST_BAND + COLOUR_COUNT * _BAND
_IN_FORCE = _TRIED + 3
FEATURE_COUNT = _IN_FORCE + len(_OPTIONS)
BAND_OF_ROW = np.zeros(_TRIED, dtype=np.int64)
BAND_OF_ROW[: len(features_v2.BAND_OF_ROW)] = features_v2.BAND_OF_ROW
BAND_OF_ROW[_FIRST_BAND:] = np.repeat(range(COLOUR_COUNT), _BAND)

# Per colour: six totals, four rows a piece, five for each die, and one for each star.
_ACTIVE_IN_BAND = 6 + 4 * PIECES + 6 * (PIECES + 1) + len(JUMP_SQUARES)
MAX_ACTIVE = features_v2.MAX_ACTIVE + COLOUR_COUNT * _ACTIVE_IN_BAND + 1 + len(_OPTIONS)

_STARS = LONG_STARS | SHORT_STARS


def _rolls_to_go(flags: int) -> list[float]:
    """From each progress, the rolls that a lone piece needs if it need not finish exactly."""
    rolls = [0.0] * (HOME + 1)
    for start in reversed(range(HOME)):
        rolls[start] = 1 + sum(rolls[route(flags, start, die)[1]] for die in range(1, 7)) / 6
    return rolls


_ROLLS = np.array([_rolls_to_go(0), _rolls_to_go(option.STAR_JUMPS)])


@inline
def _worth(progress: int) -> int:
    return progress + 10


@inline
def _rank_among(squares: int, progress: int) -> int:
    return count_bits(squares & (bit(progress) - 1))


@inline
def _gets_tries(flags: int, own: int) -> bool:
    return flags & option.THREE_TRIES != 0 and own & TRACK_AND_COLUMN == 0


@inline
def _to_go(flags: int, pieces: int) -> float:
    """About how many rolls a colour still needs."""
    entering = 2.0 if flags & option.ENTER_ON_ONE else 3.5
    finishing = 3.5 if flags & option.BOUNCE else 2.0 if flags & option.EXACT_FINISH else 0.0
    rolls = 0.0
    for piece in range(PIECES):
        progress = progress_of(pieces, piece)
        rolls += _ROLLS[int(flags & option.STAR_JUMPS != 0), max(progress, START)]
        rolls += entering * (progress == YARD) + finishing * (progress != HOME)
    return rolls


@inline
def _add_race(flags: int, state: State, inputs: Inputs, count: int) -> int:
    to_go = (
        _to_go(flags, pieces_of(state, state.colour)),
        _to_go(flags, pieces_of(state, state.colour + LEFT)),
        _to_go(flags, pieces_of(state, state.colour + OPPOSITE)),
        _to_go(flags, pieces_of(state, state.colour + RIGHT)),
    )
    pace = 2 * (flags & option.STAR_JUMPS != 0) + (flags & option.NO_SIX_BONUS != 0)
    for band in range(COLOUR_COUNT):
        own, best = to_go[band], 1000.0
        if own == 0:
            continue
        if flags & option.PARTNERED:
            own, best = own + to_go[band ^ 2], to_go[band ^ 1] + to_go[band ^ 3]
        else:
            for turns in range(LEFT, RIGHT + 1):
                theirs = to_go[(band + turns) & 3]
                best = min(best, theirs if theirs else best)
        first = _FIRST_BAND + band * _BAND + pace
        count = add(inputs, count, first + _RACE_LEAD, 0.5 * (best - own) / math.sqrt(best + own))
        count = add(inputs, count, first + _ROLLS_TO_GO, (to_go[band] - 35) * (1 / 15))
    return count


@inline
def _add_pieces(flags: int, state: State, view: View, inputs: Inputs, count: int, band: int) -> int:
    first, in_yard = _FIRST_BAND + band * _BAND, count_at(view.pieces, YARD)
    waiting = _WAITING + 2 * in_yard + _gets_tries(flags, view.own)
    count = add(inputs, count, first + waiting, flags & option.THREE_TRIES != 0)
    count = add(inputs, count, first + _WAITING_ONCE + in_yard, flags & option.NO_SIX_BONUS != 0)
    squares, pairs = own_squares(view.pieces)
    guards = pairs & block_squares(flags) if flags & option.REPEL else 0
    guards |= protected_squares(flags) if flags & option.GLOBES else 0
    unprotected = SAFE & ~protected_squares(flags)
    squares &= TRACK_AND_COLUMN
    while squares:
        progress = lowest_bit(squares) - 1
        squares &= squares - 1
        pieces = count_at(view.pieces, progress)
        if progress > TRACK_END:
            row = first + _BOUNCING + progress - TRACK_ROWS
            count = add(inputs, count, row, pieces * (flags & option.BOUNCE != 0))
            continue
        here = first + progress
        count = add(inputs, count, here + _AMONG_STARS, pieces * (flags & option.STAR_JUMPS != 0))
        count = add(inputs, count, here + _GUARDING, holds(guards, progress))
        if holds(unprotected, progress):
            count = add(inputs, count, first + _UNPROTECTED + _rank_among(SAFE, progress), pieces)
            for turns in range(LEFT, RIGHT + 1):
                if THEIR_PROGRESS[turns, progress] == START and pieces == 1:
                    theirs, _ = own_squares(pieces_of(state, state.colour + turns))
                    is_due = holds(theirs, YARD) * _gets_tries(flags, theirs)
                    count = add(inputs, count, first + _AT_THE_DOOR + turns, is_due)
    return count


@inline
def _add_repels(flags: int, state: State, view: View, inputs: Inputs, count: int, band: int) -> int:
    first, doomed = _FIRST_BAND + band * _BAND, 0
    for die in range(1, 7):
        repelled = view.own & starts_landing_on(flags, view.repelling, die)
        if repelled == 0:
            continue
        starts = movable(flags, state, view, die)
        repelled &= starts
        if repelled and repelled == starts:  # It would give up its rearmost piece.
            count = add(inputs, count, first + _FORCED_BACK + lowest_bit(starts), 0.7)
            doomed += _worth(lowest_bit(starts) - 1) * (1 - holds(starts, YARD))
        while repelled:
            count = add(inputs, count, first + _REPELLED + lowest_bit(repelled), 0.4)
            repelled &= repelled - 1
    return add(inputs, count, first + _DOOMED, doomed * (1 / 40))


@inline
def _add_jump_shots(
    flags: int, state: State, view: View, inputs: Inputs, count: int, band: int
) -> int:
    """The shots at rivals on stars that version 2 cannot see. Some rows are the victims'."""
    targets, worth = view.prey & _STARS, 0
    while targets:
        target, faces = targets & -targets, 0
        targets -= target
        for die in range(1, 7):
            hitting = movable(flags, state, view, die) & starts_landing_on(flags, target, die)
            faces += hitting != 0 and hitting & target >> die == 0
        turns = LEFT if view.left & target else OPPOSITE if view.opposite & target else RIGHT
        victim, there = (band + turns) & 3, THEIR_PROGRESS[turns, lowest_bit(target) - 1]
        row = _JUMPED_ON + 2 * _rank_among(_STARS, there) + (band < victim)
        count = add(inputs, count, _FIRST_BAND + victim * _BAND + row, faces * 0.7)
        worth += faces * _worth(there)
    return add(inputs, count, _FIRST_BAND + band * _BAND + _JUMP_SHOTS, worth * (1 / 40))


@inline
def add_to_version_2(flags: int, state: State, inputs: Inputs, count: int) -> int:
    """Write the further features from index `count` on, and return where they end."""
    count = _add_race(flags, state, inputs, count)
    for band in range(COLOUR_COUNT):
        turn = begin_turn(state, (state.colour + band) & 3) if band else state
        if pieces_of(turn, turn.colour) != ALL_HOME:
            view = survey(flags, turn, turn.colour)
            count = _add_pieces(flags, turn, view, inputs, count, band)
            if view.repelling:
                count = _add_repels(flags, turn, view, inputs, count, band)
            if flags & option.STAR_JUMPS:
                count = _add_jump_shots(flags, turn, view, inputs, count, band)
    count = add(inputs, count, _TRIED + state.tried, state.tried != 0)
    for index in range(len(_OPTIONS)):
        count = add(inputs, count, _IN_FORCE + index, flags & _OPTIONS[index] != 0)
    return count
