"""The board and a player as LUDOpy's programs know them, under its names and spellings.

An index is a piece's progress plus 1. LUDOpy calls the yard "home", and home the "goal". Every
move is played by the engine, under the `danish` rules.
"""

import functools
import sys
from collections.abc import Sequence
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from ludo_env.compiled.jit import kernel
from ludo_env.core import board, validity
from ludo_env.core.arithmetic import as_int
from ludo_env.core.board import PIECES
from ludo_env.core.engine import movable, pieces_on, play, survey
from ludo_env.core.state import NO_PIECE, NOBODY, State, begin_turn, pieces_of, progress_of
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import as_array, whole_number
from ludo_env.rules import Rules, pack

DICE_MOVE_OUT_OF_HOME = 6
NO_ENEMY = NULL_POS = -1
PLAY_WITH_RULE_A = True  # A piece that lands on two of a rival's goes home itself.

HOME_INDEX, START_INDEX, GOAL_INDEX = board.YARD + 1, board.START + 1, board.HOME + 1
TOTAL_NUMBER_OF_TAILES = GOAL_INDEX + 1
_INDICES = frozenset(range(TOTAL_NUMBER_OF_TAILES))
HOME_AREAL_INDEXS = list(range(board.TRACK_END + 2, GOAL_INDEX))
STAR_INDEXS = [progress + 1 for progress in board.JUMP_SQUARES]
STAR_AT_GOAL_AREAL_INDX = STAR_INDEXS[-1]
GLOB_INDEXS = [square + 1 for square in board.GLOBE_SQUARES]

_RIVALS_STARTS = [square + 1 for square in board.START_SQUARES[1:]]
ENEMY_1_GLOB_INDX, ENEMY_2_GLOB_INDX, ENEMY_3_GLOB_INDX = _RIVALS_STARTS
# The player's own start square, as each rival counts it.
ENEMY_3_INDX_AT_HOME, ENEMY_2_INDX_AT_HOME, ENEMY_1_INDX_AT_HOME = _RIVALS_STARTS

TAILE_FREE, TAILE_HOME, TAILE_START, TAILE_GLOB, TAILE_GOAL_AREAL, TAILE_STAR, TAILE_GOAL = range(7)
LIST_TAILE_ENEMY_GLOBS = [7, 8, 9]
TAILE_ENEMY_1_GLOB, TAILE_ENEMY_2_GLOB, TAILE_ENEMY_3_GLOB = LIST_TAILE_ENEMY_GLOBS

_KINDS = {
    **{HOME_INDEX: TAILE_HOME, START_INDEX: TAILE_START, GOAL_INDEX: TAILE_GOAL},
    **dict.fromkeys(GLOB_INDEXS, TAILE_GLOB),
    **dict.fromkeys(STAR_INDEXS, TAILE_STAR),
    **dict.fromkeys(HOME_AREAL_INDEXS, TAILE_GOAL_AREAL),
    **dict(zip(_RIVALS_STARTS, LIST_TAILE_ENEMY_GLOBS, strict=True)),
}
BORD_TILES = np.array([_KINDS.get(index, TAILE_FREE) for index in range(TOTAL_NUMBER_OF_TAILES)])
"""The kind of square at each index."""


RULES = Rules.preset("danish")
SEATS = len(board.COLOURS)
LEGAL_ROW = SEATS  # Where `observe` writes the legal pieces.
PIECES_IN_SET = [[n for n in range(PIECES) if bits >> n & 1] for bits in range(1 << PIECES)]

Board = tuple[int, int]
"""The first two fields of a `State`. Passing a whole one to a kernel costs more than a roll."""

_FLAGS = pack(RULES)
_OLD_GOAL = f"The goal is index {GOAL_INDEX}, as in LUDOpy from 1.4 on; before that it was 59"


def enemy_pos_at_pos(pos: int) -> list[list[int]]:
    """Return, for each of the three rivals, the indices at which it stands on the player's `pos`.

    A negative `pos` counts back from the start square. The answers are LUDOpy's, so that a trained
    player sees the features that it learnt from. They take index 52 for a square of the track,
    although here a piece on it is in its column, where it meets nobody.
    """
    first, second, third = _rivals_indices(pos)
    return [[*first], [*second], [*third]]


