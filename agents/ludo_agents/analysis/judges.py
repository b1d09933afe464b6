"""The agents whose win chances analysis takes for the truth."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from ludo_agents.arena.entrants import AgentLike, StoppableEvaluator
from ludo_agents.loading.registry import load
from ludo_agents.search.expectimax import Search, SearchAgent
from ludo_agents.solver.cache import is_cached
from ludo_agents.solver.endgame import with_exact_endgame
from ludo_agents.solver.solution import has_solved_endgame, in_endgame, is_solvable
from ludo_env.agent import BatchAgent, adapt
from ludo_env.errors import LudoError
from ludo_env.position import Position
from ludo_env.rules import Rules


@dataclass(frozen=True)
class Judge:
    """An agent with win chances, made ready for one set of rules."""

    name: str
    rules: Rules
    search: Search
    uses_table: bool  # The exact one, wherever each of two players has at most two pieces left.
    is_thread_safe: bool

    def chances(self, states: np.ndarray) -> np.ndarray:
        """Each player's chance from each element of a STATE array, before the roll."""
        return self.search.chances(self.rules, states).astype(np.float64)

    def as_agent(self) -> SearchAgent:
        agent = SearchAgent(self.name, self.search)
        agent.is_thread_safe = self.is_thread_safe
        return agent

    def is_exact(self, states: np.ndarray) -> np.ndarray:
        return in_endgame(self.rules, states) & self.uses_table


def loaded(agent: AgentLike, seed: int | None = None, **trust: bool) -> BatchAgent:
    """An agent or its name, to be asked in this process. `trust` holds the options of `load`."""
    return adapt(load(agent, seed or 0, **trust) if isinstance(agent, str | os.PathLike) else agent)


def can_judge(agent: BatchAgent) -> bool:
    """Whether it has win chances that hold whoever plays, which a best response's do not."""
    return isinstance(getattr(agent, "search", None), Search)


def is_policy(agent: BatchAgent) -> bool:
    return hasattr(agent, "move_chances")


def move_chances_of(agent: Any, position: Position, die: int) -> dict[int, float] | None:
    """How likely a policy is to pick each legal piece, or None for any other agent."""
    if not is_policy(agent):
        return None
    told = agent.move_chances(position, die)
    return {piece: float(told.get(piece, 0)) for piece in position.legal_moves(die)}


def judge_of(agent: BatchAgent, rules: Rules, *, table_if_cached: bool = False) -> Judge:
    """The judge uses the exact table if the agent does, or if asked to when that costs nothing."""
    if not can_judge(agent):
        raise LudoError(
            f"{agent.name} picks moves but gives no win chances for best play, so it cannot "
            "judge: use champion, perfect or a run of TD training"
        )
    own: Search = agent.search  # type: ignore[attr-defined]
    leaf, depth = own.leaf, own.depth
    exact = with_exact_endgame(leaf)
    uses_table = has_solved_endgame(rules) and (
        exact is leaf or (table_if_cached and is_cached(rules))
    )
    if uses_table:
        leaf, depth = exact, 0 if is_solvable(rules) else depth
    search = Search(StoppableEvaluator(leaf), depth)
    return Judge(agent.name, rules, search, uses_table, agent.is_thread_safe)


def judged_by(name: str, uses_table: bool, endgame: int | None) -> str:
    """Where the figures come from. `endgame` counts the rolls before the solved endgame begins."""
    if not uses_table:
        hint = "" if endgame is None else f" For an exact endgame, judge by {name}+exact."
        return f"Judged by {name}.{hint}"
    if endgame is None:
        return f"Judged by {name}, with the exact table wherever it looks into the endgame."
    if endgame == 0:
        return "Judged by the exact table."
    return f"Judged by {name}, and by the exact table from roll {endgame + 1}."
