"""What an observation is made from, and the parts that the observations share."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from ludo_env.compiled.jit import inline
from ludo_env.core.board import COLOURS, PIECES
from ludo_env.core.state import (
    NO_PIECE,
    STATE,
    TEAMS,
    TWO_COLOURS,
    State,
    first_colour,
    load,
    player_count,
    player_of,
)

SIGHT = np.dtype([("state", STATE), ("die", np.int8), ("colour", np.int8)], align=True)
"""A position with its waiting roll (0 if there is none), and the colour that looks at it."""

_COLOUR_COUNT = len(COLOURS)

# The one-hot fields that begin a flat observation.
_DIE = 0
_SIXES = _DIE + 6
_LAST_MOVED = _SIXES + 3
_TO_MOVE = _LAST_MOVED + PIECES
TURN_SIZE = _TO_MOVE + _COLOUR_COUNT
TURN_FIELDS = {"die": 6, "sixes": 3, "last_moved": PIECES, "to_move": _COLOUR_COUNT}


class Layout(NamedTuple):
    """The columns of a flattened observation, for a network that is shared across the moves."""

    context: slice
    moves: slice  # Four equal parts, one for each piece.


def consecutive(**sizes: int) -> dict[str, slice]:
    """Fields of these sizes, one after another. Those of no size are left out."""
    ends = itertools.accumulate(sizes.values())
    return {
        name: slice(end - size, end)
        for (name, size), end in zip(sizes.items(), ends, strict=True)
        if size
    }


@inline
def read(sight: Any) -> tuple[State, Any, Any]:
    """An element of a SIGHT array as its state, its die and its colour."""
    return load(sight.state), np.int64(sight.die), np.int64(sight.colour)


@inline
def viewpoint(flags: int, state: State, player: int) -> int:
    """The colour that a player looks from. With two, it is the one that rolls sooner."""
    if not flags & TWO_COLOURS:
        return first_colour(flags, player)
    return (state.colour + (player_of(flags, state.colour) != player)) % _COLOUR_COUNT


@inline
def slot_count(flags: int) -> int:
    """How many colours are shown. Three players get four, to show where the gap is."""
    return 2 if player_count(flags) == 2 and not flags & TWO_COLOURS else _COLOUR_COUNT


@inline
def partner_size(flags: int) -> int:
    """The partner's slot is shown one-hot, and only where there is a partner."""
    return _COLOUR_COUNT if flags & TEAMS else 0


@inline
def colour_in_slot(flags: int, observer: int, slot: int) -> int:
    return (observer + (2 * slot if slot_count(flags) == 2 else slot)) & 3


@inline
def in_play(flags: int, colour: int) -> bool:
    playing = 0b0101 if slot_count(flags) == 2 else 0b0111 if player_count(flags) == 3 else 0b1111
    return (playing >> colour) & 1 != 0


@inline
def turns_to_mover(state: State, observer: int) -> int:
    return (state.colour - observer) % _COLOUR_COUNT


@inline
def clear(out: np.ndarray) -> None:
    for index in range(len(out)):
        out[index] = 0


@inline
def write_turn(out: np.ndarray, state: State, die: int, observer: int) -> None:
    if die:
        out[_DIE + die - 1] = 1
    out[_SIXES + state.sixes] = 1
    if state.last_moved != NO_PIECE:
        out[_LAST_MOVED + state.last_moved] = 1
    out[_TO_MOVE + turns_to_mover(state, observer)] = 1
