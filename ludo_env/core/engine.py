"""The rules of one roll. The die is passed in, and nothing here checks its arguments.

A roll has three steps: `survey` (where the mover may pass, land and capture), `movable` (what the
die allows) and `move_of` (what one move does). Whatever needs to know where a move ends, or whom
it captures, reads the record from `move_of`.
"""

from typing import Literal, NamedTuple, get_args

from ludo_env.core.arithmetic import inline, lowest_bit, maximum, minimum, where
from ludo_env.core.board import (
    HOME,
    LEFT,
    LONG_JUMP,
    LONG_STARS,
    OPPOSITE,
    PIECES,
    RIGHT,
    SAFE,
    SHORT_JUMP,
    SHORT_STARS,
    START,
    STARTS,
    TRACK,
    TRACK_AND_COLUMN,
    TRACK_END,
    YARD,
    as_counted_by,
    bit,
    holds,
    seen_from_behind,
)
from ludo_env.core.flags import (
    BOUNCE,
    CAPTURE_BONUS,
    COUNT_SIXES,
    ENTER_ON_ONE,
    EXACT_FINISH,
    FORCED_CAPTURE,
    GLOBES,
    HOME_BONUS,
    NO_SAFE_SQUARES,
    NO_SIX_BONUS,
    NO_STACKING,
    PARTNERED,
    REPEL,
    SAFE_SQUARE_BLOCKS,
    SEND_BACK,
    SHELTER,
    STAR_JUMPS,
    THREE_TRIES,
    UNUSED_SIX_BONUS,
    WALLS,
    team_of_colour,
)
from ludo_env.core.state import (
    ALL_HOME,
    NO_PIECE,
    NOBODY,
    Board,
    State,
    only_at,
    piece_at,
    pieces_of,
    plus,
    progress_of,
)


class View(NamedTuple):
    """The board as one colour sees it. All but `pieces` are bitboards, in its own progress."""

    pieces: int  # Its packed pieces.
    own: int  # Where they stand.
    left: int  # The track squares of the rival colour that moves next,
    opposite: int  # of the one after,
    rivals: int  # and of all of them.
    walls: int  # May not be passed.
    closed: int  # May not be landed on.
    prey: int  # Landing here captures.
    repelling: int  # Landing here sends the mover to its yard.


@inline
def protected_squares(flags: int) -> int:
    """Where on the track a colour's pieces cannot be captured, in its own progress."""
    if flags & GLOBES:
        return SAFE & ~STARTS | bit(START)
    return 0 if flags & NO_SAFE_SQUARES else SAFE


@inline
def block_squares(flags: int) -> int:
    """Where two pieces of one side are a block."""
    return TRACK if flags & (SAFE_SQUARE_BLOCKS | NO_SAFE_SQUARES | SHELTER) else TRACK & ~SAFE


@inline
def own_squares(pieces: int) -> tuple[int, int]:
    """Where a colour has at least one piece, and where at least two."""
    a, b = bit(progress_of(pieces, 0)), bit(progress_of(pieces, 1))
    c, d = bit(progress_of(pieces, 2)), bit(progress_of(pieces, 3))
    return a | b | c | d, (a & b) | (c & d) | ((a | b) & (c | d))


@inline
def _other_squares(state: State, colour: int, turns: int) -> tuple[int, int]:
    """Another colour's `own_squares` on the track, as `colour` counts them."""
    squares, pairs = own_squares(pieces_of(state, colour + turns))
    return seen_from_behind(turns, squares & TRACK), seen_from_behind(turns, pairs & TRACK)


