"""The kinds of mistake, told by how the move that was played differs from the best one."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from ludo_env.batch import PositionBatch
from ludo_env.core.board import HOME, TRACK_END, holds
from ludo_env.core.engine import protected_squares
from ludo_env.position import Move
from ludo_env.rules import pack


class Kind(NamedTuple):
    name: str
    meaning: str
    fits: Callable[[SimpleNamespace, SimpleNamespace], np.ndarray]  # Of the played and best moves.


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
        "missed block on entering",
        "The best move enters a piece, and so forms a block on the start square.",
        lambda played, best: (played.enters < best.enters) & best.forms_block,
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
        "A roll was wasted in the home column, or the best move ends there or at home.",
        lambda played, best: (played.start > TRACK_END) | (best.end > TRACK_END),
    ),
    Kind(
        "leaving the track too soon",
        "The move took a piece off the track that was more useful on it.",
        lambda played, best: played.reaches_column,
    ),
    Kind(
        "missed safety",
        "The best move ends on a square that protects the piece.",
        lambda played, best: played.reaches_safety < best.reaches_safety,
    ),
    Kind(
        "leaving safety",
        "The move gave up a square that protected the piece.",
        lambda played, best: played.starts_safe > best.starts_safe,
    ),
    Kind(
        "racing ahead",
        "The best move advances a piece that is further behind.",
        lambda played, best: played.start > best.start,
    ),
    Kind(
        "hanging back",
        "The best move advances a piece that is further ahead.",
        lambda played, best: played.start <= best.start,
    ),
)
"""A mistake is of the first kind that fits it, so the kinds' losses add up to the whole."""


def classify(positions: PositionBatch, dice: np.ndarray, best: np.ndarray) -> np.ndarray:
    """(N, 4) indices into KINDS: the mistake that it is to move each piece in place of `best`."""
    moves = positions.moves(dice)
    protected = protected_squares(pack(positions.rules))
    facts = {name: getattr(moves, name) for name in ("start", "end", *Move.FEATURES)}
    facts["starts_safe"] = np.isin(moves.start, [n for n in range(HOME) if holds(protected, n)])
    # Below zero for an escape, and rounded so that equal changes compare as equal.
    facts["added_danger"] = np.round(moves.danger_after - moves.danger_before, 5)
    of_best = {name: np.take_along_axis(each, best[:, None], 1) for name, each in facts.items()}
    compared = SimpleNamespace(**facts), SimpleNamespace(**of_best)
    return np.array([kind.fits(*compared) for kind in KINDS]).argmax(axis=0)
