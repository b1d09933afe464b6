"""A user's agent in a process of its own, where it can crash or be stopped without harm."""

import copy
import functools
import logging
import os
import pickle
import re
import secrets
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

import ludo_env
from ludo_agents.hosting import guest
from ludo_agents.hosting.copies import Copies
from ludo_agents.loading.fingerprints import digest, fingerprint
from ludo_agents.loading.names import versioned_name
from ludo_agents.parallel.jobs import check_stop
from ludo_agents.parallel.worker import Worker, WorkerDiedError
from ludo_env.agent import (
    AdaptedAgent,
    AnyAgent,
    BatchAgent,
    FaultError,
    FaultKind,
    encodable,
    fault_error,
    name_of,
)
from ludo_env.compiled.threads import available_cores
from ludo_env.errors import AgentError, LudoError, place_in
from ludo_env.files.storage import PathLike
from ludo_env.position import Position, from_element
from ludo_env.rules import Rules

SILENT_SECONDS = 30
MOST_IDLE_HOSTS = 8  # Or one for each core, if that is more.

_GRACE_SECONDS = 0.1  # A move that is only a little late is cheaper to wait for than to kill.
_PAUSE_SECONDS = 0.1  # If we did not run for this long, the agent is taken not to have run either.
_OUR_CODE = (str(Path(__file__).parents[1]), *ludo_env.__path__, "<")
_idle: dict["_Host", str] = {}  # Whose each one is, the longest idle first.
_log = logging.getLogger(__name__)


class _OverdueError(WorkerDiedError):
    """The process was ended for taking too long."""


class _Host(Worker):
    """A process, and the clock that its agent is timed by."""

    def __init__(self) -> None:
        super().__init__()
        self._path = self.call(check_stop, guest.open_notes)
        self.notes: Any = np.memmap(self._path, guest.NOTES, "r+", shape=1)[0]
        self._pauses: list[tuple[float, float]] = []
        with suppress(OSError):  # Only Windows keeps an open file, until `close`.
            Path(self._path).unlink()

    def seconds_until(self, end: float) -> float:
        """What the present question has taken, less any time for which we were suspended."""
        since = self.notes["since"]
        paused = sum(max(min(b, end) - max(a, since), 0) for a, b in self._pauses)
        return float(end - since - paused)

    def timed(self, name: str, limit: float | None, *call: Any) -> Any:
        self.notes["since"] = last = time.monotonic()
        self._pauses, told = [], False

        def tick() -> float:
            nonlocal last
            before, last = last, time.monotonic()
            self._pauses += [(before, last)] * (last - before > _PAUSE_SECONDS)
            return self.seconds_until(last)

        def watch() -> None:
            nonlocal told
            check_stop()
            if (silent := tick()) > SILENT_SECONDS and not told:
                told = True
                _log.warning("%s has been silent for %d seconds", name, SILENT_SECONDS)
            if limit and silent > limit + _GRACE_SECONDS:
                self.ask_to_end()
                raise _OverdueError(f"it took more than {limit:g} seconds")

        try:
            result = self.call(watch, *call)
        except WorkerDiedError as error:
            stack = self.notes["stack"].decode(errors="replace")
            frames = re.findall(r'File "(.*)", line (\d+)', stack)[::-1]
            theirs = [(file, int(line)) for file, line in frames if not file.startswith(_OUR_CODE)]
            raise type(error)(f"{error}{place_in(theirs)}") from None
        except RuntimeError as error:  # Such as an exception whose own `__str__` raises.
            raise AgentError(f"{name}: {str(error).splitlines()[-1]}") from error
        tick()
        return result

    def close(self) -> None:
        super().close()
        with suppress(OSError, AttributeError):  # It may have ended before it made the file.
            Path(self._path).unlink()


