"""Many games at once: the compiled loop under the environments and the benchmarks.

A live game has its next die already rolled. `advance` plays on, with compiled bots inside, until
each game ends or needs a decision from Python. A game that stops gives its lane to the next.
"""

from typing import Any

import numpy as np

from ludo_env.compiled.dice import DICE, FIRST_PLAYER, NOISE, below, derive, nth_roll
from ludo_env.compiled.intrinsics import call
from ludo_env.compiled.jit import address_of, inline, kernel, subroutine
from ludo_env.compiled.lanes import (
    FIRST_BOT,
    LANE_COUNT,
    LANES,
    MAX_BOTS,
    for_player,
    new_lanes,
    of_player,
    put_state,
    roll,
    roll_alone,
    roll_classic,
    roll_classic_alone,
    state_in,
)
from ludo_env.core.board import COLOURS
from ludo_env.core.state import (
    NO_PIECE,
    NOBODY,
    STATE,
    TWO_COLOURS,
    State,
    classic,
    first_colour,
    load,
    player_count,
    store,
    with_turn,
)

_SEATS = (len(COLOURS),)
LIVE_GAME = np.dtype(
    [
        ("state", STATE),
        ("dice_key", np.int64),
        ("noise_key", np.int64),  # The compiled agents' randomness.
        ("rolls", np.int64),  # Rolls played so far.
        ("red_yellow_rolls", np.int64),  # Each colour's, shared as in `State`.
        ("green_blue_rolls", np.int64),
        ("captures_made", np.int64),  # By player: see `lanes.of_player`.
        ("captures_suffered", np.int64),
        ("lineup", np.int16, _SEATS),  # Each player's agent, as an index into the policies.
        ("die", np.int8),  # The roll that waits to be played; 0 once the game is over.
        ("legal", np.int8),  # One bit per legal piece while a decision waits, else 0.
        ("answer", np.int8),  # A legal piece for the decision that waits, or NO_PIECE.
        ("last_piece", np.int8),  # What the previous roll moved, when played one at a time.
    ],
    align=True,
)

# An array of policies has the addresses of `roll`, the bots and `roll_alone`, and then the agents.
_ROLL_ALONE, _AGENTS = 1 + MAX_BOTS, 2 + MAX_BOTS
_JUST_ENTERED = -1  # In place of a lane's legal pieces, until its first roll.
_VECTOR = 8  # Lanes in the widest instruction.


def pack_policies(flags: int, policies: list[int]) -> np.ndarray:
    """What `advance` takes under these rules, from each agent's way of being asked or address."""
    bots = list(dict.fromkeys(policy for policy in policies if policy >= FIRST_BOT))
    numbered = [FIRST_BOT + bots.index(each) if each in bots else each for each in policies]
    bots += [0] * (MAX_BOTS - len(bots))
    many, one = (
        (roll_classic, roll_classic_alone) if flags == classic(flags) else (roll, roll_alone)
    )
    addresses = [address_of(many, LANES), *bots, address_of(one, LANES)]
    return np.array(addresses + numbered, dtype=np.int64)


@inline
def with_random_first(flags: int, start: State, game_key: int) -> State:
    """The start with its first colour drawn, as `Game` draws it."""
    bits = derive(game_key, FIRST_PLAYER)
    if flags & TWO_COLOURS:
        return with_turn(start, below(bits, 4), 0, NO_PIECE, NOBODY)
    colour = first_colour(flags, below(bits, player_count(flags)))
    return with_turn(start, colour, 0, NO_PIECE, NOBODY)


@subroutine
def deal(game: Any, start: State, game_key: int) -> None:
    """Begin a game, with the dice that `Game` gives this key. The lineup is left as it is."""
    store(game.state, start)
    game.dice_key = derive(game_key, DICE)
    game.noise_key = derive(game_key, NOISE)
    game.rolls = game.red_yellow_rolls = game.green_blue_rolls = 0
    game.captures_made = game.captures_suffered = 0
    game.die = nth_roll(game.dice_key, start.colour, 0)
    game.legal = 0
    game.answer = game.last_piece = NO_PIECE


