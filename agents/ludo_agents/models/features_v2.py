"""Version 2 of the value network's inputs. Stored models depend on every row: never change one.

As in version 1, each colour has a band of rows, counted clockwise from the colour to move. Here
the tactics follow the rules in force, and the options are inputs too, so that one network can
learn many sets of rules.

A shot is a roll with which one piece could capture another. A piece's worth is its progress plus
ten, which stands for what its capture would cost.
"""

import math
from itertools import accumulate

import numpy as np

from ludo_agents.models.inputs import THEIR_PROGRESS, TRACK_ROWS, Inputs, add
from ludo_env.core import flags as option
from ludo_env.core.arithmetic import count_bits, highest_bit, inline, lowest_bit
from ludo_env.core.board import (
    COLOUR_COUNT,
    HOME,
    LEFT,
    OPPOSITE,
    PIECES,
    RIGHT,
    TRACK,
    TRACK_AND_COLUMN,
    TRACK_END,
    YARD,
    bit,
    holds,
)
from ludo_env.core.engine import has_choice, movable, survey
from ludo_env.core.state import (
    ALL_HOME,
    NO_PIECE,
    State,
    begin_turn,
    count_at,
    distance_travelled,
    pieces_of,
    progress_of,
)

_NEAR = 12  # Squares: what two rolls can cover.
_SPARE_LEVELS = 8
(
    _IN_YARD,  # By count, and by whether a one enters.
    _AT_HOME,  # By count.
    _DISTANCE,
    _RACE_LEAD,
    _STUCK,  # The dice with no legal move.
    _HUNTING,  # The worth of the rivals that it can still reach.
    _SHOTS_AT,  # By the victim's colour.
    _HELD_BY,  # Its pieces behind a wall, by the wall's colour.
    _SPARE,  # By how far it can move without breaking a wall that holds rivals.
    _WALL_GAP,  # By a piece's distance to the next wall.
    _RIVAL_GAP,  # By an exposed piece's distance to the nearest rival behind it.
    _IN_COLUMN,  # By progress, and by whether the finish is exact.
    _ALONE,  # By progress on the track, as are all that follow.
    _PAIRED,
    _WALL,
    _SHOT_FIRST,  # The chance of a hit by colours that move before this one,
    _SHOT_LATER,  # and by those that move after it.
    _FOLLOWERS,  # Near rivals that have no shot at it.
    _CHASERS,  # All the rivals that have an open road to it.
    _HOLDING,  # The same, for a wall.
    _FORCED,  # The dice that no other piece can use.
    _FORCED_APART,  # The same, for a pair or a wall.
    _BUILDERS,  # The dice that bring a second piece here.
    _TARGETS,  # Near rivals ahead.
    _WALL_AHEAD,
    _BAND,
) = accumulate(
    (
        2 * (PIECES + 1),
        PIECES + 1,
        1,
        1,
        1,
        1,
        COLOUR_COUNT,
        COLOUR_COUNT,
        _SPARE_LEVELS,
        _NEAR,
        _NEAR,
        2 * (HOME - TRACK_ROWS),
        *([TRACK_ROWS] * 13),
    ),
    initial=0,
)

# An option's row is in use where it differs from `classic`.
_ON_IN_CLASSIC = (
    *(option.COUNT_SIXES, option.CAPTURE_BONUS, option.HOME_BONUS, option.UNUSED_SIX_BONUS),
    *(option.WALLS, option.SAFE_SQUARE_BLOCKS, option.EXACT_FINISH),
)
_OPTIONS = (
    *_ON_IN_CLASSIC,
    *(option.ENTER_ON_ONE, option.SEND_BACK, option.NO_STACKING, option.FORCED_CAPTURE),
    option.SHELTER,
)
_CLASSIC = sum(_ON_IN_CLASSIC)

_SIXES = COLOUR_COUNT * _BAND
_LAST_MOVED = _SIXES + 3
_CHANGED = _LAST_MOVED + TRACK_ROWS
FEATURE_COUNT = _CHANGED + len(_OPTIONS)
BAND_OF_ROW = np.repeat(range(COLOUR_COUNT), _BAND)

# Per colour: seven totals, two rows for each colour, and eleven a piece. One spare, as in `add`.
MAX_ACTIVE = COLOUR_COUNT * (7 + 2 * COLOUR_COUNT + 11 * PIECES) + 2 + len(_OPTIONS) + 1

# The columns of `Inputs.notes`, which has a row for each colour. The first four are bitboards.
_OWN, _WALLS, _PREY, _RIVALS, _TO_GO, _HUNT, _SHOTS, _HELD, NOTES = accumulate(
    (1, 1, 1, 1, 1, 1, COLOUR_COUNT, COLOUR_COUNT), initial=0
)


