"""What a piece has to hope and to fear on one square, for a `Vector` of games.

Every feature is a whole number of parts of ONE, so it is exact.
"""

from typing import Any, NamedTuple

from ludo_env.compiled.intrinsics import count_bits
from ludo_env.compiled.jit import inline, subroutine
from ludo_env.compiled.pieces import (
    NOWHERE,
    Four,
    between,
    count_on,
    count_under,
    four_from,
    is_safe,
    on_track,
    track_squares,
)
from ludo_env.compiled.vectors import Rows, Vector, in_any_lane, put, rows_on_stack, where
from ludo_env.core.board import (
    COLOURS,
    HOME,
    LEFT,
    OPPOSITE,
    PIECES,
    RIGHT,
    TRACK_END,
    YARD,
    as_counted_by,
    bit,
    seen_from_behind,
)
from ludo_env.core.engine import destination, movable, pieces_on, survey
from ludo_env.core.state import PARTNERED, SHELTER, pieces_of, progress_of
from ludo_env.observations.sight import consecutive, in_play, read, slot_count

_MANY = 4  # Counts stop here, and pursuers at twice this.
ONE = (HOME - YARD) * 2 * _MANY * PIECES

(
    _PROGRESS,
    _IN_YARD,
    _SAFE,
    _IN_COLUMN,
    _HOME,
    _ONE_MATE,
    _MORE_MATES,
    _THREAT,
    _STAKE,
    _FAR_THREAT,
    _PURSUERS,
    _RIVALS_BEHIND,
    _PREY,
    _FAR_PREY,
    _WALL_AHEAD,
    SPOT_SIZE,
) = range(16)
SPOT_FIELDS = consecutive(
    **dict.fromkeys(("progress", "in_yard", "safe", "in_column", "home", "one_mate"), 1),
    **dict.fromkeys(("more_mates", "threat", "stake", "far_threat", "pursuers"), 1),
    **dict.fromkeys(("rivals_behind", "prey", "far_prey", "wall_ahead"), 1),
)

# The rows of a board. Colours are counted in quarter turns from the observer's.
_COLOURS = len(COLOURS)
DIE, LEGAL = range(2)  # The second has a bit for each of the observer's pieces.
SHOWN = 2  # For each colour, whether it plays.
_CAN_BE_TAKEN = SHOWN + _COLOURS  # For each colour, a bit for each piece.
_WAITS = _CAN_BE_TAKEN + _COLOURS  # For each colour, whether a piece has yet to enter.
_PIECES = _WAITS + _COLOURS
_SQUARES = _PIECES + _COLOURS * PIECES  # See `track_squares`.
_PREY_AT = _SQUARES + _COLOURS * PIECES  # For each piece, its square as the observer counts it.
_BEHIND = _PREY_AT + _COLOURS * PIECES  # For each of the observer's pieces, and then its end.
_WALLED = _BEHIND + 2 * PIECES
_ROWS = _WALLED + 2 * PIECES
new_board = rows_on_stack(_ROWS)

_ONE_ROLL = 0b111111


class Danger(NamedTuple):
    """The rival pieces behind a track square, each count up to its limit."""

    near: Vector  # One roll brings them here.
    far: Vector  # They need two rolls, the first of which may be the one that leaves the yard.
    pursuers: Vector  # They are on the track, and have still to come by here.


@inline
def turns_per_slot(flags: int) -> int:
    return _COLOURS // slot_count(flags)


@inline
def pieces_at(board: Rows, turns: int) -> Four:
    return four_from(board, _PIECES + PIECES * (turns & 3))


@inline
def clear_board(board: Rows) -> None:
    """Lanes with no game get every piece in the yard, where it costs no work."""
    for row in range(_ROWS):
        board[row] = YARD


@inline
def set_out(flags: int, board: Rows, lane: int, sight: Any) -> None:
    """Put one game on the board, with what the engine says of it."""
    state, die, observer = read(sight)
    view = survey(flags, state, observer)
    starts = movable(flags, state, view, die) if (die != 0) & (observer == state.colour) else 0
    put(board, DIE, lane, die)
    put(board, LEGAL, lane, pieces_on(view.pieces, starts))
    for turns in range(0, _COLOURS, turns_per_slot(flags)):
        shown = in_play(flags, (observer + turns) & 3)
        pieces = pieces_of(state, observer + turns) if shown else 0  # The yard is worth nothing.
        put(board, SHOWN + turns, lane, shown)
        prey = pieces_on(pieces, seen_from_behind(_COLOURS - turns, view.prey)) if turns else 0
        put(board, _CAN_BE_TAKEN + turns, lane, prey)
        for piece in range(PIECES):
            put(board, _PIECES + PIECES * turns + piece, lane, progress_of(pieces, piece))
    for spot in range(2 * PIECES):
        start = progress_of(view.pieces, spot & 3)
        ahead = _ONE_ROLL * bit((start if spot < PIECES else destination(start, die)) + 1)
        put(board, _BEHIND + spot, lane, count_bits(view.rivals & ahead >> 7))
        put(board, _WALLED + spot, lane, view.walls & ahead != 0)


@inline
def _is_rival(flags: int, turns: int) -> bool:
    return flags & PARTNERED == 0 if turns == OPPOSITE else slot_count(flags) == _COLOURS


