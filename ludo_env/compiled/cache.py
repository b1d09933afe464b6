"""Machine code on disk: one file for each kernel, named by all that its code depends on.

numba's own cache watches only the file that defines a function, so a bot would keep the old rules
after the engine changed. It also shares an index file between racing processes, and raises when it
has nowhere to write.
"""

import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import config, serialize, sigutils
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from ludo_env.compiled.records import FUNCTIONS_BY_ADDRESS
from ludo_env.errors import LudoError
from ludo_env.files.storage import cache_folder, write_atomically

_LIBRARIES = {"numba", "llvmlite", "numpy", *sys.stdlib_module_names}
_CHECKSUM_SIZE = hashlib.sha256().digest_size

# These files shape every kernel, though no kernel names them. They are read before they can change.
_COMPILER_FILES = ("compiler.py", "matrices.py", "records.py", "vectors.py")
_COMPILER_HASH = hashlib.sha256(
    b"".join(Path(__file__).with_name(name).read_bytes() for name in _COMPILER_FILES)
).hexdigest()


class KernelCache(NullCache):
    """The files of one function: one for each set of argument types."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def path(self, signature: Any) -> Path:
        key = (
            code_hash(self._function),
            _COMPILER_HASH,
            [str(argument) for argument in sigutils.normalize_signature(signature)[0]],
            cpu_target.target_context.codegen().magic_tuple(),  # The processor.
            sys.version,
            numba.__version__,
            getattr(config, "BOUNDSCHECK", None),
        )
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
        name = f"{self._function.__module__}.{self._function.__name__.strip('<>')}"
        return cache_folder() / "kernels" / f"{name}-{digest}.bin"

    def has(self, signature: Any) -> bool:
        return os.path.isfile(self.path(signature))  # noqa: PTH113 - this one never raises.

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would load all its compiler here, and SciPy; machine code needs only the runtime.
        rtsys.initialize(target_context)
        with suppress(OSError):
            stored = self.path(sig).read_bytes()
            checksum, payload = stored[:_CHECKSUM_SIZE], stored[_CHECKSUM_SIZE:]
            if hashlib.sha256(payload).digest() == checksum:
                return CompileResult._rebuild(target_context, *pickle.loads(payload))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        payload = serialize.dumps(cres._reduce())
        with suppress(LudoError, OSError):  # With nowhere to write, each process compiles anew.
            write_atomically(self.path(sig), hashlib.sha256(payload).digest() + payload)


def code_hash(*functions: Callable[..., Any]) -> str:
    """A hash of these functions, and of all the functions, classes and constants that they use.

    It reads the objects in memory, as the compiler does. So it does not depend on how they were
    imported, on comments, or on code that the functions never reach.
    """
    return hashlib.sha256("\n".join(_described(functions, set())).encode()).hexdigest()


def _described(value: Any, seen: set[Any]) -> Iterator[str]:
    """Texts that change whenever the meaning of `value` does."""
    if value is FUNCTIONS_BY_ADDRESS:  # It differs in each process, and only Python reads it.
        return
    if isinstance(value, int | float | str | np.dtype) or value is None:
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, tuple | list):
        yield f"{type(value).__name__} {getattr(value, '_fields', len(value))}"
        for item in value:
            yield from _described(item, seen)
    elif isinstance(value, dict):
        yield from _described(list(value.items()), seen)
    elif isinstance(value, set | frozenset):
        yield from _described(sorted(value, key=repr), seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif hasattr(value, "__wrapped__"):  # A kernel, or a function under a decorator.
        yield from _described(value.__wrapped__, seen)
    elif isinstance(value, FunctionType | type):
        yield f"{value.__module__}.{value.__qualname__}"
        if value not in seen and str(value.__module__).partition(".")[0] not in _LIBRARIES:
            seen.add(value)
            yield from _described(_parts_of(value), seen)
    elif isinstance(value, property):
        yield from _described(value.fget, seen)
    else:
        yield re.sub(r" at 0x\w+", "", repr(value))


def _parts_of(definition: FunctionType | type) -> list[Any]:
    if isinstance(definition, type):
        members = vars(definition).items()
        named = [(name, member) for name, member in members if not name.startswith("__")]
        return [named, vars(definition).get("__init__")]
    code = definition.__code__
    return [
        _instructions(code, definition.__doc__),
        _looked_up(_names_in(code), definition.__globals__, set()),
        [cell.cell_contents for cell in definition.__closure__ or ()],
        definition.__defaults__,
        definition.__kwdefaults__,
    ]


def _instructions(code: CodeType, docstring: str | None = None) -> list[Any]:
    parts: list[Any] = [code.co_code.hex(), repr((code.co_names, code.co_varnames))]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            parts.append(_instructions(constant))
        elif constant is not docstring:
            parts.append(constant)
    return parts


def _names_in(code: CodeType) -> list[str]:
    """The global names and the attributes that it reads, in inner functions too."""
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]


def _looked_up(names: list[str], namespace: dict[str, Any], modules: set[Any]) -> list[Any]:
    """What these names stand for. For `module.name`, it looks inside the module too."""
    found = [(name, namespace[name]) for name in names if name in namespace]
    for _, value in found.copy():
        is_new_module = isinstance(value, ModuleType) and value not in modules
        if is_new_module and value.__name__.partition(".")[0] not in _LIBRARIES:
            modules.add(value)
            found += _looked_up(names, vars(value), modules)
    return found