@inline
def survey(flags: int, state: State, colour: int) -> View:
    pieces = pieces_of(state, colour)
    own, _ = own_squares(pieces)
    left, left_pairs = _other_squares(state, colour, LEFT)
    opposite, opposite_pairs = _other_squares(state, colour, OPPOSITE)
    right, right_pairs = _other_squares(state, colour, RIGHT)
    if flags & PARTNERED:
        friends = own | opposite
        opposite = 0
        pairs = left_pairs | right_pairs | (left & right)
    else:
        friends = own
        pairs = left_pairs | opposite_pairs | right_pairs
    rivals = left | opposite | right
    crowds = pairs | (left & right) | (opposite & (left | right))

    safe = protected_squares(flags)
    protected = left & seen_from_behind(LEFT, safe) | right & seen_from_behind(RIGHT, safe)
    protected = protected | opposite & seen_from_behind(OPPOSITE, safe) if flags & GLOBES else safe
    blocks = pairs & block_squares(flags)
    closed = 0 if flags & (SHELTER | REPEL) else blocks
    return View(
        pieces,
        own,
        left,
        opposite,
        rivals,
        walls=blocks if flags & WALLS else 0,
        closed=friends & TRACK_AND_COLUMN if flags & NO_STACKING else closed,
        prey=rivals & ~protected & ~crowds,
        repelling=(blocks if flags & REPEL else 0) | (protected if flags & GLOBES else 0),
    )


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
    return where(found, lowest_bit(found), NO_PIECE)


Refusal = Literal["third_six", "forced_capture", "block", "exact_roll", "entry_roll", "home"]
REFUSALS: tuple[Refusal, ...] = get_args(Refusal)
_THIRD_SIX, _MUST_CAPTURE, _BLOCK, _EXACT_ROLL, _ENTRY_ROLL, _IS_HOME = range(len(REFUSALS))


class Capture(NamedTuple):
    """What landing on one square captures. The other fields mean nothing unless it `happens`."""

    happens: int
    colour: int
    piece: int
    progress: int  # As the victim counts it.


class MoveRecord(NamedTuple):
    """All that a roll does. For a pass, the squares are the yard."""

    start: int
    landing: int  # Where the die's count ends,
    arrival: int  # where a star then carries the piece,
    end: int  # and where it stays: the yard, if it is repelled on either.
    bounces: int
    repelled: int
    first_capture: Capture  # On `landing`.
    second_capture: Capture  # On `arrival`, if that is another square.
    bonus: int  # It earns another roll, which is never made if the move wins.
    tries_again: int
    after: State


@inline
def is_third_six(state: State, die: int) -> bool:
    return (die == 6) & (state.sixes == 2)


@inline
def _is_entry_roll(flags: int, die: int) -> bool:
    return (die == 6) | ((die == 1) & (flags & ENTER_ON_ONE != 0))


@inline
def entry_faces(flags: int) -> int:
    """How many faces of the die bring a piece out."""
    return _is_entry_roll(flags, 1) + _is_entry_roll(flags, 6)


@inline
def _jump_from(flags: int, landing: int) -> int:
    """How much further a roll that ends here carries the piece."""
    if not flags & STAR_JUMPS:
        return 0
    return LONG_JUMP * holds(LONG_STARS, landing) + SHORT_JUMP * holds(SHORT_STARS, landing)


@inline
def jump_to(square: int) -> int:
    """Under STAR_JUMPS, how long the jump is that arrives here, or 0."""
    is_long = holds(LONG_STARS << LONG_JUMP, square)
    is_short = holds(SHORT_STARS << SHORT_JUMP, square)
    return LONG_JUMP * is_long + SHORT_JUMP * is_short


@inline
def route(flags: int, start: int, die: int) -> tuple[int, int]:
    """The `landing` and `arrival` of a legal move, which no other piece can change."""
    counted = minimum(start + die, 2 * HOME - start - die if flags & BOUNCE else HOME)
    landing = where(holds(TRACK_AND_COLUMN, start), counted, START)
    return landing, landing + _jump_from(flags, landing)


@inline
def starts_landing_on(flags: int, squares: int, die: int) -> int:
    """The squares, the yard among them, from which a move lands on any of `squares`.

    It is `route` backwards, for all squares at once, and leaves bounces out.
    """
    if flags & STAR_JUMPS:
        squares |= (squares >> LONG_JUMP) & LONG_STARS | (squares >> SHORT_JUMP) & SHORT_STARS
    return (squares >> die) & TRACK_AND_COLUMN | holds(squares, START) * bit(YARD)


