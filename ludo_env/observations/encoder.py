"""An observation by name: its space, and the arrays for any number of positions."""

import functools

import numpy as np
from gymnasium.spaces import Box

from ludo_env.compiled.jit import kernel, of_fixed_types
from ludo_env.compiled.records import load
from ludo_env.core.board import PIECES
from ludo_env.files.validation import choose_name
from ludo_env.observations import kernels, onehot, planes, tactical
from ludo_env.observations.viewpoint import VIEWPOINT, Layout, observing_colour
from ludo_env.rules import Rules, pack

_MODULES = {"tactical": tactical, "onehot": onehot, "board": planes}
OBSERVATIONS = tuple(_MODULES)
_WRITE = {"tactical": kernels.write_tactical, "onehot": kernels.write_onehot, "board": planes.write}
_WRITE_ONE = {name: of_fixed_types(write) for name, write in _WRITE.items()}


class Encoder:
    def __init__(self, name: str, rules: Rules) -> None:
        self.name = choose_name("observation", name, OBSERVATIONS)
        self.rules = rules
        self.version: int = _MODULES[self.name].VERSION  # Stored with each model.
        self._flags = pack(rules)
        self._write = _WRITE[self.name]
        self._write_one = _WRITE_ONE[self.name]
        self._highest: np.ndarray = _MODULES[self.name].highest(self._flags)
        self.shape, self.size = self._highest.shape, self._highest.size
        self.fields: dict[str, slice] = _MODULES[self.name].fields(self._flags)
        self.layout: Layout = _MODULES[self.name].layout(self._flags)
        self._dtype = self._highest.dtype

    def __reduce__(self) -> tuple[type, tuple[str, Rules]]:
        return Encoder, (self.name, self.rules)  # A pickled kernel would be compiled anew.

    def space(self) -> Box:
        return Box(np.zeros_like(self._highest), self._highest, dtype=self._dtype.type)

    def empty(self, count: int) -> np.ndarray:
        """Room for `write`: a flat row for each observation."""
        return np.empty((count, self.size), self._dtype)

    def write(self, viewpoints: np.ndarray, out: np.ndarray) -> None:
        self._write(self._flags, viewpoints, out)

    def many(self, viewpoints: np.ndarray) -> np.ndarray:
        out = self.empty(len(viewpoints))
        self._write(self._flags, viewpoints, out)
        return out.reshape(len(viewpoints), *self.shape)

    def one(self, viewpoints: np.ndarray) -> np.ndarray:
        """The observation for an array of one VIEWPOINT."""
        out = np.empty((1, self.size), self._dtype)
        self._write_one(self._flags, viewpoints, out)
        return out[0] if len(self.shape) == 1 else out.reshape(self.shape)

    def part_sizes(self) -> tuple[int, int]:
        """How many columns the context has, and how many one move."""
        columns = range(self.size)
        return len(columns[self.layout.context]), len(columns[self.layout.moves]) // PIECES

    def for_movers(self, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        """What the colour to move sees in each element of a STATE array."""
        viewpoints = np.empty(len(states), dtype=VIEWPOINT)
        viewpoints["state"], viewpoints["die"], viewpoints["colour"] = (
            states,
            dice,
            states["colour"],
        )
        return self.many(viewpoints)

    def for_players(self, states: np.ndarray, dice: np.ndarray, players: np.ndarray) -> np.ndarray:
        """What these players see, whoever is to move."""
        viewpoints = np.empty(len(states), dtype=VIEWPOINT)
        viewpoints["state"], viewpoints["die"] = states, dice
        _look_from(self._flags, players, viewpoints)
        return self.many(viewpoints)


@kernel
def _look_from(flags: int, players: np.ndarray, viewpoints: np.ndarray) -> None:
    for row in range(len(viewpoints)):
        viewpoints[row].colour = observing_colour(flags, load(viewpoints[row].state), players[row])


encoder_for = functools.lru_cache(Encoder)
