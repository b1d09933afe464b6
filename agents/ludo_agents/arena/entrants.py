"""The options of a match, and its agents. Where an agent plays depends on how it was given.

- A built-in agent or a plain model is shared between threads.
- A user's code that is named runs in processes of its own, built anew for each batch of games.
- A user's object plays as it is, in the caller's thread. It is never copied.
"""

import numbers
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from ludo_agents.loading.names import parse_name, versioned_name
from ludo_agents.loading.registry import LoadedAgent, hosted, load
from ludo_agents.search import Evaluator, LookaheadAgent
from ludo_agents.workers.hosted import HostedAgent
from ludo_agents.workers.jobs import Place, check_stop
from ludo_env.agent import AnyAgent, BatchAgent, adapt, encodable, name_of
from ludo_env.compiled.threads import MAX_WORKERS
from ludo_env.errors import LudoError, brief
from ludo_env.files.storage import PathLike
from ludo_env.files.validation import choose_name, true_or_false, whole_number
from ludo_env.rules import Rules

PATIENCE_SECONDS = 60

_LONGEST_MOVE_TIME = 86_400


class LoadKeywords(TypedDict, total=False):
    """The keywords of a function that only loads agents and asks them."""

    allow_pickle: bool
    trust_code: bool
    progress: bool


class JudgeKeywords(LoadKeywords, total=False):
    """The keywords of a function that judges moves on several cores."""

    workers: int | None


class MatchKeywords(JudgeKeywords, total=False):
    """The keywords of a function that plays matches."""

    on_fault: str
    move_time: float | None
    ray: str | None


@dataclass(frozen=True)
class MatchOptions:
    """How games are run. `evaluate` describes each field.

    A public function makes one of these from its keywords, and passes it inward whole.
    """

    on_fault: str = "stop"
    move_time: float | None = None
    workers: int | None = None
    ray: str | None = None
    allow_pickle: bool = False
    trust_code: bool = False
    progress: bool = False

    @classmethod
    def of(cls, keywords: Mapping[str, Any], allowed: type = MatchKeywords) -> "MatchOptions":
        """From a public function's `**keywords`. `allowed` is their TypedDict."""
        for name in keywords:
            if name not in allowed.__annotations__:
                raise TypeError(f"got an unexpected keyword argument {name!r}")
        return cls(**keywords)

    def __post_init__(self) -> None:
        checked: dict[str, object] = {
            "on_fault": choose_name("on_fault", self.on_fault, ("stop", "forfeit")),
            "allow_pickle": true_or_false("allow_pickle", self.allow_pickle),
            "trust_code": true_or_false("trust_code", self.trust_code),
            "progress": true_or_false("progress", self.progress),
        }
        if self.move_time is not None:
            checked["move_time"] = _checked_move_time(self.move_time)
        if self.workers is not None:
            checked["workers"] = whole_number("workers", self.workers, 1, MAX_WORKERS)
        if not isinstance(self.ray, str | None):
            raise LudoError(f'ray is an address, "HOST:PORT" or "auto", not {brief(self.ray)}')
        vars(self).update(checked)

    @property
    def forfeits(self) -> bool:
        return self.on_fault == "forfeit"

    @property
    def patience(self) -> float | None:
        """The seconds that a hosted agent has for whatever `move_time` does not limit."""
        return PATIENCE_SECONDS if self.forfeits or self.move_time else None

    def load(self, name: PathLike, seed: int | None = None, **parts: Any) -> LoadedAgent:
        """`load`, with the trust that these options give."""
        return load(name, seed, allow_pickle=self.allow_pickle, trust_code=self.trust_code, **parts)


def _checked_move_time(seconds: Any) -> float:
    is_number = isinstance(seconds, numbers.Real) and not isinstance(seconds, bool)
    if not (is_number and 0 < seconds <= _LONGEST_MOVE_TIME):
        raise LudoError(
            f"the move time is above 0 and at most {_LONGEST_MOVE_TIME:,} seconds, "
            f"not {brief(seconds)}"
        )
    return float(seconds)


# The agents.

AgentLike = AnyAgent | PathLike
"""An agent, or any name that `load` takes."""

# Games in a chunk: enough to make its Python a small part, and few enough to share out.
# Each is a multiple of 12, so that a chunk holds whole deals at any number of seats.
_FAST_CHUNK = 3072
_PYTHON_CHUNK = 96
_SMALLEST_CHUNK = 12


class Entrant:
    """An agent, under the name that results give it.

    `is_hosted` says that the match started it, and so may start it again in other processes.
    """

    def __init__(self, agent: AnyAgent, name: str | None = None, is_hosted: bool = False) -> None:
        self.name = encodable(name or name_of(agent))
        self.agent = adapt(agent, self.name)
        self.rules = self.agent.rules
        self.is_hosted = is_hosted

    @property
    def place(self) -> Place:
        return "caller" if self.agent.runs_user_code and not self.is_hosted else "threads"

    @property
    def needs(self) -> tuple[Path, ...]:
        """The folders and files that a cluster must be sent."""
        return self.agent.source.needs if isinstance(self.agent, HostedAgent) else ()

    @property
    def chunk(self) -> int:
        """How many games to give it in one job."""
        searcher = getattr(self.agent, "agent", self.agent)
        if isinstance(searcher, LookaheadAgent):
            return max(_FAST_CHUNK // 4**searcher.depth, _SMALLEST_CHUNK)
        return _PYTHON_CHUNK if plays_one_game_at_a_time(self.agent) else _FAST_CHUNK

    @contextmanager
    def playing(self, seed: int) -> Iterator[BatchAgent]:
        """Yield the agent for one batch of games."""
        agent = self.agent
        if self.is_hosted and isinstance(agent, HostedAgent):
            with agent.new_instance(seed) as instance:
                yield instance
        elif isinstance(agent, LookaheadAgent) and agent.depth:
            yield agent.with_leaf(StoppableEvaluator)
        else:
            yield agent


def plays_one_game_at_a_time(agent: BatchAgent) -> bool:
    """An agent with only `choose` may have a memory too, and nothing would tell us."""
    return agent.has_new_game or not agent.answers_many


@dataclass(frozen=True)
class StoppableEvaluator:
    """Ends its job when asked to, however deep the search above it."""

    evaluator: Evaluator

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        check_stop()
        return self.evaluator.chances(rules, states)


def entrant_of(
    given: AgentLike | Entrant, options: MatchOptions, name: str | None = None
) -> Entrant:
    """Load or start an agent. `name` replaces the one that it goes by."""
    if isinstance(given, str | os.PathLike):
        return _named_entrant(versioned_name(given), options, name)
    entrant = given if isinstance(given, Entrant) else Entrant(given, name)
    if options.ray is not None and entrant.place == "caller":
        raise LudoError(
            f"{entrant.name} is an object in this process, and is never copied, so it cannot play "
            'on Ray: give its file instead, as in "mine.py:Agent"'
        )
    return entrant


def _named_entrant(spec: str, options: MatchOptions, name: str | None) -> Entrant:
    if not parse_name(spec).is_code:
        entrant = Entrant(options.load(spec, 0), name or spec)
        if not entrant.agent.runs_user_code:
            return entrant
    agent = hosted(
        spec,
        0,
        label=name,
        allow_pickle=options.allow_pickle,
        trust_code=options.trust_code,
        patience=options.patience,
    )
    agent.release()
    return Entrant(agent, is_hosted=True)
