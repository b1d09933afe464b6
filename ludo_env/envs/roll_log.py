"""Every roll of the episodes in progress, for records and for drawing moves."""

from collections.abc import Sequence

import numpy as np

from ludo_env.core.state import NO_PIECE
from ludo_env.game import Game, replayed
from ludo_env.position import Position, from_element
from ludo_env.rules import Rules
from ludo_env.turn import Turn


class RollLog:
    """An observer for `play_on`. A new deal gets a new list."""

    def __init__(self, rules: Rules, count: int) -> None:
        self._rules = rules
        self.turns: list[list[Turn]] = [[] for _ in range(count)]

    def __call__(self, before: np.ndarray, after: np.ndarray) -> None:
        self.forget_unplayed(before)
        for row in np.flatnonzero(after["rolls"] != before["rolls"]).tolist():
            start, end = (from_element(self._rules, each["state"][row]) for each in (before, after))
            die, piece = before["die"].item(row), after["last_piece"].item(row)
            self.turns[row].append(Turn(start, die, None if piece == NO_PIECE else piece, end))

    def forget_unplayed(self, games: np.ndarray) -> None:
        for row in np.flatnonzero(games["rolls"] == 0).tolist():
            self.turns[row] = []

    def game(self, row: int, position: Position, names: Sequence[str] | None) -> Game:
        turns = self.turns[row]
        return replayed(turns[0].before if turns else position, turns, names)