@functools.lru_cache(maxsize=256)
def _rivals_indices(pos: int) -> tuple[list[int], ...]:
    return tuple(_as_counted_from(start, int(pos)) for start in _RIVALS_STARTS)


def _as_counted_from(start: int, pos: int) -> list[int]:
    if pos == HOME_INDEX or pos > board.TRACK_LENGTH:
        return [NULL_POS]
    if pos < 0:
        return [max(board.TRACK_LENGTH + 2 * START_INDEX - start + pos, NULL_POS)]
    index = START_INDEX + (pos - start) % board.TRACK_LENGTH
    return [index, board.TRACK_LENGTH] if index == START_INDEX else [index]


def get_enemy_at_pos(pos: int, enemys: Sequence[Sequence[int]]) -> tuple[int, list[int]]:
    """Return the row of `enemys` that is on `pos` and its pieces there, or `NO_ENEMY` and []."""
    rows = enemys.tolist() if isinstance(enemys, np.ndarray) else enemys
    for rival, indices in enumerate(_rivals_indices(int(pos))):
        row = rows[rival]
        found = [piece for index in indices for piece, at in enumerate(row) if at == index]
        if found:
            return rival, found
    return NO_ENEMY, []


class Player:
    """Four pieces, on which a move can be tried.

    Examples:
        >>> player = Player()
        >>> player.set_pieces([2, 0, 0, 0])
        >>> player.move_piece(0, 3, [[51, 0, 0, 0], [0] * 4, [0] * 4])[0].tolist()
        [0, 0, 0, 0]
        >>> player.get_pieces().tolist()
        [12, 0, 0, 0]
    """

    number_of_pieces = PIECES

    def __init__(self) -> None:
        self.set_all_pieces_to_home()

    def get_pieces(self) -> np.ndarray:
        """Return a copy of the four indices."""
        return np.array(self.pieces)

    def set_pieces(self, pieces: ArrayLike) -> None:
        """Put the four pieces on these indices."""
        self.pieces = checked_indices("pieces", pieces, (PIECES,))

    def set_all_pieces_to_home(self) -> None:
        """Put every piece in the yard."""
        self.pieces = np.zeros(PIECES, np.int64)

    def player_winner(self) -> bool:
        """Return whether every piece is at the goal."""
        return self._indices() == (GOAL_INDEX,) * PIECES

    def get_pieces_that_can_move(self, dice: int) -> list[int]:
        """Return the legal pieces. Under these rules, no other piece stands in the way."""
        can_move = _indices_that_can_move(dice)
        try:
            return [piece for piece, index in enumerate(self._indices()) if can_move[index]]
        except KeyError:
            checked_indices("pieces", self.pieces, (PIECES,))  # It raises, and says why.
            raise

    def move_piece(self, piece: int, dice: int, enemys: ArrayLike) -> np.ndarray:
        """Make a legal move. Returns the rivals' indices after it, and leaves `enemys` as it is."""
        legal = self.get_pieces_that_can_move(dice)
        if piece not in legal:
            raise LudoError(illegal_piece_message(piece, dice, legal, self._indices()))
        rows = np.empty((SEATS, PIECES), np.int64)
        rows[0] = self.pieces
        rows[1:] = checked_indices("enemys", enemys, (SEATS - 1, PIECES))
        if not _try_move(rows, int(dice), int(piece)):
            raise LudoError("two players have pieces on one square, which no game can lead to")
        self.pieces = rows[0]
        return rows[1:]

    def _indices(self) -> tuple[int, ...]:
        return tuple(np.asarray(self.pieces).tolist())


@functools.cache
def _indices_that_can_move(die: int) -> dict[int, bool]:
    """For each index, whether a piece on it can move with this roll."""
    die = whole_number("dice", die, 1, 6)
    # The lowest byte of a board is the index of seat 0's first piece.
    return {index: bool(observe(index, 0, 0, die, empty_rows()) & 1) for index in _INDICES}


