"""A position as a few integers, and ways of counting its pieces.

One colour's four pieces share an integer, a byte each, holding `progress + 1`. Pieces and
colours that take no part in a game are at home from the start, so no rule has to mention them.
"""

from typing import NamedTuple

from ludo_env.core.arithmetic import Small, count_bits, highest_bit, inline, where
from ludo_env.core.board import HOME, PIECES, START, TRACK_END
from ludo_env.core.flags import team_of

STORED_COLOURS = ("red", "yellow", "green", "blue")  # In the order of their bytes in a `State`.

NOBODY = -1
NO_PIECE = -1

_EACH_PIECE = 0x01010101
ALL_HOME = (HOME + 1) * _EACH_PIECE


class State(NamedTuple):
    """The moment before a roll. The defaults are those of a turn that has just begun."""

    red_yellow: int  # Two colours' pieces, 32 bits each.
    green_blue: int
    colour: int  # To move.
    sixes: int = 0  # Rolled in a row.
    last_moved: int = NO_PIECE  # Kept only under SEND_BACK, so that equal positions are equal.
    winner: int = NOBODY  # A team: see `team_of`.
    tried: int = 0  # Of the three tries to get out.


TURN_MEMORY = {name: value for name, value in State._field_defaults.items() if name != "winner"}
"""What a position remembers of the turn so far, and each field's value as a turn begins."""

Board = tuple[int, ...]
"""Where the pieces stand: a `State`, or just its first two fields."""


@inline
def begin_turn(board: Board, colour: int) -> State:
    return State(board[0], board[1], colour, 0, NO_PIECE, NOBODY, 0)


@inline
def has_won(flags: int, state: State, player: int) -> bool:
    return state.winner == team_of(flags, player)


@inline
def _shift_of(colour: int) -> int:
    return 16 * (colour & 2)


@inline
def pieces_of(board: Board, colour: int) -> int:
    """The packed pieces of a colour, counted modulo 4."""
    return (where(colour & 1, board[1], board[0]) >> _shift_of(colour)) & 0xFFFFFFFF


@inline
def plus(board: Board, colour: int, change: int) -> tuple[int, int]:
    """The board with a number added to a colour's packed pieces."""
    change = change << _shift_of(colour)
    is_odd = -(colour & 1)  # All ones or all zeros.
    return board[0] + (change & ~is_odd), board[1] + (change & is_odd)


@inline
def progress_of(pieces: int, piece: int) -> int:
    return ((pieces >> (8 * piece)) & 0xFF) - 1


@inline
def _marks_at(pieces: int, progress: int) -> int:
    """The top bit of the byte of each piece at this progress."""
    # Every byte is under 128, so 128 minus a difference keeps its top bit only if that is zero.
    differences = pieces ^ (progress + 1) * _EACH_PIECE
    return (0x80 * _EACH_PIECE - differences) & 0x80 * _EACH_PIECE


@inline
def count_at(pieces: int, progress: int) -> int:
    return count_bits(_marks_at(pieces, progress))


@inline
def piece_at(pieces: int, progress: int) -> int:
    """The number of a piece at this progress, if there is one."""
    return (highest_bit(_marks_at(pieces, progress)) >> 3) & 3


@inline
def only_at(pieces: int, progress: int) -> int:
    """The packed pieces with zero for all that stand elsewhere."""
    marks = _marks_at(pieces, progress)
    return pieces & (marks - (marks >> 7))


@inline
def distance_travelled(pieces: int) -> int:
    total = 0
    for piece in range(PIECES):
        total += progress_of(pieces, piece) + 1
    return total


# The bots and the observations count with a colour's pieces as four small numbers.

Four = tuple[Small, Small, Small, Small]
"""A number for each of a colour's pieces, most often its progress."""

NOWHERE = 100  # A progress that is neither behind any square nor within two rolls ahead of one.


@inline
def unpacked(pieces: int) -> Four:
    first, second = progress_of(pieces, 0), progress_of(pieces, 1)
    return first, second, progress_of(pieces, 2), progress_of(pieces, 3)


@inline
def between(value: Small, lowest: Small, highest: Small) -> Small:
    return (value >= lowest) & (value <= highest)


@inline
def on_track(progress: Small) -> Small:
    return between(progress, START, TRACK_END)


@inline
def count_on(pieces: Four, progress: Small) -> Small:
    a, b, c, d = pieces
    return (a == progress) + (b == progress) + (c == progress) + (d == progress)


@inline
def count_under(pieces: Four, progress: Small) -> Small:
    a, b, c, d = pieces
    return (a < progress) + (b < progress) + (c < progress) + (d < progress)


@inline
def track_squares(pieces: Four) -> Four:
    """Each track square that the pieces hold, once. The rest are NOWHERE."""
    a, b, c, d = pieces
    return (
        where(on_track(a), a, NOWHERE),
        where(on_track(b) & (b != a), b, NOWHERE),
        where(on_track(c) & (c != a) & (c != b), c, NOWHERE),
        where(on_track(d) & (d != a) & (d != b) & (d != c), d, NOWHERE),
    )
