"""One roll in each of a block of games, with a game to each lane of a vector instruction.

The block keeps each field in an array of its own. The compiler vectorises a loop over such
arrays as long as its body only calculates, which is how `core` is written.
Beware of `x == -1` beside `x + 1`: LLVM fuses the two into a carry, which does not vectorise.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ludo_env.compiled.dice import nth_roll
from ludo_env.compiled.intrinsics import array_at, call, on_stack
from ludo_env.compiled.jit import as_int
from ludo_env.compiled.records import blend, reader, state_in, write
from ludo_env.core.arithmetic import inline, lowest_bit
from ludo_env.core.board import COLOUR_COUNT
from ludo_env.core.engine import has_choice, movable, move_of
from ludo_env.core.flags import GLOBES, REPEL, STAR_JUMPS, player_of
from ludo_env.core.state import NO_PIECE, NOBODY, State, pieces_of, plus
from ludo_env.core.view import View, pieces_on, survey

LANE_COUNT = 128  # The block then fits the processor's fastest cache.

# A decider is who picks for a player: Python, nobody, or one of the compiled agents ("bots").
ASK_WHEN_MOVES_DIFFER, ASK_ALWAYS, NOT_ASKED, FIRST_BOT = range(4)


class Counts(NamedTuple):
    """What a game holds beside its position."""

    dice_key: int
    noise_key: int  # The bots' randomness.
    rolls: int  # Played so far.
    red_yellow_rolls: int  # Each colour's, packed as a `Board` packs pieces.
    green_blue_rolls: int
    captures_made: int  # These three by player: see `of_player`.
    captures_suffered: int
    repelled: int  # Its own moves that ended in its yard, which count as no capture.


_FIELDS = (
    *State._fields,
    *Counts._fields,
    "die",
    "deciders",  # By player.
    "answer",  # From Python, for the first roll.
    "piece",  # What the last roll moved.
    "legal",  # One bit per legal piece if the game waits for Python, else 0.
    "row",  # Which of the caller's games this is.
    *View._fields,  # Of the roll in hand, as are the last two.
    "starts",  # What is `movable`.
    "decider",  # Who is to pick among those, or NOBODY.
)
LANES = np.dtype([(name, np.int64, (LANE_COUNT,)) for name in _FIELDS])
new_lanes = on_stack(LANES)
counts_in, view_in = reader(Counts), reader(View)

_PLAYER_BITS = 64 // COLOUR_COUNT


@inline
def for_player(value: int, player: int) -> int:
    """A value in a player's part of a field that all share."""
    return value << (_PLAYER_BITS * player)


@inline
def for_every_player(value: int) -> int:
    return value * 0x0001_0001_0001_0001


@inline
def of_player(field: int, player: int) -> int:
    return ((field & (2**63 - 1)) >> (_PLAYER_BITS * player)) & ((1 << _PLAYER_BITS) - 1)


@inline
def find_moves(flags: int, lanes: np.record, count: int) -> int:
    """Work out what each mover may do. Returns bit `decider % 64` of each that has to pick."""
    deciding = 0
    for lane in range(count):
        state, answer = state_in(lanes, lane), lanes.answer[lane]
        view = survey(flags, state, state.colour)
        starts = movable(flags, state, view, lanes.die[lane])
        legal = pieces_on(view.pieces, starts)
        decider = of_player(lanes.deciders[lane], player_of(flags, state.colour))
        is_open = (answer == NO_PIECE) & (legal != 0)
        asks = (decider == ASK_ALWAYS) | ((decider == ASK_WHEN_MOVES_DIFFER) & has_choice(starts))
        lanes.legal[lane] = legal if is_open & asks else 0
        lanes.decider[lane] = decider if is_open else NOBODY
        lanes.piece[lane] = lowest_bit(legal) if is_open else answer
        lanes.answer[lane], lanes.starts[lane] = NO_PIECE, starts
        write(lanes, lane, view)
        deciding |= (legal & (legal - 1) != 0) << (decider & 63)
    return deciding


