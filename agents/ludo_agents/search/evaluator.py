"""The one interface for judging positions."""

from typing import Protocol, runtime_checkable

import numpy as np

from ludo_env.compiled.batch_kernels import list_moves
from ludo_env.compiled.deciders import Bot
from ludo_env.core.board import PIECES
from ludo_env.core.state import NO_PIECE
from ludo_env.rules import Rules, pack

FACES = 6


class Evaluator(Protocol):
    """A network, a search, rollouts or an exact table. It may be called from any thread."""

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        """Each player's chance to win from each element of a STATE array, before the roll.

        The result is float32, shaped (states, players), and exact for a finished game.
        Partners both hold their team's chance.
        """
        ...


@runtime_checkable
class CompiledEvaluator(Protocol):
    """One that the compiled loop can ask for the move whose position it likes best."""

    def bot_for(self, rules: Rules) -> Bot | None: ...


def every_roll(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each state six times over, with the dice 1 to 6."""
    faces = np.arange(1, FACES + 1, dtype=np.int8)
    return np.repeat(states, FACES), np.tile(faces, len(states))


def move_chances(
    evaluator: Evaluator, rules: Rules, states: np.ndarray, dice: np.ndarray
) -> np.ndarray:
    """The chances after moving each piece: (states, 4, players), NaN where it may not move."""
    moves, after = list_moves(pack(rules), states, dice)
    real = moves["piece"] != NO_PIECE
    moves, chances = moves[real], evaluator.chances(rules, after[real])
    result = np.full((len(states), PIECES, rules.players), np.nan, dtype=np.float32)
    for piece in range(PIECES):
        made = (moves["twins"] >> piece) & 1 == 1
        result[moves["roll"][made], piece] = chances[made]
    return result
