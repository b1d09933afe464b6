"""One roll in each of a block of games, with a game to each lane of a vector instruction.

The block keeps each field in an array of its own. The compiler vectorises a loop over such
arrays as long as its body only calculates, which is how `engine` is written.
Beware of `x == -1` beside `x + 1`: LLVM fuses the two into a carry, which does not vectorise.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ludo_env.compiled.dice import derive, nth_roll
from ludo_env.compiled.intrinsics import call, lowest_bit, on_stack
from ludo_env.compiled.jit import inline
from ludo_env.core.board import COLOURS, holds
from ludo_env.core.engine import (
    View,
    has_choice,
    landing,
    movable,
    pieces_on,
    play,
    survey,
    turns_to_rival,
)
from ludo_env.core.state import NO_PIECE, NOBODY, State, classic, half_for, player_of

LANE_COUNT = 128  # The block then fits the processor's fastest cache.
MAX_BOTS = 4

# A policy is one of these for a decision made in Python, or else says which bot makes it.
ASK_WHEN_MOVES_DIFFER, ASK_ALWAYS, FIRST_BOT = range(3)

_FIELDS = (
    *State._fields,
    *("die", "dice_key", "noise_key", "rolls"),
    *("red_yellow_rolls", "green_blue_rolls"),  # Shared as in `State`.
    *("captures_made", "captures_suffered", "policies"),  # 16 bits for each player.
    "answer",  # From Python, for the first roll.
    "piece",  # What the last roll moved.
    "legal",  # One bit per legal piece if the game waits for Python, else 0.
    "row",  # Which of the caller's games this is.
    *("pieces", "starts", "prey", "left", "opposite", "policy"),  # Of the roll in hand.
)
LANES = np.dtype([(name, np.int64, (LANE_COUNT,)) for name in _FIELDS])
new_lanes = on_stack(LANES)

_FIELD_BITS = 64 // len(COLOURS)


class Question(NamedTuple):
    """All that a simple bot knows: the board and 63 random bits, and never the dice to come."""

    pieces: int
    starts: int  # The squares that it can move from; there is at least one.
    die: int
    prey: int  # As in `View`.
    noise: int


@inline
def natural(bits: int) -> int:
    """The same bits, which the compiler then knows are not negative: AVX2 shifts those sooner."""
    return bits & (2**63 - 1)


@inline
def state_in(lanes: Any, lane: int) -> State:
    return State(
        natural(lanes.red_yellow[lane]),
        natural(lanes.green_blue[lane]),
        lanes.colour[lane],
        lanes.sixes[lane],
        lanes.last_moved[lane],
        lanes.winner[lane],
    )


@inline
def put_state(lanes: Any, lane: int, state: State) -> None:
    lanes.red_yellow[lane], lanes.green_blue[lane] = state.red_yellow, state.green_blue
    lanes.colour[lane], lanes.sixes[lane] = state.colour, state.sixes
    lanes.last_moved[lane], lanes.winner[lane] = state.last_moved, state.winner


@inline
def for_player(value: int, player: int) -> int:
    """A value in a player's part of a field that all share."""
    return value << (_FIELD_BITS * player)


@inline
def of_player(field: int, player: int) -> int:
    return (field >> (_FIELD_BITS * player)) & ((1 << _FIELD_BITS) - 1)


@inline
def find_moves(flags: int, lanes: Any, count: int) -> int:
    """Work out what each mover may do. Returns a bit for each policy with pieces to pick from."""
    deciding = 0
    for lane in range(count):
        state, answer = state_in(lanes, lane), lanes.answer[lane]
        view = survey(flags, state, state.colour)
        starts = movable(flags, state, view, lanes.die[lane])
        legal = pieces_on(view.pieces, starts)
        policy = of_player(natural(lanes.policies[lane]), player_of(flags, state.colour))
        is_open = (answer == NO_PIECE) & (legal != 0)
        asks = (policy == ASK_ALWAYS) | ((policy == ASK_WHEN_MOVES_DIFFER) & has_choice(starts))
        lanes.legal[lane] = legal if is_open & asks else 0
        lanes.policy[lane] = policy if is_open else NOBODY
        lanes.piece[lane] = lowest_bit(legal) if is_open else answer
        lanes.answer[lane] = NO_PIECE
        lanes.pieces[lane], lanes.starts[lane], lanes.prey[lane] = view.pieces, starts, view.prey
        lanes.left[lane], lanes.opposite[lane] = view.left, view.opposite
        deciding |= (legal & (legal - 1) != 0) << policy
    return deciding


