"""The first half of `tactical`: what the engine says of a position, as rows of small numbers.

The engine works on bitboards of 64 bits. These rows need only 16, so that the second half can
count with many more games in each vector. Colours are numbered in quarter turns
from the observer's.
"""

from itertools import accumulate
from typing import Any, TypeAlias

from ludo_env.core.arithmetic import count_bits, inline, put, subroutine, where
from ludo_env.core.board import COLOUR_COUNT, PIECES, YARD, as_counted_by, bit, seen_from_behind
from ludo_env.core.engine import View, jump_to, move_of, pieces_on
from ludo_env.core.flags import STAR_JUMPS, in_play
from ludo_env.core.state import (
    NOWHERE,
    Four,
    State,
    count_on,
    pieces_of,
    progress_of,
    track_squares,
)
from ludo_env.observations.viewpoint import turns_per_slot

Outlook: TypeAlias = Any
"""`ROWS` values of `Small`, to index like a list."""

_ALL_PIECES = COLOUR_COUNT * PIECES
(
    LEGAL,  # A bit for each of the observer's pieces.
    SHOWN,  # For each colour: whether it plays,
    CAN_BE_TAKEN,  # a bit for each piece that is prey,
    WAITS,  # and whether a piece has yet to enter.
    PROGRESS,  # For each piece of each colour: its progress,
    SQUARES,  # its colour's `track_squares`,
    PREY_AT,  # its square as the observer counts it, if it is prey,
    PREY_VIA,  # and the star that jumps to that square.
    END,  # For each of the observer's moves: where it ends,
    BONUS,  # whether it earns a roll,
    VICTIMS,  # the sum of their progress + 1,
    VICTIMS_COLOURS,  # a bit for each,
    CLEARS_END,  # whether it captures where it ends,
    CLEARED_STAR,  # and the star on which it captures before it jumps.
    BEHIND,  # For each start, and then each end: how many of six squares behind hold a rival,
    WALLED,  # and whether a wall is within six ahead.
    ROWS,
) = accumulate(
    (1, *[COLOUR_COUNT] * 3, *[_ALL_PIECES] * 4, *[PIECES] * 6, *[2 * PIECES] * 2), initial=0
)

_ONE_ROLL = 0b111111


@inline
def four_at(outlook: Outlook, field: int, turns: int) -> Four:
    first = field + PIECES * (turns & 3)
    return outlook[first], outlook[first + 1], outlook[first + 2], outlook[first + 3]


@inline
def put_colour(
    flags: int, outlook: Outlook, game: int, state: State, view: View, observer: int, turns: int
) -> None:
    shown = in_play(flags, observer + turns)
    pieces = where(shown, pieces_of(state, observer + turns), 0)  # The yard is worth nothing.
    prey = pieces_on(pieces, seen_from_behind(COLOUR_COUNT - turns, view.prey))
    put(outlook, SHOWN + turns, game, shown)
    put(outlook, CAN_BE_TAKEN + turns, game, prey)
    for piece in range(PIECES):
        put(outlook, PROGRESS + PIECES * turns + piece, game, progress_of(pieces, piece))


@inline
def _put_spot(
    outlook: Outlook, game: int, spot: int, rivals: int, walls: int, progress: int
) -> None:
    ahead = _ONE_ROLL << (progress + 2)
    put(outlook, BEHIND + spot, game, count_bits(rivals & ahead >> 7))
    put(outlook, WALLED + spot, game, walls & ahead != 0)


@inline
def put_move(
    flags: int, outlook: Outlook, game: int, state: State, view: View, die: int, piece: int
) -> None:
    """If the piece is not LEGAL, only the rows for the spot where it stands mean anything."""
    move = move_of(flags, state, view, die, piece)
    first, second = move.first_capture, move.second_capture
    jumps = move.arrival != move.landing
    victims = where(first.happens, first.progress + 1, 0)
    victims += where(second.happens, second.progress + 1, 0)
    colours = first.happens << ((first.colour - state.colour) & 3)
    colours |= second.happens << ((second.colour - state.colour) & 3)
    clears_star = first.happens & jumps
    put(outlook, END + piece, game, move.end)
    put(outlook, BONUS + piece, game, move.bonus)
    put(outlook, VICTIMS + piece, game, victims)
    put(outlook, VICTIMS_COLOURS + piece, game, colours)
    put(outlook, CLEARS_END + piece, game, where(jumps, second.happens, first.happens))
    put(outlook, CLEARED_STAR + piece, game, where(clears_star, move.landing, NOWHERE))
    rivals_left = view.rivals & ~where(clears_star, bit(move.landing), 0)
    _put_spot(outlook, game, piece, view.rivals, view.walls, move.start)
    _put_spot(outlook, game, PIECES + piece, rivals_left, view.walls, move.end)


@subroutine
def look_around(flags: int, outlook: Outlook) -> None:
    """Fill in the rows that follow from what was put."""
    for turns in range(0, COLOUR_COUNT, turns_per_slot(flags)):
        pieces = four_at(outlook, PROGRESS, turns)
        first = PIECES * turns
        squares = track_squares(pieces)
        outlook[WAITS + turns] = (count_on(pieces, YARD) > 0) & outlook[SHOWN + turns]
        for piece in range(PIECES):
            outlook[SQUARES + first + piece] = squares[piece]
            ours = as_counted_by(COLOUR_COUNT - turns, pieces[piece])
            is_prey = outlook[CAN_BE_TAKEN + turns] >> piece & 1
            outlook[PREY_AT + first + piece] = where(is_prey, ours, NOWHERE)
            if flags & STAR_JUMPS:
                outlook[PREY_VIA + first + piece] = where(is_prey, ours - jump_to(ours), NOWHERE)
