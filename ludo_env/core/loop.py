"""Many games at once: the compiled loop under the environments and the benchmarks.

A live game has its next die already rolled. `advance` plays on, with compiled agents
inside, until the game ends or needs a decision from Python.
"""

from typing import Any

import numpy as np

from ludo_env.core.board import COLOURS, holds
from ludo_env.core.dice import DICE, FIRST_PLAYER, NOISE, below, derive, nth_roll
from ludo_env.core.engine import (
    View,
    destination,
    first_piece_on,
    has_choice,
    movable,
    pieces_on,
    play,
    survey,
    victim_at,
)
from ludo_env.core.intrinsics import call
from ludo_env.core.jit import as_int, inline, kernel, subroutine
from ludo_env.core.state import (
    NO_PIECE,
    NOBODY,
    STATE,
    TWO_COLOURS,
    State,
    first_colour,
    load,
    player_count,
    player_of,
    progress_of,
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
        ("rolls_by_colour", np.int32, _SEATS),
        ("captures_made", np.int32, _SEATS),  # By player.
        ("captures_suffered", np.int32, _SEATS),
        ("lineup", np.int16, _SEATS),  # Each player's agent, as an index into the policies.
        ("die", np.int8),  # The roll that waits to be played; 0 once the game is over.
        ("legal", np.int8),  # One bit per legal piece while a decision waits, else 0.
        ("last_piece", np.int8),  # What the previous roll moved.
    ],
    align=True,
)

# A policy is a compiled agent's address, or one of these for a decision made in Python.
ASK_WHEN_MOVES_DIFFER = 0
ASK_ALWAYS = 1

NO_LIMIT = 2**62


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
    game.rolls = 0
    for seat in range(len(game.lineup)):
        game.rolls_by_colour[seat] = game.captures_made[seat] = game.captures_suffered[seat] = 0
    game.die = nth_roll(game.dice_key, start.colour, 0)
    game.legal = 0
    game.last_piece = NO_PIECE


@inline
def compiled_choice(address: int, view: View, starts: int, die: int, noise: int) -> int:
    """Ask a compiled agent. It sees the board and 63 random bits, and never the dice to come."""
    rivals = view.left, view.opposite, view.right
    return call(address, (view.pieces, starts, die, view.prey, *rivals, noise))


@inline
def _count_capture(flags: int, game: Any, state: State, view: View, die: int, piece: int) -> None:
    end = destination(progress_of(view.pieces, piece), die)
    if holds(view.prey, end):
        victim_colour, _ = victim_at(state, view, end)
        game.captures_made[player_of(flags, state.colour)] += 1
        game.captures_suffered[player_of(flags, victim_colour)] += 1


@subroutine
def advance(flags: int, game: Any, policies: np.ndarray, answer: int, max_rolls: int) -> None:
    """Play until the game ends, a decision is due from Python, or `max_rolls` are played.

    `answer` is a legal piece for the decision that waits, or NO_PIECE if none does.
    """
    state = load(game.state)
    die = as_int(game.die)
    game.legal = 0
    for _ in range(max_rolls):
        if state.winner != NOBODY:
            break
        view = survey(flags, state, state.colour)
        starts = movable(flags, state, view, die)
        policy = policies[np.uint16(game.lineup[player_of(flags, state.colour) & 3])]
        if answer != NO_PIECE:
            piece, answer = answer, NO_PIECE
        elif starts == 0:
            piece = NO_PIECE
        elif policy > ASK_ALWAYS:
            piece = compiled_choice(policy, view, starts, die, derive(game.noise_key, game.rolls))
        elif policy == ASK_ALWAYS or has_choice(starts):
            game.legal = pieces_on(view.pieces, starts)
            break
        else:
            piece = first_piece_on(view.pieces, starts)
        if piece != NO_PIECE:
            _count_capture(flags, game, state, view, die, piece)
        game.rolls += 1
        game.rolls_by_colour[state.colour & 3] += 1
        game.last_piece = piece
        state = play(flags, state, view, die, piece)
        die = nth_roll(game.dice_key, state.colour, game.rolls_by_colour[state.colour & 3])
    store(game.state, state)
    game.die = die if state.winner == NOBODY else 0


@kernel
def deal_all(games: np.ndarray, starts: np.ndarray, game_keys: np.ndarray) -> None:
    for index in range(len(games)):
        deal(games[index], load(starts[index]), game_keys[index])


@kernel
def advance_all(
    flags: int,
    games: np.ndarray,
    policies: np.ndarray,
    answers: np.ndarray,
    max_rolls: int,
    waiting_for: np.ndarray,
) -> None:
    for index in range(len(games)):
        game = games[index]
        if game.legal == 0 or answers[index] != NO_PIECE:
            advance(flags, game, policies, as_int(answers[index]), max_rolls)
        player = player_of(flags, as_int(game.state.colour))
        waiting_for[index] = game.lineup[player] if game.legal else NOBODY
