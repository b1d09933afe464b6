"""The turn, every piece's progress, a summary of each colour, and what each move would do."""

import numpy as np

from ludo_env.core.board import (
    HOME,
    OPPOSITE,
    PIECES,
    SAFE,
    TRACK,
    TRACK_END,
    YARD,
    holds,
    square_of,
)
from ludo_env.core.engine import destination, movable, survey
from ludo_env.core.jit import inline, kernel
from ludo_env.core.state import (
    CAPTURE_BONUS,
    HOME_BONUS,
    State,
    distance_travelled,
    pieces_of,
    progress_of,
)
from ludo_env.observations.sight import (
    TURN_FIELDS,
    TURN_SIZE,
    Layout,
    clear,
    colour_in_slot,
    consecutive,
    in_play,
    partner_size,
    read,
    slot_count,
    write_turn,
)
from ludo_env.observations.spots import (
    SPOT_SIZE,
    Surroundings,
    far_threat,
    mates_at,
    owner_of,
    pursuers,
    surroundings_of,
    threat,
    worth,
    write_spot,
)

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
_AFTER = _BEFORE + SPOT_SIZE
MOVE_SIZE = _AFTER + SPOT_SIZE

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

_FULL_DISTANCE = PIECES * (HOME - YARD)


@inline
def summaries_start(flags: int) -> int:
    return TURN_SIZE + slot_count(flags) * PIECES


@inline
def moves_start(flags: int) -> int:
    return summaries_start(flags) + slot_count(flags) * SUMMARY_SIZE + partner_size(flags)


def fields(flags: int) -> dict[str, slice]:
    return consecutive(
        **TURN_FIELDS,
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
def _write_in_order(out: np.ndarray, at: int, pieces: int) -> None:
    a, b = progress_of(pieces, 0), progress_of(pieces, 1)
    c, d = progress_of(pieces, 2), progress_of(pieces, 3)
    a, b, c, d = min(a, b), max(a, b), min(c, d), max(c, d)
    a, c, b, d = min(a, c), max(a, c), min(b, d), max(b, d)
    out[at], out[at + 1] = worth(a), worth(min(b, c))
    out[at + 2], out[at + 3] = worth(max(b, c)), worth(d)


@inline
def _write_summary(out: np.ndarray, at: int, around: Surroundings) -> None:
    view = around.board
    in_yard = in_column = home = sheltered = 0
    stake = far_stake = pursued = 0.0
    for piece in range(PIECES):
        progress = progress_of(view.pieces, piece)
        in_yard += progress == YARD
        in_column += (progress > TRACK_END) & (progress < HOME)
        home += progress == HOME
        is_sheltered = holds(SAFE, progress) | (mates_at(around, progress) > 1)
        sheltered += is_sheltered
        exposed = holds(TRACK, progress) * (1 - is_sheltered) * worth(progress)
        stake += exposed * threat(view, progress)
        far_stake += exposed * far_threat(around, progress)
        pursued += exposed * pursuers(view, progress)
    out[at + _IN_PLAY] = 1
    out[at + _IN_YARD] = in_yard / PIECES
    out[at + _IN_COLUMN] = in_column / PIECES
    out[at + _HOME] = home / PIECES
    out[at + _SHELTERED] = sheltered / PIECES
    out[at + _DISTANCE] = distance_travelled(view.pieces) / _FULL_DISTANCE
    out[at + _STAKE] = stake / PIECES
    out[at + _FAR_STAKE] = far_stake / PIECES
    out[at + _PURSUED] = pursued / PIECES
    _write_in_order(out, at + _IN_ORDER, view.pieces)


@inline
def _write_moves(
    flags: int, out: np.ndarray, state: State, around: Surroundings, starts: int, die: int
) -> None:
    view = around.board
    for piece in range(PIECES):
        at, start = moves_start(flags) + piece * MOVE_SIZE, progress_of(view.pieces, piece)
        behind = 0
        for other in range(PIECES):
            behind += progress_of(view.pieces, other) < start
        out[at + _RANK] = behind * (1 / (PIECES - 1))
        write_spot(out, at + _BEFORE, around, start, mates_at(around, start) - 1)
        if not holds(starts, start):
            continue
        end = destination(start, die)
        bonus = die == 6 or (end == HOME and flags & HOME_BONUS != 0)
        if holds(view.prey, end):
            turns = owner_of(view, end)
            victims = pieces_of(state, state.colour + turns)
            out[at + _CAPTURES] = 1
            out[at + _VICTIM] = worth(square_of(-turns, end))
            out[at + _VICTIMS_COLOUR] = distance_travelled(victims) / _FULL_DISTANCE
            bonus |= flags & CAPTURE_BONUS != 0
        out[at + _LEGAL] = 1
        out[at + _ROLLS_AGAIN] = bonus
        write_spot(out, at + _AFTER, around, end, mates_at(around, end))


@kernel
def write(flags: int, sights: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(sights)):
        state, die, observer = read(sights[index])
        row = out[index]
        clear(row)
        write_turn(row, state, die, observer)
        if partner_size(flags):
            row[moves_start(flags) - partner_size(flags) + OPPOSITE] = 1
        for slot in range(slot_count(flags)):
            colour = colour_in_slot(flags, observer, slot)
            if not in_play(flags, colour):
                continue
            view = survey(flags, state, colour)
            around = surroundings_of(flags, state, view, colour)
            for piece in range(PIECES):
                row[TURN_SIZE + slot * PIECES + piece] = worth(progress_of(view.pieces, piece))
            _write_summary(row, summaries_start(flags) + slot * SUMMARY_SIZE, around)
            if slot == 0:
                starts = movable(flags, state, view, die) if die and colour == state.colour else 0
                _write_moves(flags, row, state, around, starts, die)
