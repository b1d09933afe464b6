"""The four scripted bots. They are the project's yardstick: never retune them.

docs/rules.md gives them as formulas.
"""

from typing import NamedTuple

from ludo_env.core.arithmetic import Small, as_32_bits, below, inline, maximum, possibly, where
from ludo_env.core.board import (
    HOME,
    LEFT,
    OPPOSITE,
    PIECES,
    RIGHT,
    START,
    TRACK_END,
    as_counted_by,
    holds,
)
from ludo_env.core.engine import View, move_of, pieces_on, protected_squares
from ludo_env.core.flags import may_be_rival
from ludo_env.core.state import (
    Four,
    State,
    count_on,
    count_under,
    on_track,
    pieces_of,
    progress_of,
    track_squares,
    unpacked,
)

_CERTAIN = 216  # Hard's risks are whole numbers of 216ths, and its scores of 2,160ths of a point.

_Others = tuple[Four, Four, Four]  # The other colours' `track_squares`, clockwise.


class Question(NamedTuple):
    """All that a bot knows, which is never the dice to come."""

    flags: int
    state: State
    seen: View
    die: int
    starts: int  # What is `movable`. There is at least one.
    noise: int  # 63 random bits.


class Choices(NamedTuple):
    """A question as Normal and Hard score it, in numbers that fit a vector of many games."""

    legal: Small  # A bit for each piece.
    ends: Four
    prizes: Four
    colours: tuple[Four, Four, Four, Four]  # Every piece's progress, clockwise from the mover's.


@inline
def random(asked: Question) -> int:
    pieces, starts = asked.seen.pieces, asked.starts
    first = holds(starts, progress_of(pieces, 0))
    second = first + holds(starts, progress_of(pieces, 1))
    third = second + holds(starts, progress_of(pieces, 2))
    drawn = below(asked.noise, third + holds(starts, progress_of(pieces, 3)))
    return (drawn >= first) + (drawn >= second) + (drawn >= third)


@inline
def end_and_prize(asked: Question, piece: int) -> tuple[int, int]:
    """Where a piece's move ends, and its prize: 40 plus the progress of each that it captures."""
    move = move_of(asked.flags, asked.state, asked.seen, asked.die, piece)
    first, second = move.first_capture, move.second_capture
    prize = where(first.happens, 40 + first.progress, 0)
    return move.end, prize + where(second.happens, 40 + second.progress, 0)


def _choices(asked: Question) -> Choices:
    ends, prizes = zip(*(end_and_prize(asked, piece) for piece in range(PIECES)), strict=True)
    state = asked.state
    a, b, c, d = (unpacked(pieces_of(state, state.colour + turns)) for turns in range(4))
    return Choices(pieces_on(asked.seen.pieces, asked.starts), ends, prizes, (a, b, c, d))


@inline
def _better(best: Small, asked: Choices, piece: int, score: Small) -> Small:
    """The best so far. Its last two bits hold the piece, so that ties go to the lowest number."""
    return where(asked.legal >> piece & 1, maximum(best, 4 * score + (3 - piece)), best)


@inline
def normal_choice(flags: int, asked: Choices) -> Small:
    best = asked.legal * 0
    for piece in range(PIECES):
        end = asked.ends[piece]
        enters = (asked.colours[0][piece] < START) & (end == START)
        kind = where(asked.prizes[piece], 3, where(end == HOME, 2, enters))
        best = _better(best, asked, piece, 64 * kind + end + 1)
    return 3 - (best & 3)


@inline
def _misses(flags: int, rival: Four, turns: int, progress: Small) -> Small:
    """The faces of its die with which another colour does not reach this square."""
    if not may_be_rival(flags, turns):
        return progress * 0 + 6
    there = as_counted_by(turns, progress)
    hits = count_under(rival, there) - count_under(rival, there - 6)
    return where(there <= TRACK_END, 6 - hits, 6)


@inline
def _risk(flags: int, others: _Others, progress: Small, is_safe: Small) -> Small:
    """The chance that a rival reaches this square with one roll, in 216ths."""
    left, opposite, right = others
    misses = _misses(flags, left, LEFT, progress) * _misses(flags, right, RIGHT, progress)
    misses *= _misses(flags, opposite, OPPOSITE, progress)
    return where(on_track(progress) > is_safe, _CERTAIN - misses, 0)


@inline
def _hard_score(flags: int, asked: Choices, others: _Others, piece: int) -> Small:
    own = asked.colours[0]
    p, q = own[piece], asked.ends[piece]  # Before and after, as in docs/rules.md.
    was_safe, is_safe = holds(protected_squares(flags), p), holds(protected_squares(flags), q)
    mates_left, mates_met = count_on(own, p) - 1, count_on(own, q)
    points = (
        45 * (p < START)
        + 30 * ((p <= TRACK_END) & (q > TRACK_END))
        + 15 * (q == HOME)
        - 15 * (p > TRACK_END)
        + 10 * is_safe
        - 6 * was_safe
        + 12 * ((mates_met == 1) & (q <= TRACK_END))
        - 12 * ((mates_left == 1) & on_track(p))
    )
    leaving = where(mates_left == 0, 40 + 3 * p, where(mates_left == 1, -30 - 2 * p, 0))
    arriving = where(mates_met == 0, -40 - 3 * q, 0)
    is_repelled = q < START
    tenths = 15 * asked.prizes[piece] + where(is_repelled, -600 - 15 * p, 10 * points + 2 * q)
    risks = as_32_bits(where(is_repelled, 0, leaving)) * _risk(flags, others, p, was_safe)
    risks += as_32_bits(arriving) * _risk(flags, others, q, is_safe)
    return _CERTAIN * as_32_bits(tenths) + 10 * risks


@inline
def hard_choice(flags: int, asked: Choices) -> Small:
    best = as_32_bits(asked.legal) * 0 - 2**30
    _, left, opposite, right = asked.colours
    others = track_squares(left), track_squares(opposite), track_squares(right)
    for piece in range(PIECES):
        if possibly(asked.legal >> piece & 1):
            best = _better(best, asked, piece, _hard_score(flags, asked, others, piece))
    return 3 - (best & 3)


@inline
def easy_choice(asked: Question, normals_piece: int) -> int:
    return where(asked.noise & 1, random(asked), normals_piece)


def normal(asked: Question) -> int:
    return normal_choice(asked.flags, _choices(asked))


def easy(asked: Question) -> int:
    return easy_choice(asked, normal(asked))


def hard(asked: Question) -> int:
    return hard_choice(asked.flags, _choices(asked))
