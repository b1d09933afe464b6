"""The `tactical` observation: the turn, a summary of each colour, and what each move would do.

It is made in two halves. The first writes an `Outlook`: what the engine says of a position, as rows
of small numbers. The engine's bitboards have 64 bits and these rows only 16, so the second half can
count with many more games in each vector. Colours are numbered in quarter turns from the observer.

Every column after the turn's is counted as a whole number of parts of ONE, so it is exact. A *spot*
is what a piece has to hope and to fear on one square. Each move has two: where the piece stands,
and where it would end.
"""

from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ludo_env.compiled.jit import kernel, light
from ludo_env.compiled.loop import new_lanes, view_in
from ludo_env.compiled.records import state_in, write
from ludo_env.compiled.vectors import WIDTH, in_lane, rows_on_stack, transpose, write_fractions
from ludo_env.core.arithmetic import (
    Small,
    count_bits,
    inline,
    maximum,
    minimum,
    possibly,
    put,
    subroutine,
    where,
)
from ludo_env.core.board import (
    COLOUR_COUNT,
    HOME,
    LEFT,
    OPPOSITE,
    PIECES,
    RIGHT,
    START,
    TRACK,
    TRACK_END,
    YARD,
    as_counted_by,
    bit,
    holds,
    seen_from_behind,
)
from ludo_env.core.engine import (
    View,
    entry_faces,
    jump_to,
    move_of,
    pieces_on,
    protected_squares,
    survey,
)
from ludo_env.core.flags import (
    COSTLY,
    GLOBES,
    NO_SAFE_SQUARES,
    PARTNERED,
    SAFE_SQUARE_BLOCKS,
    SHELTER,
    STAR_JUMPS,
    in_play,
    is_red_against_yellow,
    may_be_rival,
)
from ludo_env.core.state import (
    NOWHERE,
    Four,
    State,
    between,
    count_on,
    count_under,
    on_track,
    pieces_of,
    progress_of,
    track_squares,
)
from ludo_env.observations.viewpoint import (
    LONGEST_TURN,
    Layout,
    clear,
    consecutive,
    own_moves,
    partner_size,
    read,
    slot_count,
    turn_fields,
    turn_size,
    turns_per_slot,
    write_turn,
)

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


# The second half: from an `Outlook` to the columns.

_MANY = 4  # Counts stop here, and pursuers at twice this.
ONE = (HOME - YARD) * 2 * _MANY * PIECES

# A spot's columns.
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


class Danger(NamedTuple):
    """The rival pieces behind a track square, each count up to its limit."""

    near: Small  # The faces of the rivals' dice that bring one here.
    far: Small  # They need two rolls, the first of which may be the one that leaves the yard.
    pursuers: Small  # They are on the track, and have still to come by here.


@inline
def _may_be_covered(flags: int) -> bool:
    """Whether a third colour can share an exposed square, which keeps a piece from capture."""
    shares = flags & SHELTER != 0 or flags & (GLOBES | SAFE_SQUARE_BLOCKS) == GLOBES
    return shares and flags & PARTNERED == 0 and not is_red_against_yellow(flags)


@inline
def _without(squares: Four, gone: Small) -> Four:
    a, b, c, d = squares
    a, b = where(a == gone, NOWHERE, a), where(b == gone, NOWHERE, b)
    return a, b, where(c == gone, NOWHERE, c), where(d == gone, NOWHERE, d)


@inline
def _faces_that_jump(squares: Four, there: Small) -> Small:
    """Those that bring a rival here from the star before, and no other of its pieces directly."""
    gap, faces = jump_to(there), there * 0
    for square in squares:
        faces += between(there - gap - square, 1, 6) > count_on(squares, square + gap)
    return faces


@subroutine
def danger_at(
    flags: int, outlook: Outlook, colour: int, progress: Small, clears: Small, cleared_star: Small
) -> Danger:
    """`clears` and `cleared_star` say what an arriving piece has just captured: see `outlook`."""
    near = far = pursuers = sharing = progress * 0
    is_exposed = holds(TRACK & ~protected_squares(flags), progress)
    if not possibly(is_exposed):
        return Danger(near, far, pursuers)
    for turns in range(LEFT, RIGHT + 1 if _may_be_covered(flags) else 0):
        sharing += count_on(
            four_at(outlook, SQUARES, colour + turns), as_counted_by(turns, progress)
        )
    for turns in range(LEFT, RIGHT + 1):
        if may_be_rival(flags, turns):
            squares = four_at(outlook, SQUARES, colour + turns)
            waits = outlook[WAITS + (colour + turns & 3)]
            there = as_counted_by(turns, progress)
            can_capture = is_exposed & (there <= TRACK_END)
            if _may_be_covered(flags):
                can_capture &= (sharing <= count_on(squares, there)) | clears
            if flags & (GLOBES | NO_SAFE_SQUARES):  # Entering captures, even for a fresh victim.
                can_enter = waits | clears & count_on(squares, there)
                near += entry_faces(flags) * (can_capture & (there == START) & can_enter)
            there = where(can_capture, there, START)  # Nothing is behind a start square.
            if flags & STAR_JUMPS:
                squares = _without(squares, as_counted_by(turns, cleared_star))
                near += _faces_that_jump(squares, there)
            behind, beyond_one = count_under(squares, there), count_under(squares, there - 6)
            near += behind - beyond_one
            far += beyond_one - count_under(squares, there - 12) + (waits & between(there, 1, 6))
            pursuers += behind
    return Danger(minimum(near, _MANY), minimum(far, _MANY), minimum(pursuers, 2 * _MANY))


