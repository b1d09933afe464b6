"""What runs in a hosted agent's process.

It notes in a shared file which row it is thinking about, since when, and its answers so far. So
the game that is to blame is known even when the process never replies.
"""

import faulthandler
import functools
import math
import os
import pickle
import secrets
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numba.core import event

from ludo_agents.hosting.copies import Copies, seed_globals
from ludo_agents.hosting.opened_files import noting_files
from ludo_agents.loading.fingerprints import fingerprint
from ludo_agents.loading.names import parse_name
from ludo_agents.loading.registry import load
from ludo_agents.parallel.own_code import own_modules
from ludo_agents.parallel.worker import exit_if_forked
from ludo_env.agent import AdaptedAgent, FaultError
from ludo_env.errors import AgentError, LudoError, described
from ludo_env.position import Position
from ludo_env.rules import Rules

MAX_ROWS = 4096
NOTES = np.dtype(
    [
        ("stack", "S16384"),  # Where the process was as it crashed or was stopped.
        ("since", np.float64),  # When the clock started for the present question.
        ("done", np.int64),
        ("pieces", np.int8, (MAX_ROWS,)),
    ]
)


class Recipe(NamedTuple):
    name: str
    spec: str | None  # What `load` takes, with the options and the seed, from the folder.
    options: dict[str, bool]
    seed: int | None
    folder: Path
    copies: bytes  # A pickle of `Copies`, unless this is the first process for a `spec`.


class Loaded(NamedTuple):
    """What the first process found when it built the agent."""

    rules: Rules | None
    answers_many: bool
    has_move_chances: bool
    sources: list[str]  # The user's own files that it imported.
    copies: bytes  # For every later process, which so plays this very agent.


class Answered(NamedTuple):
    """How a question went. The pieces are in the notes."""

    seconds: float
    files: set[str]  # What the agent tried to read.
    late: float | None  # When an answer came, if that was after the limit.
    fault: FaultError | None


_notes: Any
_copies: Copies
_agent: AdaptedAgent


class _ClockStopper(event.Listener):
    """Keeps compiling, and the loading of compiled kernels, off the agent's clock."""

    _depth, _spent = 0, 0.0

    def on_start(self, event: object) -> None:
        if self._depth == 0:
            self._spent, _notes["since"] = time.monotonic() - _notes["since"], math.inf
        self._depth += 1

    def on_end(self, event: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            _notes["since"] = time.monotonic() - self._spent


def open_notes() -> str:
    global _notes
    descriptor, path = tempfile.mkstemp(prefix="ludo-")
    _notes = np.memmap(path, NOTES, "w+", shape=1)[0]
    faulthandler.enable(descriptor, all_threads=False)
    if hasattr(faulthandler, "register"):
        faulthandler.register(signal.SIGTERM, descriptor, all_threads=False, chain=True)
    event.register("numba:compiler_lock", _ClockStopper())
    return path


def start(recipe: Recipe) -> Loaded:
    global _copies, _agent
    with suppress(OSError):  # A cluster's node lacks it.
        os.chdir(recipe.folder)
    remake = functools.partial(_load, recipe)
    if recipe.copies:
        if recipe.spec and parse_name(recipe.spec).is_code:
            with suppress(LudoError):  # Only for the settings that it makes, such as torch's.
                remake(recipe.seed)
        _copies = pickle.loads(recipe.copies)
        _agent = _copies(recipe.seed or 0)
    else:
        _agent = _built(remake, recipe.seed)
        exit_if_forked()
        _copies = Copies(_agent, remake)
    sources = sorted({str(module.__file__) for module in own_modules()})
    pickled = b"" if recipe.copies else pickle.dumps(_copies)
    return Loaded(
        _agent.rules, _agent.answers_many, hasattr(_agent, "move_chances"), sources, pickled
    )


def _load(recipe: Recipe, seed: int | None) -> AdaptedAgent:
    return AdaptedAgent(load(str(recipe.spec), seed, **recipe.options), recipe.name)


def _built(remake: Callable[[int | None], AdaptedAgent], seed: int | None) -> AdaptedAgent:
    """What an agent draws as it is built must be the same in every run."""
    before, seeds = set(sys.modules), (secrets.randbits(32) if seed is None else seed % 2**32)
    seed_globals(seeds)
    agent = remake(seed)
    if "torch" in sys.modules and "torch" not in before:  # It could not be seeded until now.
        for module in own_modules():
            if module.__name__ not in before:
                del sys.modules[module.__name__]
        seed_globals(seeds)
        with suppress(AgentError):
            agent = remake(seed)
    return agent


def renew(seed: int) -> None:
    """Play on with a fresh copy of the agent."""
    global _agent
    _agent = _copies(seed)


def agent_fingerprint() -> str:
    with _agent.surroundings():
        return fingerprint(_agent)


def move_chances(position: Position, die: int) -> dict[int, float]:
    try:
        with _agent.surroundings():
            return {int(k): float(v) for k, v in _agent.move_chances(position, die).items()}
    except Exception as error:
        raise AgentError(f"move_chances of {_agent.name} raised {described(error)}") from None


def answer(
    rules: Rules, states: np.ndarray, dice: np.ndarray, step: int, limit: float | None
) -> Answered:
    """Answer `step` rows at a time, up to a fault or an answer that took over `limit` seconds."""
    seconds, files = 0.0, set[str]()
    with _agent.surroundings(), noting_files(files):
        agent = AdaptedAgent(_agent.agent, _agent.name)  # It is at home already.
        for first in range(0, len(states), step):
            rows = slice(first, min(first + step, len(states)))
            _notes["since"], _notes["done"] = time.monotonic(), first
            try:
                pieces = agent.choose_batch(rules, states[rows], dice[rows])
            except FaultError as fault:
                return Answered(seconds, files, None, fault)
            exit_if_forked()
            _notes["pieces"][rows], now = pieces, time.monotonic()
            seconds += (spent := now - _notes["since"])
            if limit and spent > limit:
                return Answered(seconds, files, now, None)
    return Answered(seconds, files, None, None)
