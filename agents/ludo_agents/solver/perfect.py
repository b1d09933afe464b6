"""The agent that never errs in the two-piece game."""

import numpy as np

from ludo_agents.search.expectimax import Search, SearchAgent
from ludo_agents.solver.cache import solution_for
from ludo_agents.solver.solution import TWO_PIECES, in_endgame
from ludo_env.errors import LudoError
from ludo_env.position import from_element
from ludo_env.rules import Rules


class Exact:
    """The exact evaluator under any house rules. It solves each set of them when first asked."""

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        solved = in_endgame(rules, states)
        if not solved.all():
            position = from_element(rules, states[solved.argmin()])
            raise LudoError(
                "perfect plays only where two players have at most two pieces left each, not in "
                f"'{position}'. Set players = 2 and pieces = 2 in the rules, or use champion+exact"
            )
        return solution_for(rules).chances(rules, states)


def perfect() -> SearchAgent:
    return SearchAgent("perfect", Search(Exact(), 0), TWO_PIECES)
