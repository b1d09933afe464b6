"""Many games at once: the compiled loop under the environments and the benchmarks.

`advance` plays an array of LIVE_GAMEs, with compiled bots inside, until each game ends or needs a
decision from Python. A live game has its next die already rolled.

While a game is played it is copied into one lane of a LANES record, which keeps each field in an
array of its own. The compiler vectorises a loop over such arrays as long as its body only
calculates, which is how `core` is written. A game that stops gives its lane to the next.

Beware of `x == -1` beside `x + 1`: LLVM fuses the two into a carry, which does not vectorise.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ludo_env.compiled.dice import DICE, FIRST_PLAYER, NOISE, derive, nth_roll
from ludo_env.compiled.jit import address_of, kernel, light
from ludo_env.compiled.records import (
    STATE,
    array_at,
    blend,
    call,
    load,
    on_stack,
    reader,
    state_in,
    store,
    write,
)
from ludo_env.core.arithmetic import inline, lowest_bit, subroutine
from ludo_env.core.board import COLOUR_COUNT
from ludo_env.core.engine import View, has_choice, movable, move_of, pieces_on, survey
from ludo_env.core.flags import COSTLY, GLOBES, PLAYERS, REPEL, STAR_JUMPS, drawn_colour, player_of
from ludo_env.core.state import NO_PIECE, NOBODY, State, begin_turn, pieces_of, plus
from ludo_env.rules import Rules, pack

LANE_COUNT = 128  # A LANES record then fits the processor's fastest cache.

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
"""The games in play: an array for each field, with a game in each lane."""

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
    """A player's part of such a field."""
    return ((field & (2**63 - 1)) >> (_PLAYER_BITS * player)) & ((1 << _PLAYER_BITS) - 1)


@inline
def find_moves(flags: int, lanes: np.record, count: int) -> int:
    """Work out what each mover may do. Returns bit `decider % 64` of each that has to pick."""
    deciding = 0
    for lane in range(count):
        state = state_in(lanes, lane)
        answer = lanes.answer[lane]
        view = survey(flags, state, state.colour)
        starts = movable(flags, state, view, lanes.die[lane])
        legal = pieces_on(view.pieces, starts)
        decider = of_player(lanes.deciders[lane], player_of(flags, state.colour))
        is_open = (answer == NO_PIECE) & (legal != 0)
        asks = (decider == ASK_ALWAYS) | ((decider == ASK_WHEN_MOVES_DIFFER) & has_choice(starts))
        lanes.legal[lane] = legal if is_open & asks else 0
        lanes.decider[lane] = decider if is_open else NOBODY
        lanes.piece[lane] = lowest_bit(legal) if is_open else answer
        lanes.answer[lane] = NO_PIECE
        lanes.starts[lane] = starts
        write(lanes, lane, view)
        deciding |= (legal & (legal - 1) != 0) << (decider & 63)
    return deciding


@inline
def _play_move(flags: int, lanes: np.record, lane: int, piece: int, plays: int) -> bool:
    """Return whether it ends the game. With `plays` at 0, the game stays as it is."""
    state = state_in(lanes, lane)
    counts = counts_in(lanes, lane)
    die = lanes.die[lane]
    mover = state.colour
    move = move_of(flags, state, view_in(lanes, lane), die, piece)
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
    deciding = find_moves(flags, lanes, count)
    bot_count = array_at(bots, (1,), np.int64)[0]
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
    while True:
        deciding = find_moves(flags, lanes, 1)
        if lanes.legal[0]:
            return 1
        if lanes.piece[0] == NO_PIECE:
            _play_move(flags, lanes, 0, NO_PIECE, 1)
            continue
        if deciding and lanes.decider[0] >= FIRST_BOT:
            _ask_bot(flags, lanes, 1, bots, lanes.decider[0])
        if _play_move(flags, lanes, 0, lanes.piece[0] & 3, 1):
            return 1


