"""A position and its rules as kernels hold them: a few integers, passed by value.

One colour's four pieces share an integer, a byte each, holding `progress + 1`. Pieces and
colours that take no part in a game are at home from the start, so no rule has to mention them.
"""

from typing import Any, NamedTuple

import numpy as np

from ludo_env.compiled.intrinsics import count_bits, highest_bit
from ludo_env.compiled.jit import as_int, inline
from ludo_env.core.board import HOME, PIECES

NOBODY = -1
NO_PIECE = -1

# The rules are one integer, `flags`: these bits, with the number of players among them.
ENTER_ON_ONE = 1 << 0
COUNT_SIXES = 1 << 1
SEND_BACK = 1 << 2
CAPTURE_BONUS = 1 << 3
HOME_BONUS = 1 << 4
UNUSED_SIX_BONUS = 1 << 5
WALLS = 1 << 6
NO_STACKING = 1 << 7
SAFE_SQUARE_BLOCKS = 1 << 8
EXACT_FINISH = 1 << 9
FORCED_CAPTURE = 1 << 10
TWO_COLOURS = 1 << 11
PLAYERS_SHIFT = 12
TEAMS = 1 << 15
SHELTER = 1 << 16
PARTNERED = TWO_COLOURS | TEAMS  # Either makes opposite colours friends on the board.
_CLASSIC = (
    COUNT_SIXES
    | CAPTURE_BONUS
    | HOME_BONUS
    | UNUSED_SIX_BONUS
    | WALLS
    | SAFE_SQUARE_BLOCKS
    | EXACT_FINISH
)

_EACH_PIECE = 0x01010101
ALL_HOME = (HOME + 1) * _EACH_PIECE


class State(NamedTuple):
    """The moment before a roll."""

    red_yellow: int
    green_blue: int
    colour: int
    sixes: int
    last_moved: int  # Kept only under SEND_BACK, so that equal positions are equal states.
    winner: int  # A team: see `team_of`.


STATE = np.dtype(
    [(name, np.int64) for name in State._fields[:2]]
    + [(name, np.int8) for name in State._fields[2:]],
    align=True,
)
"""A `State` as an array element."""


@inline
def load(element: Any) -> State:
    return State(
        element.red_yellow,
        element.green_blue,
        as_int(element.colour),
        as_int(element.sixes),
        as_int(element.last_moved),
        as_int(element.winner),
    )


@inline
def store(element: Any, state: State) -> None:
    element.red_yellow = state.red_yellow
    element.green_blue = state.green_blue
    element.colour = state.colour
    element.sixes = state.sixes
    element.last_moved = state.last_moved
    element.winner = state.winner


@inline
def player_count(flags: int) -> int:
    return (flags >> PLAYERS_SHIFT) & 7


@inline
def classic(flags: int) -> int:
    """The `classic` rules for as many players."""
    return _CLASSIC | player_count(flags) << PLAYERS_SHIFT


@inline
def player_of(flags: int, colour: int) -> int:
    skips_colours = (player_count(flags) == 2) & (flags & TWO_COLOURS == 0)
    return (colour >> skips_colours) & (1 if flags & TWO_COLOURS else 3)


@inline
def team_of(flags: int, player: int) -> int:
    """A team goes by its lowest player. Without TEAMS, each player is a team of one."""
    return player & (1 if flags & TEAMS else 3)


@inline
def team_count(flags: int) -> int:
    return 2 if flags & TEAMS else player_count(flags)


@inline
def team_of_colour(flags: int, colour: int) -> int:
    return team_of(flags, player_of(flags, colour))


@inline
def has_won(flags: int, state: State, player: int) -> bool:
    return state.winner == team_of(flags, player)


@inline
def first_colour(flags: int, player: int) -> int:
    return 2 * player if player_count(flags) == 2 and not flags & TWO_COLOURS else player


@inline
def half_for(red_yellow: int, green_blue: int, colour: int) -> int:
    """A colour's 32 bits of two shared integers. The colour is counted modulo 4."""
    return ((green_blue if colour & 1 else red_yellow) >> (16 * (colour & 2))) & 0xFFFFFFFF


@inline
def pieces_of(state: State, colour: int) -> int:
    """The packed pieces of a colour, counted modulo 4."""
    return half_for(state.red_yellow, state.green_blue, colour)


@inline
def progress_of(pieces: int, piece: int) -> int:
    return ((pieces >> (8 * piece)) & 0xFF) - 1


@inline
def _bytes_at(pieces: int, progress: int) -> int:
    # Every byte is under 128, so 128 minus a difference keeps its top bit only if that is zero.
    differences = pieces ^ (progress + 1) * _EACH_PIECE
    return (0x80 * _EACH_PIECE - differences) & 0x80 * _EACH_PIECE


@inline
def count_at(pieces: int, progress: int) -> int:
    return count_bits(_bytes_at(pieces, progress))


@inline
def piece_at(pieces: int, progress: int) -> int:
    """The number of a piece at this progress, if there is one."""
    return (highest_bit(_bytes_at(pieces, progress)) >> 3) & 3


@inline
def distance_travelled(pieces: int) -> int:
    total = 0
    for piece in range(PIECES):
        total += progress_of(pieces, piece) + 1
    return total


@inline
def shifted(state: State, colour: int, piece: int, steps: int) -> State:
    """The state with one piece's progress changed by `steps`."""
    change = steps << (16 * (colour & 2) + 8 * piece)
    odd = -(colour & 1)  # All ones or all zeros, which saves a branch.
    return State(
        state.red_yellow + (change & ~odd),
        state.green_blue + (change & odd),
        state.colour,
        state.sixes,
        state.last_moved,
        state.winner,
    )


@inline
def with_turn(state: State, colour: int, sixes: int, last_moved: int, winner: int) -> State:
    return State(state.red_yellow, state.green_blue, colour, sixes, last_moved, winner)
