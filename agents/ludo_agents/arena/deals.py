"""The games of a match, fixed before any is played.

A deal is one set of dice and one first mover, played once with the agent in each seat. The first
move passes to the next colour with each deal, so every pair of seat and first mover comes up
equally often. Both cycles start where the key says, so a match of any length is unbiased.
"""

import functools
import secrets
from typing import Literal, get_args

import numpy as np

from ludo_env.compiled.dice import (
    FIRST_PLAYER,
    LINEUP,
    SEAT,
    derive,
    derive_key,
    key_from_seed,
)
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.loop import LIVE_GAME, captures_of, deal, of_player
from ludo_env.compiled.records import load
from ludo_env.core.arithmetic import below
from ludo_env.core.flags import player_count
from ludo_env.core.rewards import place_of
from ludo_env.core.state import has_won
from ludo_env.files.validation import choose_name
from ludo_env.position import Position, to_states
from ludo_env.rules import Rules, pack

Purpose = Literal["bench", "pilot", "league", "training", "sweep", "task", "task_loss"]
"""What games are for. Two purposes never share a deal, whatever their seeds."""

# The low bits of a match's key name its purpose, and each of its deals' keys inherits them.
_PURPOSE_BITS = 7
_MATCHES = 2**40  # Far from the indices under a seed that environments use for their games.
_DEALS = 8  # The index under a match's key of the stream that its deals' keys come from.


def fresh_seed() -> int:
    """Short enough to type again."""
    return secrets.randbits(32)


def match_key(seed: int, purpose: Purpose, number: int = 0) -> int:
    purposes = get_args(Purpose)
    tag = purposes.index(choose_name("purpose", purpose, purposes))
    key = derive_key(derive_key(key_from_seed(seed), _MATCHES + tag), number)
    return key & ~_PURPOSE_BITS | tag


@kernel
def _deal(
    flags: int,
    key: int,
    numbers: np.ndarray,
    starts: np.ndarray,
    orders: np.ndarray,
    deal_size: int,
    games: np.ndarray,
    seats: np.ndarray,
) -> None:
    players = player_count(flags)
    first_seat = below(derive(key, SEAT), players)
    first_mover = below(derive(key, FIRST_PLAYER), len(starts))
    first_order = below(derive(key, LINEUP), len(orders))
    for index in range(len(numbers)):
        game = games[index]
        number = numbers[index] // deal_size
        deal_key = derive(derive(key, _DEALS), number) & ~_PURPOSE_BITS | key & _PURPOSE_BITS
        deal(game, load(starts[(first_mover + number) % len(starts)]), deal_key)
        seats[index] = (first_seat + numbers[index]) % players
        game.noise_key = derive(game.noise_key, seats[index])
        order = orders[(first_order + number // len(starts)) % len(orders)]
        for place in range(players):
            game.lineup[(seats[index] + place) % players] = order[place]


@functools.cache
def _starts(rules: Rules) -> np.ndarray:
    return to_states([Position.start(rules, colour) for colour in rules.colours])


Orders = tuple[tuple[int, ...], ...]
"""The agents' indices clockwise from the first agent, in each order that the deals go through."""


def head_to_head(rules: Rules) -> Orders:
    """Agent 0 against agent 1 in every other seat. Under teams, each is both partners."""
    return ((0, 1, 0, 1),) if rules.teams else ((0, *[1] * (rules.players - 1)),)


def deal_size(rules: Rules, orders: Orders) -> int:
    """Games to a deal. Where partners are alike, half a turn would only repeat the game."""
    return 2 if rules.teams and orders == head_to_head(rules) else rules.players


def deal_games(
    rules: Rules, key: int, numbers: range, orders: Orders | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """These games of a match, and the first agent's seat in each."""
    games = np.zeros(len(numbers), dtype=LIVE_GAME)
    seats = np.empty(len(numbers), dtype=np.int64)
    orders = orders or head_to_head(rules)
    chosen = np.arange(numbers.start, numbers.stop, numbers.step)
    size = deal_size(rules, orders)
    _deal(pack(rules), key, chosen, _starts(rules), np.array(orders), size, games, seats)
    return games, seats


@kernel
def _read_outcomes(flags: int, games: np.ndarray, seats: np.ndarray, found: np.ndarray) -> None:
    for index in range(len(games)):
        game, seat, outcome = games[index], seats[index], found[index]
        outcome.seat = seat
        outcome.won = has_won(flags, load(game.state), seat)
        outcome.place = place_of(flags, load(game.state), seat)
        outcome.captures_made, outcome.captures_suffered = captures_of(game, seat)
        outcome.repelled = of_player(game.repelled, seat)
        outcome.rolls = game.rolls
        outcome.winner = game.lineup[game.state.winner]


GAME_RESULT = np.dtype(
    [
        *((name, np.int64) for name in ("seat", "won", "place", "rolls")),
        *((name, np.int64) for name in ("captures_made", "captures_suffered", "repelled")),
        ("winner", np.int64),  # The agent that won, by its index.
        ("forfeit_roll", np.int64),  # The rolls that were played when it forfeited, or -1.
        ("luck", np.float64),
    ]
)
"""How one game went for the first agent."""


def outcomes_of(rules: Rules, games: np.ndarray, seats: np.ndarray) -> np.ndarray:
    found = np.zeros(len(games), dtype=GAME_RESULT)
    _read_outcomes(pack(rules), games, seats, found)
    return found
