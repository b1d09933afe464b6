"""The four scripted bots. They are the project's yardstick: never retune them.

Each is written to vectorise: Hard answers `Choices`, and the others a `Question`.
docs/rules.md gives them as formulas.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ludo_env.agent import CompiledAgent, require_move, require_moves
from ludo_env.batch import PositionBatch
from ludo_env.compiled.choices import Choices, weighing
from ludo_env.compiled.dice import below, key_from_seed
from ludo_env.compiled.intrinsics import call, highest_bit
from ludo_env.compiled.jit import address_of, inline, kernel
from ludo_env.compiled.lanes import (
    FIRST_BOT,
    LANE_COUNT,
    LANES,
    Question,
    answering,
    find_moves,
    new_lanes,
    put_state,
)
from ludo_env.compiled.pieces import (
    NOWHERE,
    Four,
    count_on,
    count_under,
    is_safe,
    on_track,
)
from ludo_env.compiled.vectors import Vector, in_any_lane, where, widened
from ludo_env.core.board import (
    HOME,
    LEFT,
    OPPOSITE,
    PIECES,
    RIGHT,
    START,
    TRACK,
    TRACK_END,
    YARD,
    as_counted_by,
    bit,
    holds,
)
from ludo_env.core.engine import destination, first_piece_on
from ludo_env.core.state import NO_PIECE, load, progress_of
from ludo_env.position import Position, to_states
from ludo_env.rules import Rules, pack

CERTAIN = 216  # Hard's risks are whole numbers of 216ths, and its scores of 2,160ths of a point.


@inline
def _random_move(asked: Question) -> int:
    first = holds(asked.starts, progress_of(asked.pieces, 0))
    second = first + holds(asked.starts, progress_of(asked.pieces, 1))
    third = second + holds(asked.starts, progress_of(asked.pieces, 2))
    drawn = below(asked.noise, third + holds(asked.starts, progress_of(asked.pieces, 3)))
    return (drawn >= first) + (drawn >= second) + (drawn >= third)


@inline
def _normal_move(asked: Question) -> int:
    captures = asked.starts & TRACK & asked.prey >> asked.die
    reaching_home = asked.starts & -bit(HOME - asked.die)
    if captures:
        best = 1 << highest_bit(captures)
    elif reaching_home:
        best = reaching_home
    elif holds(asked.starts, YARD):
        best = bit(YARD)
    else:
        best = 1 << highest_bit(asked.starts | 1)
    return first_piece_on(asked.pieces, best)


@inline
def _easy_move(asked: Question) -> int:
    return _random_move(asked) if asked.noise & 1 else _normal_move(asked)


@inline
def _misses(rival: Four, turns: int, progress: Vector) -> Vector:
    """The faces of its die with which a rival colour does not reach this square."""
    if not in_any_lane(min(min(rival[0], rival[1]), min(rival[2], rival[3])) != NOWHERE):
        return progress * 0 + 6
    there = as_counted_by(turns, progress)
    hits = count_under(rival, there) - count_under(rival, there - 6)
    return where(there <= TRACK_END, 6 - hits, 6)


@inline
def _risk(asked: Choices, progress: Vector) -> Vector:
    is_exposed = on_track(progress) > is_safe(progress)
    if not in_any_lane(is_exposed):
        return progress * 0
    misses = _misses(asked.left, LEFT, progress) * _misses(asked.right, RIGHT, progress)
    misses *= _misses(asked.opposite, OPPOSITE, progress)
    return where(is_exposed, CERTAIN - misses, 0)


@inline
def _victim(rival: Four, turns: int, progress: Vector) -> Vector:
    """How far a rival colour's piece on this square has come, or 0 if there is none."""
    there = as_counted_by(turns, progress)
    return where(count_on(rival, there), there, 0)


