"""The rules of Ludo, compiled. The die is passed in, and nothing here checks its arguments.

One roll is `survey` (what the mover sees), `movable` (what the die allows) and `play`.
"""

from typing import NamedTuple

from ludo_env.core.board import (
    COLOURS,
    HOME,
    LEFT,
    OPPOSITE,
    PIECES,
    RIGHT,
    SAFE,
    SEEN_AS,
    START,
    TRACK,
    TRACK_AND_COLUMN,
    TRACK_END,
    YARD,
    bit,
    holds,
    square_of,
)
from ludo_env.core.intrinsics import lowest_bit
from ludo_env.core.jit import inline, subroutine
from ludo_env.core.state import (
    ALL_HOME,
    CAPTURE_BONUS,
    COUNT_SIXES,
    ENTER_ON_ONE,
    EXACT_FINISH,
    FORCED_CAPTURE,
    HOME_BONUS,
    NO_PIECE,
    NO_STACKING,
    NOBODY,
    PARTNERED,
    SAFE_SQUARE_BLOCKS,
    SEND_BACK,
    SHELTER,
    UNUSED_SIX_BONUS,
    WALLS,
    State,
    count_at,
    distance_travelled,
    pieces_of,
    progress_of,
    shifted,
    team_count,
    team_of,
    team_of_colour,
    with_turn,
)

_COLOUR_COUNT = len(COLOURS)


class View(NamedTuple):
    """The board as one colour sees it. All but `pieces` are sets of squares in its progress."""

    pieces: int
    own: int
    left: int  # Where each rival colour stands on the track.
    opposite: int
    right: int
    walls: int  # May not be passed.
    closed: int  # May not be landed on.
    prey: int  # Landing here captures.


@inline
def _one_and_two_deep(a: int, b: int, c: int, d: int) -> tuple[int, int]:
    return a | b | c | d, (a & b) | (c & d) | ((a | b) & (c | d))


@inline
def own_squares(pieces: int) -> tuple[int, int]:
    """Where a colour has at least one piece, and where at least two."""
    return _one_and_two_deep(
        bit(progress_of(pieces, 0)),
        bit(progress_of(pieces, 1)),
        bit(progress_of(pieces, 2)),
        bit(progress_of(pieces, 3)),
    )


@inline
def _other_squares(state: State, colour: int, turns: int) -> tuple[int, int]:
    pieces = pieces_of(state, colour + turns)
    return _one_and_two_deep(
        SEEN_AS[turns, progress_of(pieces, 0) + 1],
        SEEN_AS[turns, progress_of(pieces, 1) + 1],
        SEEN_AS[turns, progress_of(pieces, 2) + 1],
        SEEN_AS[turns, progress_of(pieces, 3) + 1],
    )


@inline
def survey(flags: int, state: State, colour: int) -> View:
    pieces = pieces_of(state, colour)
    own, _ = own_squares(pieces)
    left, left_blocks = _other_squares(state, colour, LEFT)
    opposite, opposite_blocks = _other_squares(state, colour, OPPOSITE)
    right, right_blocks = _other_squares(state, colour, RIGHT)
    friends = own
    if flags & PARTNERED:
        friends |= opposite
        opposite = 0
        blocks = left_blocks | right_blocks | (left & right)
    else:
        blocks = left_blocks | opposite_blocks | right_blocks
    # Rivals share a square that is not safe only under SHELTER.
    crowds = blocks | (left & right) | (opposite & (left | right))
    blocks &= 0 if flags & SHELTER else TRACK if flags & SAFE_SQUARE_BLOCKS else TRACK & ~SAFE
    walls = blocks if flags & WALLS else 0
    closed = friends & TRACK_AND_COLUMN if flags & NO_STACKING else blocks
    prey = (left | opposite | right) & TRACK & ~SAFE & ~crowds
    return View(pieces, own, left, opposite, right, walls, closed, prey)


@inline
def is_third_six(state: State, die: int) -> bool:
    return (die == 6) & (state.sixes == 2)


@inline
def _within_reach_of(squares: int, die: int) -> int:
    """The squares from 1 to `die` steps behind any of `squares`."""
    near = squares >> 1 | squares >> min(die, 2) | squares >> min(die, 3)
    return near | near >> max(die - 3, 0)


@inline
def capturing(view: View, die: int) -> int:
    """The squares from which this roll ends on a piece that can be captured."""
    return (view.prey >> die) & TRACK


@inline
def movable(flags: int, state: State, view: View, die: int) -> int:
    """The squares, the yard among them, from which the mover has a legal move.

    Pieces that stand together make the same move, so each member is one distinct move.
    """
    starts = TRACK_AND_COLUMN & ~(view.closed >> die) & ~_within_reach_of(view.walls, die)
    if flags & EXACT_FINISH:
        starts &= bit(HOME - die + 1) - 1
    is_entry_roll = (die == 6) | ((die == 1) & (flags & ENTER_ON_ONE != 0))
    starts |= bit(YARD) * (is_entry_roll & (holds(view.closed, START) == 0))
    starts &= view.own
    if flags & FORCED_CAPTURE and starts & capturing(view, die):
        starts &= capturing(view, die)
    return 0 if is_third_six(state, die) else starts


