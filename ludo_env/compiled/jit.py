"""Kernels: the compiled functions that Python calls. Each compiles on first use, and is cached.

Kernels never allocate: Python passes in every array. That lets them run without numba's
reference counting, which otherwise dominates short loops. They are serial and release the GIL,
so plain threads spread them over cores with no second OpenMP beside torch's.

One game is over long before its kernels could be compiled. So with an empty cache, a process
begins by running `light` kernels as the Python that they are written in. It changes to machine
code, for good, as soon as any kernel is in the cache or has real work to do.
"""

import atexit
import ctypes
import functools
import gc
import logging
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn, cast

import numba
import numpy as np
from numba.core import config, event
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from ludo_env.compiled import vectors  # noqa: F401  It has the machine code of `core.arithmetic`.
from ludo_env.compiled.cache import KernelCache
from ludo_env.compiled.compiler import KERNEL_OPTIONS, OPTIONS, Pipeline
from ludo_env.compiled.records import FUNCTIONS_BY_ADDRESS, as_python
from ludo_env.core.arithmetic import Function
from ludo_env.errors import LudoError

PYTHON_CALLS = 500
"""How often a light kernel runs as Python before it is compiled: enough for a long game."""

SILENT_SECONDS = 2.0
NOTICE = (
    "Compiling the Ludo engine. Later runs reuse the result, and `ludo compile` does it in advance."
)

_IS_DISABLED = getattr(config, "DISABLE_JIT", False)
_log = logging.getLogger(__name__)

_light_functions: set[Callable[..., Any]] = set()
_uses_machine_code = False
_postponed: list[Callable[[], None]] = []  # Compiles that must come before any machine code runs.
_warm_ups: set[Callable[[], None]] = set()


def kernel(function: Function) -> Function:
    """Make a kernel of a function. It may call other kernels, and `inline` helpers."""
    if _IS_DISABLED:
        return cast(Function, _refuse)
    return cast(Function, _Kernel(function))


def light(function: Function) -> Function:
    """Mark a function, under `kernel` or for `address_of`, as also right in Python for one game.

    Its arrays then hand out Python's numbers. It must not make NumPy's, whose truth values add up
    as `or`: use `as_int`. tests/env/compiled/test_first_use.py compares the two ways.
    """
    _light_functions.add(function)
    return function


def of_fixed_types(function: Function) -> Function:
    """A kernel that must always get the types of its first call, since it looks at them only then.

    Looking takes a microsecond with several arrays of records: more than one game's step.
    """
    dispatcher: Any = function

    def first_call(*arguments: object) -> Any:
        result = dispatcher(*arguments)
        if dispatcher.overloads:  # It no longer runs as Python.
            entry = dispatcher.compile(tuple(map(numba.typeof, arguments)))
            call.__setstate__((entry, (), {}, vars(call)))
        return result

    # A partial can be pointed at another function, and is much quicker than a Python wrapper.
    call: Any = functools.partial(first_call)
    call.__wrapped__ = function
    return cast(Function, call)


@functools.cache
def address_of(function: Callable[..., int], record: np.dtype[Any]) -> int:
    """What `records.call` takes to call a function of a record and then integers.

    A kernel that calls a function by address does not hold a copy of it, so each compiles once.
    """
    if _IS_DISABLED:
        _refuse()
    integers = [numba.int64] * (function.__code__.co_argcount - 1)
    signature = (numba.from_dtype(record), *integers), numba.int64
    compiled: Any = CFunc(function, signature, {}, OPTIONS, _TimedPipeline)
    compiled._cache = KernelCache(function)
    pointer = ctypes.c_void_p()  # Its own address is known before there is any machine code.

    def fill_pointer() -> None:
        compiled.compile()
        pointer.value = compiled.address

    _kept_alive.append((compiled, pointer))
    FUNCTIONS_BY_ADDRESS[ctypes.addressof(pointer)] = function
    with global_compiler_lock:
        if _may_run_as_python(function) and not compiled._cache.has(signature[0]):
            _postponed.append(fill_pointer)
        else:
            use_machine_code()
            fill_pointer()
    return ctypes.addressof(pointer)


_kept_alive: list[object] = []


def use_machine_code() -> None:
    """From now on, compile each kernel at its first call, even a `light` one."""
    global _uses_machine_code
    with global_compiler_lock:
        _uses_machine_code = True
        while _postponed:
            _postponed[0]()
            del _postponed[0]  # Last, so that Ctrl-C cannot leave a pointer empty.


def compile_meanwhile(warm_up: Callable[[], None]) -> None:
    """If this process has to compile, let a second one run `warm_up`, to fill the cache for it.

    `warm_up` is a function of a module, which calls kernels that this process needs later. numba
    compiles on one core, so that saves their time. With a full cache, nothing happens.
    """
    _warm_ups.add(warm_up)


