"""Every roll of the episodes, for saving them and for drawing their moves."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ludo_env.agent import BatchAgent
from ludo_env.core.state import NO_PIECE
from ludo_env.files.saved_game import MAX_NAME_LENGTH
from ludo_env.game import Game, replayed
from ludo_env.position import Position, from_element
from ludo_env.rules import Rules
from ludo_env.turn import Turn


@dataclass
class LoggedEpisode:
    start: Position
    players: list[str] | None
    turns: list[Turn] = field(default_factory=list)
    refused: tuple[int, int] | None = None  # The die and the piece of the move that forfeited it.

    def game(self) -> Game:
        game = replayed(self.start, self.turns, self.players)
        if self.refused:
            die, piece = self.refused
            game.record_forfeit(f"action {piece} chose a piece that cannot move", die)
        return game


class RollLog:
    """An observer for the `Driver`, which must be told of each deal and each step."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self.current: dict[int, LoggedEpisode] = {}
        self.finished: dict[int, LoggedEpisode] = {}  # The last one that ended in each row.
        self._stepping: list[tuple[LoggedEpisode, int]] = []  # Each row's, with its waiting die.

    def begin(
        self, games: np.ndarray, rows: np.ndarray, agents: Sequence[BatchAgent | None]
    ) -> None:
        for row in rows.tolist():
            seated = (agents[index] for index in games["lineup"][row][: self._rules.players])
            names = ["learner" if a is None else a.name[:MAX_NAME_LENGTH] for a in seated]
            start = from_element(self._rules, games["state"][row])
            self.current[row] = LoggedEpisode(start, names if agents[1:] else None)

    def before_step(self, games: np.ndarray) -> None:
        """A step that ends an episode may also deal the next one over it."""
        self._stepping = list(zip(self.current.values(), games["die"].tolist(), strict=True))

    def after_step(self, actions: np.ndarray, outcomes: np.ndarray) -> None:
        for row in np.flatnonzero(outcomes["terminated"] | outcomes["truncated"]).tolist():
            self.finished[row], die = self._stepping[row]
            if outcomes["forfeited"][row]:
                self.finished[row].refused = die, actions.item(row)

    def __call__(self, before: np.ndarray, after: np.ndarray) -> None:
        for row in np.flatnonzero(after["rolls"] != before["rolls"]).tolist():
            start, end = (from_element(self._rules, each["state"][row]) for each in (before, after))
            die, piece = before["die"].item(row), after["last_piece"].item(row)
            turn = Turn(start, die, None if piece == NO_PIECE else piece, end)
            self.current[row].turns.append(turn)