class HostedAgent(BatchAgent):
    """Asked by one thread at a time. Not even the agent's file is run in this process.

    Args:
        given: An agent to copy, or any name that `load` takes, with `seed` and `options` for it.
        name: What its faults call it.
        move_time: The seconds that it has for a move. It is then asked one move at a time.
        patience: The seconds that it has to start, and without `move_time` for any answer.
    """

    is_thread_safe, raises_faults = False, True

    def __init__(
        self,
        given: AnyAgent | PathLike,
        seed: int | None = None,
        *,
        name: str | None = None,
        move_time: float | None = None,
        patience: float | None = None,
        **options: bool,
    ) -> None:
        if isinstance(given, str | os.PathLike):
            spec, copies = versioned_name(given), b""
            self.name = encodable(name or spec)
        else:
            self.name = encodable(name or name_of(given))
            spec, copies = None, pickle.dumps(Copies(AdaptedAgent(given, self.name)))
        self._recipe = guest.Recipe(self.name, spec, options, seed, Path.cwd(), copies)
        self._seed, self._move_time, self._patience = seed or 0, move_time, patience
        self._owner = secrets.token_hex()
        self._host: _Host | None = None
        self.seconds = 0.0  # Spent on answers.
        self.files_read: set[str] = set()  # While it or a copy played.
        try:
            loaded = self._start()
        except WorkerDiedError as error:
            raise AgentError(f"cannot load the agent {self.name}: {error}") from None
        weakref.finalize(self, _close_idle, self._owner, self._host)
        self._recipe = self._recipe._replace(copies=copies or loaded.copies)
        self.rules, self.answers_many, self.loaded = loaded.rules, loaded.answers_many, loaded
        self._together = self.answers_many and not move_time

    def _start(self) -> guest.Loaded:
        self._host = _Host()
        return self._prepare(guest.start, self._recipe)

    def _prepare(self, *call: Any) -> Any:
        assert self._host
        try:
            return self._host.timed(self.name, self._patience, *call)
        except BaseException:
            self.close()
            raise

    def _ready(self) -> _Host:
        """Its process, or if it has none or that has ended, another with a fresh copy in it."""
        if not (self._host and self._host.is_open):
            self._host = _take_idle(self._owner)
            if self._host is None:
                self._start()
            self._prepare(guest.renew, self._seed)
        assert self._host
        return self._host

    @contextmanager
    def fresh_copy(self, seed: int) -> Iterator["HostedAgent"]:
        """The agent as it was loaded, with generators of its own, for one thread to ask."""
        self.rest()
        fresh = copy.copy(self)
        fresh._seed, fresh._host = seed, None
        try:
            yield fresh
        finally:
            fresh.rest()

    def rest(self) -> None:
        """Leave its process to the next copy that needs one."""
        host, self._host = self._host, None
        if host and host.is_open:
            _idle[host] = self._owner
        for oldest in list(_idle)[: -max(MOST_IDLE_HOSTS, available_cores())]:
            if _idle.pop(oldest, ""):
                oldest.close()

    def close(self) -> None:
        """End its process. Any thread may, and a question that waits is then a fault."""
        if host := self._host:
            host.close()

    def fingerprint(self) -> str:
        """Of its source, and of the state that a fresh copy starts with."""
        with suppress(LudoError), self.fresh_copy(0) as fresh:
            state = fresh._ready().timed(self.name, self._patience, guest.agent_fingerprint)
            return digest([state, self._recipe.spec and fingerprint(self._recipe.spec)])
        return secrets.token_hex(8)

    @property
    def move_chances(self) -> Callable[[Position, int], dict[int, float]]:
        if not self.loaded.has_move_chances:
            raise AttributeError("move_chances")
        return functools.partial(self._ready().timed, self.name, self._patience, guest.move_chances)

    def choose_batch(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        pieces: list[int] = []
        while (done := len(pieces)) < len(states):
            rows = slice(done, done + guest.MAX_ROWS)
            try:
                self._answer(rules, states[rows], dice[rows], pieces)
            except FaultError as error:
                error.answered = None if error.answered is None else [*pieces, *error.answered]
                raise
            except LudoError as error:
                row, kind = len(pieces), _KINDS.get(type(error), "exception")
                what = f"agent {self.name} failed: {str(error).removeprefix(f'{self.name}: ')},"
                position = from_element(rules, states[row])
                raise fault_error(kind, what, position, dice[row], pieces) from None
        return np.array(pieces, np.int64)

    def _answer(
        self, rules: Rules, states: np.ndarray, dice: np.ndarray, pieces: list[int]
    ) -> None:
        """Add answers to `pieces`. If this raises, the row after them is to blame."""
        host, limit = self._ready(), self._move_time or self._patience
        step = len(states) if self._together else 1
        host.notes["done"], started = 0, len(pieces)
        try:
            call = guest.answer, rules, states, dice, step, limit
            seconds, files, late, fault = host.timed(self.name, limit, *call)
        except WorkerDiedError:
            if step == 1:
                raise
            self._together = False  # Only a row at a time can tell which game is to blame.
            return
        finally:
            pieces += host.notes["pieces"][: host.notes["done"]].tolist()
        self.seconds += seconds
        self.files_read |= files
        if fault:
            raise fault
        if late and limit and step == 1 and host.seconds_until(late) > limit:
            raise _OverdueError(f"it took more than {limit:g} seconds")
        pieces += host.notes["pieces"][len(pieces) - started :][:step].tolist()


_KINDS: dict[type, FaultKind] = {WorkerDiedError: "dead_process", _OverdueError: "time_out"}


def _take_idle(owner: str) -> _Host | None:
    """Threads need no lock, as only one of them can pop a host."""
    for host, whose in reversed(_idle.copy().items()):
        if whose == owner and _idle.pop(host, "") and host.is_open:
            return host
    return None


def _close_idle(owner: str, host: _Host | None) -> None:
    while host:
        host.close()
        host = _take_idle(owner)
