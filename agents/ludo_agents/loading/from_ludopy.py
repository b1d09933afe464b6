"""A player that was written for LUDOpy, as an agent."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ludo_env.agent import BatchAgent, adapt
from ludo_env.core.board import COLOURS, HOME, PIECES
from ludo_env.errors import LudoError, brief
from ludo_env.position import Position
from ludo_env.rules import Rules

LudopyPlayer = Callable[[int, np.ndarray, np.ndarray, np.ndarray], int]


def from_ludopy(choose: LudopyPlayer, *, name: str = "ludopy") -> BatchAgent:
    """An agent that asks `choose(die, legal, own, rivals)`. It plays `danish` unless told others.

    Args:
        choose: Gets the first four values of a LUDOpy observation, and returns a legal piece.
            A colour that takes no part has its pieces at index 0, as a ghost player has.
        name: For results and records.

    Example:
        >>> furthest = from_ludopy(lambda die, legal, own, rivals: legal[own[legal].argmax()])
        >>> board = "red:3,20,-1,-1 yellow:-1,-1,-1,-1 to_move:red"
        >>> furthest.choose(Position.parse(board, {"preset": "danish", "players": 2}), 2)
        1
    """
    if not callable(choose):
        raise LudoError(f"choose must be a function, not {brief(choose)}")
    return adapt(_LudopyAgent(choose, name))


@dataclass
class _LudopyAgent:
    function: LudopyPlayer
    name: str
    rules: Rules = Rules.preset("danish")  # noqa: RUF009 - rules never change.

    def choose(self, position: Position, die: int) -> int:
        if position.rules.teams or position.rules.two_colours:
            raise LudoError("a LUDOpy player would take its partner's pieces for a rival's")
        mover, rows = COLOURS.index(position.to_move), np.zeros((len(COLOURS), PIECES), np.int64)
        for colour, progress in position.pieces.items():
            # With fewer than four pieces, the others count as home.
            padded = [*progress, *[HOME] * (PIECES - len(progress))]
            rows[COLOURS.index(colour) - mover] = [value + 1 for value in padded]
        return self.function(die, np.array(position.legal_moves(die)), rows[0], rows[1:])
