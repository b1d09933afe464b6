"""Agents that users write, from a Python file or an importable module."""

import functools
import hashlib
import importlib
import inspect
import os
import re
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NoReturn

from ludo_agents.loading.names import AgentName
from ludo_env.agent import AdaptedAgent, Agent, BatchAgent, adapt, is_agent
from ludo_env.errors import OUR_PACKAGES, AgentError, LudoError, described
from ludo_env.files.imports import import_module
from ludo_env.files.reading import read_bytes
from ludo_env.files.validation import canonical

# The working directory and the table of modules belong to the whole process.
_one_file_at_a_time = threading.RLock()


def load_own(name: AgentName, seed: int | None) -> BatchAgent:
    """An agent object, or a class or function that makes one, given `seed` if it takes one."""
    try:
        file = _AgentFile(name.path) if name.kind == "file" else None
        surroundings = file.at_home if file else nullcontext
        with surroundings():
            module = file.run() if file else import_module(name.source)
            found: Any = functools.reduce(getattr, _attribute_of(name, module).split("."), module)
            if callable(found) and not is_agent(found):
                takes_seed = "seed" in inspect.signature(found).parameters
                found = found(seed=seed) if takes_seed else found()
            agent = adapt(found, name.base)
    except (Exception, SystemExit) as error:
        raise AgentError(f"cannot load the agent {name.base}: {described(error)}") from error
    return agent if agent.is_thread_safe else AdaptedAgent(found, name.base, surroundings)


def _attribute_of(name: AgentName, module: ModuleType) -> str:
    """The attribute in the name, or else the file's `Agent`, or its only class that can choose."""
    if name.attribute:
        return name.attribute
    if getattr(module, "Agent", Agent) is not Agent:  # Our protocol, imported, does not count.
        return "Agent"
    classes = {
        value: key
        for key, value in vars(module).items()
        if isinstance(value, type)
        and value.__module__ == module.__name__
        and (hasattr(value, "choose") or hasattr(value, "choose_many"))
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


def helpers_in(folder: Path) -> set[str]:
    """What an agent's file in this folder imports from there, whatever else is on `sys.path`."""
    names = set()
    for path in folder.iterdir():
        is_code = path.suffix in (".py", ".so", ".pyd") or os.path.isfile(path / "__init__.py")  # noqa: PTH113 - it never raises.
        # As in Python, a plain folder such as `wandb/` gives way to a library of its name.
        if is_code or (os.path.isdir(path) and not any(metadata.distributions(name=path.name))):  # noqa: PTH112
            names.add(path.name.partition(".")[0])
    return set(filter(str.isidentifier, names)) - _libraries()


@functools.cache
def _libraries() -> set[str]:
    """A classmate's `queue.py` or `ray.py` must not replace what we run on ourselves."""
    ours = metadata.distributions(name="ludo-env")
    needed = (re.split(r"[^\w-]", line)[0] for each in ours for line in each.requires or ())
    return {*map(canonical, needed), *sys.stdlib_module_names, *OUR_PACKAGES, "__main__"}


class _AgentFile:
    """A file whose code runs in its own folder, with helper modules that no other file sees."""

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        self._source = read_bytes(path)
        self._module = f"_agent_file_{hashlib.sha256(bytes(self._path)).hexdigest()[:12]}"
        self._helpers = helpers_in(self._path.parent)
        self._imported: set[str] = set()
        self._working_directory = os.fspath(self._path.parent)

    def run(self) -> ModuleType:
        module = sys.modules[self._module] = ModuleType(self._module)
        module.__file__ = str(self._path)
        importlib.invalidate_caches()
        exec(compile(self._source, module.__file__, "exec", dont_inherit=True), vars(module))
        return module

    @contextmanager
    def at_home(self) -> Iterator[None]:
        with _one_file_at_a_time, self._in_its_folder(), self._with_its_helpers():
            yield

    @contextmanager
    def _in_its_folder(self) -> Iterator[None]:
        outside = os.getcwd()  # noqa: PTH109 - this runs for every move, and a Path is slow.
        with suppress(OSError):  # A cluster's node lacks the folder.
            os.chdir(self._working_directory)
        try:
            yield
        finally:
            with suppress(OSError):  # The agent may have moved, even to a folder that is gone.
                self._working_directory = os.getcwd()  # noqa: PTH109
            os.chdir(outside)

    @contextmanager
    def _with_its_helpers(self) -> Iterator[None]:
        modules, clashes = sys.modules, self._helpers & sys.modules.keys()
        hidden = [name for name in list(modules) if _top(name) in clashes] if clashes else []
        callers = {name: modules.pop(name) for name in hidden}
        for name in self._imported:
            if module := modules.get(f"{self._module}_{name}"):
                modules[name] = module
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            for name in self._imported & modules.keys():
                _rename(modules.pop(name), f"{self._module}_{name}")
            modules.update(callers)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        """Python asks this first for each module that it imports."""
        if _top(name) not in self._helpers:
            return None
        self._imported.add(name)
        spec = PathFinder.find_spec(name, path or [str(self._path.parent)])
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _UncachedLoader(name, spec.origin)
        elif spec and spec.submodule_search_locations:  # Or Python would search `sys.path` again.
            spec.submodule_search_locations = list(spec.submodule_search_locations)
        return spec


class _UncachedLoader(SourceFileLoader):
    """Cached bytecode goes by a file's size and second, and so can miss an edit."""

    def path_stats(self, path: str) -> NoReturn:
        raise OSError


def _top(module: str) -> str:
    return module.partition(".")[0]


def _rename(module: ModuleType, name: str) -> None:
    """Move a module, with what it defines, to a name under which pickle can still find it."""
    if module.__name__ != name:
        for value in vars(module).values():
            if isinstance(value, type | FunctionType) and value.__module__ == module.__name__:
                value.__module__ = name
        module.__name__, sys.modules[name] = name, module