@inline
def worth(progress: Small) -> Small:
    """The share of its way that a piece has come."""
    return (progress - YARD) * (ONE // (HOME - YARD))


@inline
def stakes(progress: Small, danger: Danger) -> Danger:
    """The piece's worth times each count's share of its limit. PIECES divides each of them."""
    unit = (progress - YARD) * PIECES
    return Danger(2 * unit * danger.near, 2 * unit * danger.far, unit * danger.pursuers)


@inline
def mates_at(flags: int, outlook: Outlook, colour: int, progress: Small) -> Small:
    """The side's pieces, of either colour, on a track square."""
    mates = count_on(four_at(outlook, PROGRESS, colour), progress)
    if flags & PARTNERED:
        there = as_counted_by(OPPOSITE, progress)
        mates += where(
            there <= TRACK_END, count_on(four_at(outlook, PROGRESS, colour + OPPOSITE), there), 0
        )
    return where(on_track(progress), mates, 0)


@inline
def _best_prey(outlook: Outlook, field: int, turns: int, first: Small) -> Small:
    """The worth of a rival colour's furthest piece whose `field` is on six squares from `first`."""
    best, last = first * 0 + YARD, first + 5
    for piece in range(PIECES * turns, PIECES * turns + PIECES):
        is_in_reach = between(outlook[field + piece], first, last)
        best = maximum(best, where(is_in_reach, outlook[PROGRESS + piece], YARD))
    return worth(best)


@subroutine
def write_spot(flags: int, outlook: Outlook, out: Any, at: int, piece: int, arrives: int) -> None:
    """Describe where the observer's piece stands, or if it `arrives`, where its move ends."""
    spot = piece + PIECES * arrives
    progress = outlook[(END if arrives else PROGRESS) + piece]
    is_on_track = on_track(progress)
    clears = outlook[CLEARS_END + piece] * arrives
    cleared_star = where(arrives, outlook[CLEARED_STAR + piece], NOWHERE)
    mates = where(is_on_track, mates_at(flags, outlook, 0, progress) + arrives - 1, 0)
    danger = danger_at(flags, outlook, 0, progress, clears, cleared_star)
    prey = far_prey = progress * 0
    for turns in range(LEFT, RIGHT + 1):
        if may_be_rival(flags, turns) and possibly(outlook[CAN_BE_TAKEN + turns] > 0):
            prey = maximum(prey, _best_prey(outlook, PREY_AT, turns, progress + 1))
            far_prey = maximum(far_prey, _best_prey(outlook, PREY_AT, turns, progress + 7))
            if flags & STAR_JUMPS:
                prey = maximum(prey, _best_prey(outlook, PREY_VIA, turns, progress + 1))
    out[at + _PROGRESS] = worth(progress)
    out[at + _IN_YARD] = ONE * (progress == YARD)
    out[at + _SAFE] = ONE * holds(protected_squares(flags), progress)
    out[at + _IN_COLUMN] = ONE * between(progress, TRACK_END + 1, HOME - 1)
    out[at + _HOME] = ONE * (progress == HOME)
    out[at + _ONE_MATE] = ONE * (mates == 1)
    out[at + _MORE_MATES] = ONE * (mates > 1)
    out[at + _THREAT] = ONE // _MANY * danger.near
    out[at + _STAKE] = where(mates, 0, stakes(progress, danger).near)
    out[at + _FAR_THREAT] = ONE // _MANY * danger.far
    out[at + _PURSUERS] = ONE // (2 * _MANY) * danger.pursuers
    out[at + _RIVALS_BEHIND] = ONE // _MANY * minimum(outlook[BEHIND + spot], _MANY) * is_on_track
    out[at + _PREY] = prey * is_on_track
    out[at + _FAR_PREY] = far_prey * is_on_track
    out[at + _WALL_AHEAD] = ONE * (outlook[WALLED + spot] & is_on_track)
    for field in range(SPOT_SIZE if arrives else 0):
        out[at + field] = where(outlook[LEGAL] >> piece & 1, out[at + field], 0)


# A colour's summary. The means are over its four pieces.
(
    _IN_PLAY,
    _MEAN_IN_YARD,
    _MEAN_IN_COLUMN,
    _MEAN_HOME,
    _MEAN_SHELTERED,
    _MEAN_DISTANCE,
    _MEAN_STAKE,
    _MEAN_FAR_STAKE,
    _MEAN_PURSUED,
    _IN_ORDER,
) = range(10)
SUMMARY_SIZE = _IN_ORDER + PIECES

# A piece's move.
_LEGAL, _RANK, _CAPTURES, _VICTIM, _VICTIMS_COLOUR, _ROLLS_AGAIN, _BEFORE = range(7)
MOVE_SIZE = _BEFORE + 2 * SPOT_SIZE

SUMMARY_FIELDS = consecutive(
    **dict.fromkeys(("in_play", "in_yard", "in_column", "home", "sheltered", "worth"), 1),
    **dict.fromkeys(("stake", "far_stake", "pursued"), 1),
    worths=PIECES,
)
MOVE_FIELDS = consecutive(
    **dict.fromkeys(("legal", "rank", "captures", "victim", "victims_colour", "rolls_again"), 1),
    before=SPOT_SIZE,
    after=SPOT_SIZE,
)

MOST_COLUMNS = LONGEST_TURN + COLOUR_COUNT * (PIECES + SUMMARY_SIZE + 1) + PIECES * MOVE_SIZE


@inline
def summaries_start(flags: int) -> int:
    return turn_size(flags) + slot_count(flags) * PIECES


@inline
def moves_start(flags: int) -> int:
    return summaries_start(flags) + slot_count(flags) * SUMMARY_SIZE + partner_size(flags)


def fields(flags: int) -> dict[str, slice]:
    return consecutive(
        **turn_fields(flags),
        worths=slot_count(flags) * PIECES,
        summaries=slot_count(flags) * SUMMARY_SIZE,
        partner=partner_size(flags),
        moves=PIECES * MOVE_SIZE,
    )


def highest(flags: int) -> np.ndarray:
    return np.ones(moves_start(flags) + PIECES * MOVE_SIZE, dtype=np.float32)


def layout(flags: int) -> Layout:
    return Layout(slice(moves_start(flags)), slice(moves_start(flags), None))


@inline
def _mean_worth(pieces: Four) -> Small:
    a, b, c, d = pieces
    return worth(a) + worth(b) + worth(c) + worth(d) >> 2


@subroutine
def write_colour(flags: int, outlook: Outlook, out: Any, slot: int) -> None:
    """Its pieces' progress, its summary, and whether it is the partner."""
    colour = slot * turns_per_slot(flags)
    at = summaries_start(flags) + slot * SUMMARY_SIZE
    pieces = four_at(outlook, PROGRESS, colour)
    shown = outlook[SHOWN + colour]
    for piece in range(PIECES):
        out[turn_size(flags) + slot * PIECES + piece] = worth(pieces[piece])
    if partner_size(flags):
        out[moves_start(flags) - partner_size(flags) + slot] = ONE * (slot == OPPOSITE)
    sheltered = near = far = pursued = nothing = shown * 0
    for progress in pieces:
        is_sheltered = holds(protected_squares(flags), progress)
        is_sheltered |= mates_at(flags, outlook, colour, progress) > 1
        danger = danger_at(flags, outlook, colour, progress, nothing, nothing + NOWHERE)
        stake = stakes(where(is_sheltered, YARD, progress), danger)
        sheltered += is_sheltered
        near, far, pursued = near + stake.near, far + stake.far, pursued + stake.pursuers
    each, home = ONE // PIECES, count_on(pieces, HOME)
    out[at + _IN_PLAY] = ONE * shown
    out[at + _MEAN_HOME] = each * home
    out[at + _MEAN_IN_YARD] = each * shown * count_under(pieces, START)
    out[at + _MEAN_IN_COLUMN] = each * (PIECES - home - count_under(pieces, TRACK_END + 1))
    out[at + _MEAN_SHELTERED] = each * sheltered
    out[at + _MEAN_DISTANCE] = _mean_worth(pieces)
    out[at + _MEAN_STAKE] = near >> 2
    out[at + _MEAN_FAR_STAKE] = far >> 2
    out[at + _MEAN_PURSUED] = pursued >> 2
    a, b, c, d = pieces  # Sort them, without a branch.
    a, b, c, d = minimum(a, b), maximum(a, b), minimum(c, d), maximum(c, d)
    a, c, b, d = minimum(a, c), maximum(a, c), minimum(b, d), maximum(b, d)
    out[at + _IN_ORDER] = worth(a)
    out[at + _IN_ORDER + 1] = worth(minimum(b, c))
    out[at + _IN_ORDER + 2] = worth(maximum(b, c))
    out[at + _IN_ORDER + 3] = worth(d)


@subroutine
def write_move(flags: int, outlook: Outlook, out: Any, piece: int) -> None:
    at = moves_start(flags) + piece * MOVE_SIZE
    pieces = four_at(outlook, PROGRESS, 0)
    legal = outlook[LEGAL] >> piece & 1
    victims = legal * outlook[VICTIMS + piece]
    victims_colour = legal * 0
    for turns in range(LEFT, RIGHT + 1):
        if may_be_rival(flags, turns) and possibly(victims):
            is_hit = legal & outlook[VICTIMS_COLOURS + piece] >> turns
            theirs = _mean_worth(four_at(outlook, PROGRESS, turns))
            victims_colour = maximum(victims_colour, where(is_hit, theirs, 0))
    out[at + _LEGAL] = ONE * legal
    out[at + _CAPTURES] = ONE * (victims > 0)
    out[at + _RANK] = ONE // (PIECES - 1) * count_under(pieces, outlook[PROGRESS + piece])
    out[at + _VICTIM] = worth(minimum(victims - 1, HOME))
    out[at + _VICTIMS_COLOUR] = victims_colour
    out[at + _ROLLS_AGAIN] = ONE * (legal & outlook[BONUS + piece])
    for arrives in range(2):
        write_spot(flags, outlook, out, at + _BEFORE + arrives * SPOT_SIZE, piece, arrives)


@inline
def _put_games(flags: int, rows: Outlook, lanes: np.record, count: int) -> None:
    """Each loop over the lanes is short enough to vectorise. `lanes.row` is the observer."""
    for lane in range(count):
        state, observer = state_in(lanes, lane), lanes.row[lane]
        view = survey(flags, state, observer)
        starts = own_moves(flags, state, view, lanes.die[lane], observer)
        write(lanes, lane, view)
        put(rows, LEGAL, lane, pieces_on(view.pieces, starts))
    for turns in range(0, COLOUR_COUNT, turns_per_slot(flags)):
        for lane in range(count):
            state, view = state_in(lanes, lane), view_in(lanes, lane)
            put_colour(flags, rows, lane, state, view, lanes.row[lane], turns)
    for piece in range(PIECES):
        for lane in range(count):
            state, view = state_in(lanes, lane), view_in(lanes, lane)
            put_move(flags, rows, lane, state, view, lanes.die[lane], piece & 3)


_new_outlook = rows_on_stack(ROWS)
_new_columns = rows_on_stack(MOST_COLUMNS + WIDTH)


@kernel
@light
def write_tactical(flags: int, viewpoints: np.ndarray, out: np.ndarray) -> None:
    """Describe `WIDTH` games at a time, a column to each vector, and turn those into rows."""
    lanes = new_lanes()
    rows = _new_outlook()
    columns = _new_columns()
    transposed = _new_columns()
    turn = turn_size(flags)
    size = out.shape[1]
    for row in range(ROWS):
        rows[row] = YARD  # Lanes with no game have every piece in the yard, where it costs no work.
    for first in range(0, len(viewpoints), WIDTH):
        count = min(len(viewpoints) - first, WIDTH)
        for lane in range(count):
            state, lanes.die[lane], lanes.row[lane] = read(viewpoints[first + lane])
            write(lanes, lane, state)
        if flags & COSTLY:  # The second copy is compiled without the costly rules.
            _put_games(flags, rows, lanes, count)
        else:
            _put_games(flags & ~COSTLY, rows, lanes, count)
        look_around(flags, rows)
        for slot in range(slot_count(flags)):
            write_colour(flags, rows, columns, slot)
        for piece in range(PIECES):
            write_move(flags, rows, columns, piece)
        if count > 1:
            for column in range(turn, size, WIDTH):
                transpose(columns, min(column, size - WIDTH), transposed, column)
        for lane in range(count):
            seen = out[first + lane]
            state, die, observer = read(viewpoints[first + lane])
            clear(seen[:turn])
            write_turn(flags, seen, state, die, observer)
            if count > 1:
                for column in range(turn, size, WIDTH):
                    write_fractions(seen, min(column, size - WIDTH), transposed[column + lane], ONE)
            else:
                for column in range(turn, size):
                    seen[column] = np.float32(in_lane(columns[column], 0)) / np.float32(ONE)


def legal_pieces(flags: int, rows: np.ndarray) -> np.ndarray:
    return rows[:, moves_start(flags) + _LEGAL :: MOVE_SIZE] > 0
