"""The turn, every piece's progress, a summary of each colour, and what each move would do."""

import numpy as np

from ludo_env.compiled.jit import inline, kernel, subroutine
from ludo_env.compiled.pieces import Four, count_on, count_under, is_safe, on_track
from ludo_env.compiled.vectors import (
    WIDTH,
    Rows,
    Vector,
    in_lane,
    put,
    rows_on_stack,
    transpose,
    where,
    write_shares,
)
from ludo_env.core.board import (
    COLOURS,
    HOME,
    LEFT,
    OPPOSITE,
    PIECES,
    RIGHT,
    START,
    TRACK_END,
    YARD,
)
from ludo_env.core.engine import destination
from ludo_env.core.state import CAPTURE_BONUS, HOME_BONUS
from ludo_env.observations.sight import (
    TURN_FIELDS,
    TURN_SIZE,
    Layout,
    clear,
    consecutive,
    partner_size,
    read,
    slot_count,
    write_turn,
)
from ludo_env.observations.spots import (
    DIE,
    LEGAL,
    ONE,
    SHOWN,
    SPOT_SIZE,
    best_prey,
    clear_board,
    danger_at,
    has_prey,
    look_around,
    mates_at,
    new_board,
    pieces_at,
    set_out,
    stakes,
    turns_per_slot,
    worth,
    write_spot,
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

_MOST_COLUMNS = TURN_SIZE + len(COLOURS) * (PIECES + SUMMARY_SIZE + 1) + PIECES * MOVE_SIZE
_new_columns = rows_on_stack(_MOST_COLUMNS + WIDTH)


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
def _mean_worth(pieces: Four) -> Vector:
    a, b, c, d = pieces
    return worth(a) + worth(b) + worth(c) + worth(d) >> 2


@subroutine
def _write_summary(flags: int, board: Rows, out: Rows, at: int, colour: int) -> None:
    pieces, shown = pieces_at(board, colour), board[SHOWN + colour]
    sheltered = near = far = pursued = nothing = shown * 0
    for progress in pieces:
        is_sheltered = on_track(progress) & is_safe(progress)
        is_sheltered |= mates_at(flags, board, colour, progress) > 1
        danger = danger_at(flags, board, colour, progress, nothing)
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
    a, b, c, d = min(a, b), max(a, b), min(c, d), max(c, d)
    a, c, b, d = min(a, c), max(a, c), min(b, d), max(b, d)
    out[at + _IN_ORDER], out[at + _IN_ORDER + 1] = worth(a), worth(min(b, c))
    out[at + _IN_ORDER + 2], out[at + _IN_ORDER + 3] = worth(max(b, c)), worth(d)


@subroutine
def _write_move(flags: int, board: Rows, out: Rows, at: int, piece: int) -> None:
    pieces, die, legal = pieces_at(board, 0), board[DIE], board[LEGAL] >> piece & 1
    start = pieces[piece]
    end = destination(start, die)
    victim = victims_colour = nothing = legal * 0
    for turns in range(LEFT, RIGHT + 1):
        if has_prey(flags, board, turns):
            found = legal * best_prey(board, turns, end, end)
            victim += found
            victims_colour += where(found, _mean_worth(pieces_at(board, turns)), 0)
    captures = victim > 0
    bonus = (die == 6) | (end == HOME) & (flags & HOME_BONUS != 0)
    bonus |= captures & (flags & CAPTURE_BONUS != 0)
    out[at + _LEGAL], out[at + _CAPTURES] = ONE * legal, ONE * captures
    out[at + _RANK] = ONE // (PIECES - 1) * count_under(pieces, start)
    out[at + _VICTIM], out[at + _VICTIMS_COLOUR] = victim, victims_colour
    out[at + _ROLLS_AGAIN] = ONE * (legal & bonus)
    write_spot(flags, board, out, at + _BEFORE, piece, start, nothing)
    write_spot(flags, board, out, at + _AFTER, PIECES + piece, end, captures)


@inline
def _write_columns(flags: int, board: Rows, out: Rows) -> None:
    for slot in range(slot_count(flags)):
        colour = slot * turns_per_slot(flags)
        for piece in range(PIECES):
            out[TURN_SIZE + slot * PIECES + piece] = worth(pieces_at(board, colour)[piece])
        _write_summary(flags, board, out, summaries_start(flags) + slot * SUMMARY_SIZE, colour)
    for slot in range(partner_size(flags)):
        out[moves_start(flags) - partner_size(flags) + slot] = ONE * (slot == OPPOSITE)
    for piece in range(PIECES):
        _write_move(flags, board, out, moves_start(flags) + piece * MOVE_SIZE, piece)


@kernel
def write(flags: int, sights: np.ndarray, out: np.ndarray) -> None:
    """Describe `WIDTH` games at a time, a column to each vector, and turn those into rows."""
    board, columns, squares, size = new_board(), _new_columns(), _new_columns(), out.shape[1]
    clear_board(board)
    for first in range(0, len(sights), WIDTH):
        count = min(len(sights) - first, WIDTH)
        for lane in range(count):
            set_out(flags, board, lane, sights[first + lane])
        look_around(flags, board)
        _write_columns(flags, board, columns)
        for column in range(TURN_SIZE, size, WIDTH):
            source = min(column, size - WIDTH)
            if count > 1:
                transpose(columns, source, squares, column)
            else:  # A single environment needs only the first row.
                for offset in range(WIDTH):
                    put(squares, column, offset, in_lane(columns[source + offset], 0))
        for lane in range(count):
            row, (state, die, observer) = out[first + lane], read(sights[first + lane])
            clear(row[:TURN_SIZE])
            write_turn(row, state, die, observer)
            for column in range(TURN_SIZE, size, WIDTH):
                write_shares(row, min(column, size - WIDTH), squares[column + lane], ONE)
