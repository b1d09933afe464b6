"""Agents as matches hold them.

Ours are shared between threads. A user's own plays in processes of its own, as a fresh copy for
each batch of games, or else as it is, in the caller's thread.
"""

import os
import pickle
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ludo_agents.arena.faults import Conduct, Fault, Limits, answer_until_fault
from ludo_agents.arena.hosts import Host, Loaded, Recipe
from ludo_agents.loading.names import parse_name, versioned_name
from ludo_agents.loading.registry import load
from ludo_agents.parallel.copies import Copies
from ludo_agents.parallel.jobs import Place, check_stop
from ludo_agents.search.evaluator import Evaluator
from ludo_agents.search.expectimax import LookaheadAgent
from ludo_env.agent import (
    Agent,
    BatchAgent,
    CompiledAgent,
    answers_many,
    ask_all,
    is_agent,
    is_thread_safe,
    name_of,
)
from ludo_env.errors import AgentError, brief
from ludo_env.files.imports import STAND_INS
from ludo_env.files.storage import PathLike
from ludo_env.rules import Rules

AgentLike = Agent | PathLike
"""An agent, or any name that `load` takes."""

# Games in a chunk: enough to make its Python a small part, and few enough to share out.
# Each is a multiple of 12, so that a chunk holds whole deals at any number of seats.
_FAST_CHUNK = 3072
_PYTHON_CHUNK = 96
_SMALLEST_CHUNK = 12

_MOST_IDLE_HOSTS = 64
_idle_hosts: list[tuple[object, Host]] = []  # With each one's recipe, the longest idle first.
_idle_lock = threading.RLock()


