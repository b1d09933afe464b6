"""The four scripted bots. They are the project's yardstick: never retune them.

Each is a function of the mover's packed pieces, the squares that it can move from, the die, the
three rival colours' squares and 63 random bits. docs/rules.md gives them as formulas.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ludo_env.agent import CompiledAgent, require_move, require_moves
from ludo_env.batch import PositionBatch
from ludo_env.core.board import (
    HOME,
    LEFT,
    ONE_ROLL_BEHIND,
    OPPOSITE,
    PIECES,
    RIGHT,
    SAFE_SQUARES,
    TRACK,
    TRACK_END,
    YARD,
    bit,
    holds,
    square_of,
)
from ludo_env.core.dice import below, derive, derive_key, key_from_seed
from ludo_env.core.engine import (
    destination,
    first_piece_on,
    has_choice,
    movable,
    pieces_on,
    survey,
    turns_to_rival,
)
from ludo_env.core.intrinsics import count_bits, highest_bit, lowest_bit
from ludo_env.core.jit import address_of, inline, kernel
from ludo_env.core.loop import compiled_choice
from ludo_env.core.state import State, count_at, load, progress_of
from ludo_env.position import Position, to_state
from ludo_env.rules import pack

# Hard's terms are whole numbers of this unit, and its risks are whole numbers of 216ths.
POINT = 2160
CERTAIN = 216

# `[set of pieces, n]`: the nth piece of the set.
_NTH_PIECE = np.array(
    [
        ([piece for piece in range(PIECES) if pieces >> piece & 1] + [0] * PIECES)[:PIECES]
        for pieces in range(1 << PIECES)
    ],
    dtype=np.int8,
)


@inline
def random_move(
    pieces: int, starts: int, die: int, prey: int, left: int, opposite: int, right: int, noise: int
) -> int:
    legal = pieces_on(pieces, starts)
    return _NTH_PIECE[legal, below(noise, count_bits(legal)) & 3]


@inline
def normal_move(
    pieces: int, starts: int, die: int, prey: int, left: int, opposite: int, right: int, noise: int
) -> int:
    captures = starts & TRACK & prey >> die
    reaching_home = starts & -bit(HOME - die)
    if captures:
        best = 1 << highest_bit(captures)
    elif reaching_home:
        best = reaching_home
    elif holds(starts, YARD):
        best = bit(YARD)
    else:
        best = 1 << highest_bit(starts)
    return first_piece_on(pieces, best)


@inline
def easy_move(
    pieces: int, starts: int, die: int, prey: int, left: int, opposite: int, right: int, noise: int
) -> int:
    if noise & 1:
        return random_move(pieces, starts, die, prey, left, opposite, right, noise)
    return normal_move(pieces, starts, die, prey, left, opposite, right, noise)


def _route_score(start: int, end: int) -> int:
    """The terms of Hard's score that depend on nothing but where a move starts and ends."""
    points = (
        45 * (start == YARD)
        + 30 * (start <= TRACK_END < end)
        + 15 * (end == HOME)
        - 15 * (start > TRACK_END)
        + 10 * (end in SAFE_SQUARES)
        - 6 * (start in SAFE_SQUARES)
    )
    return POINT * points + POINT // 5 * end


_ROUTE_SCORES = np.array(
    [[_route_score(p, destination(p, die)) for p in range(YARD, HOME + 1)] for die in range(7)],
    dtype=np.int32,
)


def _leaving(mates: int, p: int) -> tuple[int, int]:
    """Points for leaving this many mates behind: a fixed part, and a multiple of the risk."""
    if mates == 0:
        return 0, 40 + 3 * p
    return (-12, -(30 + 2 * p)) if mates == 1 and 0 <= p <= TRACK_END else (0, 0)


def _arriving(mates: int, q: int) -> tuple[int, int]:
    """The same, for joining this many mates."""
    if mates == 0:
        return 0, -(40 + 3 * q)
    return (12, 0) if mates == 1 and q <= TRACK_END else (0, 0)


