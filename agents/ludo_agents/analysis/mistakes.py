"""The kinds of mistake, told by how the move that was played differs from the best one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ludo_env.batch import PositionBatch
from ludo_env.core.board import TRACK_END
from ludo_env.move import Moves


class _Chosen:
    """One piece's move in each row: the fields of `Moves`, as columns of numbers."""

    def __init__(self, moves: Moves, pieces: np.ndarray) -> None:
        self._moves, self._at = moves, (np.arange(len(pieces)), pieces)

    def __getattr__(self, name: str) -> np.ndarray:
        return np.asarray(getattr(self._moves, name)[self._at], dtype=np.float64)

    @property
    def added_danger(self) -> np.ndarray:
        """Below zero for an escape. It is rounded so that equal changes compare as equal."""
        return np.round(self.danger_after - self.danger_before, 5)


class Kind(NamedTuple):
    name: str
    meaning: str
    fits: Callable[[_Chosen, _Chosen], np.ndarray]  # Takes the played moves and the best ones.


KINDS = (
    Kind(
        "being repelled",
        "The move sent its own piece to the yard.",
        lambda played, best: played.repelled > best.repelled,
    ),
    Kind(
        "missed capture",
        "The best move captures.",
        lambda played, best: played.captures < best.captures,
    ),
    Kind(
        "needless capture",
        "The move captured, and a better one does not.",
        lambda played, best: played.captures > best.captures,
    ),
    Kind(
        "staying in the yard",
        "The best move enters a piece.",
        lambda played, best: played.enters < best.enters,
    ),
    Kind(
        "breaking a block",
        "The move broke a block that was worth holding.",
        lambda played, best: played.breaks_block > best.breaks_block,
    ),
    Kind(
        "missed block",
        "The best move forms a block.",
        lambda played, best: played.forms_block < best.forms_block,
    ),
    Kind(
        "leaving a piece in danger",
        "The best move takes a piece away from danger.",
        lambda played, best: best.added_danger < np.minimum(played.added_danger, 0),
    ),
    Kind(
        "holding a block",
        "The best move breaks a block.",
        lambda played, best: played.breaks_block < best.breaks_block,
    ),
    Kind(
        "moving into danger",
        "The move exposed its piece more than the best one does.",
        lambda played, best: played.added_danger > np.maximum(best.added_danger, 0),
    ),
    Kind(
        "needless entry",
        "The move entered a piece, and the roll had a better use.",
        lambda played, best: played.enters > best.enters,
    ),
    Kind(
        "missed jump",
        "The best move jumps from a star.",
        lambda played, best: played.jumps < best.jumps,
    ),
    Kind(
        "endgame",
        "One of the two moves ends in the home column or at home.",
        lambda played, best: np.maximum(played.end, best.end) > TRACK_END,
    ),
    Kind(
        "missed safety",
        "The best move ends on a square that protects the piece.",
        lambda played, best: played.reaches_safety < best.reaches_safety,
    ),
    Kind(
        "other",
        "The wrong piece moved, with nothing at stake at once.",
        lambda played, best: np.ones_like(played.end, dtype=bool),
    ),
)
"""A mistake is of the first kind that fits it, so the kinds' losses add up to the whole."""


def classify(
    positions: PositionBatch, dice: np.ndarray, played: np.ndarray, best: np.ndarray
) -> np.ndarray:
    """For each row, the kind of mistake that it is to move `played`, as an index into KINDS."""
    moves = positions.moves(dice)
    chosen = _Chosen(moves, played), _Chosen(moves, best)
    return np.array([kind.fits(*chosen) for kind in KINDS]).argmax(axis=0)
