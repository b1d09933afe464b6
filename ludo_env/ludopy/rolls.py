"""One roll of the `danish` engine, with the pieces as LUDOpy's indices: their progress plus 1."""

import numpy as np

from ludo_env.compiled.jit import kernel
from ludo_env.core import validity
from ludo_env.core.board import COLOURS, PIECES
from ludo_env.core.engine import movable, play
from ludo_env.core.state import NO_PIECE, NOBODY, State, begin_turn, pieces_of, progress_of
from ludo_env.core.view import pieces_on, survey
from ludo_env.rules import Rules, pack

RULES = Rules.preset("danish")
SEATS = len(COLOURS)
LEGAL_ROW = SEATS
PIECES_IN_SET = [[n for n in range(PIECES) if bits >> n & 1] for bits in range(1 << PIECES)]

Board = tuple[int, int]
"""The first two fields of a `State`. Passing a whole one to a kernel costs more than a roll."""

_FLAGS = pack(RULES)


@kernel
def observe(red_yellow: int, green_blue: int, colour: int, die: int, rows: np.ndarray) -> int:
    """Write each colour's indices, from `colour` on, then the legal pieces. Returns their set."""
    state = begin_turn((red_yellow, green_blue), colour)
    view = survey(_FLAGS, state, colour)
    legal, count = pieces_on(view.pieces, movable(_FLAGS, state, view, die)), 0
    for piece in range(PIECES):
        for seat in range(SEATS):
            rows[seat, piece] = progress_of(pieces_of(state, colour + seat), piece) + 1
        rows[LEGAL_ROW, count] = piece
        count += legal >> piece & 1
    return legal


@kernel
def play_roll(
    red_yellow: int, green_blue: int, colour: int, tried: int, die: int, piece: int
) -> tuple[int, int, int, int, int]:
    """The board, the colour to move, its tries and the winner after a legal move."""
    state = State(red_yellow, green_blue, colour, 0, NO_PIECE, NOBODY, tried)
    after = play(_FLAGS, state, survey(_FLAGS, state, colour), die, piece)
    return after.red_yellow, after.green_blue, after.colour, after.tried, after.winner


@kernel
def rivals_share_a_square(red_yellow: int, green_blue: int) -> bool:
    state = begin_turn((red_yellow, green_blue), 0)
    return validity.flaw_of(_FLAGS, state).kind == validity.RIVALS_SHARE


def empty_rows() -> np.ndarray:
    return np.empty((SEATS + 1, PIECES), np.int64)


def indices_of(board: Board, first: int = 0) -> list[np.ndarray]:
    """Each seat's indices, clockwise from `first`."""
    observe(*board, first, 1, rows := empty_rows())
    return list(rows[:SEATS])


def board_of(indices: np.ndarray) -> Board:
    red, green, yellow, blue = indices.astype(np.uint8).view("<u4").ravel().tolist()
    return red | yellow << 32, green | blue << 32