@inline
def _starts_bouncing_on(flags: int, squares: int, die: int) -> int:
    starts = 0
    for start in range(TRACK_END + 1, HOME):
        landing, _ = route(flags, start, die)
        starts |= (holds(squares, landing) & (landing != start)) << (start + 1)
    return starts


@inline
def _starts_passing(squares: int, die: int) -> int:
    """The track squares from 1 to `die` steps behind any of `squares`."""
    near = squares >> 1 | squares >> minimum(die, 2) | squares >> minimum(die, 3)
    return (near | near >> maximum(die - 3, 0)) & TRACK_AND_COLUMN


@inline
def _starts_on_empty_board(flags: int, die: int) -> int:
    starts = TRACK_AND_COLUMN | _is_entry_roll(flags, die) * bit(YARD)
    must_fit = flags & (EXACT_FINISH | BOUNCE) == EXACT_FINISH
    return starts & (bit(HOME - die + 1) - 1) if must_fit else starts


@inline
def _unhindered_starts(flags: int, view: View, die: int) -> int:
    """The squares from which this roll is possible, and no other piece is in the way."""
    hindered = starts_landing_on(flags, view.closed, die) | _starts_passing(view.walls, die)
    if flags & BOUNCE and flags & NO_STACKING:
        hindered |= _starts_bouncing_on(flags, view.closed, die)
    return _starts_on_empty_board(flags, die) & ~hindered


@inline
def movable(flags: int, state: State, view: View, die: int) -> int:
    """The squares, the yard among them, from which the mover has a legal move.

    Pieces that stand together make the same move, so each member is one distinct move.
    """
    starts = view.own & _unhindered_starts(flags, view, die)
    if flags & FORCED_CAPTURE:
        captures = starts & starts_landing_on(flags, view.prey, die)
        starts = where(captures, captures, starts)
    return where(is_third_six(state, die), 0, starts)


@inline
def refusal(flags: int, state: State, view: View, die: int, squares: int) -> int:
    """Why none of `squares` is `movable`: the first of REFUSALS that holds for one of them."""
    reason = where(holds(squares, YARD), _ENTRY_ROLL, _IS_HOME)
    reason = where(squares & TRACK_AND_COLUMN, _EXACT_ROLL, reason)
    reason = where(squares & _starts_on_empty_board(flags, die), _BLOCK, reason)
    reason = where(squares & _unhindered_starts(flags, view, die), _MUST_CAPTURE, reason)
    return where(is_third_six(state, die), _THIRD_SIX, reason)


@inline
def has_choice(starts: int) -> bool:
    """Whether there is more than one distinct move."""
    return starts & (starts - 1) != 0


@inline
def take_move(view: View, starts: int) -> tuple[int, int]:
    """The piece of the rearmost distinct move, or NO_PIECE, and the `starts` that are left."""
    return first_piece_on(view.pieces, starts & -starts), starts & (starts - 1)


@inline
def _capture_on(state: State, view: View, square: int, lands: int) -> Capture:
    turns = RIGHT - 2 * holds(view.left, square) - holds(view.opposite, square)
    colour = (state.colour + turns) & 3
    there = as_counted_by(turns, square)
    piece = piece_at(pieces_of(state, colour), there)
    return Capture(holds(view.prey, square) & lands, colour, piece, there)


@inline
def _without_victim(board: Board, capture: Capture) -> tuple[int, int]:
    victim = only_at(pieces_of(board, capture.colour), capture.progress)
    return plus(board, capture.colour, where(capture.happens, -victim, 0))


@inline
def _sent_back(board: Board, state: State, view: View, die: int) -> tuple[int, int]:
    """The board with the piece last moved sent to its yard, if this is a third six."""
    piece = state.last_moved & 3
    progress = progress_of(view.pieces, piece)
    is_due = is_third_six(state, die) & (state.last_moved != NO_PIECE) & (progress <= TRACK_END)
    return plus(board, state.colour, where(is_due, YARD - progress, 0) << 8 * piece)


