"""A user's agent in a process of its own, where it can crash or be stopped without harm.

`HostedAgent` stands for it in the caller's process. The functions at the end of this file run in
the agent's process. That process is sent positions and dice, and never the dice to come.
"""

import copy
import faulthandler
import functools
import gc
import logging
import operator
import os
import random
import re
import secrets
import signal
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol, TypeGuard

import numpy as np

import ludo_env
from ludo_agents.search import Search
from ludo_agents.workers.jobs import local_copy, stop_checker
from ludo_agents.workers.processes import Worker, WorkerDiedError, send_note
from ludo_env.agent import (
    AdaptedAgent,
    BatchAgent,
    CheckedAgent,
    Fault,
    FaultError,
    FaultKind,
    fault_at,
)
from ludo_env.compiled.jit import on_compiling, seconds_compiling, use_machine_code
from ludo_env.compiled.records import STATE
from ludo_env.compiled.threads import available_cores
from ludo_env.errors import AgentError, LudoError, described, place_in
from ludo_env.position import Position, from_element
from ludo_env.rules import Rules

SILENT_SECONDS = 30  # An agent that takes longer over one question is named on standard error.
MOST_IDLE_HOSTS = 8  # Or one for each core, if that is more.
FORWARDED = ("move_chances", "move_values", "win_chances", "win_chances_many")

_GRACE_SECONDS = 0.1  # A move that is only a little late is cheaper to wait for than to kill.
_LONGEST_TICK = 0.15  # If we did not run for longer, the agent is taken not to have run either.
_OUR_CODE = (str(Path(__file__).parents[1]), *ludo_env.__path__, "<")
_log = logging.getLogger(__name__)


class Source(Protocol):
    """Where an agent comes from. It is pickled to every process that runs the agent."""

    @property
    def folder(self) -> Path:
        """Where the process starts."""

    @property
    def needs(self) -> tuple[Path, ...]:
        """The folders and files that another machine must be sent."""

    def open(self) -> Callable[[int | None], BatchAgent]:
        """Run the user's module, and return a function from a seed to a new agent."""


class StoppedError(AgentError):
    """Someone called `HostedAgent.stop` while this question was waiting."""


class _OverdueError(WorkerDiedError):
    """The agent took too long."""


class _Traits(NamedTuple):
    """What a process found out about the agent."""

    rules: Rules | None
    answers_many: bool
    has_new_game: bool
    is_slow_by_row: bool  # As a language model is, which gets each row of a batch as one prompt.
    methods: tuple[str, ...]  # Those of FORWARDED that it has.
    search_depth: int | None  # If it can judge positions.


