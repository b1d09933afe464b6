"""The turn, every piece's progress, a summary of each colour, and what each move would do."""

from typing import Any

import numpy as np

from ludo_env.core.board import (
    COLOURS,
    HOME,
    OPPOSITE,
    PIECES,
    SAFE,
    TRACK,
    TRACK_END,
    YARD,
    as_counted_by,
    holds,
)
from ludo_env.core.engine import View, destination, movable, survey, turns_to_rival
from ludo_env.core.intrinsics import on_stack
from ludo_env.core.jit import inline, kernel, subroutine
from ludo_env.core.lanes import natural, put_state, state_in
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
    danger_at,
    mates_at,
    pursuit,
    scaled,
    share,
    surroundings_of,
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

_FULL_DISTANCE = PIECES * (HOME - YARD)

# Games are described a block at a time, with one to each vector lane, as `core.lanes` plays them.
_LANE_COUNT = 32
_MOST_COLUMNS = TURN_SIZE + len(COLOURS) * (PIECES + SUMMARY_SIZE + 1) + PIECES * MOVE_SIZE
_VIEW_FIELDS = (*View._fields, "partner", "waiting", "shelters", "shown", "starts")
_BLOCK = np.dtype(
    [
        (name, np.int64, (_LANE_COUNT,))
        for name in (*State._fields, "die", "observer", *_VIEW_FIELDS)
    ]
    + [("sums", np.float64, (4, _LANE_COUNT))]
    + [("columns", np.float32, (_MOST_COLUMNS, _LANE_COUNT))]
)
_new_block = on_stack(_BLOCK)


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


@subroutine
def _look_around(flags: int, block: Any, count: int, slot: int) -> None:
    """Survey each board for the colour in this slot."""
    for lane in range(count):
        state, die = state_in(block, lane), block.die[lane]
        colour = colour_in_slot(flags, block.observer[lane], slot)
        view = survey(flags, state, colour)
        _, partner, waiting, shelters = surroundings_of(flags, state, view, colour)
        starts = movable(flags, state, view, die)
        block.starts[lane] = starts if (die != 0) & (colour == state.colour) else 0
        block.shown[lane], block.pieces[lane] = in_play(flags, colour), view.pieces
        block.left[lane], block.opposite[lane] = view.left, view.opposite
        block.right[lane], block.rivals[lane] = view.right, view.rivals
        block.walls[lane], block.prey[lane] = view.walls, view.prey
        block.partner[lane], block.waiting[lane], block.shelters[lane] = partner, waiting, shelters


@inline
def _around(block: Any, lane: int) -> Surroundings:
    pieces, left = natural(block.pieces[lane]), natural(block.left[lane])
    others = left, natural(block.opposite[lane]), natural(block.right[lane]), block.rivals[lane]
    view = View(pieces, 0, *others, block.walls[lane], 0, natural(block.prey[lane]))
    return Surroundings(view, block.partner[lane], block.waiting[lane], block.shelters[lane])


@subroutine
def _add_up_dangers(block: Any, count: int) -> None:
    for piece in range(PIECES):
        for lane in range(count):
            around, sums = _around(block, lane), block.sums[:, lane]
            progress = progress_of(around.board.pieces, piece)
            is_sheltered = holds(SAFE, progress) | (mates_at(around, progress) > 1)
            exposed = worth(progress if holds(TRACK, progress) > is_sheltered else YARD)
            danger = danger_at(around, progress, 0)
            sums[0] = (sums[0] if piece else 0.0) + share(is_sheltered, 1)
            sums[1] = (sums[1] if piece else 0.0) + exposed * scaled(danger.near)
            sums[2] = (sums[2] if piece else 0.0) + exposed * scaled(danger.far)
            sums[3] = (sums[3] if piece else 0.0) + exposed * pursuit(danger)


@inline
def _share_over(pieces: int, progress: int) -> float:
    first = (progress_of(pieces, 0) > progress) + (progress_of(pieces, 1) > progress)
    return share(
        first + (progress_of(pieces, 2) > progress) + (progress_of(pieces, 3) > progress), 4
    )


