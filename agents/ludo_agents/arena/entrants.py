"""Agents as jobs hold them: ours are shared between threads, and users' own are copied."""

import copy
from collections.abc import Callable

import numpy as np

from ludo_agents.parallel.copies import Copies
from ludo_agents.parallel.jobs import check_stop
from ludo_agents.search.evaluator import Evaluator
from ludo_agents.search.expectimax import Search, SearchAgent
from ludo_env.agent import Agent, BatchAgent, CompiledAgent, name_of
from ludo_env.errors import AgentError, brief
from ludo_env.rules import Rules

# Games in a chunk: enough to make its Python a small part, and few enough to share out.
# Each is a multiple of 12, so that a chunk holds whole deals at any number of seats.
_FAST_CHUNK = 3072
_PYTHON_CHUNK = 96
_SMALLEST_CHUNK = 12


class Entrant:
    """An agent that any worker can play. `remake` is for users' agents that cannot be pickled."""

    def __init__(self, agent: Agent, remake: Callable[[int], Agent] | None = None) -> None:
        if not isinstance(agent, Agent):
            raise AgentError(f"{brief(agent)} is no agent: it has no choose(position, die)")
        self.shared = agent if isinstance(agent, CompiledAgent | BatchAgent) else None
        self._copies = None if self.shared else Copies(agent, remake)
        self.module = type(agent).__module__

    @property
    def chunk(self) -> int:
        if isinstance(self.shared, SearchAgent):
            return max(_FAST_CHUNK // 4**self.shared.search.depth, _SMALLEST_CHUNK)
        return _FAST_CHUNK if self.shared else _PYTHON_CHUNK

    def agent(self, seed: int) -> Agent:
        """The agent for one batch of games."""
        if self._copies:
            return self._copies(seed)
        assert self.shared
        if isinstance(self.shared, SearchAgent):
            agent, search = copy.copy(self.shared), self.shared.search
            agent.search = Search(StoppableEvaluator(search.leaf), search.depth)
            return agent
        return _StoppableAgent(self.shared) if isinstance(self.shared, BatchAgent) else self.shared


class StoppableEvaluator:
    """Ends its job when asked to, however deep the search above it."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        check_stop()
        return self._evaluator.chances(rules, states)


class _StoppableAgent(BatchAgent):
    def __init__(self, agent: BatchAgent) -> None:
        self._agent = agent
        self.name = name_of(agent)

    def choose_batch(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        check_stop()
        return self._agent.choose_batch(rules, states, dice)
