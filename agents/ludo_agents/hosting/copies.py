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
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

import cloudpickle
import numpy as np

from ludo_agents.builtin.scripted import ScriptedBot
from ludo_agents.parallel.own_code import own_modules_by_value
from ludo_env.agent import AdaptedAgent
from ludo_env.errors import AgentError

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

    def __init__(
        self, agent: AdaptedAgent, remake: Callable[[int], AdaptedAgent] | None = None
    ) -> None:
        self.name = agent.name
        self._remake = None
        file = io.BytesIO()
        try:
            with own_modules_by_value():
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

    def __call__(self, seed: int) -> AdaptedAgent:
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