@subroutine
def _write_summary(block: Any, count: int, at: int) -> None:
    at = natural(at)  # An index that might count from the end would not vectorise.
    for lane in range(count):
        out, sums, shown = block.columns[:, lane], block.sums[:, lane], block.shown[lane]
        pieces = block.pieces[lane] if shown else 0  # All in the yard, which is worth nothing.
        out[at + _IN_PLAY] = share(shown, 1)
        out[at + _IN_YARD] = share(shown, 1) - _share_over(pieces, YARD)
        out[at + _IN_COLUMN] = _share_over(pieces, TRACK_END) - _share_over(pieces, HOME - 1)
        out[at + _HOME] = _share_over(pieces, HOME - 1)
        out[at + _SHELTERED], out[at + _STAKE] = sums[0] / PIECES, sums[1] / PIECES
        out[at + _FAR_STAKE], out[at + _PURSUED] = sums[2] / PIECES, sums[3] / PIECES
        out[at + _DISTANCE] = np.int32(distance_travelled(pieces)) / _FULL_DISTANCE
        a, b = progress_of(pieces, 0), progress_of(pieces, 1)
        c, d = progress_of(pieces, 2), progress_of(pieces, 3)
        a, b, c, d = min(a, b), max(a, b), min(c, d), max(c, d)
        a, c, b, d = min(a, c), max(a, c), min(b, d), max(b, d)
        out[at + _IN_ORDER], out[at + _IN_ORDER + 1] = worth(a), worth(min(b, c))
        out[at + _IN_ORDER + 2], out[at + _IN_ORDER + 3] = worth(max(b, c)), worth(d)


@subroutine
def _write_worths(block: Any, count: int, at: int) -> None:
    for piece in range(PIECES):
        for lane in range(count):
            progress = progress_of(block.pieces[lane], piece) if block.shown[lane] else YARD
            block.columns[at + piece, lane] = worth(progress)


@subroutine
def _write_move(flags: int, block: Any, count: int, at: int, piece: int) -> None:
    for lane in range(count):
        out, state, die = block.columns[:, lane], state_in(block, lane), block.die[lane]
        view = _around(block, lane).board
        start = progress_of(view.pieces, piece)
        legal, end = holds(block.starts[lane], start), destination(start, die)
        captures, turns = (
            legal & holds(view.prey, end),
            turns_to_rival(view.left, view.opposite, end),
        )
        victims = pieces_of(state, state.colour + turns) if captures else 0
        bonus = (die == 6) | (end == HOME) & (flags & HOME_BONUS != 0)
        bonus |= (captures != 0) & (flags & CAPTURE_BONUS != 0)
        out[at + _LEGAL], out[at + _CAPTURES] = share(legal, 1), share(captures, 1)
        out[at + _RANK] = PIECES * (1 - _share_over(view.pieces, start - 1)) * (1 / (PIECES - 1))
        out[at + _VICTIM] = worth(as_counted_by(turns, end) if captures else YARD)
        out[at + _VICTIMS_COLOUR] = np.int32(distance_travelled(victims)) / _FULL_DISTANCE
        out[at + _ROLLS_AGAIN] = share(legal & bonus, 1)


@subroutine
def _write_spot(block: Any, count: int, at: int, piece: int, arrives: int) -> None:
    for lane in range(count):
        around = _around(block, lane)
        start = progress_of(around.board.pieces, piece)
        progress = destination(start, block.die[lane]) if arrives else start
        shown = holds(block.starts[lane], start) | (arrives ^ 1)
        write_spot(block.columns[:, lane], natural(at), around, progress, arrives, shown)


@subroutine
def _write_block(flags: int, block: Any, count: int) -> None:
    for slot in range(slot_count(flags) - 1, -1, -1):  # The observer's own comes last.
        _look_around(flags, block, count, slot)
        _add_up_dangers(block, count)
        _write_worths(block, count, TURN_SIZE + slot * PIECES)
        _write_summary(block, count, summaries_start(flags) + slot * SUMMARY_SIZE)
    for piece in range(PIECES):
        at = moves_start(flags) + piece * MOVE_SIZE
        _write_move(flags, block, count, at, piece)
        for arrives in range(2):
            _write_spot(block, count, at + _BEFORE + arrives * SPOT_SIZE, piece, arrives)


@kernel
def write(flags: int, sights: np.ndarray, out: np.ndarray) -> None:
    block, partner = _new_block(), moves_start(flags) - partner_size(flags)
    for first in range(0, len(sights), _LANE_COUNT):
        count = min(len(sights) - first, _LANE_COUNT)
        for lane in range(count):
            state, block.die[lane], block.observer[lane] = read(sights[first + lane])
            put_state(block, lane, state)
        _write_block(flags, block, count)
        for lane in range(count):
            row = out[first + lane]
            for column in range(len(row)):
                row[column] = block.columns[column, lane]
            clear(row[:TURN_SIZE])
            write_turn(row, state_in(block, lane), block.die[lane], block.observer[lane])
            for slot in range(partner_size(flags)):
                row[partner + slot] = slot == OPPOSITE
