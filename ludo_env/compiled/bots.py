"""The scripted bots as loops over lanes, in the form that `loop.Bot` describes."""

from collections.abc import Callable

import numpy as np

from ludo_env.compiled.dice import derive
from ludo_env.compiled.jit import kernel, light
from ludo_env.compiled.loop import (
    FIRST_BOT,
    LANE_COUNT,
    find_moves,
    for_every_player,
    new_lanes,
    view_in,
)
from ludo_env.compiled.records import call, load, state_in, write
from ludo_env.compiled.vectors import WIDTH, Rows, Vector, in_lane, rows_on_stack
from ludo_env.core import bots
from ludo_env.core.arithmetic import as_int, inline, lowest_bit, put, subroutine
from ludo_env.core.board import COLOUR_COUNT, PIECES
from ludo_env.core.engine import has_choice, pieces_on
from ludo_env.core.flags import COSTLY
from ludo_env.core.state import NO_PIECE, Four, pieces_of

# `Choices` for every lane, as rows of vectors. A `Four` has a byte each, and so takes two fields.
_FIELD = LANE_COUNT // WIDTH
_LEGAL, _ENDS, _PRIZES, _COLOURS = (field * _FIELD for field in (0, 1, 3, 5))
_ROWS = _COLOURS + 2 * COLOUR_COUNT * _FIELD
_new_rows = rows_on_stack(_ROWS)
_WORD = 64


@inline
def _question(flags: int, lanes: np.record, lane: int) -> bots.Question:
    state, view = state_in(lanes, lane), view_in(lanes, lane)
    noise = derive(lanes.noise_key[lane], lanes.rolls[lane])
    return bots.Question(flags, state, view, lanes.die[lane], lanes.starts[lane], noise)


@inline
def _with_a_choice(lanes: np.record, first: int, count: int, decider: int) -> int:
    """A bit for each lane from `first` on. Listing them at once would not vectorise."""
    found = 0
    for index in range(count):
        lane = np.uint64(first + index)
        found |= ((lanes.decider[lane] == decider) & has_choice(lanes.starts[lane])) << index
    return found


@inline
def _gather(lanes: np.record, count: int, decider: int, asked: np.record) -> int:
    """List the lanes that have a choice in `asked.row`, and return how many there are."""
    size = np.uint64(0)
    for first in range(0, count, _WORD):
        found = _with_a_choice(lanes, first, min(count - first, _WORD), decider)
        while found:
            asked.row[size] = first + lowest_bit(found)
            size += np.uint64(1)
            found &= found - 1
    return as_int(size)


@inline
def _put_bytes(rows: Rows, field: int, lane: int, packed: int) -> None:
    put(rows, field, lane, packed)
    put(rows, field + _FIELD, lane, packed >> 16)


@inline
def _bytes_in(rows: Rows, row: int, offset: int) -> Four:
    low, high = rows[row], rows[row + _FIELD]
    a, b, c, d = low & 0xFF, low >> 8 & 0xFF, high & 0xFF, high >> 8 & 0xFF
    return a + offset, b + offset, c + offset, d + offset


@inline
def _put_choices(flags: int, lanes: np.record, asked: np.record, size: int, rows: Rows) -> None:
    for lane in range(size):
        question = _question(flags, lanes, asked.row[lane] & LANE_COUNT - 1)
        ends = prizes = 0
        for piece in range(PIECES):
            end, prize = bots.end_and_prize(question, piece)
            ends |= (end + 1) << 8 * piece
            prizes |= prize << 8 * piece
        put(rows, _LEGAL, lane, pieces_on(question.seen.pieces, question.starts))
        _put_bytes(rows, _ENDS, lane, ends)
        _put_bytes(rows, _PRIZES, lane, prizes)
        for turns in range(COLOUR_COUNT):
            pieces = pieces_of(question.state, question.state.colour + turns)
            _put_bytes(rows, _COLOURS + 2 * turns * _FIELD, lane, pieces)