def specialised(known: int, values: int) -> tuple[Callable[..., int], Callable[..., int]]:
    """`roll` and `roll_alone` for rules whose `known` flags have these values.

    The compiler then drops all the work that those rules do not need.
    """

    @light
    def roll_many(lanes: np.record, count: int, flags: int, bots: int) -> int:
        return roll(lanes, count, flags & ~known | values, bots)

    @light
    def roll_one(lanes: np.record, flags: int, bots: int) -> int:
        return roll_alone(lanes, flags & ~known | values, bots)

    for function in (roll_many, roll_one):  # Machine code is linked by name.
        function.__qualname__ = f"{function.__name__}_{known:x}_{values:x}"
    return roll_many, roll_one


LIVE_GAME = np.dtype(
    [
        ("state", STATE),
        *((name, np.int64) for name in Counts._fields),
        ("lineup", np.int16, (COLOUR_COUNT,)),  # Each player's agent, by its number.
        ("die", np.int8),  # The roll that waits to be played; 0 once the game is over.
        ("legal", np.int8),  # One bit per legal piece while a decision waits, else 0.
        ("answer", np.int8),  # A legal piece for the decision that waits, or NO_PIECE.
        ("last_piece", np.int8),  # What the previous roll moved, when played one at a time.
    ],
    align=True,
)

ROLL, ROLL_ALONE, BOTS, FIRST_AGENT = range(4)
"""An array of deciders: the addresses of `roll`, `roll_alone` and the bots, then each agent's."""

_JUST_ENTERED = -1  # In place of a lane's legal pieces, until its first roll.
_VECTOR = 8  # Lanes in the widest instruction.


@inline
def with_random_first(flags: int, start: State, game_key: int) -> State:
    """The start with its first colour drawn, as `Game` draws it."""
    return begin_turn(start, drawn_colour(flags, derive(game_key, FIRST_PLAYER)))


@subroutine
def deal(game: np.record, start: State, game_key: int) -> None:
    """Start a game, with the dice that `Game` gives this key. The lineup is left as it is."""
    store(game.state, start)
    write(game, 0, Counts(derive(game_key, DICE), derive(game_key, NOISE), 0, 0, 0, 0, 0, 0))
    game.die = nth_roll(game.dice_key, start.colour, 0)
    game.legal = 0
    game.answer = game.last_piece = NO_PIECE


@inline
def captures_of(game: np.record, player: int) -> tuple[int, int]:
    """How many the player has made, and suffered."""
    return of_player(game.captures_made, player), of_player(game.captures_suffered, player)


@inline
def enter(lanes: np.record, lane: int, games: np.ndarray, row: int, deciders: np.ndarray) -> None:
    """Copy a game into a lane."""
    game = games[row]
    seated = 0
    write(lanes, lane, load(game.state))
    write(lanes, lane, counts_in(game, 0))
    for player in range(COLOUR_COUNT):
        seated |= for_player(deciders[np.uint64(FIRST_AGENT + game.lineup[player])], player)
    lanes.row[lane] = row
    lanes.deciders[lane] = seated
    lanes.legal[lane] = _JUST_ENTERED
    lanes.die[lane] = game.die
    lanes.answer[lane] = game.answer


@inline
def leave(lanes: np.record, lane: int, games: np.ndarray) -> None:
    """Copy a lane back to its game."""
    game = games[np.uint64(lanes.row[lane])]  # An unsigned index needs no check for negatives.
    store(game.state, state_in(lanes, lane))
    write(game, 0, counts_in(lanes, lane))
    game.die = lanes.die[lane] if lanes.winner[lane] == NOBODY else 0
    game.legal = lanes.legal[lane]
    game.answer = NO_PIECE
    game.last_piece = lanes.piece[lane]
    lanes.deciders[lane] = for_every_player(NOT_ASKED)  # An empty lane may play on, unread.


@inline
def roll_lanes(flags: int, lanes: np.record, count: int, deciders: np.ndarray) -> int:
    return call(deciders[ROLL], (lanes, count, flags, deciders[BOTS]))


