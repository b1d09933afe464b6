"""The rules of Ludo, compiled. The die is passed in, and nothing here checks its arguments.

One roll is `survey` (what the mover sees), `movable` (what the die allows) and `play`.
"""

from typing import NamedTuple

from ludo_env.board import (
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
)
from ludo_env.intrinsics import lowest_bit
from ludo_env.jit import inline, subroutine
from ludo_env.state import (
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
    SAFE_SQUARE_BLOCKS,
    SEND_BACK,
    TWO_COLOURS,
    UNUSED_SIX_BONUS,
    WALLS,
    State,
    count_at,
    distance_travelled,
    pieces_of,
    player_count,
    player_of,
    progress_of,
    shifted,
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
def survey(rules: int, state: State, colour: int) -> View:
    pieces = pieces_of(state, colour)
    own, _ = own_squares(pieces)
    left, left_blocks = _other_squares(state, colour, LEFT)
    opposite, opposite_blocks = _other_squares(state, colour, OPPOSITE)
    right, right_blocks = _other_squares(state, colour, RIGHT)
    friends = own
    if rules & TWO_COLOURS:
        friends |= opposite
        opposite = 0
        blocks = left_blocks | right_blocks | (left & right)
    else:
        blocks = left_blocks | opposite_blocks | right_blocks
    blocks &= TRACK if rules & SAFE_SQUARE_BLOCKS else TRACK & ~SAFE
    walls = blocks if rules & WALLS else 0
    closed = friends & TRACK_AND_COLUMN if rules & NO_STACKING else blocks
    prey = (left | opposite | right) & TRACK & ~SAFE & ~blocks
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
def movable(rules: int, state: State, view: View, die: int) -> int:
    """The squares, the yard among them, from which the mover has a legal move.

    Pieces that stand together make the same move, so each member is one distinct move.
    """
    starts = TRACK_AND_COLUMN & ~(view.closed >> die) & ~_within_reach_of(view.walls, die)
    if rules & EXACT_FINISH:
        starts &= bit(HOME - die + 1) - 1
    is_entry_roll = (die == 6) | ((die == 1) & (rules & ENTER_ON_ONE != 0))
    starts |= bit(YARD) * (is_entry_roll & (holds(view.closed, START) == 0))
    starts &= view.own
    if rules & FORCED_CAPTURE and starts & capturing(view, die):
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
def victim_at(state: State, colour: int, progress: int) -> tuple[int, int]:
    """The colour and number of the piece on a square that is prey to `colour`."""
    for turns in range(LEFT, RIGHT + 1):
        pieces = pieces_of(state, colour + turns)
        for piece in range(PIECES):
            if SEEN_AS[turns, progress_of(pieces, piece) + 1] == bit(progress):
                return (colour + turns) % _COLOUR_COUNT, piece
    return NOBODY, NO_PIECE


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
def _rolling_again(rules: int, state: State, die: int, last_moved: int) -> State:
    run_goes_on = (die == 6) & (rules & COUNT_SIXES != 0)
    sixes = state.sixes + 1 if run_goes_on else 0
    remembered = last_moved if run_goes_on & (rules & SEND_BACK != 0) else NO_PIECE
    return with_turn(state, state.colour, sixes, remembered, NOBODY)


@inline
def _without_move(rules: int, state: State, view: View, die: int) -> State:
    if is_third_six(state, die):
        if state.last_moved != NO_PIECE and progress_of(view.pieces, state.last_moved) <= TRACK_END:
            state = _sent_to_yard(state, state.colour, state.last_moved)
    elif die == 6 and rules & UNUSED_SIX_BONUS:
        return _rolling_again(rules, state, die, state.last_moved)
    return _turn_passed(state)


@inline
def _colour_finished(rules: int, state: State) -> State:
    if rules & TWO_COLOURS and pieces_of(state, state.colour + OPPOSITE) != ALL_HOME:
        return _turn_passed(state)
    return with_turn(state, state.colour, 0, NO_PIECE, player_of(rules, state.colour))


@inline
def play(rules: int, state: State, view: View, die: int, piece: int) -> State:
    """The state after a roll. `piece` must be legal, or NO_PIECE when no move is."""
    if piece == NO_PIECE:
        return _without_move(rules, state, view, die)
    start = progress_of(view.pieces, piece)
    end = destination(start, die)
    bonus = (die == 6) | ((end == HOME) & (rules & HOME_BONUS != 0))
    if holds(view.prey, end):
        victim_colour, victim = victim_at(state, state.colour, end)
        state = _sent_to_yard(state, victim_colour, victim)
        bonus |= rules & CAPTURE_BONUS != 0
    state = shifted(state, state.colour, piece, end - start)
    if pieces_of(state, state.colour) == ALL_HOME:
        return _colour_finished(rules, state)
    return _rolling_again(rules, state, die, piece) if bonus else _turn_passed(state)


@inline
def _standing(rules: int, state: State, player: int) -> int:
    """Pieces home and then distance travelled, as one number to rank by."""
    standing = 0
    for colour in range(_COLOUR_COUNT):
        if player_of(rules, colour) == player:
            pieces = pieces_of(state, colour)
            standing += 1000 * count_at(pieces, HOME) + distance_travelled(pieces)
    return standing


@subroutine
def place_of(rules: int, state: State, player: int) -> int:
    """The player's place, from 1, if the game ended here. Equal players share the better one."""
    own = _standing(rules, state, player)
    place = 1
    for rival in range(player_count(rules)):
        place += _standing(rules, state, rival) > own
    return place
