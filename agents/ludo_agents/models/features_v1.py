"""Version 1 of the value network's inputs. Stored models depend on every row: never change one.

Each colour has its own band of rows, counted clockwise from the colour to move. Beside where
the pieces stand, the features spell out tactics that a small network learns slowly by itself: who
can hit whom, who is being chased, and who is stuck behind a wall.
"""

from itertools import accumulate

import numpy as np

from ludo_agents.models.inputs import THEIR_PROGRESS, TRACK_ROWS, Inputs, add
from ludo_env.core.arithmetic import count_bits, highest_bit, inline, lowest_bit
from ludo_env.core.board import (
    COLOUR_COUNT,
    HOME,
    LEFT,
    PIECES,
    RIGHT,
    SAFE,
    TRACK,
    TRACK_AND_COLUMN,
    TRACK_END,
    YARD,
    bit,
    holds,
)
from ludo_env.core.engine import own_squares, survey
from ludo_env.core.flags import team_of_colour
from ludo_env.core.state import (
    ALL_HOME,
    NO_PIECE,
    State,
    count_at,
    distance_travelled,
    pieces_of,
    progress_of,
)

(
    _IN_YARD,  # By count.
    _AT_HOME,
    _DISTANCE,
    _ALONE,  # By progress, as are the next five.
    _STACKED,
    _HIT_CHANCE,
    _FOLLOWERS,
    _CHASERS,
    _WALL_AHEAD,
    _HITS_ON,  # By the victim's colour.
    _HUNTING,
    _BAND,
) = accumulate((PIECES + 1, PIECES + 1, 1, HOME, HOME, *[TRACK_ROWS] * 4, 4, 1), initial=0)
_SIXES = COLOUR_COUNT * _BAND
_LAST_MOVED = _SIXES + 3
FEATURE_COUNT = _LAST_MOVED + TRACK_ROWS
BAND_OF_ROW = np.repeat(range(COLOUR_COUNT), _BAND)

# Per colour: three totals, five rows a piece, three victims and the hunt. Then the run of sixes,
# and one spare, since `add` writes before it counts.
MAX_ACTIVE = COLOUR_COUNT * (3 + 5 * PIECES + 3 + 1) + 2 + 1

# What `_note_colours` keeps about each colour, and what the pieces then add up for it.
_SQUARES, _WALLS, _HUNT, _HITS = range(4)


@inline
def _six_behind(squares: int, progress: int) -> int:
    """Six bits for the squares 6 to 1 steps behind `progress`."""
    return (squares << 5 >> progress) & 0b111111


@inline
def _note_colours(flags: int, state: State, notes: np.ndarray) -> None:
    for band in range(COLOUR_COUNT):
        for column in range(_HITS + COLOUR_COUNT):
            notes[band, column] = 0
        if pieces_of(state, state.colour + band) != ALL_HOME:
            view = survey(flags, state, state.colour + band)
            notes[band, _SQUARES], notes[band, _WALLS] = view.own, view.walls


@inline
def _add_pressure(
    flags: int, state: State, inputs: Inputs, count: int, band: int, progress: int, exposed: int
) -> int:
    """The rows for the rivals behind one piece on the track."""
    notes, own = inputs.notes, team_of_colour(flags, (state.colour + band) & 3)
    misses, followers, chasers = 1, 0, 0
    for turns in range(LEFT, RIGHT + 1):
        rival, there = (band + turns) & 3, THEIR_PROGRESS[turns, progress]
        is_rival = team_of_colour(flags, (state.colour + rival) & 3) != own
        squares = notes[rival, _SQUARES] * (is_rival & (there <= TRACK_END))
        last_wall = highest_bit(_six_behind(notes[rival, _WALLS], there) | 1)
        near = count_bits(_six_behind(squares & TRACK, there) >> last_wall)
        # A piece in the yard needs a six first, as if it stood six steps before its start.
        two_rolls_away = (squares & TRACK) << 6 | holds(squares, YARD) << 1
        further = count_bits(_six_behind(two_rolls_away, there))
        behind = count_bits(squares & (bit(there) - 1))
        misses *= 6 - near * exposed
        followers += further + near * (1 - exposed)
        chasers += behind
        notes[rival, _HITS + band] += near * exposed * (progress + 10)
        notes[rival, _HUNT] += behind * (progress + 10)
    first = band * _BAND + progress
    count = add(inputs, count, first + _HIT_CHANCE, (216 - misses) * (1 / 54))
    count = add(inputs, count, first + _FOLLOWERS, followers * 0.5)
    count = add(inputs, count, first + _CHASERS, chasers * 0.25)
    steps_to_wall = lowest_bit(notes[band, _WALLS] >> (progress + 2) | 1 << 8)
    return add(inputs, count, first + _WALL_AHEAD, (8 - steps_to_wall) * 0.125)


@inline
def _add_colour(flags: int, state: State, inputs: Inputs, count: int, band: int) -> int:
    pieces, first = pieces_of(state, state.colour + band), band * _BAND
    count = add(inputs, count, first + _AT_HOME + count_at(pieces, HOME), 1.0)
    if pieces == ALL_HOME:
        return count
    count = add(inputs, count, first + _IN_YARD + count_at(pieces, YARD), 1.0)
    count = add(inputs, count, first + _DISTANCE, (distance_travelled(pieces) - 114) * (1 / 40))
    squares, stacks = own_squares(pieces)
    squares &= TRACK_AND_COLUMN
    while squares:
        progress = lowest_bit(squares) - 1
        squares &= squares - 1
        row = first + progress + (_STACKED if holds(stacks, progress) else _ALONE)
        count = add(inputs, count, row, count_at(pieces, progress))
        if progress <= TRACK_END:
            exposed = 1 - holds(stacks | SAFE, progress)
            count = _add_pressure(flags, state, inputs, count, band, progress, exposed)
    return count


@inline
def describe(flags: int, state: State, inputs: Inputs, count: int) -> int:
    """Write the position's features from index `count` on, and return where they end."""
    _note_colours(flags, state, inputs.notes)
    for band in range(COLOUR_COUNT):
        count = _add_colour(flags, state, inputs, count, band)
    for band in range(COLOUR_COUNT):
        count = add(inputs, count, band * _BAND + _HUNTING, inputs.notes[band, _HUNT] * (1 / 300))
        for victim in range(COLOUR_COUNT):
            hits = inputs.notes[band, _HITS + victim]
            count = add(inputs, count, band * _BAND + _HITS_ON + victim, hits * (1 / 40))
    count = add(inputs, count, _SIXES + state.sixes, 1.0)
    if state.last_moved != NO_PIECE:
        progress = progress_of(pieces_of(state, state.colour), state.last_moved)
        if progress <= TRACK_END:
            count = add(inputs, count, _LAST_MOVED + progress, 1.0)
    return count
