"""Many games at once: the compiled loop under the environments and the benchmarks.

A live game has its next die already rolled. `advance` plays on, with compiled bots inside, until
each game ends or needs a decision from Python. A game that stops gives its lane to the next.
"""

import numpy as np

from ludo_env.compiled.dice import DICE, FIRST_PLAYER, NOISE, derive, nth_roll
from ludo_env.compiled.intrinsics import call
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.lanes import (
    LANE_COUNT,
    NOT_ASKED,
    Counts,
    counts_in,
    for_every_player,
    for_player,
    new_lanes,
    of_player,
)
from ludo_env.compiled.records import STATE, load, state_in, store, write
from ludo_env.core.arithmetic import inline, subroutine
from ludo_env.core.board import COLOUR_COUNT
from ludo_env.core.flags import drawn_colour
from ludo_env.core.state import NO_PIECE, NOBODY, State, begin_turn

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
    """Begin a game, with the dice that `Game` gives this key. The lineup is left as it is."""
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
    game, seated = games[row], 0
    write(lanes, lane, load(game.state))
    write(lanes, lane, counts_in(game, 0))
    for player in range(COLOUR_COUNT):
        seated |= for_player(deciders[np.uint64(FIRST_AGENT + game.lineup[player])], player)
    lanes.row[lane], lanes.deciders[lane], lanes.legal[lane] = row, seated, _JUST_ENTERED
    lanes.die[lane], lanes.answer[lane] = game.die, game.answer


@inline
def leave(lanes: np.record, lane: int, games: np.ndarray) -> None:
    game = games[np.uint64(lanes.row[lane])]
    store(game.state, state_in(lanes, lane))
    write(game, 0, counts_in(lanes, lane))
    game.die = lanes.die[lane] if lanes.winner[lane] == NOBODY else 0
    game.legal, game.answer, game.last_piece = lanes.legal[lane], NO_PIECE, lanes.piece[lane]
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
    lanes, count, waiting = new_lanes(), 0, _next_to_play(games, 0)
    while count < LANE_COUNT and waiting < len(games):
        enter(lanes, count, games, waiting, deciders)
        count, waiting = count + 1, _next_to_play(games, waiting + 1)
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
                row, waiting = waiting, _next_to_play(games, waiting + 1)
            elif lane == (count := count - 1):
                continue
            else:  # Close the gap with the last game in play.
                row = lanes.row[count]
                if lanes.legal[count] != _JUST_ENTERED:
                    leave(lanes, count, games)
            enter(lanes, lane, games, row, deciders)


@kernel
def deal_all(games: np.ndarray, starts: np.ndarray, game_keys: np.ndarray) -> None:
    for index in range(len(games)):
        deal(games[index], load(starts[index]), game_keys[index])


@kernel
def advance_all(flags: int, games: np.ndarray, deciders: np.ndarray, one_roll: bool) -> None:
    advance(flags, games, deciders, one_roll)
