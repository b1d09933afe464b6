"""The board and a player as LUDOpy's programs know them, under its names and spellings.

An index is a piece's progress plus 1. LUDOpy calls the yard "home", and home the "goal".
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ludo_env.core import board
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import as_array, whole_number
from ludo_env.ludopy import rolls

DICE_MOVE_OUT_OF_HOME = 6
NO_ENEMY = NULL_POS = -1

HOME_INDEX, START_INDEX, GOAL_INDEX = board.YARD + 1, board.START + 1, board.HOME + 1
TOTAL_NUMBER_OF_TAILES = GOAL_INDEX + 1
_INDICES = set(range(TOTAL_NUMBER_OF_TAILES))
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


def enemy_pos_at_pos(pos: int) -> list[list[int]]:
    """For each of the three rivals, the indices at which it would stand on the player's `pos`.

    A negative `pos` counts back from the start square. The answers are LUDOpy's, so that a trained
    player sees the features that it learnt from. They take index 52 for a square of the track,
    although here a piece on it is in its column, where it meets nobody.
    """
    return [_as_counted_by(start, int(pos)) for start in _RIVALS_STARTS]


def _as_counted_by(start: int, pos: int) -> list[int]:
    if pos == HOME_INDEX or pos > board.TRACK_LENGTH:
        return [NULL_POS]
    if pos < 0:
        return [max(board.TRACK_LENGTH + 2 * START_INDEX - start + pos, NULL_POS)]
    index = START_INDEX + (pos - start) % board.TRACK_LENGTH
    return [index, board.TRACK_LENGTH] if index == START_INDEX else [index]


def get_enemy_at_pos(pos: int, enemys: Sequence[Sequence[int]]) -> tuple[int, list[int]]:
    """The row of `enemys` that stands on `pos` and its pieces there, or `NO_ENEMY` and none."""
    for rival, indices in enumerate(enemy_pos_at_pos(pos)):
        row = list(map(int, enemys[rival]))
        if found := [piece for index in indices for piece, at in enumerate(row) if at == index]:
            return rival, found
    return NO_ENEMY, []


class Player:
    """Four pieces, on which a move can be tried.

    Example:
        >>> player = Player()
        >>> player.set_pieces([2, 0, 0, 0])
        >>> player.move_piece(0, 3, [[51, 0, 0, 0], [0] * 4, [0] * 4])[0].tolist()
        [0, 0, 0, 0]
        >>> player.get_pieces().tolist()
        [12, 0, 0, 0]
    """

    number_of_pieces = board.PIECES

    def __init__(self) -> None:
        self.set_all_pieces_to_home()

    def get_pieces(self) -> np.ndarray:
        return np.array(self.pieces)

    def set_pieces(self, pieces: ArrayLike) -> None:
        self.pieces = _checked_indices("pieces", pieces, (board.PIECES,))

    def set_all_pieces_to_home(self) -> None:
        self.set_pieces([HOME_INDEX] * board.PIECES)

    def player_winner(self) -> bool:
        return all(index == GOAL_INDEX for index in self.pieces)

    def get_pieces_that_can_move(self, dice: int) -> list[int]:
        """Rivals do not matter here, since under these rules none stands in the way."""
        alone = self._board_with(np.zeros((rolls.SEATS - 1, board.PIECES), np.int64))
        legal = rolls.observe(*alone, 0, whole_number("dice", dice, 1, 6), rolls.empty_rows())
        return list(rolls.PIECES_IN_SET[legal])

    def move_piece(self, piece: int, dice: int, enemys: ArrayLike) -> np.ndarray:
        """Make a legal move. Returns the rivals' indices after it, and leaves `enemys` as it is."""
        if piece not in (legal := self.get_pieces_that_can_move(dice)):
            raise LudoError(f"piece {brief(piece)} cannot move with a {dice}: only {legal} can")
        before = self._board_with(enemys)
        if rolls.rivals_share_a_square(*before):
            raise LudoError("two players have pieces on one square, which no game can lead to")
        red_yellow, green_blue, *_ = rolls.play_roll(*before, 0, 0, int(dice), int(piece))
        self.pieces, *rivals = rolls.indices_of((red_yellow, green_blue))
        return np.array(rivals)

    def _board_with(self, enemys: ArrayLike) -> rolls.Board:
        own = _checked_indices("pieces", self.pieces, (board.PIECES,))
        rivals = _checked_indices("enemys", enemys, (rolls.SEATS - 1, board.PIECES))
        return rolls.board_of(np.concatenate([own[None], rivals]))


def _checked_indices(what: str, given: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    indices = as_array(what, given)
    if indices.shape != shape or not set(indices.ravel().tolist()) <= _INDICES:
        raise LudoError(
            f"{what} must be indices from {HOME_INDEX} to {GOAL_INDEX} in the shape {shape}, "
            f"not {brief(indices.tolist())}"
        )
    return indices.astype(np.int64, order="C")