@inline
def captures_of(game: Any, player: int) -> tuple[int, int]:
    """How many the player has made, and suffered."""
    return of_player(game.captures_made, player), of_player(game.captures_suffered, player)


@inline
def enter(lanes: Any, lane: int, games: np.ndarray, row: int, policies: np.ndarray) -> None:
    game, seated = games[row], 0
    put_state(lanes, lane, load(game.state))
    for player in range(len(COLOURS)):
        seated |= for_player(policies[np.uint64(_AGENTS + game.lineup[player])], player)
    lanes.row[lane], lanes.policies[lane], lanes.legal[lane] = row, seated, _JUST_ENTERED
    lanes.die[lane], lanes.answer[lane], lanes.rolls[lane] = game.die, game.answer, game.rolls
    lanes.dice_key[lane], lanes.noise_key[lane] = game.dice_key, game.noise_key
    lanes.red_yellow_rolls[lane] = game.red_yellow_rolls
    lanes.green_blue_rolls[lane] = game.green_blue_rolls
    lanes.captures_made[lane] = game.captures_made
    lanes.captures_suffered[lane] = game.captures_suffered


@inline
def leave(lanes: Any, lane: int, games: np.ndarray) -> None:
    game = games[np.uint64(lanes.row[lane])]
    store(game.state, state_in(lanes, lane))
    game.die = lanes.die[lane] if lanes.winner[lane] == NOBODY else 0
    game.legal, game.answer, game.rolls = lanes.legal[lane], NO_PIECE, lanes.rolls[lane]
    game.last_piece = lanes.piece[lane]
    game.red_yellow_rolls = lanes.red_yellow_rolls[lane]
    game.green_blue_rolls = lanes.green_blue_rolls[lane]
    game.captures_made = lanes.captures_made[lane]
    game.captures_suffered = lanes.captures_suffered[lane]


@inline
def _bots(policies: np.ndarray) -> tuple[int, int, int, int]:
    return policies[1], policies[2], policies[3], policies[4]


@inline
def roll_lanes(flags: int, lanes: Any, count: int, policies: np.ndarray) -> int:
    return call(policies[0], (lanes, count, flags, *_bots(policies)))


@inline
def _next_to_play(games: np.ndarray, row: int) -> int:
    while row < len(games):
        game = games[row]
        if game.state.winner == NOBODY and (game.legal == 0 or game.answer != NO_PIECE):
            break
        row += 1
    return row


@subroutine
def advance(flags: int, games: np.ndarray, policies: np.ndarray, one_roll: bool) -> None:
    """Play each game until it ends or waits for an answer, or else for one roll at most."""
    lanes, count, waiting = new_lanes(), 0, _next_to_play(games, 0)
    while count < LANE_COUNT and waiting < len(games):
        enter(lanes, count, games, waiting, policies)
        count, waiting = count + 1, _next_to_play(games, waiting + 1)
    filled = count
    while count:
        # A whole vector is quicker than part of one, and what spare lanes play is never read.
        width = min(-(-count // _VECTOR) * _VECTOR, filled) if count > 2 else count
        if count == 1 and not one_roll:
            call(policies[_ROLL_ALONE], (lanes, flags, *_bots(policies)))
        elif not roll_lanes(flags, lanes, width, policies) and not one_roll:
            continue
        for lane in range(count - 1, -1, -1):
            if not one_roll and (lanes.legal[lane] == 0) & (lanes.winner[lane] == NOBODY):
                continue
            leave(lanes, lane, games)
            if waiting < len(games):
                row, waiting = waiting, _next_to_play(games, waiting + 1)
            elif lane == (count := count - 1):
                continue
            else:  # Close the gap with the last game in play.
                row = lanes.row[count]
                if lanes.legal[count] != _JUST_ENTERED:
                    leave(lanes, count, games)
            enter(lanes, lane, games, row, policies)


@kernel
def deal_all(games: np.ndarray, starts: np.ndarray, game_keys: np.ndarray) -> None:
    for index in range(len(games)):
        deal(games[index], load(starts[index]), game_keys[index])


@kernel
def advance_all(flags: int, games: np.ndarray, policies: np.ndarray, one_roll: bool) -> None:
    advance(flags, games, policies, one_roll)
