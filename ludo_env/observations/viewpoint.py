"""What an observation is made from, and the parts that the observations share."""

import itertools
from typing import NamedTuple

import numpy as np

from ludo_env.compiled.records import STATE, load
from ludo_env.core.arithmetic import as_int, inline, maximum, where
from ludo_env.core.board import COLOUR_COUNT, PIECES
from ludo_env.core.engine import View, movable
from ludo_env.core.flags import (
    TEAMS,
    THREE_TRIES,
    TWO_COLOURS,
    first_colour,
    is_red_against_yellow,
    player_of,
)
from ludo_env.core.state import NO_PIECE, State

VIEWPOINT = np.dtype([("state", STATE), ("die", np.int8), ("colour", np.int8)], align=True)
"""A position with its waiting roll (0 if there is none), and the colour that looks at it."""

# The one-hot fields that begin a flat observation. The last is there only under THREE_TRIES.
_TURN_FIELDS = {"die": 6, "sixes": 3, "last_moved": PIECES, "to_move": COLOUR_COUNT, "tried": 3}
_DIE, _SIXES, _LAST_MOVED, _TO_MOVE, _TRIED, LONGEST_TURN = itertools.accumulate(
    _TURN_FIELDS.values(), initial=0
)


class Layout(NamedTuple):
    """The columns of a flattened observation, for a network that is shared across the moves."""

    context: slice
    moves: slice  # Four equal parts, one for each piece.


class Track(NamedTuple):
    """The bare position, as read back from a batch of observations."""

    dice: np.ndarray  # 0 where no roll waits.
    sixes: np.ndarray
    is_mover: np.ndarray  # Whether the observer is to move.
    # A count for each progress: for each of the observer's pieces, and then for each piece of the
    # other colours (`onehot`) or for each of those colours (`board`).
    places: np.ndarray


def checked_track(
    dice: np.ndarray, sixes: np.ndarray, is_mover: np.ndarray, places: np.ndarray
) -> Track:
    """Kernels index with these numbers, so they must be in range whatever a caller's array held."""
    return Track(
        dice.clip(0, 6).astype(np.int64),
        sixes.clip(0, 2).astype(np.int64),
        is_mover,
        np.ascontiguousarray(places),
    )


def consecutive(**sizes: int) -> dict[str, slice]:
    """Fields of these sizes, one after another. Those of no size are left out."""
    ends = itertools.accumulate(sizes.values())
    return {
        name: slice(end - size, end)
        for (name, size), end in zip(sizes.items(), ends, strict=True)
        if size
    }


@inline
def read(viewpoint: np.record) -> tuple[State, int, int]:
    """An element of a VIEWPOINT array as its state, its die and its colour."""
    return load(viewpoint.state), as_int(viewpoint.die), as_int(viewpoint.colour)


@inline
def observing_colour(flags: int, state: State, player: int) -> int:
    """The colour that a player looks from. With two, it is the one that rolls sooner."""
    if not flags & TWO_COLOURS:
        return first_colour(flags, player)
    return (state.colour + (player_of(flags, state.colour) != player)) & 3


@inline
def turns_per_slot(flags: int) -> int:
    """A slot holds one colour, clockwise from the observer. Two colours sit opposite."""
    return 2 if is_red_against_yellow(flags) else 1


@inline
def slot_count(flags: int) -> int:
    """How many colours are shown. Three players get four, to show where the gap is."""
    return COLOUR_COUNT // turns_per_slot(flags)


@inline
def partner_size(flags: int) -> int:
    """The partner's slot is shown one-hot, and only where there is a partner."""
    return COLOUR_COUNT if flags & TEAMS else 0


@inline
def turns_to_mover(state: State, observer: int) -> int:
    return (state.colour - observer) & 3


@inline
def own_moves(flags: int, state: State, view: View, die: int, observer: int) -> int:
    """What is `movable`, if a roll waits for the observer."""
    return where((die != 0) & (observer == state.colour), movable(flags, state, view, die), 0)


@inline
def clear(out: np.ndarray) -> None:
    for index in range(len(out)):
        out[index] = 0


@inline
def turn_size(flags: int) -> int:
    return LONGEST_TURN if flags & THREE_TRIES else _TRIED


def turn_fields(flags: int) -> dict[str, int]:
    return _TURN_FIELDS | {"tried": turn_size(flags) - _TRIED}


@inline
def write_turn(flags: int, out: np.ndarray, state: State, die: int, observer: int) -> None:
    """`out` must be all zeros."""
    out[_DIE + maximum(die - 1, 0)] = die != 0
    out[_SIXES + state.sixes] = 1
    out[_LAST_MOVED + (state.last_moved & 3)] = state.last_moved != NO_PIECE
    out[_TO_MOVE + turns_to_mover(state, observer)] = 1
    if flags & THREE_TRIES:
        out[_TRIED + state.tried] = 1