@inline
def _note_colours(flags: int, state: State, notes: np.ndarray) -> None:
    for band in range(COLOUR_COUNT):
        for column in range(NOTES):
            notes[band, column] = 0
        pieces = pieces_of(state, state.colour + band)
        if pieces != ALL_HOME:
            view = survey(flags, state, state.colour + band)
            notes[band, _OWN], notes[band, _WALLS] = view.own, view.walls
            notes[band, _PREY] = view.prey
            notes[band, _RIVALS] = view.rivals
            # Waiting for an entry roll or an exact finish costs about as much as these steps.
            waiting = count_at(pieces, YARD) * (6 if flags & option.ENTER_ON_ONE else 12)
            waiting += (PIECES - count_at(pieces, HOME)) * (8 if flags & option.EXACT_FINISH else 2)
            notes[band, _TO_GO] = PIECES * (HOME + 1) - distance_travelled(pieces) + waiting


@inline
def _open_road(notes: np.ndarray, band: int, progress: int) -> int:
    """A colour's pieces that are behind `progress` with no wall in between."""
    behind = bit(progress) - 1
    last_wall = highest_bit(notes[band, _WALLS] & behind | 1)
    return int((notes[band, _OWN] & behind) >> last_wall << last_wall)


@inline
def _gaps(behind: int, progress: int) -> int:
    """Bits for the pieces from 12 steps (the lowest) to 1 step behind `progress`.

    A piece in the yard needs a six first, as if it stood six steps before its start.
    """
    return (((behind & TRACK) << 6 | holds(behind, YARD) << 1) << 5 >> progress) & 0xFFF


@inline
def _shots(gaps: int) -> int:
    """Of 36 pairs of dice, those that hit in one turn: directly, or after a six."""
    direct = gaps >> 6
    return 6 * count_bits(direct) + count_bits(direct | gaps & 0b111111) * (1 - (direct & 1))


@inline
def _add_piece(
    flags: int, inputs: Inputs, count: int, band: int, progress: int, pieces: int, forced: int
) -> tuple[int, int]:
    """The rows for a square of the track. Also returns how many rivals a wall there holds."""
    notes, worth = inputs.notes, progress + 10
    missed_first, missed_later = 1.0, 1.0
    followers, chasers, threats, wall, partnered = 0, 0, 0, 0, 0
    for turns in range(LEFT, RIGHT + 1):
        other, there = (band + turns) & 3, THEIR_PROGRESS[turns, progress]
        if notes[other, _OWN] == 0 or there > TRACK_END:
            continue
        if turns == OPPOSITE and flags & option.PARTNERED:
            partnered = holds(notes[other, _OWN], there)
            continue
        behind = _open_road(notes, other, there)
        gaps, exposed = _gaps(behind, there), holds(notes[other, _PREY], there)
        shots = _shots(gaps) * exposed
        if other < band:
            missed_first *= 1 - shots * (1 / 36)
        else:
            missed_later *= 1 - shots * (1 / 36)
        followers += count_bits(gaps & (0b111111 if exposed else 0xFFF))
        chasers += count_bits(behind)
        threats |= gaps * exposed
        wall |= holds(notes[other, _WALLS], there)
        notes[other, _SHOTS + band] += shots * worth
        notes[other, _HUNT] += count_bits(behind) * worth
        notes[other, _HELD + band] += count_bits(behind) * holds(notes[other, _WALLS], there)
    paired, first = (pieces > 1) | partnered, band * _BAND
    here = first + progress
    count = add(inputs, count, here + (_WALL if wall else _PAIRED if paired else _ALONE), pieces)
    count = add(inputs, count, here + _SHOT_FIRST, 4 * (1 - missed_first))
    count = add(inputs, count, here + _SHOT_LATER, 4 * (1 - missed_later))
    count = add(inputs, count, here + _FOLLOWERS, followers * 0.5)
    count = add(inputs, count, here + (_HOLDING if wall else _CHASERS), chasers * 0.4)
    count = add(inputs, count, here + (_FORCED_APART if paired else _FORCED), forced * 0.2)
    builders = count_bits(_gaps(_open_road(notes, band, progress), progress) >> 6)
    builders *= (1 - paired) * (flags & option.NO_STACKING == 0)
    count = add(inputs, count, here + _BUILDERS, builders * 0.7)
    targets = count_bits(notes[band, _RIVALS] >> (progress + 2) & 0xFFF)
    count = add(inputs, count, here + _TARGETS, targets * 0.5)
    gap = _NEAR - 1 - highest_bit(threats | 1)
    count = add(inputs, count, first + _RIVAL_GAP + gap, (threats != 0) * worth * (1 / 40))
    gap = lowest_bit(notes[band, _WALLS] >> (progress + 2) | 1 << _NEAR)
    count = add(inputs, count, first + _WALL_GAP + gap, (gap < _NEAR) * pieces * 0.7)
    return add(inputs, count, here + _WALL_AHEAD, (_NEAR - gap) * (1 / _NEAR)), chasers * wall