@inline
def _choices_in(rows: Rows, block: int) -> bots.Choices:
    own, step = _COLOURS + block, 2 * _FIELD
    near = _bytes_in(rows, own, -1), _bytes_in(rows, own + step, -1)
    far = _bytes_in(rows, own + 2 * step, -1), _bytes_in(rows, own + 3 * step, -1)
    ends, prizes = _bytes_in(rows, _ENDS + block, -1), _bytes_in(rows, _PRIZES + block, 0)
    return bots.Choices(rows[_LEGAL + block], ends, prizes, near + far)


def _scoring_loop(choose: Callable[[int, bots.Choices], Vector]) -> Callable[..., None]:
    """A loop that asks `WIDTH` games at a time. With no choice, the lowest piece moves."""

    @inline
    def answer(lanes: np.record, count: int, flags: int, decider: int) -> None:
        asked, rows = new_lanes(), _new_rows()
        size = _gather(lanes, count, decider, asked)
        for row in range(max(size - 1, 0) // WIDTH, _ROWS, _FIELD):
            rows[row] = 0  # For the spare lanes.
        if flags & COSTLY:  # The second copy is compiled without the costly rules.
            _put_choices(flags, lanes, asked, size, rows)
        else:
            _put_choices(flags & ~COSTLY, lanes, asked, size, rows)
        for first in range(0, size, WIDTH):
            pieces = choose(flags, _choices_in(rows, first // WIDTH))
            for index in range(min(size - first, WIDTH)):
                lanes.piece[np.uint64(asked.row[first + index])] = in_lane(pieces, index)

    return answer


_answer_normal, _answer_hard = _scoring_loop(bots.normal_choice), _scoring_loop(bots.hard_choice)


@light
def random(lanes: np.record, count: int, flags: int, decider: int, memory: int) -> int:
    for lane in range(count):
        other = lanes.piece[lane]
        piece = bots.random(_question(flags, lanes, lane))
        lanes.piece[lane] = piece if lanes.decider[lane] == decider else other
    return 0


@light
def easy(lanes: np.record, count: int, flags: int, decider: int, memory: int) -> int:
    _answer_normal(lanes, count, flags, decider)
    for lane in range(count):
        other = lanes.piece[lane]
        piece = bots.easy_choice(_question(flags, lanes, lane), other)
        lanes.piece[lane] = piece if lanes.decider[lane] == decider else other
    return 0


@light
def normal(lanes: np.record, count: int, flags: int, decider: int, memory: int) -> int:
    _answer_normal(lanes, count, flags, decider)
    return 0


@light
def hard(lanes: np.record, count: int, flags: int, decider: int, memory: int) -> int:
    _answer_hard(lanes, count, flags, decider)
    return 0


BOTS = {bot.__name__: bot for bot in (random, easy, normal, hard)}


@subroutine
def ask_bot(function: int, memory: int, flags: int, lanes: np.record, count: int) -> None:
    """Fill in `piece` for lanes that hold a state, a `die`, a `noise_key` and `rolls`."""
    for lane in range(count):
        lanes.answer[lane], lanes.deciders[lane] = NO_PIECE, for_every_player(FIRST_BOT)
    find_moves(flags, lanes, count)
    call(function, (lanes, count, flags, as_int(FIRST_BOT), memory))


@kernel
def choose_all(
    function: int,
    memory: int,
    flags: int,
    states: np.ndarray,
    dice: np.ndarray,
    noise_key: int,
    asked_before: int,
    out: np.ndarray,
) -> None:
    """Write the piece that a `Bot` picks in each element of a STATE array."""
    lanes = new_lanes()
    for first in range(0, len(states), LANE_COUNT):
        count = min(len(states) - first, LANE_COUNT)
        for lane in range(count):
            write(lanes, lane, load(states[first + lane]))
            lanes.die[lane], lanes.noise_key[lane] = dice[first + lane], noise_key
            lanes.rolls[lane] = asked_before + first + lane + 1
        ask_bot(function, memory, flags, lanes, count)
        for lane in range(count):
            out[first + lane] = lanes.piece[lane]
