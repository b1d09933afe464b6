"""How much of a result the dice gave.

A roll's luck is the win chance after it, less the mean of that over the six faces. As the die is
fair, that averages to zero for any evaluator and any players; a better evaluator, or a better guess
at the move that each face would bring, only makes it follow the result more closely.
"""

from collections.abc import Sequence

import numpy as np

from ludo_agents.search.evaluator import FACES, Evaluator, every_roll
from ludo_agents.search.expectimax import Search
from ludo_env.agent import BatchAgent
from ludo_env.compiled.loop import advance_all
from ludo_env.core.state import NO_PIECE
from ludo_env.playing.driver import deciders_of
from ludo_env.rules import Rules, pack


class LuckMeter:
    """An observer for `play_on` that adds up the luck of one seat in each game."""

    def __init__(
        self, evaluator: Evaluator, rules: Rules, agents: Sequence[BatchAgent], seats: np.ndarray
    ) -> None:
        self._evaluator = evaluator
        self._rules = rules
        self._deciders = deciders_of(rules, agents)
        self._seats = seats
        self.totals = np.zeros(len(seats))

    def __call__(self, before: np.ndarray, after: np.ndarray) -> None:
        rows = np.flatnonzero(after["rolls"] != before["rolls"])
        each = np.arange(len(rows))
        chances = self._chances_by_face(before.take(rows))
        by_face = chances[each, :, self._seats[rows]].astype(np.float64)
        self.totals[rows] += by_face[each, before["die"][rows] - 1] - by_face.mean(axis=1)

    def _chances_by_face(self, games: np.ndarray) -> np.ndarray:
        """A scripted bot makes its own move for each face, and the evaluator moves for the rest."""
        what_if, faces = every_roll(games)
        what_if["die"], what_if["legal"] = faces, 0
        self._play_one_roll(what_if, NO_PIECE)
        rows = np.flatnonzero(what_if["legal"])
        undecided = what_if.take(rows)
        pieces = Search(self._evaluator, 0).best_pieces(
            self._rules, undecided["state"], faces[rows]
        )
        self._play_one_roll(undecided, pieces)
        what_if.put(rows, undecided)
        chances = self._evaluator.chances(self._rules, what_if["state"])
        return chances.reshape(len(games), FACES, self._rules.players)

    def _play_one_roll(self, games: np.ndarray, answers: np.ndarray | int) -> None:
        games["answer"] = answers
        advance_all(pack(self._rules), games, self._deciders, True)