def checked_indices(what: str, given: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """A new array of indices, which are all on the board."""
    indices = given if type(given) is np.ndarray else as_array(what, given)
    if indices.shape != shape or not _INDICES.issuperset(indices.ravel().tolist()):
        raise LudoError(
            f"{what} must be indices from {HOME_INDEX} to {GOAL_INDEX} in the shape {shape}, "
            f"not {brief(indices.tolist())}. {_OLD_GOAL}"
        )
    return indices.astype(np.int64, "C")


def illegal_piece_message(piece: object, die: int, legal: list[int], own: Sequence[int]) -> str:
    """Why a piece cannot move, in LUDOpy's terms. Most of its programs expect the goal at 59."""
    shown = piece.item() if isinstance(piece, np.generic) else piece
    return (
        f"piece {brief(shown)} cannot move with a {die}: the pieces are at the indices "
        f"{list(own)}, and the legal pieces are {legal}. {_OLD_GOAL}"
    )


# The engine, with the pieces as indices.


def empty_rows() -> np.ndarray:
    """A buffer for `observe`."""
    return np.empty((SEATS + 1, PIECES), np.int64)


def indices_of(pieces: Board, first: int = 0) -> list[np.ndarray]:
    """Each seat's indices, clockwise from `first`."""
    rows = np.empty((SEATS, PIECES), np.int64)
    _write_indices(*pieces, first, rows)
    return [rows[0], rows[1], rows[2], rows[3]]  # Quicker than iterating over the array.


@kernel
def board_of(rows: np.ndarray) -> Board:
    """The board with each seat's indices."""
    red_yellow = green_blue = 0
    for piece in range(PIECES):
        red_yellow |= (rows[0, piece] | rows[2, piece] << 32) << 8 * piece
        green_blue |= (rows[1, piece] | rows[3, piece] << 32) << 8 * piece
    return red_yellow, green_blue


@kernel
def _write_indices(red_yellow: int, green_blue: int, first: int, rows: np.ndarray) -> None:
    for seat in range(SEATS):
        pieces = pieces_of((red_yellow, green_blue), first + seat)
        for piece in range(PIECES):
            rows[seat, piece] = progress_of(pieces, piece) + 1


@kernel
def observe(red_yellow: int, green_blue: int, seat: int, die: int, rows: np.ndarray) -> int:
    """Write each seat's indices, from `seat` on, then the legal pieces. Returns them as bits."""
    _write_indices(red_yellow, green_blue, seat, rows)
    state = begin_turn((red_yellow, green_blue), seat)
    view = survey(_FLAGS, state, seat)
    legal, count = pieces_on(view.pieces, movable(_FLAGS, state, view, die)), 0
    for piece in range(PIECES):
        rows[LEGAL_ROW, count] = piece
        count += legal >> piece & 1
    return legal


@kernel
def play_roll(
    red_yellow: int, green_blue: int, seat: int, tried: int, die: int, piece: int
) -> tuple[int, int, int, int, int]:
    """The board, the seat to move, its tries and the winner after a legal move."""
    state = State(red_yellow, green_blue, seat, 0, NO_PIECE, NOBODY, tried)
    after = play(_FLAGS, state, survey(_FLAGS, state, seat), die, piece)
    return after.red_yellow, after.green_blue, after.colour, after.tried, after.winner


@kernel
def _try_move(rows: np.ndarray, die: int, piece: int) -> bool:
    """Move a piece of seat 0, in place. Returns False if rivals share a square."""
    red_yellow, green_blue = board_of(rows)
    zero = as_int(0)  # numba would compile each call anew for a literal.
    flaw = validity.flaw_of(_FLAGS, begin_turn((red_yellow, green_blue), zero))
    if flaw.kind == validity.RIVALS_SHARE:
        return False
    red_yellow, green_blue = play_roll(red_yellow, green_blue, zero, zero, die, piece)[:2]
    _write_indices(red_yellow, green_blue, zero, rows)
    return True


class _FixedConstants(ModuleType):
    """In LUDOpy, assigning a constant changes the game. Here it could not, so it is refused."""

    def __setattr__(self, name: str, value: object) -> None:
        if name.isupper() and name in vars(self) and not np.array_equal(value, vars(self)[name]):  # type: ignore[arg-type]
            raise LudoError(
                f"{name} cannot be changed: ludo_env.ludopy always plays the danish rules. "
                "For other rules, use ludo_env.env(rules=...)"
            )
        super().__setattr__(name, value)


sys.modules[__name__].__class__ = _FixedConstants
