"""For a bot that weighs every move: the games that have a real choice, a `Vector` at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ludo_env.core.board import LEFT, OPPOSITE, RIGHT, TRACK
from ludo_env.core.engine import has_choice, pieces_on
from ludo_env.core.intrinsics import lowest_bit, on_stack
from ludo_env.core.jit import inline
from ludo_env.core.lanes import LANE_COUNT, state_in
from ludo_env.core.pieces import Four, track_squares
from ludo_env.core.state import pieces_of
from ludo_env.core.vectors import WIDTH, Rows, Vector, in_lane, put, rows_on_stack

_DIE, _LEGAL, _CAPTURING, _PIECES = range(4)  # Then two rows for each colour, from the mover's.
_ROWS = _PIECES + 8
_new_rows = rows_on_stack(_ROWS)
_WORD = 64
_new_list = on_stack(np.dtype([("lanes", np.uint64, (LANE_COUNT,))]))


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
    put(rows, _PIECES + 2 * turns, index, pieces)
    put(rows, _PIECES + 2 * turns + 1, index, pieces >> 16)


@inline
def _pieces_in(rows: Rows, turns: int) -> Four:
    low, high = rows[_PIECES + 2 * turns], rows[_PIECES + 2 * turns + 1]
    return (low & 0xFF) - 1, (low >> 8) - 1, (high & 0xFF) - 1, (high >> 8) - 1


@inline
def _put_choice(rows: Rows, index: int, lanes: Any, lane: int) -> None:
    state, pieces, die = state_in(lanes, lane), lanes.pieces[lane], lanes.die[lane]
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
def _choices_in(rows: Rows) -> Choices:
    return Choices(
        _pieces_in(rows, 0),
        rows[_DIE],
        rows[_LEGAL],
        rows[_CAPTURING],
        track_squares(_pieces_in(rows, LEFT)),
        track_squares(_pieces_in(rows, OPPOSITE)),
        track_squares(_pieces_in(rows, RIGHT)),
    )


@inline
def _with_a_choice(lanes: Any, first: int, count: int, policy: int) -> int:
    """A bit for each lane from `first` on. Listing them at once would not vectorise."""
    found = 0
    for index in range(count):
        lane = np.uint64(first + index)
        found |= ((lanes.policy[lane] == policy) & has_choice(lanes.starts[lane])) << index
    return found


def weighing(choose: Callable[[Choices], Vector]) -> Callable[[Any, int, int], None]:
    """An `inline` bot as a loop like `lanes.answering`. With no choice, the lowest piece moves."""

    @inline
    def answer(lanes: Any, count: int, policy: int) -> None:
        asked, rows, size = _new_list().lanes, _new_rows(), 0
        for first in range(0, count, _WORD):
            found = _with_a_choice(lanes, first, min(count - first, _WORD), policy)
            while found:
                asked[size], size = first + lowest_bit(found), size + 1
                found &= found - 1
        for first in range(0, size, WIDTH):
            for row in range(_ROWS):
                rows[row] = 0  # Spare lanes have no legal move, and so ask for no work.
            for index in range(min(size - first, WIDTH)):
                _put_choice(rows, index, lanes, asked[first + index])
            pieces = choose(_choices_in(rows))
            for index in range(min(size - first, WIDTH)):
                lanes.piece[asked[first + index]] = in_lane(pieces, index)

    return answer