@inline
def _next_to_play(games: np.ndarray, row: int) -> int:
    while row < len(games):
        game = games[row]
        if game.state.winner == NOBODY and (game.legal == 0 or game.answer != NO_PIECE):
            break
        row += 1
    return row


@subroutine
def advance(flags: int, games: np.ndarray, deciders: np.ndarray, one_roll: bool) -> None:
    """Play each game until it ends or waits for an answer, or else for one roll at most."""
    lanes = new_lanes()
    count = 0  # The games in play, which fill the first lanes.
    waiting = _next_to_play(games, 0)  # The next game that needs a lane.
    while count < LANE_COUNT and waiting < len(games):
        enter(lanes, count, games, waiting, deciders)
        count += 1
        waiting = _next_to_play(games, waiting + 1)
    filled = count
    while count:
        # A whole vector is quicker than part of one, and what spare lanes play is never read.
        width = min(-(-count // _VECTOR) * _VECTOR, filled) if count > 2 else count
        if count == 1 and not one_roll:
            call(deciders[ROLL_ALONE], (lanes, flags, deciders[BOTS]))
        elif not roll_lanes(flags, lanes, width, deciders) and not one_roll:
            continue
        for lane in range(count - 1, -1, -1):
            if not one_roll and (lanes.legal[lane] == 0) & (lanes.winner[lane] == NOBODY):
                continue
            leave(lanes, lane, games)
            if waiting < len(games):
                row = waiting
                waiting = _next_to_play(games, waiting + 1)
            else:  # Close the gap with the last game in play.
                count -= 1
                if lane == count:
                    continue
                row = lanes.row[count]
                if lanes.legal[count] != _JUST_ENTERED:
                    leave(lanes, count, games)
            enter(lanes, lane, games, row, deciders)


@kernel
@light
def deal_all(games: np.ndarray, starts: np.ndarray, game_keys: np.ndarray) -> None:
    for index in range(len(games)):
        deal(games[index], load(starts[index]), game_keys[index])


@kernel
@light
def advance_all(flags: int, games: np.ndarray, deciders: np.ndarray, one_roll: bool) -> None:
    advance(flags, games, deciders, one_roll)


_ALL_BUT_PLAYERS = (2**48 - 1) & ~PLAYERS
ROLLS = {
    "classic": (_ALL_BUT_PLAYERS, pack(Rules()) & ~PLAYERS),
    "danish": (_ALL_BUT_PLAYERS, pack(Rules.preset("danish")) & ~PLAYERS),
    "plain": (COSTLY, 0),
    "any": (0, 0),
}
"""The flags that each version of the roll takes as known, and their values. Fastest first."""


class Bot(NamedTuple):
    """An agent as the compiled loop calls it. Addresses hold for this process only.

    `function`, from `address_of(..., LANES)`, takes `(lanes, count, flags, decider, memory)`. It
    sets `lanes.piece` in each of the first `count` lanes whose `lanes.decider` is `decider`, and
    many threads may run it at once.
    """

    function: int
    memory: int = 0  # The address of whatever else it reads, which its agent keeps alive.


@functools.cache
def _rolls(known: int, values: int) -> list[int]:
    return [address_of(function, LANES) for function in specialised(known, values)]


def pack_deciders(flags: int, agents: Sequence[int | Bot]) -> np.ndarray:
    """What `advance` takes, from each agent's `Bot` or its way of being asked.

    The array points into itself, so it cannot be copied or pickled.
    """
    known, values = next(
        (known, values) for known, values in ROLLS.values() if flags & known == values
    )
    bots = list(dict.fromkeys(agent for agent in agents if isinstance(agent, Bot)))
    numbered = [FIRST_BOT + bots.index(each) if isinstance(each, Bot) else each for each in agents]
    table = [len(bots), *(address for bot in bots for address in bot)]
    deciders = np.array([*_rolls(known, values), 0, *numbered, *table], dtype=np.int64)
    deciders[BOTS] = deciders[-len(table) :].ctypes.data
    return deciders