class Entrant:
    """An agent that plays as it is."""

    def __init__(self, agent: Agent, name: str | None = None) -> None:
        if isinstance(agent, type) or not is_agent(agent):
            raise AgentError(f"{brief(agent)} is no agent: it has no choose(position, die)")
        self.name, self.agent = name or name_of(agent), agent
        self.is_ours = is_thread_safe(agent)
        self.place: Place = "threads" if self.is_ours else "caller"
        self.rules: Rules | None = getattr(agent, "rules", None)

    @property
    def chunk(self) -> int:
        if isinstance(self.agent, LookaheadAgent):
            return max(_FAST_CHUNK // 4**self.agent.depth, _SMALLEST_CHUNK)
        return _FAST_CHUNK if answers_many(self.agent) else _PYTHON_CHUNK

    @contextmanager
    def playing(self, seed: int, limits: Limits | None = None) -> Iterator[Agent]:
        """The agent for one batch of games."""
        agent = self.agent
        if not self.is_ours:
            yield Watched(self, agent, limits or Limits())
        elif isinstance(agent, LookaheadAgent):
            yield agent.with_leaf(StoppableEvaluator)
        else:
            yield agent if isinstance(agent, CompiledAgent) else _StoppableAgent(agent)


class HostedEntrant(Entrant):
    """A user's agent in other processes. Not even its file is run in this one."""

    is_ours, place = False, "threads"

    def __init__(self, name: str, recipe: Recipe, limits: Limits) -> None:
        self.name, self._is_strict = name, limits != Limits()
        self._use(recipe)
        host = Host(name, recipe, self._is_strict)
        self.loaded: Loaded = host.loaded
        self.rules = self.loaded.rules
        self.give_back(host)

    def _use(self, recipe: Recipe) -> None:
        self._recipe = recipe
        weakref.finalize(self, _close_idle, recipe)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._use(Recipe(None, {}, self.loaded.pickled))  # This machine may lack its files.

    @property
    def chunk(self) -> int:
        return _FAST_CHUNK if self.loaded.answers_many else _PYTHON_CHUNK

    @contextmanager
    def playing(self, seed: int, limits: Limits | None = None) -> Iterator[Agent]:
        agent = _Remote(self, seed, limits or Limits())
        try:
            yield agent
        finally:
            if agent.host:
                self.give_back(agent.host)

    def take_host(self) -> Host:
        with _idle_lock:
            for entry in reversed(_idle_hosts):
                if entry[0] is self._recipe:
                    _idle_hosts.remove(entry)
                    return entry[1]
        return Host(self.name, self._recipe, self._is_strict)

    def give_back(self, host: Host) -> None:
        if not host.is_open:
            return host.close()
        with _idle_lock:
            _idle_hosts.append((self._recipe, host))
            if len(_idle_hosts) > _MOST_IDLE_HOSTS:
                _idle_hosts.pop(0)[1].close()


def _close_idle(recipe: Recipe) -> None:
    with _idle_lock:
        for entry in [entry for entry in _idle_hosts if entry[0] is recipe]:
            _idle_hosts.remove(entry)
            entry[1].close()


class Watched(BatchAgent):
    """A user's agent, whose faults and time are noted."""

    def __init__(self, entrant: Entrant, agent: Any, limits: Limits) -> None:
        self.name, self.conduct = entrant.name, Conduct()
        self._agent, self._limits = agent, limits

    def answer(
        self, rules: Rules, states: np.ndarray, dice: np.ndarray
    ) -> tuple[np.ndarray, Fault | None]:
        """Pieces for some leading rows, and any fault in the row after them."""
        pieces, fault, seconds = self._timed(rules, states, dice)
        self.conduct.moves += len(pieces) + bool(fault)
        self.conduct.seconds += seconds
        if fault and not self._limits.forfeits:
            named = f"agent {self.name} " in fault.message
            raise AgentError(fault.message if named else f"{self.name}: {fault.message}")
        if fault:
            self.conduct.note(fault)
        return pieces, fault

    def _timed(
        self, rules: Rules, states: np.ndarray, dice: np.ndarray
    ) -> tuple[np.ndarray, Fault | None, float]:
        pieces, started = np.empty(len(states), np.int8), time.perf_counter()
        if not self._limits.forfeits:  # So the caller gets the error with its own traceback.
            return ask_all(self._agent, rules, states, dice), None, time.perf_counter() - started
        done, fault = answer_until_fault(self._agent, rules, states, dice, pieces, None, True)
        return pieces[:done], fault, time.perf_counter() - started

    def choose_batch(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        pieces = np.empty(0, np.int8)
        while (done := len(pieces)) < len(states):
            pieces = np.append(pieces, self.answer(rules, states[done:], dice[done:])[0])
        return pieces


class _Remote(Watched):
    def __init__(self, entrant: HostedEntrant, seed: int, limits: Limits) -> None:
        super().__init__(entrant, None, limits)
        self._entrant, self._seed = entrant, seed
        self._together = limits.move_time is None  # A move's time is known only if it is alone.
        self.host: Host | None = None

    def _timed(
        self, rules: Rules, states: np.ndarray, dice: np.ndarray
    ) -> tuple[np.ndarray, Fault | None, float]:
        if self.host is None or not self.host.is_open:
            if self.host:
                self.host.close()
                self._together = False
            self.host = self._entrant.take_host()
            self.host.renew(self._seed)
        started = time.perf_counter()
        pieces, fault = self.host.answer(
            rules, states, dice, self._limits.move_time, self._together
        )
        return pieces, fault, time.perf_counter() - started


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


def entrant_of(
    given: AgentLike | Entrant,
    *,
    apart: bool = False,
    limits: Limits | None = None,
    name: str | None = None,
    **options: bool,
) -> Entrant:
    """A user's code plays `apart` if it is named, or if asked to. `options` are `load`'s."""
    if isinstance(given, Entrant):
        return given
    limits = limits or Limits()
    if isinstance(given, str | os.PathLike):
        spec = versioned_name(given)
        if spec in STAND_INS:
            return Entrant(STAND_INS[spec], spec)
        agent = None if parse_name(spec).is_code else load(spec, 0, **options)
        if agent is None or not is_thread_safe(agent):
            return HostedEntrant(name or spec, Recipe(spec, options), limits)
        return Entrant(agent, name or spec)
    entrant = Entrant(given, name)
    if entrant.is_ours or not (apart or limits.move_time):
        return entrant
    return HostedEntrant(entrant.name, Recipe(None, {}, pickle.dumps(Copies(given))), limits)


def place_for(entrants: Any) -> Place:
    return "caller" if any(entrant.place == "caller" for entrant in entrants) else "threads"
