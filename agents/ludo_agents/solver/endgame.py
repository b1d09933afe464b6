"""The solved table as the endgame of the full two-player game."""

from dataclasses import dataclass

import numpy as np

from ludo_agents.search.evaluator import Evaluator
from ludo_agents.solver.perfect import Exact
from ludo_agents.solver.solution import in_endgame
from ludo_env.rules import Rules


@dataclass(frozen=True)
class _ExactEndgame:
    elsewhere: Evaluator

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        solved = in_endgame(rules, states)
        if not solved.any():
            return self.elsewhere.chances(rules, states)
        chances = np.empty((len(states), rules.players), dtype=np.float32)
        chances[solved] = Exact().chances(rules, states[solved])
        if not solved.all():
            chances[~solved] = self.elsewhere.chances(rules, states[~solved])
        return chances


def with_exact_endgame(leaf: Evaluator) -> Evaluator:
    """`leaf`, but exact wherever two players have at most two pieces left each.

    The table is solved if it is not cached, so the answers never depend on the cache.
    """
    return leaf if isinstance(leaf, Exact | _ExactEndgame) else _ExactEndgame(leaf)
