"""Agents as matches hold them.

Ours are shared between threads. A user's own plays in processes of its own, as a fresh copy for
each batch of games, or else as it is, in the caller's thread.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import numpy as np

from ludo_agents.arena.referee import Limits
from ludo_agents.hosting.hosted import HostedAgent
from ludo_agents.hosting.opened_files import noting_files
from ludo_agents.loading.names import parse_name, versioned_name
from ludo_agents.loading.registry import load
from ludo_agents.parallel.jobs import Place, check_stop
from ludo_agents.search.evaluator import Evaluator
from ludo_agents.search.expectimax import LookaheadAgent
from ludo_env.agent import AnyAgent, BatchAgent, adapt, encodable, name_of
from ludo_env.files.imports import STAND_INS
from ludo_env.files.storage import PathLike
from ludo_env.rules import Rules

AgentLike = AnyAgent | PathLike
"""An agent, or any name that `load` takes."""

# Games in a chunk: enough to make its Python a small part, and few enough to share out.
# Each is a multiple of 12, so that a chunk holds whole deals at any number of seats.
_FAST_CHUNK = 3072
_PYTHON_CHUNK = 96
_SMALLEST_CHUNK = 12


class Entrant:
    """An agent, under the name that results give it."""

    def __init__(self, agent: AnyAgent, name: str | None = None) -> None:
        self.name = encodable(name or name_of(agent))
        self.agent = adapt(agent, self.name)
        self.rules, self.is_ours = self.agent.rules, self.agent.is_thread_safe
        self.is_hosted = isinstance(self.agent, HostedAgent)
        self.place: Place = "threads" if self.is_ours or self.is_hosted else "caller"
        self.files_read: set[str] | None = None

    def note_files(self) -> None:
        """From now on, keep in `files_read` what a user's agent tries to read as it plays."""
        if not self.is_ours:
            agent = self.agent
            self.files_read = agent.files_read if isinstance(agent, HostedAgent) else set()

    @property
    def chunk(self) -> int:
        searcher = getattr(self.agent, "agent", self.agent)
        if isinstance(searcher, LookaheadAgent):
            return max(_FAST_CHUNK // 4**searcher.depth, _SMALLEST_CHUNK)
        return _FAST_CHUNK if self.agent.answers_many else _PYTHON_CHUNK

    @contextmanager
    def playing(self, seed: int) -> Iterator[BatchAgent]:
        """The agent for one batch of games."""
        agent = self.agent
        if isinstance(agent, HostedAgent):
            with agent.fresh_copy(seed) as fresh:
                yield fresh
        elif isinstance(agent, LookaheadAgent) and agent.depth:
            yield agent.with_leaf(StoppableEvaluator)
        else:
            with nullcontext() if self.files_read is None else noting_files(self.files_read):
                yield agent


@dataclass(frozen=True)
class StoppableEvaluator:
    """Ends its job when asked to, however deep the search above it."""

    evaluator: Evaluator

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        check_stop()
        return self.evaluator.chances(rules, states)


def entrant_of(
    given: AgentLike | Entrant,
    *,
    apart: bool = False,
    limits: Limits = Limits(),  # noqa: B008 - it is frozen.
    name: str | None = None,
    **options: bool,
) -> Entrant:
    """A user's code is hosted if it is named, timed or to play `apart`. `options` are `load`'s."""
    if isinstance(given, Entrant):
        return given
    if isinstance(given, str | os.PathLike):
        given = versioned_name(given)
        if given in STAND_INS:
            return Entrant(STAND_INS[given], given)
        if not parse_name(given).is_code:
            entrant = Entrant(load(given, 0, **options), name or given)
            if entrant.is_ours:
                return entrant
    elif (entrant := Entrant(given, name)).place == "threads" or not (apart or limits.move_time):
        return entrant
    hosted = HostedAgent(
        given, 0, name=name, move_time=limits.move_time, patience=limits.patience, **options
    )
    hosted.rest()
    return Entrant(hosted)
