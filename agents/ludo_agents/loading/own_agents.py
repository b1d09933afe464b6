"""Agents that users write, from a Python file or an importable module."""

import functools
import hashlib
import importlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from ludo_agents.loading.names import AgentName
from ludo_env.agent import Agent
from ludo_env.errors import OUR_PACKAGES, AgentError, LudoError, described
from ludo_env.files.imports import import_module
from ludo_env.files.reading import read_text


def load_own(name: AgentName, seed: int | None) -> Agent:
    """An agent object, or a class or function that makes one, given `seed` if it takes one."""
    with importing(name) as module:
        found: Any = functools.reduce(getattr, attribute_of(name, module).split("."), module)
        if isinstance(found, type) or (callable(found) and not isinstance(found, Agent)):
            takes_seed = "seed" in inspect.signature(found).parameters
            found = found(seed=seed) if takes_seed else found()
    if not isinstance(found, Agent):
        raise AgentError(f"{name.base} is no agent: it has no choose(position, die)")
    return found


@contextmanager
def importing(name: AgentName) -> Iterator[ModuleType]:
    """Yield the module that a name stands for, and word whatever goes wrong in the block."""
    try:
        if name.kind == "file":
            with _Neighbours(name.path.resolve()):
                yield _run_file(name.path)
        else:
            yield import_module(name.source)
    except (Exception, SystemExit) as error:
        raise AgentError(f"cannot load the agent {name.base}: {described(error)}") from error


def attribute_of(name: AgentName, module: ModuleType) -> str:
    """The attribute in the name, or else the file's `Agent`, or its only class with `choose`."""
    if name.attribute:
        return name.attribute
    if getattr(module, "Agent", Agent) is not Agent:  # Our protocol, imported, does not count.
        return "Agent"
    classes = {
        value: key
        for key, value in vars(module).items()
        if isinstance(value, type)
        and value.__module__ == module.__name__
        and hasattr(value, "choose")
        and not inspect.isabstract(value)
    }
    if len(classes) > 1:
        names = list(classes.values())
        raise LudoError(
            f"it has several classes with choose ({', '.join(names)}): "
            f"call one Agent, or name it, as in {name.source}:{names[-1]}"
        )
    if not classes:
        raise LudoError("it has no Agent, and no class with choose(position, die)")
    return classes.popitem()[1]


def _run_file(path: Path) -> ModuleType:
    """Run the file anew each time, as a module that no other file or import can collide with."""
    module = ModuleType(_module_name(path.resolve()))
    module.__file__ = str(path.resolve())
    code = compile(read_text(path), module.__file__, "exec", dont_inherit=True)
    sys.modules[module.__name__] = module
    exec(code, vars(module))
    return module


def _module_name(path: Path) -> str:
    return f"_agent_file_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"


def _rename(module: ModuleType, name: str) -> None:
    """Move a module, with what it defines, to a name under which pickle can still find it."""
    for value in vars(module).values():
        if isinstance(value, type | FunctionType) and value.__module__ == module.__name__:
            value.__module__ = name
    module.__name__, sys.modules[name] = name, module


class _Neighbours:
    """While a file loads, it can import the modules beside it. Other files never see those."""

    def __init__(self, file: Path) -> None:
        self._folder = file.parent
        self._prefix = _module_name(file)
        self._found: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """Python asks this first. A classmate's `queue.py` must not replace the real one."""
        if path or name in sys.stdlib_module_names or name in OUR_PACKAGES:
            return None
        spec = PathFinder.find_spec(name, [str(self._folder)])
        if spec is None or PathFinder.find_spec(name):
            return None  # Nor may one called `numpy.py` replace an installed package.
        self._found.add(name)
        return spec

    def __enter__(self) -> None:
        importlib.invalidate_caches()
        sys.meta_path.insert(0, self)

    def __exit__(self, *error: object) -> None:
        sys.meta_path.remove(self)
        for name in [name for name in sys.modules if name.partition(".")[0] in self._found]:
            _rename(sys.modules.pop(name), f"{self._prefix}_{name}")