@subroutine
def look_around(flags: int, board: Rows) -> None:
    """Finish a board on which every game is set out."""
    for turns in range(0, _COLOURS, turns_per_slot(flags)):
        pieces, first = pieces_at(board, turns), PIECES * turns
        squares = track_squares(pieces)
        board[_WAITS + turns] = (count_on(pieces, YARD) > 0) & board[SHOWN + turns]
        for piece in range(PIECES):
            board[_SQUARES + first + piece] = squares[piece]
            ours = as_counted_by(_COLOURS - turns, pieces[piece])
            is_prey = board[_CAN_BE_TAKEN + turns] >> piece & 1
            board[_PREY_AT + first + piece] = where(is_prey, ours, NOWHERE)


@subroutine
def danger_at(flags: int, board: Rows, colour: int, progress: Vector, captures: Vector) -> Danger:
    """`captures` is 1 for a piece whose arrival sends the rival on this square away."""
    near = far = pursuers = company = progress * 0
    is_exposed = on_track(progress) > is_safe(progress)
    if not in_any_lane(is_exposed):
        return Danger(near, far, pursuers)
    shelters = flags & SHELTER != 0 and flags & PARTNERED == 0
    for turns in range(LEFT, RIGHT + 1 if shelters and slot_count(flags) == _COLOURS else 0):
        squares = four_from(board, _SQUARES + PIECES * (colour + turns & 3))
        company += count_on(squares, as_counted_by(turns, progress))
    for turns in range(LEFT, RIGHT + 1):
        if _is_rival(flags, turns):
            rival = colour + turns & 3
            squares, there = (
                four_from(board, _SQUARES + PIECES * rival),
                as_counted_by(turns, progress),
            )
            can_capture = is_exposed & (there <= TRACK_END)
            if shelters:  # A third colour on the square keeps the piece from being captured.
                can_capture &= (company <= count_on(squares, there)) | captures
            there = where(can_capture, there, 0)  # Nothing is behind a start square.
            behind, beyond_one = count_under(squares, there), count_under(squares, there - 6)
            enters = board[_WAITS + rival] & between(there, 1, 6)
            near += behind - beyond_one
            far += beyond_one - count_under(squares, there - 12) + enters
            pursuers += behind
    return Danger(min(near, _MANY), min(far, _MANY), min(pursuers, 2 * _MANY))


@inline
def worth(progress: Vector) -> Vector:
    """The share of its way that a piece has come."""
    return (progress - YARD) * (ONE // (HOME - YARD))


@inline
def stakes(progress: Vector, danger: Danger) -> Danger:
    """The piece's worth times each count's share of its limit. PIECES divides each of them."""
    unit = (progress - YARD) * PIECES
    return Danger(2 * unit * danger.near, 2 * unit * danger.far, unit * danger.pursuers)


@inline
def mates_at(flags: int, board: Rows, colour: int, progress: Vector) -> Vector:
    """The side's pieces, of either colour, on a track square."""
    mates = count_on(pieces_at(board, colour), progress)
    if flags & PARTNERED:
        there = as_counted_by(OPPOSITE, progress)
        mates += where(there <= TRACK_END, count_on(pieces_at(board, colour + OPPOSITE), there), 0)
    return where(on_track(progress), mates, 0)


@inline
def has_prey(flags: int, board: Rows, turns: int) -> bool:
    return _is_rival(flags, turns) and in_any_lane(board[_CAN_BE_TAKEN + turns] > 0)


@inline
def best_prey(board: Rows, turns: int, first: Vector, last: Vector) -> Vector:
    """The worth of a rival colour's furthest piece that can be captured on these squares."""
    best = first * 0 + YARD
    for piece in range(PIECES * turns, PIECES * turns + PIECES):
        square = board[_PREY_AT + piece]
        best = max(best, where((square >= first) & (square <= last), board[_PIECES + piece], YARD))
    return worth(best)


@subroutine
def write_spot(
    flags: int, board: Rows, out: Rows, at: int, spot: int, progress: Vector, captures: Vector
) -> None:
    """Describe where the observer's piece stands, or for the later spots where it can arrive."""
    arrives, is_on_track = spot >= PIECES, on_track(progress)
    mates = where(is_on_track, mates_at(flags, board, 0, progress) + arrives - 1, 0)
    danger = danger_at(flags, board, 0, progress, captures)
    prey = far_prey = progress * 0
    for turns in range(LEFT, RIGHT + 1):
        if has_prey(flags, board, turns):
            prey = max(prey, best_prey(board, turns, progress + 1, progress + 6))
            far_prey = max(far_prey, best_prey(board, turns, progress + 7, progress + 12))
    out[at + _PROGRESS] = worth(progress)
    out[at + _IN_YARD] = ONE * (progress == YARD)
    out[at + _SAFE] = ONE * (is_on_track & is_safe(progress))
    out[at + _IN_COLUMN] = ONE * between(progress, TRACK_END + 1, HOME - 1)
    out[at + _HOME] = ONE * (progress == HOME)
    out[at + _ONE_MATE], out[at + _MORE_MATES] = ONE * (mates == 1), ONE * (mates > 1)
    out[at + _THREAT] = ONE // _MANY * danger.near
    out[at + _STAKE] = where(mates, 0, stakes(progress, danger).near)
    out[at + _FAR_THREAT] = ONE // _MANY * danger.far
    out[at + _PURSUERS] = ONE // (2 * _MANY) * danger.pursuers
    out[at + _RIVALS_BEHIND] = ONE // _MANY * min(board[_BEHIND + spot], _MANY) * is_on_track
    out[at + _PREY], out[at + _FAR_PREY] = prey * is_on_track, far_prey * is_on_track
    out[at + _WALL_AHEAD] = ONE * (board[_WALLED + spot] & is_on_track)
    for field in range(SPOT_SIZE if arrives else 0):
        out[at + field] = where(board[LEGAL] >> (spot & 3) & 1, out[at + field], 0)