@inline
def _question(lanes: Any, lane: int) -> Question:
    return Question(
        natural(lanes.pieces[lane]),
        natural(lanes.starts[lane]),
        lanes.die[lane],
        natural(lanes.prey[lane]),
        derive(lanes.noise_key[lane], lanes.rolls[lane]),
    )


def answering(choose: Callable[[Question], int]) -> Callable[[Any, int, int], None]:
    """A simple `inline` bot as a loop over the lanes whose mover has its policy."""

    @inline
    def answer(lanes: Any, count: int, policy: int) -> None:
        for lane in range(count):
            piece, other = choose(_question(lanes, lane)), lanes.piece[lane]
            lanes.piece[lane] = piece if lanes.policy[lane] == policy else other

    return answer


@inline
def _blend(mask: int, a: State, b: State) -> State:
    """`a` under a mask of ones, else `b`. An `if` would become masked stores, which are slow."""
    return State(
        a.red_yellow & mask | b.red_yellow & ~mask,
        a.green_blue & mask | b.green_blue & ~mask,
        a.colour & mask | b.colour & ~mask,
        a.sixes & mask | b.sixes & ~mask,
        a.last_moved & mask | b.last_moved & ~mask,
        a.winner & mask | b.winner & ~mask,
    )


@inline
def _play_move(flags: int, lanes: Any, lane: int, piece: int, plays: int) -> bool:
    """Return whether it ends the game. With `plays` at 0, the game stays as it is."""
    state, die = state_in(lanes, lane), lanes.die[lane]
    pieces, prey = natural(lanes.pieces[lane]), natural(lanes.prey[lane])
    left, opposite = natural(lanes.left[lane]), natural(lanes.opposite[lane])
    view = View(pieces, 0, left, opposite, 0, 0, 0, 0, prey)  # All that `play` reads.
    after, end = play(flags, state, view, die, piece), landing(view, die, piece)
    victim = player_of(flags, (state.colour + turns_to_rival(left, opposite, end)) & 3)
    put_state(lanes, lane, _blend(-plays, after, state))
    captures, mover = holds(prey, end) & plays, player_of(flags, state.colour)
    lanes.captures_made[lane] += for_player(captures, mover)
    lanes.captures_suffered[lane] += for_player(captures, victim)
    one_more, odd = plays << (16 * (state.colour & 2)), -(state.colour & 1)
    lanes.red_yellow_rolls[lane] = red_yellow = lanes.red_yellow_rolls[lane] + (one_more & ~odd)
    lanes.green_blue_rolls[lane] = green_blue = lanes.green_blue_rolls[lane] + (one_more & odd)
    lanes.rolls[lane] += plays
    rolled = half_for(natural(red_yellow), natural(green_blue), after.colour)
    lanes.die[lane] ^= (nth_roll(lanes.dice_key[lane], after.colour, rolled) ^ die) & -plays
    return after.winner != NOBODY


@inline
def roll(lanes: Any, count: int, flags: int, a: int, b: int, c: int, d: int) -> int:
    """Play a roll in each lane that needs no answer from Python. The letters are bots, or 0.

    Returns how many games have ended or wait. Kernels call it by address, so it compiles once.
    """
    deciding = find_moves(flags, lanes, count)
    for index, bot in enumerate((a, b, c, d)):
        if deciding >> (FIRST_BOT + index) & 1:
            call(bot, (lanes, count, FIRST_BOT + index))
    stopped = 0
    for lane in range(count):
        waits = lanes.legal[lane] != 0
        stopped += waits | _play_move(flags, lanes, lane, lanes.piece[lane], 0 if waits else 1)
    return stopped


@inline
def roll_alone(lanes: Any, flags: int, a: int, b: int, c: int, d: int) -> int:
    """Play the first lane until its game ends or waits. With one game, branches save time."""
    while True:
        deciding = find_moves(flags, lanes, 1)
        if lanes.legal[0]:
            return 1
        if lanes.piece[0] == NO_PIECE:
            _play_move(flags, lanes, 0, NO_PIECE, 1)
            continue
        policy = lanes.policy[0]
        if deciding and policy >= FIRST_BOT:
            call((a, b, c, d)[policy - FIRST_BOT], (lanes, np.int64(1), policy))
        if _play_move(flags, lanes, 0, lanes.piece[0] & 3, 1):
            return 1


# The same under the default rules, so that the compiler can drop every house rule.
def roll_classic(lanes: Any, count: int, flags: int, a: int, b: int, c: int, d: int) -> int:
    return roll(lanes, count, classic(flags), a, b, c, d)


def roll_classic_alone(lanes: Any, flags: int, a: int, b: int, c: int, d: int) -> int:
    return roll_alone(lanes, classic(flags), a, b, c, d)
