"""The turn, every piece's progress, a summary of each colour, and what each move would do.

Each column after the turn's is written in parts of ONE, from an `Outlook`.
"""

from typing import Any

import numpy as np

from ludo_env.core.arithmetic import Small, inline, maximum, minimum, possibly, subroutine, where
from ludo_env.core.board import (
    COLOUR_COUNT,
    HOME,
    LEFT,
    OPPOSITE,
    PIECES,
    RIGHT,
    START,
    TRACK_END,
    YARD,
    holds,
)
from ludo_env.core.flags import may_be_rival
from ludo_env.core.pieces import NOWHERE, Four, count_on, count_under
from ludo_env.core.view import protected_squares
from ludo_env.observations.outlook import (
    BONUS,
    LEGAL,
    PROGRESS,
    SHOWN,
    VICTIMS,
    VICTIMS_COLOURS,
    Outlook,
    four_at,
)
from ludo_env.observations.spots import (
    ONE,
    SPOT_SIZE,
    danger_at,
    mates_at,
    stakes,
    worth,
    write_spot,
)
from ludo_env.observations.viewpoint import (
    LONGEST_TURN,
    Layout,
    consecutive,
    partner_size,
    slot_count,
    turn_fields,
    turn_size,
    turns_per_slot,
)

VERSION = 1

# A colour's summary. From _IN_YARD to _PURSUED, each is a mean over its four pieces.
(
    _IN_PLAY,
    _IN_YARD,
    _IN_COLUMN,
    _HOME,
    _SHELTERED,
    _DISTANCE,
    _STAKE,
    _FAR_STAKE,
    _PURSUED,
    _IN_ORDER,
) = range(10)
SUMMARY_SIZE = _IN_ORDER + PIECES

# A piece's move.
_LEGAL, _RANK, _CAPTURES, _VICTIM, _VICTIMS_COLOUR, _ROLLS_AGAIN, _BEFORE = range(7)
MOVE_SIZE = _BEFORE + 2 * SPOT_SIZE

SUMMARY_FIELDS = consecutive(
    **dict.fromkeys(("in_play", "in_yard", "in_column", "home", "sheltered", "worth"), 1),
    **dict.fromkeys(("stake", "far_stake", "pursued"), 1),
    worths=PIECES,
)
MOVE_FIELDS = consecutive(
    **dict.fromkeys(("legal", "rank", "captures", "victim", "victims_colour", "rolls_again"), 1),
    before=SPOT_SIZE,
    after=SPOT_SIZE,
)

MOST_COLUMNS = LONGEST_TURN + COLOUR_COUNT * (PIECES + SUMMARY_SIZE + 1) + PIECES * MOVE_SIZE


@inline
def summaries_start(flags: int) -> int:
    return turn_size(flags) + slot_count(flags) * PIECES


@inline
def moves_start(flags: int) -> int:
    return summaries_start(flags) + slot_count(flags) * SUMMARY_SIZE + partner_size(flags)


def fields(flags: int) -> dict[str, slice]:
    return consecutive(
        **turn_fields(flags),
        worths=slot_count(flags) * PIECES,
        summaries=slot_count(flags) * SUMMARY_SIZE,
        partner=partner_size(flags),
        moves=PIECES * MOVE_SIZE,
    )


def highest(flags: int) -> np.ndarray:
    return np.ones(moves_start(flags) + PIECES * MOVE_SIZE, dtype=np.float32)


def layout(flags: int) -> Layout:
    return Layout(slice(moves_start(flags)), slice(moves_start(flags), None))


@inline
def _mean_worth(pieces: Four) -> Small:
    a, b, c, d = pieces
    return worth(a) + worth(b) + worth(c) + worth(d) >> 2


@subroutine
def write_colour(flags: int, outlook: Outlook, out: Any, slot: int) -> None:
    """Its pieces' progress, its summary, and whether it is the partner."""
    colour, at = slot * turns_per_slot(flags), summaries_start(flags) + slot * SUMMARY_SIZE
    pieces, shown = four_at(outlook, PROGRESS, colour), outlook[SHOWN + colour]
    for piece in range(PIECES):
        out[turn_size(flags) + slot * PIECES + piece] = worth(pieces[piece])
    if partner_size(flags):
        out[moves_start(flags) - partner_size(flags) + slot] = ONE * (slot == OPPOSITE)
    sheltered = near = far = pursued = nothing = shown * 0
    for progress in pieces:
        is_sheltered = holds(protected_squares(flags), progress)
        is_sheltered |= mates_at(flags, outlook, colour, progress) > 1
        danger = danger_at(flags, outlook, colour, progress, nothing, nothing + NOWHERE)
        stake = stakes(where(is_sheltered, YARD, progress), danger)
        sheltered += is_sheltered
        near, far, pursued = near + stake.near, far + stake.far, pursued + stake.pursuers
    each, home = ONE // PIECES, count_on(pieces, HOME)
    out[at + _IN_PLAY], out[at + _HOME] = ONE * shown, each * home
    out[at + _IN_YARD] = each * shown * count_under(pieces, START)
    out[at + _IN_COLUMN] = each * (PIECES - home - count_under(pieces, TRACK_END + 1))
    out[at + _SHELTERED], out[at + _DISTANCE] = each * sheltered, _mean_worth(pieces)
    out[at + _STAKE], out[at + _FAR_STAKE], out[at + _PURSUED] = near >> 2, far >> 2, pursued >> 2
    a, b, c, d = pieces
    a, b, c, d = minimum(a, b), maximum(a, b), minimum(c, d), maximum(c, d)
    a, c, b, d = minimum(a, c), maximum(a, c), minimum(b, d), maximum(b, d)
    out[at + _IN_ORDER], out[at + _IN_ORDER + 1] = worth(a), worth(minimum(b, c))
    out[at + _IN_ORDER + 2], out[at + _IN_ORDER + 3] = worth(maximum(b, c)), worth(d)


@subroutine
def write_move(flags: int, outlook: Outlook, out: Any, piece: int) -> None:
    at = moves_start(flags) + piece * MOVE_SIZE
    pieces, legal = four_at(outlook, PROGRESS, 0), outlook[LEGAL] >> piece & 1
    victims, victims_colour = legal * outlook[VICTIMS + piece], legal * 0
    for turns in range(LEFT, RIGHT + 1):
        if may_be_rival(flags, turns) and possibly(victims):
            is_hit = legal & outlook[VICTIMS_COLOURS + piece] >> turns
            theirs = _mean_worth(four_at(outlook, PROGRESS, turns))
            victims_colour = maximum(victims_colour, where(is_hit, theirs, 0))
    out[at + _LEGAL], out[at + _CAPTURES] = ONE * legal, ONE * (victims > 0)
    out[at + _RANK] = ONE // (PIECES - 1) * count_under(pieces, outlook[PROGRESS + piece])
    out[at + _VICTIM], out[at + _VICTIMS_COLOUR] = worth(minimum(victims - 1, HOME)), victims_colour
    out[at + _ROLLS_AGAIN] = ONE * (legal & outlook[BONUS + piece])
    for arrives in range(2):
        write_spot(flags, outlook, out, at + _BEFORE + arrives * SPOT_SIZE, piece, arrives)
