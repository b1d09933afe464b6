"""A user's agent in a process of its own, which can crash or be stopped without harm to the game.

The process notes in a shared file which row it is thinking about, since when, and its answers so
far. So the game that is to blame is known even when the process never replies.
"""

import faulthandler
import functools
import inspect
import logging
import pickle
import re
import signal
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ludo_agents.arena.faults import Fault, FaultKind, answer_until_fault, fault_at
from ludo_agents.loading.registry import load
from ludo_agents.parallel.copies import Copies, own_modules, seed_globals
from ludo_agents.parallel.jobs import check_stop
from ludo_agents.parallel.worker import Worker, WorkerDiedError
from ludo_env import Position, PositionBatch
from ludo_env.agent import Agent, answers_many
from ludo_env.errors import AgentError, place_in
from ludo_env.rules import Rules

SILENT_SECONDS = 30
START_UP_SECONDS = 60
MAX_ROWS = 4096

_GRACE_SECONDS = 0.1  # A move that is only a little late is cheaper to wait for than to kill.
_NOTES = np.dtype([("row", np.int64), ("since", np.float64), ("pieces", np.int8, (MAX_ROWS,))])
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Recipe:
    """How a process gets the agent: by loading its name, or else from a pickle of `Copies`."""

    spec: str | None
    options: dict[str, bool]
    pickled: bytes = b""


@dataclass(frozen=True)
class Loaded:
    """What a process found when it built the agent."""

    rules: Rules | None
    answers_many: bool
    files: list[str]  # The user's own source files that it uses.
    pickled: bytes  # For a machine that lacks those files.


class _OverdueError(Exception):
    pass


class Host:
    """The calling side. After a time-out or a crash, `is_open` is False."""

    def __init__(self, name: str, recipe: Recipe, is_strict: bool) -> None:
        self._name, self._start_up = name, START_UP_SECONDS if is_strict else None
        self._folder = tempfile.TemporaryDirectory(prefix="ludo-", ignore_cleanup_errors=True)
        self._notes: Any = np.memmap(Path(self._folder.name, "notes"), _NOTES, "w+", shape=1)[0]
        self._worker = Worker()
        try:
            self.loaded: Loaded = self._start(_load, recipe, self._folder.name)
        except BaseException:
            self.close()
            raise

    @property
    def is_open(self) -> bool:
        return self._worker.is_open

    def renew(self, seed: int) -> None:
        """Play on with a fresh copy of the agent."""
        self._start(_renew, seed)

    def _start(self, *call: Any) -> Any:
        try:
            return self._call(self._start_up, *call)
        except (_OverdueError, WorkerDiedError) as error:
            cause = str(error) or f"it took more than {START_UP_SECONDS} seconds to start"
            raise AgentError(
                f"cannot load the agent {self._name}: {cause}{self._place()}"
            ) from None

    def answer(
        self,
        rules: Rules,
        states: np.ndarray,
        dice: np.ndarray,
        limit: float | None,
        together: bool,
    ) -> tuple[np.ndarray, Fault | None]:
        """The pieces for the rows before the first fault, and that fault."""
        self._notes["row"] = 0
        states, dice = states[:MAX_ROWS], dice[:MAX_ROWS]
        try:
            patience = limit and limit + _GRACE_SECONDS
            done, fault = self._call(patience, _answer, rules, states, dice, limit, together)
        except (_OverdueError, WorkerDiedError) as error:
            if (done := int(self._notes["row"])) < 0:
                return np.empty(0, np.int8), None  # It died on a whole batch: ask row by row.
            kind: FaultKind = "dead_process" if str(error) else "time_out"
            what = (str(error) or f"it took more than {limit:g} seconds") + self._place()
            fault = fault_at(kind, what, rules, states[done], dice[done])
        return np.array(self._notes["pieces"][:done]), fault

    def _call(self, patience: float | None, *call: Any) -> Any:
        self._notes["since"], told = time.monotonic(), False

        def watch() -> None:
            nonlocal told
            check_stop()
            silent = time.monotonic() - self._notes["since"]
            if patience and silent > patience:
                self._worker.ask_to_end()
                raise _OverdueError
            if silent > SILENT_SECONDS and not told:
                told = True
                _log.warning("%s has been silent for %d seconds", self._name, SILENT_SECONDS)

        return self._worker.call(watch, *call)

    def _place(self) -> str:
        """Where in the user's code the process was as it ended."""
        dump = Path(self._folder.name, "stack")
        text = dump.read_text(errors="replace") if dump.exists() else ""
        frames = re.findall(r'File "(.*)", line (\d+)', text)[::-1]
        ours = tuple(str(Path(inspect.getfile(each)).parent) for each in (load, Position))
        theirs = [(file, int(line)) for file, line in frames if not file.startswith((*ours, "<"))]
        return place_in(theirs)

    def close(self) -> None:
        self._worker.close()
        self._notes = None
        self._folder.cleanup()


class _Guest:
    """The state of the other side, of which each process has one."""

    notes: Any
    stack_file: Any
    copies: Copies
    agent: Agent


def _load(recipe: Recipe, folder: str) -> Loaded:
    _Guest.notes = np.memmap(Path(folder, "notes"), _NOTES, "r+", shape=1)[0]
    _Guest.stack_file = Path(folder, "stack").open("w")  # noqa: SIM115 - open until the end.
    faulthandler.enable(_Guest.stack_file, all_threads=False)
    if hasattr(faulthandler, "register"):
        faulthandler.register(signal.SIGTERM, _Guest.stack_file, all_threads=False, chain=True)
    _warm_up()
    if recipe.spec is None:
        _Guest.copies = pickle.loads(recipe.pickled)
        agent = _Guest.copies(0)
    else:
        remake = functools.partial(load, recipe.spec, **recipe.options)
        agent = _built(remake)
        _Guest.copies = Copies(agent, remake)
    rules, modules = getattr(agent, "rules", None), [sys.modules.get(type(agent).__module__)]
    files = {getattr(module, "__file__", None) or "" for module in (*modules, *own_modules())}
    return Loaded(
        rules if isinstance(rules, Rules) else None,
        answers_many(agent),
        sorted(file for file in files if Path(file).is_file()),
        pickle.dumps(_Guest.copies),
    )


def _built(remake: Any) -> Agent:
    """What an agent draws as it is built must be the same in every process."""
    before = set(sys.modules)
    seed_globals(0)
    agent: Agent = remake(0)
    if "torch" in sys.modules and "torch" not in before:  # It could not be seeded until now.
        for module in own_modules():
            if module.__name__ not in before:
                del sys.modules[module.__name__]
        seed_globals(0)
        agent = remake(0)
    return agent


def _warm_up() -> None:
    """Load the kernels that agents call, so that no move is charged for it."""
    start = Position.start(Rules())
    batch = PositionBatch.of([start.play(6, start.legal_moves(6)[0])])
    batch.afterstates(1)[0].legal_mask(1)
    batch.play(1, start.places[0] - 1)


def _renew(seed: int) -> None:
    _Guest.agent = _Guest.copies(seed)


def _answer(
    rules: Rules, states: np.ndarray, dice: np.ndarray, limit: float | None, together: bool
) -> tuple[int, Fault | None]:
    notes = _Guest.notes

    def starting(row: int) -> None:
        notes["since"], notes["row"] = time.monotonic(), row

    pieces = notes["pieces"]
    return answer_until_fault(_Guest.agent, rules, states, dice, pieces, limit, together, starting)