class HostedAgent(CheckedAgent):
    """An agent that runs in another process. If that ends, the next question starts a new one.

    Args:
        source: Where it comes from.
        name: What its faults call it.
        seed: For the agent's `seed` argument, and for its process's global generators.
        patience: The seconds that it has to start, and for any question that has no other limit.
    """

    def __init__(
        self,
        source: Source,
        name: str,
        seed: int | None,
        *,
        patience: float | None = None,
    ) -> None:
        self.source = source
        self.name = name
        self.seconds = 0.0  # Spent on answers, by the agent's own clock.
        self._patience = patience
        self._seed = seed
        self._build_seed = secrets.randbits(32) if seed is None else seed
        self._hosts = _Hosts()
        self._host: _Host | None = None
        self._is_in_game = False  # Whether `new_game` has been called.
        self._lock = threading.RLock()
        with self._loading():
            self._traits: _Traits = self._ready().timed(self._patience, _traits)
        self.rules = self._traits.rules
        self.answers_many = self._traits.answers_many
        self.has_new_game = self._traits.has_new_game

    @contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            yield
        except WorkerDiedError as error:
            raise AgentError(f"cannot load the agent {self.name}: {error}") from None

    def _ready(self) -> "_Host":
        """Its process. If it has none, it gets an idle or a new one, with a new agent in it."""
        if self._host and self._host.is_open:
            return self._host
        self._host = self._hosts.take_idle() or self._hosts.start(self.name, self.source.folder)
        host = self._host
        try:
            if not host.has_opened:
                host.open_stack_file()
                host.timed(self._patience, _open, self.source, self._build_seed)
                host.has_opened = True
            host.timed(self._patience, _build, self.name, self._build_seed, self._seed)
        except BaseException:
            host.close()
            raise
        return host

    @contextmanager
    def new_instance(self, seed: int) -> Iterator["HostedAgent"]:
        """Yield the agent built anew, with this seed, for one batch of games on one thread."""
        instance = copy.copy(self)
        instance._seed = seed
        try:
            yield instance
        finally:
            instance.release()

    def seed_generators(self, seed: int) -> None:
        """Seed the global generators of its process, which the caller cannot reach."""
        with self._lock, self._loading():
            self._ready().timed(self._patience, _seed_globals, seed)

    def release(self) -> None:
        """Leave its process to the next instance that needs one."""
        if self._host:
            self._hosts.put_idle(self._host)
        self._host = None

    def stop(self) -> None:
        """End its process. Any thread may, and a question that waits raises `StoppedError`."""
        if host := self._host:
            host.close(StoppedError(f"{self.name} was stopped"))

    def answers(
        self, rules: Rules, states: np.ndarray, dice: np.ndarray, move_time: float | None = None
    ) -> list[int | Fault]:
        """With `move_time`, its process is ended if the call takes more seconds than that."""
        if not len(states):
            return []
        limit = move_time or self._patience
        if limit and self._traits.is_slow_by_row:
            limit *= len(states)
        with self._lock:
            if self._is_in_game and not (self._host and self._host.is_open):
                raise AgentError(
                    f"{self.name} lost its memory of this game when it was copied, stopped or "
                    "crashed: start a new game"
                )
            try:
                host = self._ready()
                answers, seconds = host.answers(limit, rules, states, dice)
            except (FaultError, StoppedError):
                raise
            except LudoError as error:
                raise self._failed(error, from_element(rules, states[0]), dice[0]) from None
            self.seconds += seconds
        return answers

    def new_game(self, position: Position, player: int) -> None:
        if self.has_new_game:
            with self._lock:
                try:
                    self._ready().timed(self._patience, _new_game, position, player)
                    self._is_in_game = True
                except (FaultError, StoppedError):
                    raise
                except LudoError as error:
                    raise self._failed(error, position, 0) from None

    def _failed(self, error: LudoError, position: Position, die: int) -> FaultError:
        kind: FaultKind = "exception"
        if isinstance(error, _OverdueError):
            kind = "time_out"
        elif not (self._host and self._host.is_open):  # So too if it could not start again.
            kind = "dead_process"
        return fault_at(kind, f"agent {self.name} failed: {error},", position, die).as_error()

    def call_method(self, method: str, *args: Any, **keywords: Any) -> Any:
        """Return what a method of the agent gives. The name may have dots."""
        with self._lock:
            try:
                return self._ready().timed(self._patience, _call_method, method, args, keywords)
            except WorkerDiedError as error:
                raise AgentError(f"{method} of {self.name} failed: {error}") from None

    def __getattr__(self, attribute: str) -> Any:
        if not attribute.startswith("_"):
            if attribute in self._traits.methods:
                return functools.partial(self.call_method, attribute)
            if attribute == "search" and self._traits.search_depth is not None:
                return Search(_HostedEvaluator(self), self._traits.search_depth)
        raise AttributeError(_out_of_reach(attribute))

    def __setattr__(self, attribute: str, value: object) -> None:
        is_loaded = "has_new_game" in vars(self)
        if is_loaded and attribute not in vars(self):  # The user's agent would never see it.
            raise AttributeError(_out_of_reach(attribute))
        super().__setattr__(attribute, value)

    def __getstate__(self) -> dict[str, Any]:
        """A copy has no process yet. It starts the agent anew when it is first asked."""
        return vars(self) | {"_host": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def __deepcopy__(self, memo: dict[int, Any]) -> "HostedAgent":
        """Copies of an environment share its opponent's process, as a new one takes a second."""
        if self.has_new_game:
            raise LudoError(
                f"the memory of {self.name} is in another process, and cannot be copied: import "
                "the agent, and give it as an object"
            )
        return self


def _out_of_reach(attribute: str) -> str:
    return (
        f"this agent runs in a process of its own, so {attribute!r} is out of reach. To have the "
        "object in your process, import it"
    )


class _HostedEvaluator(NamedTuple):
    """The evaluator at the leaves of a hosted agent's search."""

    agent: HostedAgent

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        return self.agent.call_method("search.leaf.chances", rules, states)


class _Host(Worker):
    """A process, and the clock that its agent is timed by."""

    def __init__(self, name: str, folder: Path) -> None:
        self._folder = local_copy(folder)
        self.has_opened = False  # Whether the user's module has run in it.
        self._name = name
        self._rules: Rules | None = None  # Those that the process was last sent.
        self._stack_file: IO[bytes] | None = None  # The process writes its stack here as it dies.
        self._last_place = ""
        self._is_compiling = False
        self._spent = 0.0  # On the present question.
        self._last_tick = 0.0
        # A node of a cluster lacks a folder that the agent does not need.
        super().__init__(self._folder if self._folder.is_dir() else None)

    def open_stack_file(self) -> None:
        path = Path(self.call(stop_checker(), _start_host))
        self._stack_file = path.open("rb")
        with suppress(OSError):  # Windows keeps an open file until `close` removes it.
            path.unlink()

    def close(self, reason: BaseException | None = None) -> None:
        if not self.is_open:
            return
        with self._lock:
            super().close(reason)
            if self._stack_file and not self._stack_file.closed:
                with self._stack_file as file:
                    self._last_place = self._place_in(file.read().decode(errors="replace"))
                with suppress(OSError):
                    Path(file.name).unlink()

    def _place_in(self, stack: str) -> str:
        """The user's file and line, from what `faulthandler` wrote."""
        frames = reversed(re.findall(r'File "(.*)", line (\d+)', stack))
        theirs = [
            (file.removeprefix(f"{self._folder}{os.sep}"), int(line))
            for file, line in frames
            if not file.startswith(_OUR_CODE)
        ]
        return place_in(theirs)

    def on_note(self, note: Any) -> None:
        self._tick()
        self._is_compiling = note

    def _tick(self) -> None:
        now = time.monotonic()
        if not self._is_compiling:
            self._spent += min(now - self._last_tick, _LONGEST_TICK)
        self._last_tick = now

    def timed(self, limit: float | None, function: Callable[..., Any], *args: Any) -> Any:
        """As `call`, but the process is ended after `limit` seconds."""
        check_stop = stop_checker()

        def watch() -> None:
            check_stop()
            spent_before = self._spent
            self._tick()
            if spent_before <= SILENT_SECONDS < self._spent:
                _log.warning("%s has been silent for %d seconds", self._name, SILENT_SECONDS)
            if limit and self._spent > limit + _GRACE_SECONDS:
                self.terminate()
                raise _OverdueError(too_slow(limit))

        self._spent = 0.0
        self._last_tick = time.monotonic()
        try:
            return self.call(watch, function, *args)
        except WorkerDiedError as error:
            raise type(error)(f"{error}{self._last_place}") from None
        except RuntimeError as error:  # Such as an exception whose own `__str__` raises.
            raise AgentError(str(error).splitlines()[-1]) from error

    def answers(
        self, limit: float | None, rules: Rules, states: np.ndarray, dice: np.ndarray
    ) -> tuple[list[int | Fault], float]:
        """The agent's answers, and the seconds that it took."""
        if rules is not self._rules:
            self.timed(None, _set_rules, rules)
            self._rules = rules
        # Arrays take many times longer to pickle than their bytes, and this runs for every move.
        answers, seconds = self.timed(limit, _answer, states.tobytes(), bytes(dice.tolist()))
        if limit and seconds > limit:
            self._tick()
            if self._spent > limit:  # Or else both processes were suspended meanwhile.
                raise _OverdueError(too_slow(limit))
        return answers, seconds


def too_slow(limit: float) -> str:
    return f"it took more than {limit:g} seconds"


_idle: dict[_Host, bool] = {}  # Of all agents, the longest idle first.


class _Hosts:
    """The processes of one agent. They end when it and its instances are no longer used."""

    def __init__(self) -> None:
        self._hosts: set[_Host] = set()
        weakref.finalize(self, _close_all, self._hosts)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Hosts, ()

    def start(self, name: str, folder: Path) -> _Host:
        self._hosts -= {host for host in self._hosts.copy() if not host.is_open}
        host = _Host(name, folder)
        self._hosts.add(host)
        return host

    def take_idle(self) -> _Host | None:
        """Threads need no lock, as only one of them can pop a host."""
        for host in self._hosts.copy():
            if _idle.pop(host, False) and host.is_open:
                return host
        return None

    def put_idle(self, host: _Host) -> None:
        if host.is_open:
            _idle[host] = True
        for oldest in list(_idle)[: -max(MOST_IDLE_HOSTS, available_cores())]:
            if _idle.pop(oldest, False):
                oldest.close()


def _close_all(hosts: set[_Host]) -> None:
    for host in hosts.copy():
        _idle.pop(host, False)
        host.ask_to_exit()
    for host in hosts.copy():
        host.close()


# What follows runs in the agent's process.

_make_agent: Callable[[int | None], BatchAgent]
_agent: CheckedAgent
_rules: Rules


def _start_host() -> str:
    """Return the path of the file to which a crash or a time-out writes the stack."""
    descriptor, path = tempfile.mkstemp(prefix="ludo-")
    faulthandler.enable(descriptor, all_threads=False)
    if hasattr(faulthandler, "register"):
        faulthandler.register(signal.SIGTERM, descriptor, all_threads=False, chain=True)
    # The caller's clock stands while kernels compile or load, but not while they run as Python.
    use_machine_code()
    on_compiling(functools.partial(send_note, True), _resume_clock)
    return path


def _resume_clock() -> None:
    gc.freeze()  # Or the agent would be charged for searching the compiler's objects for garbage.
    send_note(False)


def _open(source: Source, build_seed: int) -> None:
    global _make_agent
    _seed_globals(build_seed)
    _make_agent = source.open()


def _build(name: str, build_seed: int, seed: int | None) -> None:
    """Every instance is built from the same random numbers, and then plays with its own."""
    global _agent
    _seed_globals(build_seed)
    agent = _make_agent(seed)
    _agent = agent if _is_checked(agent) else AdaptedAgent(agent, name)
    _seed_globals(secrets.randbits(32) if seed is None else seed)


def _is_checked(agent: BatchAgent) -> TypeGuard[CheckedAgent]:
    """An adapter is made again, so that its faults go by the name that the caller uses."""
    return isinstance(agent, CheckedAgent) and not isinstance(agent, AdaptedAgent)


def _seed_globals(seed: int) -> None:
    seed = int(seed) % 2**32
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def _traits() -> _Traits:
    search = getattr(_agent, "search", None)
    return _Traits(
        _agent.rules,
        _agent.answers_many,
        _agent.has_new_game,
        not isinstance(_agent, AdaptedAgent),
        tuple(method for method in FORWARDED if hasattr(_agent, method)),
        search.depth if isinstance(search, Search) else None,
    )


def _set_rules(rules: Rules) -> None:
    global _rules
    _rules = rules


def _new_game(position: Position, player: int) -> None:
    _agent.new_game(position, player)


def _answer(states: bytes, dice: bytes) -> tuple[list[int | Fault], float]:
    started = thinking_clock()
    # Kernels are compiled for arrays that can be written to.
    arrays = np.frombuffer(bytearray(states), STATE), np.frombuffer(bytearray(dice), np.int8)
    return _agent.answers(_rules, *arrays), thinking_clock() - started


def thinking_clock() -> float:
    """Seconds on a clock that stands while this process compiles or loads kernels."""
    return time.perf_counter() - seconds_compiling()


def _call_method(method: str, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    try:
        result = operator.attrgetter(method)(_agent)(*args, **keywords)
        if method in ("move_chances", "move_values"):  # The caller may lack the agent's types.
            return {int(piece): float(value) for piece, value in result.items()}
        return result
    except (Exception, SystemExit) as error:
        raise AgentError(f"{method} of {_agent.name} raised {described(error)}") from None
