"""Where each state of the two-piece game sits in a table shaped (runs, pairs, pairs).

The table is indexed by the run of sixes, the mover's pair of pieces and the rival's. Red and
yellow see the same board, and a colour's pieces are interchangeable, so one entry serves up to
eight positions. Pairs are numbered from home backwards, by their leading piece and then by the
other, so that moving forward always lowers a pair's number.
"""

import math

import numpy as np

from ludo_env.compiled.jit import inline
from ludo_env.core.board import HOME, OPPOSITE, YARD
from ludo_env.core.state import ALL_HOME, NO_PIECE, NOBODY, SEND_BACK, State, pieces_of, progress_of
from ludo_env.rules import Rules

VERSION = 1

CERTAIN = 2**31 - 1
"""A win, in the table's fixed point. Integers give the same table on every machine."""

FINISHED = 0  # The pair with both pieces home.

_PLACES = HOME - YARD + 1
_REMEMBERED = 3  # What a third six would send back: nothing, the rear piece or the leading one.

# `[pair]`: the progress of its rear and of its leading piece.
PAIRS = np.array(
    [(rear, lead) for lead in range(HOME, YARD - 1, -1) for rear in range(lead, YARD - 1, -1)]
)


def run_count(rules: Rules) -> int:
    """How many runs of sixes the mover can be in, no sixes included."""
    per_six = {"ignore": 0, "forfeit": 1, "send_back": 1 + rules.pieces}[rules.three_sixes]
    return 1 + 2 * per_six


def state_count(rules: Rules) -> int:
    """The entries that a table of this kind would need for any game."""
    colours = len(rules.colours)
    viewpoints = 3 if colours == 3 else 1  # Three colours do not sit symmetrically.
    placements = math.comb(_PLACES + rules.pieces - 1, rules.pieces)
    return int(placements**colours) * viewpoints * run_count(rules)


@inline
def _rearmost_two(pieces: int) -> tuple[int, int]:
    a, b = progress_of(pieces, 0), progress_of(pieces, 1)
    c, d = progress_of(pieces, 2), progress_of(pieces, 3)
    return min(a, b, c, d), min(max(min(a, b), min(c, d)), max(a, b), max(c, d))


@inline
def pair_of(pieces: int) -> int:
    """The number of a colour's pair. Any pieces beyond two must be home."""
    rear, lead = _rearmost_two(pieces)
    to_go = HOME - lead
    return to_go * _PLACES - to_go * (to_go - 1) // 2 + lead - rear


@inline
def _run_of(flags: int, state: State, pieces: int) -> int:
    if not flags & SEND_BACK or state.sixes == 0:
        return state.sixes
    remembered = 0
    if state.last_moved != NO_PIECE:
        rear, lead = _rearmost_two(pieces)
        progress = progress_of(pieces, state.last_moved)
        remembered = 1 if progress == rear else 2 if progress == lead else 0
    return 1 + _REMEMBERED * (state.sixes - 1) + remembered


@inline
def entry_of(flags: int, state: State, pairs: int) -> int:
    """The flat index of the mover's chance to win."""
    own, rival = pieces_of(state, state.colour), pieces_of(state, state.colour + OPPOSITE)
    return (_run_of(flags, state, own) * pairs + pair_of(own)) * pairs + pair_of(rival)


@inline
def _packed(pair: int) -> int:
    return (ALL_HOME & ~0xFFFF) | (PAIRS[pair, 0] + 1) | (PAIRS[pair, 1] + 1) << 8


@inline
def state_at(flags: int, run: int, own: int, rival: int) -> State:
    """A state of this entry, with red to move."""
    sixes, last_moved = run, NO_PIECE
    if flags & SEND_BACK and run:
        sixes, last_moved = 1 + (run - 1) // _REMEMBERED, (run - 1) % _REMEMBERED - 1
    red_yellow = _packed(own) | _packed(rival) << 32
    return State(red_yellow, ALL_HOME | ALL_HOME << 32, 0, sixes, last_moved, NOBODY)