@inline
def _hard_score(asked: Choices, piece: int) -> Vector:
    p = asked.pieces[piece]
    q = destination(p, asked.die)
    mates_left, mates_met = count_on(asked.pieces, p) - 1, count_on(asked.pieces, q)
    points = (
        45 * (p < START)
        + 30 * ((p <= TRACK_END) & (q > TRACK_END))
        + 15 * (q == HOME)
        - 15 * (p > TRACK_END)
        + 10 * (on_track(q) & is_safe(q))
        - 6 * (on_track(p) & is_safe(p))
        + 12 * ((mates_met == 1) & (q <= TRACK_END))
        - 12 * ((mates_left == 1) & on_track(p))
    )
    tenths = 10 * points + 2 * q
    captures = asked.capturing >> piece & 1
    if in_any_lane(captures):
        victim = _victim(asked.left, LEFT, q) + _victim(asked.opposite, OPPOSITE, q)
        tenths += where(captures, 600 + 15 * (victim + _victim(asked.right, RIGHT, q)), 0)
    leaving = where(mates_left == 0, 40 + 3 * p, where(mates_left == 1, -30 - 2 * p, 0))
    arriving = where(mates_met == 0, -40 - 3 * q, 0)
    risks = widened(leaving) * _risk(asked, p) + widened(arriving) * _risk(asked, q)
    return CERTAIN * widened(tenths) + 10 * risks


@inline
def _hard_move(asked: Choices) -> Vector:
    best = widened(asked.die) * 0 - 2**30
    for piece in range(PIECES):
        is_legal = asked.legal >> piece & 1
        if in_any_lane(is_legal):
            # The piece is in a rank's lowest bits, so that ties go to the lowest.
            rank = PIECES * _hard_score(asked, piece) + (PIECES - 1 - piece)
            best = where(is_legal, max(best, rank), best)
    return PIECES - 1 - (best & 3)


def _bot(name: str, answer: Callable[[Any, int, int], None]) -> Callable[[Any, int, int], int]:
    def bot(lanes: Any, count: int, policy: int) -> int:
        answer(lanes, count, policy)
        return 0

    bot.__qualname__ = name  # The kernel cache tells functions apart by name.
    return bot


_ANSWERS = {
    "random": answering(_random_move),
    "easy": answering(_easy_move),
    "normal": answering(_normal_move),
    "hard": weighing(_hard_move),
}
BOTS = {name: _bot(name, answer) for name, answer in _ANSWERS.items()}


@kernel
def _choose_all(
    bot: int,
    flags: int,
    states: np.ndarray,
    dice: np.ndarray,
    key: int,
    asked: int,
    out: np.ndarray,
) -> None:
    lanes = new_lanes()
    for first in range(0, len(states), LANE_COUNT):
        count = min(len(states) - first, LANE_COUNT)
        for lane in range(count):
            put_state(lanes, lane, load(states[first + lane]))
            lanes.die[lane], lanes.answer[lane] = dice[first + lane], NO_PIECE
            lanes.noise_key[lane], lanes.rolls[lane] = key, asked + first + lane + 1
            lanes.policies[lane] = FIRST_BOT * 0x0001_0001_0001_0001  # For every player.
        find_moves(flags, lanes, count)
        call(bot, (lanes, count, np.int64(FIRST_BOT)))
        for lane in range(count):
            out[first + lane] = lanes.piece[lane]


class ScriptedBot(CompiledAgent):
    """The seed drives `choose`. In an environment or a benchmark, the game's seed does."""

    def __init__(self, name: str, seed: int | None = None) -> None:
        self.name = name
        self._key = key_from_seed(seed)
        self._choices = 0

    @property
    def address(self) -> int:
        return address_of(BOTS[self.name], LANES)

    def choose(self, position: Position, die: int) -> int:
        require_move(position, die)
        return int(
            self.pieces_for(position.rules, to_states([position]), np.array([die], np.int8))[0]
        )

    def choose_many(self, positions: PositionBatch, dice: ArrayLike) -> np.ndarray:
        """The pieces that `choose` would give, row after row."""
        return self.pieces_for(*require_moves(positions, dice))

    def pieces_for(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        pieces = np.empty(len(states), np.int64)
        _choose_all(self.address, pack(rules), states, dice, self._key, self._choices, pieces)
        self._choices += len(states)
        return pieces