@inline
def _next_colour(state: State) -> int:
    """Colours that are all home are skipped. While the game lasts, one of the others is not."""
    turns = where(pieces_of(state, state.colour + OPPOSITE) == ALL_HOME, RIGHT, OPPOSITE)
    turns = where(pieces_of(state, state.colour + LEFT) == ALL_HOME, turns, LEFT)
    return (state.colour + turns) & 3


@inline
def _earns_roll(flags: int, state: State, die: int, moves: int, captures: int, end: int) -> int:
    is_unused_six = (flags & UNUSED_SIX_BONUS != 0) & (state.sixes != 2)
    return (
        (die == 6) & (flags & NO_SIX_BONUS == 0) & (moves | is_unused_six)
        | (captures != 0) & (flags & CAPTURE_BONUS != 0)
        | (end == HOME) & (flags & HOME_BONUS != 0)
    )


@inline
def _may_try_again(flags: int, state: State, view: View, die: int) -> int:
    """Whether the mover has another try, after an unused roll that earned no bonus."""
    has_tries = (flags & THREE_TRIES != 0) & (state.tried < 2) & (is_third_six(state, die) == 0)
    return has_tries & (view.own & TRACK_AND_COLUMN == 0)


@inline
def move_of(flags: int, state: State, view: View, die: int, piece: int) -> MoveRecord:
    """`piece` must be legal, or NO_PIECE when no move is."""
    mover = state.colour
    moves = piece != NO_PIECE

    # Where the piece goes, and whom it meets.
    start = progress_of(view.pieces, piece & 3)
    landing, arrival = route(flags, start, die)
    jumps = arrival != landing
    bounces = moves & (flags & BOUNCE != 0) & (start + die > HOME)
    start = where(moves, start, YARD)
    landing = where(moves, landing, YARD)
    arrival = where(moves, arrival, YARD)
    repelled = 0
    if flags & (REPEL | GLOBES):
        repelled = holds(view.repelling, landing) | holds(view.repelling, arrival)
    end = where(repelled, YARD, arrival)
    first = _capture_on(state, view, landing, 1)
    second = _capture_on(state, view, arrival, jumps)

    # The board after it.
    board = plus(_without_victim(state, first), mover, (end - start) << 8 * (piece & 3))
    if flags & STAR_JUMPS:
        board = _without_victim(board, second)
    if flags & SEND_BACK:
        board = _sent_back(board, state, view, die)

    # Who wins, or who rolls next.
    finishes = pieces_of(board, mover) == ALL_HOME
    wins = finishes & ((flags & PARTNERED == 0) | (pieces_of(state, mover + OPPOSITE) == ALL_HOME))
    bonus = _earns_roll(flags, state, die, moves, first.happens | second.happens, end)
    bonus &= (finishes == 0) | wins
    tries_again = ((moves | bonus) == 0) & _may_try_again(flags, state, view, die)
    goes_on = (bonus | tries_again) & (finishes == 0)
    sixes_go_on = goes_on & (die == 6) & (flags & (COUNT_SIXES | NO_SIX_BONUS) == COUNT_SIXES)
    last_moved = where(moves, piece, state.last_moved)
    after = State(
        board[0],
        board[1],
        colour=where(goes_on | wins, mover, _next_colour(state)),
        sixes=where(sixes_go_on, state.sixes + 1, 0),
        last_moved=where(sixes_go_on & (flags & SEND_BACK != 0), last_moved, NO_PIECE),
        winner=where(wins, team_of_colour(flags, mover), NOBODY),
        tried=where(
            goes_on & (moves == 0) & (flags & THREE_TRIES != 0), state.tried + tries_again, 0
        ),
    )
    return MoveRecord(
        start, landing, arrival, end, bounces, repelled, first, second, bonus, tries_again, after
    )


@inline
def play(flags: int, state: State, view: View, die: int, piece: int) -> State:
    """The position after the move."""
    return move_of(flags, state, view, die, piece).after
