"""The solved table as the endgame of the full two-player game."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ludo_agents.search.evaluator import Evaluator
from ludo_agents.search.expectimax import Search
from ludo_agents.solver.cache import is_cached
from ludo_agents.solver.perfect import Exact
from ludo_agents.solver.solution import endgame_of, has_solved_endgame, in_endgame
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


class Judge(NamedTuple):
    search: Search
    exact_endgame: bool


def judge_for(search: Search, rules: Rules) -> Judge:
    """For analysis: `search`, with the exact endgame if it asks for that or the table is cached."""
    leaf = with_exact_endgame(search.leaf)
    if has_solved_endgame(rules) and (leaf is search.leaf or is_cached(endgame_of(rules))):
        return Judge(Search(leaf, search.depth), True)
    return Judge(search, False)
