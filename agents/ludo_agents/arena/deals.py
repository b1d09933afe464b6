"""The games of a match, fixed before any is played.

A deal is one set of dice and one first mover, played once with the agent in each seat. The first
move passes to the next colour with each deal, so every pair of seat and first mover comes up
equally often. Both cycles start where the key says, so a match of any length is unbiased.
"""

import functools
import secrets
from typing import Literal, get_args

import numpy as np

from ludo_env.core.dice import FIRST_PLAYER, SEAT, below, derive, derive_key, key_from_seed
from ludo_env.core.engine import place_of
from ludo_env.core.jit import kernel
from ludo_env.core.loop import LIVE_GAME, captures_of, deal
from ludo_env.core.state import has_won, load, player_count
from ludo_env.files.validation import choose_name
from ludo_env.position import Position, to_states
from ludo_env.rules import Rules, pack

Purpose = Literal["bench", "pilot", "league", "training", "sweep"]
"""What games are for. Two purposes never share a deal, whatever their seeds."""

AGENT, OPPONENT = 0, 1  # In a table's lineup.

# The low bits of a match's key name its purpose, and each of its deals' keys inherits them.
_PURPOSE_BITS = 7
_MATCHES = 2**40  # Far from the indices under a seed that environments use for their games.
_DEALS = 8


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
    games: np.ndarray,
    starts: np.ndarray,
    tables: np.ndarray,
    seats: np.ndarray,
) -> None:
    players = player_count(flags)
    first_seat = below(derive(key, SEAT), players)
    first_mover = below(derive(key, FIRST_PLAYER), len(starts))
    for index in range(len(games)):
        number, table = games[index] // players, tables[index]
        deal_key = derive(derive(key, _DEALS), number) & ~_PURPOSE_BITS | key & _PURPOSE_BITS
        deal(table, load(starts[(first_mover + number) % len(starts)]), deal_key)
        seats[index] = (first_seat + games[index]) % players
        table.noise_key = derive(table.noise_key, seats[index])
        for player in range(players):
            table.lineup[player] = AGENT if player == seats[index] else OPPONENT


@functools.cache
def _starts(rules: Rules) -> np.ndarray:
    return to_states([Position.start(rules, colour) for colour in rules.colours])


def deal_games(rules: Rules, key: int, games: range) -> tuple[np.ndarray, np.ndarray]:
    """The tables for these games of a match, and the agent's seat at each."""
    tables, seats = np.zeros(len(games), dtype=LIVE_GAME), np.empty(len(games), dtype=np.int64)
    numbers = np.arange(games.start, games.stop, games.step)
    _deal(pack(rules), key, numbers, _starts(rules), tables, seats)
    return tables, seats


@kernel
def _read_outcomes(flags: int, tables: np.ndarray, seats: np.ndarray, found: np.ndarray) -> None:
    for index in range(len(tables)):
        table, seat, outcome = tables[index], seats[index], found[index]
        outcome.seat = seat
        outcome.won = has_won(flags, load(table.state), seat)
        outcome.place = place_of(flags, load(table.state), seat)
        outcome.captures_made, outcome.captures_suffered = captures_of(table, seat)
        outcome.rolls = table.rolls


OUTCOME = np.dtype(
    [
        *((name, np.int64) for name in ("seat", "won", "place", "rolls")),
        *((name, np.int64) for name in ("captures_made", "captures_suffered")),
        ("luck", np.float64),
    ]
)
"""How one game went for the agent."""


def outcomes_of(rules: Rules, tables: np.ndarray, seats: np.ndarray) -> np.ndarray:
    found = np.zeros(len(tables), dtype=OUTCOME)
    _read_outcomes(pack(rules), tables, seats, found)
    return found
