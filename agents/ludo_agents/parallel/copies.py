"""Fresh copies of a user's agent, for other processes and other machines.

The agent is pickled along with the user's own code and the globals that it refers to. Every random
generator in it is left out, and each copy gets new ones from its own seed. So what a copy does
depends neither on the games that came before it nor on where it runs.
"""

import functools
import io
import marshal
import pickle
import random
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from ludo_agents.builtin.scripted import ScriptedBot
from ludo_env.agent import Agent, name_of
from ludo_env.errors import OUR_PACKAGES, AgentError

_GENERATORS: dict[type, Callable[[int], object]] = {
    random.Random: random.Random,
    random.SystemRandom: random.Random,
    np.random.Generator: np.random.default_rng,
    np.random.RandomState: lambda seed: np.random.RandomState(np.random.MT19937(seed)),
}
_CACHED_FUNCTION = type(functools.cache(len))


class Copies:
    """Call it with a seed for a fresh agent. It also seeds the global generators.

    An agent that cannot be pickled is made anew by `remake(seed)` instead, if that is given.
    """

    def __init__(self, agent: Agent, remake: Callable[[int], Agent] | None = None) -> None:
        self.name = name_of(agent)
        self._remake = None
        file = io.BytesIO()
        try:
            with _own_modules_by_value():
                _Pickler(file).dump(agent)
        except Exception as error:
            if remake is None:
                raise AgentError(f"agent {self.name} cannot be copied: {error}") from error
            self._remake = remake
        self._pickled = b"" if self._remake else file.getvalue()
        if remake and self._pickled:
            try:
                self(0)
            except AgentError:
                self._remake, self._pickled = remake, b""

    def __call__(self, seed: int) -> Agent:
        seeds = random.Random(seed)
        seed_globals(seeds.getrandbits(32))
        if self._remake:
            agent = self._remake(seeds.getrandbits(32))
        else:
            try:
                agent = _Unpickler(self._pickled, seeds).load()
            except Exception as error:
                raise AgentError(
                    f"a worker cannot rebuild agent {self.name}: {type(error).__name__}: {error}"
                ) from error
        # Again, as only a process's first copy imports modules, which may draw numbers.
        seed_globals(seeds.getrandbits(32))
        return agent


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def pickled_with_code(value: object) -> bytes:
    """For `pickle.loads` in a process that may be unable to import the user's modules."""
    with _own_modules_by_value():
        return cloudpickle.dumps(value)


def own_modules() -> list[ModuleType]:
    """The modules in use that may be missing on a worker: plain Python that no installer wrote."""
    packages: dict[str, list[ModuleType]] = {}
    for name, module in list(sys.modules.items()):
        if getattr(module, "__dict__", {}).get("__name__") == name and _file_of(module):
            packages.setdefault(name.partition(".")[0], []).append(module)
    return [
        module
        for top, modules in packages.items()
        if top not in (*OUR_PACKAGES, "__main__") and top not in sys.stdlib_module_names
        if all(_file_of(each).endswith(".py") for each in modules)
        if not _is_installed(top, modules[0])
        for module in modules
    ]


def _file_of(module: ModuleType) -> str:
    file = vars(module).get("__file__")
    return file if isinstance(file, str) else ""


def _is_installed(top: str, module: ModuleType) -> bool:
    folders = Path(_file_of(module)).parents
    depth = module.__name__.count(".") + ("__path__" in vars(module))
    return depth < len(folders) and top in _installed_in(folders[depth])


@functools.cache
def _installed_in(folder: Path) -> set[str]:
    """The top-level names in the file lists that installers have left in this folder."""
    names = set()
    for package in metadata.distributions(path=[str(folder)]):
        if not package.read_text("SOURCES.txt"):  # That marks a project's own checkout.
            listed = package.read_text("RECORD") or package.read_text("top_level.txt") or ""
            names |= {re.split(r"[/.,]", line, maxsplit=1)[0] for line in listed.splitlines()}
    return names


@contextmanager
def _own_modules_by_value() -> Iterator[None]:
    already = cloudpickle.list_registry_pickle_by_value()
    own = [module for module in own_modules() if module.__name__ not in already]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def _cached(function: Callable[..., Any], settings: dict[str, Any]) -> Callable[..., Any]:
    return functools.lru_cache(**settings)(function)


def _reseeded(kind: type | str) -> object:
    """Stands in the pickle for a generator or a scripted bot, until `_Unpickler` makes one."""
    raise pickle.UnpicklingError(f"{kind} needs a seed")


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is CodeType:  # cloudpickle may drop its file's name, which messages need.
            return marshal.loads, (marshal.dumps(obj),)
        if type(obj) in _GENERATORS:
            return _reseeded, (type(obj),)
        if type(obj) is ScriptedBot:
            return _reseeded, (obj.name,)
        # cloudpickle would refer to a cached function by name, even in a module sent by value.
        own = cloudpickle.list_registry_pickle_by_value
        if type(obj) is _CACHED_FUNCTION and obj.__module__ in {"__main__", *own()}:
            return _cached, (obj.__wrapped__, obj.cache_parameters())
        return super().reducer_override(obj)


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, seeds: random.Random) -> None:
        super().__init__(io.BytesIO(pickled))
        self._seeds = seeds

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._reseeded if found is _reseeded else found

    def _reseeded(self, kind: type | str) -> object:
        seed = self._seeds.getrandbits(63)
        return ScriptedBot(kind, seed) if isinstance(kind, str) else _GENERATORS[kind](seed)
