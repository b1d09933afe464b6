"""For a bot that weighs every move: the games that have a real choice, a `Vector` at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ludo_env.compiled.intrinsics import lowest_bit
from ludo_env.compiled.jit import inline
from ludo_env.compiled.lanes import LANE_COUNT, new_lanes, state_in
from ludo_env.compiled.pieces import Four, track_squares
from ludo_env.compiled.vectors import WIDTH, Rows, Vector, in_lane, put, rows_on_stack
from ludo_env.core.board import LEFT, OPPOSITE, RIGHT, TRACK
from ludo_env.core.engine import has_choice, pieces_on
from ludo_env.core.state import pieces_of

# A field is enough rows for every lane. Each colour's pieces take two, from the mover's on.
_FIELD = LANE_COUNT // WIDTH
_DIE, _LEGAL, _CAPTURING, _PIECES = range(0, 4 * _FIELD, _FIELD)
_ROWS = _PIECES + 8 * _FIELD
_new_rows = rows_on_stack(_ROWS)
_WORD = 64


class Choices(NamedTuple):
    """All that such a bot knows."""

    pieces: Four
    die: Vector
    legal: Vector  # A bit for each piece.
    capturing: Vector  # The same, for the pieces whose move would capture.
    left: Four  # Each rival colour's `track_squares`, in its own progress.
    opposite: Four
    right: Four


@inline
def _put_pieces(rows: Rows, index: int, turns: int, pieces: int) -> None:
    put(rows, _PIECES + 2 * turns * _FIELD, index, pieces)
    put(rows, _PIECES + (2 * turns + 1) * _FIELD, index, pieces >> 16)


@inline
def _pieces_in(rows: Rows, block: int, turns: int) -> Four:
    first = _PIECES + 2 * turns * _FIELD + block
    low, high = rows[first], rows[first + _FIELD]
    return (low & 0xFF) - 1, (low >> 8) - 1, (high & 0xFF) - 1, (high >> 8) - 1


@inline
def _put_choice(rows: Rows, index: int, lanes: Any, lane: int) -> None:
    state, die = state_in(lanes, lane), lanes.die[lane]
    pieces = pieces_of(state, state.colour)
    put(rows, _DIE, index, die)
    put(rows, _LEGAL, index, pieces_on(pieces, lanes.starts[lane]))
    put(rows, _CAPTURING, index, pieces_on(pieces, lanes.prey[lane] >> die & TRACK))
    # The view has no squares for a partner.
    opposite = pieces_of(state, state.colour + OPPOSITE) if lanes.opposite[lane] else 0
    _put_pieces(rows, index, 0, pieces)
    _put_pieces(rows, index, LEFT, pieces_of(state, state.colour + LEFT))
    _put_pieces(rows, index, OPPOSITE, opposite)
    _put_pieces(rows, index, RIGHT, pieces_of(state, state.colour + RIGHT))


@inline
def _choices_in(rows: Rows, block: int) -> Choices:
    return Choices(
        _pieces_in(rows, block, 0),
        rows[_DIE + block],
        rows[_LEGAL + block],
        rows[_CAPTURING + block],
        track_squares(_pieces_in(rows, block, LEFT)),
        track_squares(_pieces_in(rows, block, OPPOSITE)),
        track_squares(_pieces_in(rows, block, RIGHT)),
    )


@inline
def _with_a_choice(lanes: Any, first: int, count: int, policy: int) -> int:
    """A bit for each lane from `first` on. Listing them at once would not vectorise."""
    found = 0
    for index in range(count):
        lane = np.uint64(first + index)
        found |= ((lanes.policy[lane] == policy) & has_choice(lanes.starts[lane])) << index
    return found


@inline
def _copy_choice(asked: Any, index: np.uint64, lanes: Any, lane: np.uint64) -> None:
    """With the choices side by side, the loop over `_put_choice` vectorises."""
    asked.row[index], asked.colour[index] = lane, lanes.colour[lane]
    asked.red_yellow[index], asked.green_blue[index] = (
        lanes.red_yellow[lane],
        lanes.green_blue[lane],
    )
    asked.die[index], asked.starts[index] = lanes.die[lane], lanes.starts[lane]
    asked.prey[index], asked.opposite[index] = lanes.prey[lane], lanes.opposite[lane]


def weighing(choose: Callable[[Choices], Vector]) -> Callable[[Any, int, int], None]:
    """An `inline` bot as a loop like `lanes.answering`. With no choice, the lowest piece moves."""

    @inline
    def answer(lanes: Any, count: int, policy: int) -> None:
        asked, rows, size = new_lanes(), _new_rows(), 0
        for first in range(0, count, _WORD):
            found = _with_a_choice(lanes, first, min(count - first, _WORD), policy)
            while found:
                _copy_choice(asked, np.uint64(size), lanes, np.uint64(first + lowest_bit(found)))
                size, found = size + 1, found & (found - 1)
        for row in range(max(size - 1, 0) // WIDTH, _ROWS, _FIELD):
            rows[row] = 0  # Spare lanes have no legal move, and so ask for no work.
        for index in range(size):
            _put_choice(rows, index, asked, index)
        for first in range(0, size, WIDTH):
            pieces = choose(_choices_in(rows, first // WIDTH))
            for index in range(min(size - first, WIDTH)):
                lanes.piece[np.uint64(asked.row[first + index])] = in_lane(pieces, index)

    return answer
