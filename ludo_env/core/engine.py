"""The rules of Ludo, compiled. The die is passed in, and nothing here checks its arguments.

One roll is `survey` (what the mover sees), `movable` (what the die allows) and `play`.

These functions serve one position, and also a block of games with one game in each vector lane.
For that they have no open-ended loop and no lookup table, and join tests with `&` and `|`.
"""

from typing import NamedTuple

from ludo_env.compiled.intrinsics import lowest_bit
from ludo_env.compiled.jit import inline, subroutine
from ludo_env.compiled.vectors import where
from ludo_env.core.board import (
    COLOURS,
    HOME,
    LEFT,
    OPPOSITE,
    PIECES,
    RIGHT,
    SAFE,
    START,
    TRACK,
    TRACK_AND_COLUMN,
    TRACK_END,
    YARD,
    as_counted_by,
    bit,
    holds,
    seen_from_behind,
)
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
    piece_at,
    pieces_of,
    progress_of,
    shifted,
    team_count,
    team_of,
    team_of_colour,
    with_turn,
)


class View(NamedTuple):
    """The board as one colour sees it. All but `pieces` are bitboards."""

    pieces: int
    own: int
    left: int  # Each rival colour's track squares, in that colour's own progress.
    opposite: int
    right: int
    rivals: int  # Those three together, in our progress, as are the rest.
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
def _other_squares(state: State, colour: int, turns: int) -> tuple[int, int, int]:
    """Another colour's track squares as it counts them, and as we do. Then its pairs."""
    squares, pairs = own_squares(pieces_of(state, colour + turns))
    squares &= TRACK
    return squares, seen_from_behind(turns, squares), seen_from_behind(turns, pairs & TRACK)


@inline
def survey(flags: int, state: State, colour: int) -> View:
    pieces = pieces_of(state, colour)
    own, _ = own_squares(pieces)
    lefts_own, left, left_blocks = _other_squares(state, colour, LEFT)
    opposites_own, opposite, opposite_blocks = _other_squares(state, colour, OPPOSITE)
    rights_own, right, right_blocks = _other_squares(state, colour, RIGHT)
    friends = own
    if flags & PARTNERED:
        friends |= opposite
        opposite = opposites_own = 0
        blocks = left_blocks | right_blocks | (left & right)
    else:
        blocks = left_blocks | opposite_blocks | right_blocks
    # Rivals share a square that is not safe only under SHELTER.
    crowds = blocks | (left & right) | (opposite & (left | right))
    blocks &= 0 if flags & SHELTER else TRACK if flags & SAFE_SQUARE_BLOCKS else TRACK & ~SAFE
    walls = blocks if flags & WALLS else 0
    closed = friends & TRACK_AND_COLUMN if flags & NO_STACKING else blocks
    rivals = left | opposite | right
    prey = rivals & ~SAFE & ~crowds
    return View(pieces, own, lefts_own, opposites_own, rights_own, rivals, walls, closed, prey)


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
    starts &= bit(HOME - die + 1) - 1 if flags & EXACT_FINISH else -1
    is_entry_roll = (die == 6) | ((die == 1) & (flags & ENTER_ON_ONE != 0))
    starts |= bit(YARD) * (is_entry_roll & (holds(view.closed, START) == 0))
    starts &= view.own
    forced = starts & capturing(view, die) & (-1 if flags & FORCED_CAPTURE else 0)
    starts = forced if forced else starts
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
    return where(start < START, START, min(start + die, HOME))


@inline
def turns_to_rival(left: int, opposite: int, progress: int) -> int:
    """Which rival stands on a square that is prey: LEFT, OPPOSITE or RIGHT."""
    is_left = holds(left, as_counted_by(LEFT, progress))
    return RIGHT - 2 * is_left - holds(opposite, as_counted_by(OPPOSITE, progress))


@inline
def _captured(state: State, view: View, progress: int) -> State:
    """The state with the rival on this square sent to its yard, if it is prey."""
    turns = turns_to_rival(view.left, view.opposite, progress)
    colour, there = (state.colour + turns) & 3, as_counted_by(turns, progress)
    victim = piece_at(pieces_of(state, colour), there)
    return shifted(state, colour, victim, YARD - there if holds(view.prey, progress) else 0)


@inline
def _sent_back(state: State, view: View, die: int) -> State:
    """The state with the piece last moved sent to its yard, if this is a third six."""
    piece = state.last_moved & 3
    progress = progress_of(view.pieces, piece)
    is_due = is_third_six(state, die) & (state.last_moved != NO_PIECE) & (progress <= TRACK_END)
    return shifted(state, state.colour, piece, YARD - progress if is_due else 0)


@inline
def _next_colour(state: State) -> int:
    """Colours that are all home are skipped. While the game lasts, one of the others is not."""
    turns = RIGHT if pieces_of(state, state.colour + OPPOSITE) == ALL_HOME else OPPOSITE
    turns = turns if pieces_of(state, state.colour + LEFT) == ALL_HOME else LEFT
    return (state.colour + turns) & 3


@inline
def landing(view: View, die: int, piece: int) -> int:
    """Where the move ends. With no move that is the yard, which captures and earns nothing."""
    return YARD if piece == NO_PIECE else destination(progress_of(view.pieces, piece & 3), die)


@inline
def play(flags: int, state: State, view: View, die: int, piece: int) -> State:
    """The state after a roll. `piece` must be legal, or NO_PIECE when no move is."""
    mover, moves, end = state.colour, piece != NO_PIECE, landing(view, die, piece)
    steps = end - progress_of(view.pieces, piece & 3) if moves else 0
    after = shifted(_captured(state, view, end), mover, piece & 3, steps)
    if flags & SEND_BACK:
        after = _sent_back(after, view, die)

    finished = pieces_of(after, mover) == ALL_HOME
    won = finished & ((flags & PARTNERED == 0) | (pieces_of(state, mover + OPPOSITE) == ALL_HOME))
    six_counts = moves | ((flags & UNUSED_SIX_BONUS != 0) & (state.sixes != 2))
    run_goes_on = (die == 6) & six_counts & (not finished)
    bonus = (holds(view.prey, end) != 0) & (flags & CAPTURE_BONUS != 0)
    bonus |= (end == HOME) & (flags & HOME_BONUS != 0) & (not finished)
    last_moved = piece if moves else state.last_moved
    return with_turn(
        after,
        mover if run_goes_on | bonus | won else _next_colour(state),
        state.sixes + 1 if run_goes_on & (flags & COUNT_SIXES != 0) else 0,
        last_moved if run_goes_on & (flags & SEND_BACK != 0) else NO_PIECE,
        team_of_colour(flags, mover) if won else NOBODY,
    )


@inline
def _standing(flags: int, state: State, team: int) -> int:
    """Pieces home and then distance travelled, as one number to rank by."""
    standing = 0
    for colour in range(len(COLOURS)):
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