@inline
def has_choice(starts: int) -> bool:
    """Whether the legal moves differ in result."""
    return starts & (starts - 1) != 0


@inline
def pieces_on(pieces: int, squares: int) -> int:
    """The pieces that stand on any of `squares`, with one bit per piece number."""
    found = 0
    for piece in range(PIECES):
        found |= holds(squares, progress_of(pieces, piece)) << piece
    return found


@inline
def first_piece_on(pieces: int, squares: int) -> int:
    """The lowest-numbered piece on any of `squares`, or NO_PIECE."""
    found = pieces_on(pieces, squares)
    return lowest_bit(found) if found else NO_PIECE


@inline
def destination(start: int, die: int) -> int:
    """Where a legal move ends."""
    return START if start == YARD else min(start + die, HOME)


@inline
def turns_to_rival(left: int, opposite: int, progress: int) -> int:
    """Which rival stands on a square that is prey: LEFT, OPPOSITE or RIGHT."""
    return RIGHT - 2 * holds(left, progress) - holds(opposite, progress)


@inline
def victim_at(state: State, view: View, progress: int) -> tuple[int, int]:
    """The colour and number of the piece on a square that is prey to the mover."""
    turns = turns_to_rival(view.left, view.opposite, progress)
    colour = (state.colour + turns) % _COLOUR_COUNT
    there = bit(square_of(-turns, progress))
    return colour, lowest_bit(pieces_on(pieces_of(state, colour), there))


@inline
def _sent_to_yard(state: State, colour: int, piece: int) -> State:
    return shifted(state, colour, piece, YARD - progress_of(pieces_of(state, colour), piece))


@inline
def _next_colour(state: State) -> int:
    colour = (state.colour + 1) % _COLOUR_COUNT
    while pieces_of(state, colour) == ALL_HOME:
        colour = (colour + 1) % _COLOUR_COUNT
    return colour


@inline
def _turn_passed(state: State) -> State:
    return with_turn(state, _next_colour(state), 0, NO_PIECE, NOBODY)


@inline
def _after_six(flags: int, state: State, last_moved: int) -> State:
    sixes = state.sixes + 1 if flags & COUNT_SIXES else 0
    remembered = last_moved if flags & SEND_BACK else NO_PIECE
    return with_turn(state, state.colour, sixes, remembered, NOBODY)


@inline
def _without_move(flags: int, state: State, view: View, die: int) -> State:
    if is_third_six(state, die):
        if state.last_moved != NO_PIECE and progress_of(view.pieces, state.last_moved) <= TRACK_END:
            state = _sent_to_yard(state, state.colour, state.last_moved)
    elif die == 6 and flags & UNUSED_SIX_BONUS:
        return _after_six(flags, state, state.last_moved)
    return _turn_passed(state)


@inline
def _colour_finished(flags: int, state: State) -> State:
    if flags & PARTNERED and pieces_of(state, state.colour + OPPOSITE) != ALL_HOME:
        return _turn_passed(state)
    return with_turn(state, state.colour, 0, NO_PIECE, team_of_colour(flags, state.colour))


@inline
def play(flags: int, state: State, view: View, die: int, piece: int) -> State:
    """The state after a roll. `piece` must be legal, or NO_PIECE when no move is."""
    if piece == NO_PIECE:
        return _without_move(flags, state, view, die)
    start = progress_of(view.pieces, piece)
    end = destination(start, die)
    bonus = (end == HOME) & (flags & HOME_BONUS != 0)
    if holds(view.prey, end):
        victim_colour, victim = victim_at(state, view, end)
        state = _sent_to_yard(state, victim_colour, victim)
        bonus |= flags & CAPTURE_BONUS != 0
    state = shifted(state, state.colour, piece, end - start)
    if pieces_of(state, state.colour) == ALL_HOME:
        return _colour_finished(flags, state)
    if die == 6:
        return _after_six(flags, state, piece)
    return with_turn(state, state.colour if bonus else _next_colour(state), 0, NO_PIECE, NOBODY)


@inline
def _standing(flags: int, state: State, team: int) -> int:
    """Pieces home and then distance travelled, as one number to rank by."""
    standing = 0
    for colour in range(_COLOUR_COUNT):
        if team_of_colour(flags, colour) == team:
            pieces = pieces_of(state, colour)
            standing += 1000 * count_at(pieces, HOME) + distance_travelled(pieces)
    return standing


@subroutine
def place_of(flags: int, state: State, player: int) -> int:
    """The player's place, from 1, if the game ended here. Equal players share the better one."""
    own = _standing(flags, state, team_of(flags, player))
    place = 1
    for rival in range(team_count(flags)):
        place += _standing(flags, state, rival) > own
    return place