@inline
def _forced_dice(flags: int, state: State, band: int) -> tuple[int, int, int, int]:
    """How many dice have no move, and three bitboards that count each square's forced moves."""
    if band:
        state = begin_turn(state, (state.colour + band) & 3)
    view = survey(flags, state, state.colour)
    stuck, ones, twos, fours = 0, 0, 0, 0
    for die in range(1, 7):
        starts = movable(flags, state, view, die)
        stuck += starts == 0
        only = 0 if has_choice(starts) else starts
        fours |= twos & ones & only
        twos ^= ones & only
        ones ^= only
    return stuck, ones, twos, fours


@inline
def _add_colour(flags: int, state: State, inputs: Inputs, count: int, band: int) -> int:
    pieces, first = pieces_of(state, state.colour + band), band * _BAND
    count = add(inputs, count, first + _AT_HOME + count_at(pieces, HOME), 1.0)
    if pieces == ALL_HOME:
        return count
    in_yard = count_at(pieces, YARD)
    row = first + _IN_YARD + 2 * in_yard + (flags & option.ENTER_ON_ONE != 0)
    count = add(inputs, count, row, 1.0)
    count = add(inputs, count, first + _DISTANCE, (distance_travelled(pieces) - 114) * (1 / 40))
    stuck, ones, twos, fours = _forced_dice(flags, state, band)
    count = add(inputs, count, first + _STUCK, stuck * 0.25)
    squares, spare, holding = inputs.notes[band, _OWN] & TRACK_AND_COLUMN, 0, 0
    stops = inputs.notes[band, _WALLS] | bit(HOME + 1)
    while squares:
        progress = lowest_bit(squares) - 1
        squares &= squares - 1
        stacked, held = count_at(pieces, progress), 0
        if progress > TRACK_END:
            row = _IN_COLUMN + 2 * (progress - TRACK_ROWS) + (flags & option.EXACT_FINISH != 0)
            count = add(inputs, count, first + row, stacked)
        else:
            forced = holds(ones, progress) + 2 * holds(twos, progress) + 4 * holds(fours, progress)
            count, held = _add_piece(flags, inputs, count, band, progress, stacked, forced)
        holding += held
        spare += (max(stacked - 2, 0) if held else stacked) * lowest_bit(stops >> (progress + 2))
    level = min(int(math.sqrt(spare) * 0.8), _SPARE_LEVELS - 1)
    return add(inputs, count, first + _SPARE + level, holding * 0.4)


@inline
def _race_lead(flags: int, notes: np.ndarray, band: int) -> float:
    """The lead over the best rival, in units of the luck that is still to come."""
    own, best = notes[band, _TO_GO], 1000
    if flags & option.PARTNERED:
        own, best = own + notes[band ^ 2, _TO_GO], notes[band ^ 1, _TO_GO] + notes[band ^ 3, _TO_GO]
    else:
        for turns in range(LEFT, RIGHT + 1):
            theirs = notes[(band + turns) & 3, _TO_GO]
            best = min(best, theirs if theirs else best)
    return float(0.25 * (best - own) / math.sqrt(best + own))


@inline
def describe(flags: int, state: State, inputs: Inputs, count: int) -> int:
    """Write the position's features from index `count` on, and return where they end."""
    notes = inputs.notes
    _note_colours(flags, state, notes)
    for band in range(COLOUR_COUNT):
        count = _add_colour(flags, state, inputs, count, band)
    for band in range(COLOUR_COUNT):
        if notes[band, _OWN]:
            first = band * _BAND
            count = add(inputs, count, first + _RACE_LEAD, _race_lead(flags, notes, band))
            count = add(inputs, count, first + _HUNTING, notes[band, _HUNT] * (1 / 200))
            for other in range(COLOUR_COUNT):
                shots, held = notes[band, _SHOTS + other], notes[band, _HELD + other]
                count = add(inputs, count, first + _SHOTS_AT + other, shots * (1 / 240))
                count = add(inputs, count, first + _HELD_BY + other, held * 0.4)
    count = add(inputs, count, _SIXES + state.sixes, state.sixes != 0)
    if state.last_moved != NO_PIECE:
        progress = progress_of(pieces_of(state, state.colour), state.last_moved)
        if progress <= TRACK_END:
            count = add(inputs, count, _LAST_MOVED + progress, state.sixes * 0.5)
    for index in range(len(_OPTIONS)):
        count = add(inputs, count, _CHANGED + index, (flags ^ _CLASSIC) & _OPTIONS[index] != 0)
    return count
