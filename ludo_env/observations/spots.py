"""What a piece has to hope and to fear on one square.

Every feature is a whole number of parts of ONE, so it is exact.
"""

from typing import Any, NamedTuple

from ludo_env.core.arithmetic import Small, inline, maximum, minimum, possibly, subroutine, where
from ludo_env.core.board import (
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
    holds,
)
from ludo_env.core.engine import entry_faces, jump_to
from ludo_env.core.flags import (
    GLOBES,
    NO_SAFE_SQUARES,
    PARTNERED,
    SAFE_SQUARE_BLOCKS,
    SHELTER,
    STAR_JUMPS,
    is_red_against_yellow,
    may_be_rival,
)
from ludo_env.core.pieces import NOWHERE, Four, between, count_on, count_under, on_track
from ludo_env.core.view import protected_squares
from ludo_env.observations.outlook import (
    BEHIND,
    CAN_BE_TAKEN,
    CLEARED_STAR,
    CLEARS_END,
    END,
    LEGAL,
    PREY_AT,
    PREY_VIA,
    PROGRESS,
    SQUARES,
    WAITS,
    WALLED,
    Outlook,
    four_at,
)
from ludo_env.observations.viewpoint import consecutive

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
    """For a piece that arrives, the last two are as in CLEARS_END and CLEARED_STAR."""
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
            squares, waits = (
                four_at(outlook, SQUARES, colour + turns),
                outlook[WAITS + (colour + turns & 3)],
            )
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
    is_on_track, clears = on_track(progress), outlook[CLEARS_END + piece] * arrives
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
    out[at + _ONE_MATE], out[at + _MORE_MATES] = ONE * (mates == 1), ONE * (mates > 1)
    out[at + _THREAT] = ONE // _MANY * danger.near
    out[at + _STAKE] = where(mates, 0, stakes(progress, danger).near)
    out[at + _FAR_THREAT] = ONE // _MANY * danger.far
    out[at + _PURSUERS] = ONE // (2 * _MANY) * danger.pursuers
    out[at + _RIVALS_BEHIND] = ONE // _MANY * minimum(outlook[BEHIND + spot], _MANY) * is_on_track
    out[at + _PREY], out[at + _FAR_PREY] = prey * is_on_track, far_prey * is_on_track
    out[at + _WALL_AHEAD] = ONE * (outlook[WALLED + spot] & is_on_track)
    for field in range(SPOT_SIZE if arrives else 0):
        out[at + field] = where(outlook[LEGAL] >> piece & 1, out[at + field], 0)