def _start_warm_up(warm_up: Callable[[], None]) -> None:
    code = f"import {warm_up.__module__} as module; module.{warm_up.__name__}()"
    nowhere = subprocess.DEVNULL
    with suppress(OSError):  # This process then compiles those kernels itself.
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", code], stdin=nowhere, stdout=nowhere, stderr=nowhere
        )
        threading.Thread(target=process.wait, daemon=True).start()
        atexit.register(process.kill)


def _may_run_as_python(function: Callable[..., Any]) -> bool:
    return not _uses_machine_code and function in _light_functions


def _refuse(*arguments: object) -> NoReturn:
    raise LudoError("the engine needs numba's compiler: unset NUMBA_DISABLE_JIT")


class _Kernel(CPUDispatcher):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, {}, dict(KERNEL_OPTIONS), pipeline_class=_TimedPipeline)
        self._cache = KernelCache(function)
        self._python_calls = 0

    def _compile_for_args(self, *arguments: Any) -> Callable[..., Any]:
        """numba asks this what to call, whenever it has no machine code for these arguments."""
        if _may_run_as_python(self.py_func) and self._is_light_work(arguments):
            self._python_calls += 1
            return self._run_as_python
        return super()._compile_for_args(*arguments)

    def _is_light_work(self, arguments: tuple[Any, ...]) -> bool:
        arrays = [each for each in arguments if isinstance(each, np.ndarray)]
        per_game = [array for array in arrays if array.dtype.names] or arrays
        if self._python_calls >= PYTHON_CALLS or any(len(array) > 1 for array in per_game):
            return False
        is_first_call = self._python_calls == 0
        return not (is_first_call and self._cache.has(tuple(map(self.typeof_pyval, arguments))))

    def _run_as_python(self, *arguments: Any) -> Any:
        with np.errstate(over="ignore"):  # The dice's arithmetic wraps round on purpose.
            return self.py_func(*map(as_python, arguments))

    def compile(self, sig: Any) -> Any:
        use_machine_code()
        return super().compile(sig)

    def __reduce__(self) -> tuple[Any, ...]:
        return kernel, (self.py_func,)


class _TimedPipeline(Pipeline):
    """Explains the wait, once, when all the compiling in this process passes SILENT_SECONDS."""

    depth = 0  # One kernel may call another.
    _seconds = 0.0

    def compile_extra(self, func: Callable[..., Any]) -> Any:
        _log.debug("compiling %s", func.__qualname__)
        while _warm_ups:
            _start_warm_up(_warm_ups.pop())
        notice = threading.Timer(SILENT_SECONDS - _TimedPipeline._seconds, _give_notice)
        started = time.monotonic()
        collects_garbage = gc.isenabled()
        try:
            _TimedPipeline.depth += 1
            gc.disable()  # The compiler makes millions of objects, and keeps most of them.
            notice.start()
            return super().compile_extra(func)
        finally:
            notice.cancel()
            _TimedPipeline.depth -= 1
            _TimedPipeline._seconds += time.monotonic() - started
            if collects_garbage:
                gc.enable()


_notice_given = threading.Lock()


def _give_notice() -> None:
    if _notice_given.acquire(blocking=False):
        _log.warning(NOTICE)


def is_compiling() -> bool:
    """Whether any thread is compiling a kernel."""
    return _TimedPipeline.depth > 0


class _CompilerListener(event.Listener):
    def __init__(self, began: Callable[[], None], ended: Callable[[], None]) -> None:
        self._began = began
        self._ended = ended
        self._depth = 0

    def on_start(self, event: object) -> None:
        self._depth += 1
        if self._depth == 1:
            self._began()

    def on_end(self, event: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._ended()


def on_compiling(began: Callable[[], None], ended: Callable[[], None]) -> None:
    """Call these before and after each time that numba compiles, or loads machine code."""
    event.register("numba:compiler_lock", _CompilerListener(began, ended))


class _Stopwatch:
    def __init__(self) -> None:
        self._total = 0.0
        self._started: float | None = None

    def start(self) -> None:
        self._started = time.monotonic()

    def stop(self) -> None:
        self._total = self.seconds()
        self._started = None

    def seconds(self) -> float:
        started = self._started
        return self._total if started is None else self._total + time.monotonic() - started


_stopwatch = _Stopwatch()
on_compiling(_stopwatch.start, _stopwatch.stop)


def seconds_compiling() -> float:
    """How long this process has compiled or loaded machine code, to leave that off a clock."""
    return _stopwatch.seconds()
