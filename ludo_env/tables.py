"""Many games at once: the compiled loop under the environments and the benchmarks.

A table is one game, with its next die already rolled. `advance` plays on, with compiled agents
inside, until the game ends or needs a decision from Python.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ludo_env.agent import Agent, CompiledAgent, ask_all, illegal_choice
from ludo_env.board import COLOURS, holds
from ludo_env.dice import DICE, FIRST_PLAYER, NOISE, below, derive, nth_roll
from ludo_env.engine import (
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
from ludo_env.intrinsics import call
from ludo_env.jit import as_int, inline, kernel, subroutine
from ludo_env.position import from_record
from ludo_env.rules import Rules, pack
from ludo_env.state import (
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
TABLE = np.dtype(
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
def with_random_first(rules: int, start: State, game_key: int) -> State:
    """The start with its first colour drawn, as `Game` draws it."""
    bits = derive(game_key, FIRST_PLAYER)
    if rules & TWO_COLOURS:
        return with_turn(start, below(bits, 4), 0, NO_PIECE, NOBODY)
    colour = first_colour(rules, below(bits, player_count(rules)))
    return with_turn(start, colour, 0, NO_PIECE, NOBODY)


@subroutine
def deal(table: Any, start: State, game_key: int) -> None:
    """Begin a game, with the dice that `Game` gives this key. The lineup is left as it is."""
    store(table.state, start)
    table.dice_key = derive(game_key, DICE)
    table.noise_key = derive(game_key, NOISE)
    table.rolls = 0
    for seat in range(len(table.lineup)):
        table.rolls_by_colour[seat] = table.captures_made[seat] = table.captures_suffered[seat] = 0
    table.die = nth_roll(table.dice_key, start.colour, 0)
    table.legal = 0
    table.last_piece = NO_PIECE


@inline
def compiled_choice(address: int, view: View, starts: int, die: int, noise: int) -> int:
    """Ask a compiled agent. It sees the board and 63 random bits, and never the dice to come."""
    return call(address, (view.pieces, starts, die, view.left, view.opposite, view.right, noise))


@inline
def _count_capture(rules: int, table: Any, state: State, view: View, die: int, piece: int) -> None:
    end = destination(progress_of(view.pieces, piece), die)
    if holds(view.prey, end):
        victim_colour, _ = victim_at(state, view, end)
        table.captures_made[player_of(rules, state.colour)] += 1
        table.captures_suffered[player_of(rules, victim_colour)] += 1


@subroutine
def advance(rules: int, table: Any, policies: np.ndarray, answer: int, max_rolls: int) -> None:
    """Play until the game ends, a decision is due from Python, or `max_rolls` are played.

    `answer` is a legal piece for the decision that waits, or NO_PIECE if none does.
    """
    state = load(table.state)
    die = as_int(table.die)
    table.legal = 0
    for _ in range(max_rolls):
        if state.winner != NOBODY:
            break
        view = survey(rules, state, state.colour)
        starts = movable(rules, state, view, die)
        policy = policies[np.uint16(table.lineup[player_of(rules, state.colour) & 3])]
        if answer != NO_PIECE:
            piece, answer = answer, NO_PIECE
        elif starts == 0:
            piece = NO_PIECE
        elif policy > ASK_ALWAYS:
            piece = compiled_choice(policy, view, starts, die, derive(table.noise_key, table.rolls))
        elif policy == ASK_ALWAYS or has_choice(starts):
            table.legal = pieces_on(view.pieces, starts)
            break
        else:
            piece = first_piece_on(view.pieces, starts)
        if piece != NO_PIECE:
            _count_capture(rules, table, state, view, die, piece)
        table.rolls += 1
        table.rolls_by_colour[state.colour & 3] += 1
        table.last_piece = piece
        state = play(rules, state, view, die, piece)
        die = nth_roll(table.dice_key, state.colour, table.rolls_by_colour[state.colour & 3])
    store(table.state, state)
    table.die = die if state.winner == NOBODY else 0


@kernel
def deal_all(tables: np.ndarray, starts: np.ndarray, game_keys: np.ndarray) -> None:
    for index in range(len(tables)):
        deal(tables[index], load(starts[index]), game_keys[index])


@kernel
def advance_all(
    rules: int,
    tables: np.ndarray,
    policies: np.ndarray,
    answers: np.ndarray,
    max_rolls: int,
    waiting_for: np.ndarray,
) -> None:
    for index in range(len(tables)):
        table = tables[index]
        if table.legal == 0 or answers[index] != NO_PIECE:
            advance(rules, table, policies, as_int(answers[index]), max_rolls)
        player = player_of(rules, as_int(table.state.colour))
        waiting_for[index] = table.lineup[player] if table.legal else NOBODY


Observer = Callable[[np.ndarray, np.ndarray], None]
"""Called with the tables before and after one roll at each table that could play one."""


def policies_of(agents: Sequence[Agent | None], *, auto_move: bool = True) -> np.ndarray:
    """The policies that `advance` takes. None stands for the caller's own decisions."""
    own = ASK_WHEN_MOVES_DIFFER if auto_move else ASK_ALWAYS
    return np.array(
        [
            agent.address
            if isinstance(agent, CompiledAgent)
            else (own if agent is None else ASK_WHEN_MOVES_DIFFER)
            for agent in agents
        ],
        dtype=np.int64,
    )


def play_on(
    rules: Rules,
    tables: np.ndarray,
    agents: Sequence[Agent | None],
    *,
    auto_move: bool = True,
    answers: np.ndarray | None = None,
    observer: Observer | None = None,
) -> None:
    """Play until every game is over or waits for a seat whose agent is None.

    `answers` holds a legal piece for each table that waits for such a seat, else NO_PIECE.
    Agents that are not compiled are asked in batches.
    """
    flags, policies = pack(rules), policies_of(agents, auto_move=auto_move)
    replies = np.full(len(tables), NO_PIECE, dtype=np.int8)
    if answers is not None:
        replies[:] = answers
    waiting_for = np.empty(len(tables), dtype=np.int16)
    while True:
        before = tables.copy() if observer else tables
        advance_all(flags, tables, policies, replies, 1 if observer else NO_LIMIT, waiting_for)
        rolled = observer is not None and bool((tables["rolls"] != before["rolls"]).any())
        if observer and rolled:
            observer(before, tables)
        replies.fill(NO_PIECE)
        if not _collect_replies(rules, tables, agents, waiting_for, replies) and not rolled:
            return


def _collect_replies(
    rules: Rules,
    tables: np.ndarray,
    agents: Sequence[Agent | None],
    waiting_for: np.ndarray,
    replies: np.ndarray,
) -> bool:
    asked = False
    for index, agent in enumerate(agents):
        if agent is None or isinstance(agent, CompiledAgent):
            continue
        rows = np.flatnonzero(waiting_for == index)
        if len(rows):
            states, dice = tables["state"][rows], tables["die"][rows]
            pieces = ask_all(agent, rules, states, dice)
            for row in np.flatnonzero((tables["legal"][rows] >> pieces) & 1 == 0):
                position = from_record(rules, states[row])
                raise illegal_choice(agent, position, int(dice[row]), int(pieces[row]))
            replies[rows] = pieces
            asked = True
    return asked
