"""How kernels are compiled and cached.

Kernels never allocate: Python passes in every array. That lets them run without numba's
reference counting, which otherwise dominates short loops. They are serial and release the GIL,
so plain threads spread them over cores with no second OpenMP beside torch's.
"""

import functools
import hashlib
import logging
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, cast

import numba
import numpy as np
from numba.core import config, serialize, sigutils
from numba.core.caching import NullCache
from numba.core.ccallback import CFunc
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from ludo_env.compiled import intrinsics, vectors  # noqa: F401  They teach numba `core.arithmetic`.
from ludo_env.compiled.sources import fingerprint
from ludo_env.core.arithmetic import COMPILER_OPTIONS, Function
from ludo_env.errors import LudoError
from ludo_env.files.storage import cache_folder, write_atomically

_IS_DISABLED = getattr(config, "DISABLE_JIT", False)
_log = logging.getLogger(__name__)

as_int = cast(Callable[[Any], int], np.int64)
"""Widens a small field in a kernel, so that what it is passed to is compiled only once."""


def _refuse(*arguments: object) -> NoReturn:
    raise LudoError("the engine runs only as compiled code: unset NUMBA_DISABLE_JIT")


def kernel(function: Function) -> Function:
    """A compiled function that Python calls. It compiles on first use and is kept on disk."""
    if _IS_DISABLED:
        return cast(Function, _refuse)
    dispatcher: Any = numba.njit(nogil=True, **COMPILER_OPTIONS)(function)
    dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def of_fixed_types(function: Function) -> Function:
    """A kernel that must always get the types of its first call, since it looks at them only then.

    Looking takes a microsecond with several arrays of records: more than one game's step.
    """
    dispatcher: Any = function
    entry: list[Callable[..., Any]] = []

    def call(*arguments: object) -> Any:
        if entry:
            return entry[0](*arguments)
        result = dispatcher(*arguments)
        entry.append(dispatcher.compile(tuple(map(numba.typeof, arguments))))
        return result

    return cast(Function, call)


@functools.cache
def address_of(function: Callable[..., int], record: np.dtype[Any]) -> int:
    """Compile a function of a record and then integers, for `intrinsics.call`."""
    if _IS_DISABLED:
        _refuse()
    integers = [numba.int64] * (function.__code__.co_argcount - 1)
    signature = numba.int64(numba.from_dtype(record), *integers)
    compiled: Any = CFunc(function, sigutils.normalize_signature(signature), {}, COMPILER_OPTIONS)
    compiled._cache = _KernelCache(function)
    compiled.compile()
    _callbacks.append(compiled)
    return int(compiled.address)


_callbacks: list[CFunc] = []  # Their machine code lives only as long as they do.


class _KernelCache(NullCache):
    """One file per kernel, named by everything that its machine code depends on.

    numba's own cache watches only the file that defines a function, so a bot would keep the old
    rules after the engine changed. It also shares an index file between racing processes, and
    raises when it has nowhere to write.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._sources = fingerprint(function.__module__)  # Now, before the files can change.

    def _path(self, signature: Any, codegen: Any) -> Path:
        module, name = self._function.__module__, self._function.__qualname__
        key = (
            self._sources,
            [str(argument) for argument in sigutils.normalize_signature(signature)[0]],
            codegen.magic_tuple(),
            sys.version,
            numba.__version__,
            getattr(config, "BOUNDSCHECK", None),
        )
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
        return cache_folder() / "kernels" / f"{module}.{name}-{digest}.bin"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would load all its compiler here, and SciPy; machine code needs only the runtime.
        rtsys.initialize(target_context)
        with suppress(OSError):
            stored = self._path(sig, target_context.codegen()).read_bytes()
            checksum, payload = stored[:32], stored[32:]
            if hashlib.sha256(payload).digest() == checksum:
                return CompileResult._rebuild(target_context, *pickle.loads(payload))
        _log.info("compiling %s", self._function.__qualname__)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        payload = serialize.dumps(cres._reduce())
        with suppress(LudoError, OSError):  # With nowhere to write, each process compiles anew.
            path = self._path(sig, cres.codegen)
            write_atomically(path, hashlib.sha256(payload).digest() + payload)