@inline
def _play_move(flags: int, lanes: np.record, lane: int, piece: int, plays: int) -> bool:
    """Return whether it ends the game. With `plays` at 0, the game stays as it is."""
    state, counts, die = state_in(lanes, lane), counts_in(lanes, lane), lanes.die[lane]
    move, mover = move_of(flags, state, view_in(lanes, lane), die, piece), state.colour
    write(lanes, lane, blend(-plays, move.after, state))

    first, second = move.first_capture, move.second_capture
    captures = first.happens & plays
    suffered = for_player(captures, player_of(flags, first.colour))
    if flags & STAR_JUMPS:
        captures += second.happens & plays
        suffered += for_player(second.happens & plays, player_of(flags, second.colour))
    lanes.captures_made[lane] += for_player(captures, player_of(flags, mover))
    lanes.captures_suffered[lane] += suffered
    if flags & (REPEL | GLOBES):
        lanes.repelled[lane] += for_player(move.repelled & plays, player_of(flags, mover))

    rolls = plus((counts.red_yellow_rolls, counts.green_blue_rolls), mover, plays)
    lanes.red_yellow_rolls[lane], lanes.green_blue_rolls[lane] = rolls
    lanes.rolls[lane] += plays
    rolled = nth_roll(counts.dice_key, move.after.colour, pieces_of(rolls, move.after.colour))
    lanes.die[lane] ^= (rolled ^ die) & -plays
    return move.after.winner != NOBODY


@inline
def _ask_bot(flags: int, lanes: np.record, count: int, bots: int, decider: int) -> None:
    """At the address `bots` is how many there are, and then each one's function and memory."""
    bot = array_at(bots + 8 + 16 * (decider - FIRST_BOT), (2,), np.int64)
    call(bot[0], (lanes, count, flags, decider, bot[1]))


@inline
def roll(lanes: np.record, count: int, flags: int, bots: int) -> int:
    """Play a roll in each lane that needs no answer from Python.

    Returns how many games have ended or wait. Kernels call it by address, so it compiles once.
    """
    deciding, bot_count = find_moves(flags, lanes, count), array_at(bots, (1,), np.int64)[0]
    for decider in range(FIRST_BOT, FIRST_BOT + bot_count):
        if deciding >> (decider & 63) & 1:
            _ask_bot(flags, lanes, count, bots, decider)
    stopped = 0
    for lane in range(count):
        waits = lanes.legal[lane] != 0
        stopped += waits | _play_move(flags, lanes, lane, lanes.piece[lane], 0 if waits else 1)
    return stopped


@inline
def roll_alone(lanes: np.record, flags: int, bots: int) -> int:
    """Play the first lane until its game ends or waits. With one game, branches save time."""
    zero, one = as_int(0), as_int(1)  # numba would compile each call anew for a literal.
    while True:
        deciding = find_moves(flags, lanes, one)
        if lanes.legal[0]:
            return 1
        if lanes.piece[0] == NO_PIECE:
            _play_move(flags, lanes, zero, as_int(NO_PIECE), one)
            continue
        if deciding and lanes.decider[0] >= FIRST_BOT:
            _ask_bot(flags, lanes, one, bots, lanes.decider[0])
        if _play_move(flags, lanes, zero, lanes.piece[0] & 3, one):
            return 1


def specialised(known: int, values: int) -> tuple[Callable[..., int], Callable[..., int]]:
    """`roll` and `roll_alone` for rules whose `known` flags have these values.

    The compiler then drops all the work that those rules do not need.
    """

    def many(lanes: np.record, count: int, flags: int, bots: int) -> int:
        return roll(lanes, count, flags & ~known | values, bots)

    def alone(lanes: np.record, flags: int, bots: int) -> int:
        return roll_alone(lanes, flags & ~known | values, bots)

    for function in (many, alone):  # The kernel cache tells functions apart by name.
        function.__qualname__ = f"roll_{function.__name__}_{known:x}_{values:x}"
    return many, alone