def _tabulated(terms: Callable[[int, int], tuple[int, int]]) -> np.ndarray:
    points = [[terms(mates, p) for p in range(YARD, HOME + 1)] for mates in range(PIECES + 1)]
    return (np.array(points) * [POINT, POINT // CERTAIN]).astype(np.int32)


_LEAVING, _ARRIVING = _tabulated(_leaving), _tabulated(_arriving)


@inline
def _risk(progress: int, left: int, opposite: int, right: int) -> int:
    return CERTAIN - (
        (6 - count_bits(left & ONE_ROLL_BEHIND[LEFT, progress + 1]))
        * (6 - count_bits(opposite & ONE_ROLL_BEHIND[OPPOSITE, progress + 1]))
        * (6 - count_bits(right & ONE_ROLL_BEHIND[RIGHT, progress + 1]))
    )


@inline
def _hard_score(
    pieces: int, start: int, die: int, prey: int, left: int, opposite: int, right: int
) -> int:
    end = destination(start, die)
    score = _ROUTE_SCORES[die & 7, start + 1]
    if holds(prey, end):
        victim = square_of(-turns_to_rival(left, opposite, end), end)
        score += 60 * POINT + 3 * POINT // 2 * victim
    mates, risk = (count_at(pieces, start) - 1) & 3, _risk(start, left, opposite, right)
    score += _LEAVING[mates, start + 1, 0] + _LEAVING[mates, start + 1, 1] * risk
    mates, risk = count_at(pieces, end), _risk(end, left, opposite, right)
    return score + _ARRIVING[mates, end + 1, 0] + _ARRIVING[mates, end + 1, 1] * risk


@inline
def hard_move(
    pieces: int, starts: int, die: int, prey: int, left: int, opposite: int, right: int, noise: int
) -> int:
    legal = pieces_on(pieces, starts)
    if not has_choice(starts):
        return lowest_bit(legal)
    best = -(2**62)
    while legal:
        piece = lowest_bit(legal)
        legal &= legal - 1
        score = _hard_score(pieces, progress_of(pieces, piece), die, prey, left, opposite, right)
        best = max(best, PIECES * score + (PIECES - 1 - piece))  # Ties go to the lowest piece.
    return PIECES - 1 - best % PIECES


BOTS: dict[str, Callable[..., int]] = {
    "random": random_move,
    "easy": easy_move,
    "normal": normal_move,
    "hard": hard_move,
}


@kernel
def _choose(address: int, flags: int, state: State, die: int, noise: int) -> int:
    view = survey(flags, state, state.colour)
    return compiled_choice(address, view, movable(flags, state, view, die), die, noise)


@kernel
def _choose_many(
    address: int,
    flags: int,
    states: np.ndarray,
    dice: np.ndarray,
    key: int,
    choices: int,
    pieces: np.ndarray,
) -> None:
    for row in range(len(states)):
        state, die = load(states[row]), np.int64(dice[row])
        view, noise = survey(flags, state, state.colour), derive(key, choices + row + 1)
        pieces[row] = compiled_choice(address, view, movable(flags, state, view, die), die, noise)


class ScriptedBot(CompiledAgent):
    """The seed drives `choose`. In an environment or a benchmark, the game's seed does."""

    def __init__(self, name: str, seed: int | None = None) -> None:
        self.name = name
        self._key = key_from_seed(seed)
        self._choices = 0

    @property
    def address(self) -> int:
        return address_of(BOTS[self.name])

    def choose(self, position: Position, die: int) -> int:
        require_move(position, die)
        self._choices += 1
        noise = derive_key(self._key, self._choices)
        return _choose(self.address, pack(position.rules), to_state(position), int(die), noise)

    def choose_many(self, positions: PositionBatch, dice: ArrayLike) -> np.ndarray:
        """The pieces that `choose` would give, row after row."""
        rules, states, dice = require_moves(positions, dice)
        pieces = np.empty(len(states), np.int64)
        _choose_many(self.address, pack(rules), states, dice, self._key, self._choices, pieces)
        self._choices += len(states)
        return pieces
