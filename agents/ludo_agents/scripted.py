"""The four scripted bots. They are the project's yardstick: never retune them.

Each answers a `Question` with a piece, and is written to vectorise as the engine is.
docs/rules.md gives them as formulas.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ludo_env.agent import CompiledAgent, require_move, require_moves
from ludo_env.batch import PositionBatch
from ludo_env.core.board import (
    HOME,
    LEFT,
    OPPOSITE,
    PIECES,
    RIGHT,
    SAFE,
    START,
    TRACK,
    TRACK_END,
    YARD,
    as_counted_by,
    bit,
    gaps_behind,
    holds,
)
from ludo_env.core.dice import below, key_from_seed
from ludo_env.core.engine import destination, first_piece_on, turns_to_rival
from ludo_env.core.intrinsics import call, count_bits, highest_bit
from ludo_env.core.jit import address_of, inline, kernel
from ludo_env.core.lanes import (
    FIRST_BOT,
    LANE_COUNT,
    LANES,
    Question,
    answering,
    find_moves,
    new_lanes,
    put_state,
)
from ludo_env.core.state import NO_PIECE, count_at, load, progress_of
from ludo_env.position import Position, to_states
from ludo_env.rules import Rules, pack

# Hard's terms are whole numbers of this unit, and its risks are whole numbers of 216ths.
POINT = 2160
CERTAIN = 216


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
def _misses(rival: int, turns: int, progress: int) -> int:
    """The faces of its die with which a rival colour does not reach this square."""
    there = as_counted_by(turns, progress)
    return 6 - count_bits(gaps_behind(rival, there, 6) if there <= TRACK_END else 0)


@inline
def _risk(asked: Question, progress: int) -> int:
    misses = _misses(asked.left, LEFT, progress) * _misses(asked.right, RIGHT, progress)
    misses *= _misses(asked.opposite, OPPOSITE, progress)
    return (CERTAIN - misses) * (POINT // CERTAIN) if holds(TRACK & ~SAFE, progress) else 0


@inline
def _hard_score(asked: Question, p: int) -> int:
    q = destination(p, asked.die)
    mates_left, mates_met = count_at(asked.pieces, p) - 1, count_at(asked.pieces, q)
    points = (
        45 * (p < START)
        + 30 * ((p <= TRACK_END) & (q > TRACK_END))
        + 15 * (q == HOME)
        - 15 * (p > TRACK_END)
        + 10 * (SAFE & bit(q) != 0)
        - 6 * (SAFE & bit(p) != 0)
        + 12 * ((mates_met == 1) & (q <= TRACK_END))
        - 12 * ((mates_left == 1) & (TRACK & bit(p) != 0))
    )
    victim = as_counted_by(turns_to_rival(asked.left, asked.opposite, q), q)
    capture = 60 * POINT + 3 * POINT // 2 * victim if holds(asked.prey, q) else 0
    leaving = 40 + 3 * p if mates_left == 0 else -(30 + 2 * p) if mates_left == 1 else 0
    arriving = -(40 + 3 * q) if mates_met == 0 else 0
    risks = leaving * _risk(asked, p) + arriving * _risk(asked, q)
    return POINT * points + capture + risks + POINT // 5 * q


@inline
def _hard_rank(asked: Question, piece: int) -> int:
    """The score, with the piece in its lowest bits so that ties go to the lowest."""
    start = progress_of(asked.pieces, piece)
    rank = PIECES * _hard_score(asked, start) + (PIECES - 1 - piece)
    return rank if holds(asked.starts, start) else -(2**62)


@inline
def _hard_move(asked: Question) -> int:
    ranks = _hard_rank(asked, 0), _hard_rank(asked, 1), _hard_rank(asked, 2), _hard_rank(asked, 3)
    return PIECES - 1 - (max(max(ranks[0], ranks[1]), max(ranks[2], ranks[3])) & 3)


def _bot(name: str, choose: Callable[[Question], int]) -> Callable[[Any, int, int], int]:
    answer = answering(choose, is_costly=choose is _hard_move)

    def bot(lanes: Any, count: int, policy: int) -> int:
        answer(lanes, count, policy)
        return 0

    bot.__qualname__ = name  # The kernel cache tells functions apart by name.
    return bot


_CHOICES = {"random": _random_move, "easy": _easy_move, "normal": _normal_move, "hard": _hard_move}
BOTS = {name: _bot(name, choose) for name, choose in _CHOICES.items()}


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
