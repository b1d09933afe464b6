"""The flat observations of one game, written by the functions that numba compiles."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ludo_env.core.board import COLOUR_COUNT, PIECES
from ludo_env.core.state import State
from ludo_env.core.view import pieces_on
from ludo_env.jax.board import look, narrow, number
from ludo_env.observations import onehot, outlook, tactical
from ludo_env.observations.spots import ONE
from ludo_env.observations.viewpoint import slot_count, turn_size, turns_per_slot, write_turn


class _Ones:
    """Stands in for an array of zeros, in which the game decides which places are written."""

    def __init__(self) -> None:
        self._written: list[tuple[jax.Array, jax.Array]] = []

    def __setitem__(self, place: Any, value: Any) -> None:
        self._written.append((narrow(place), narrow(value)))

    def array(self, size: int, dtype: type) -> jax.Array:
        places, values = map(jnp.stack, zip(*self._written, strict=True))
        return jnp.zeros(size, dtype).at[places].set(values.astype(dtype), unique_indices=True)


class _Each(np.ndarray):
    """All pieces' or colours' numbers at once. Code given them is traced once, not four times."""

    def select(self, chosen: Any, other: Any) -> Any:
        return number(np.asarray(self)).select(chosen, other)


class _Table:
    """Stands in for a list, whose places are known in advance and may come as an array."""

    def __init__(self) -> None:
        self._written: dict[tuple[int, ...], jax.Array] = {}

    def __setitem__(self, places: Any, value: Any) -> None:
        self._written[_listed(places)] = jnp.broadcast_to(narrow(value), np.shape(places))

    def __getitem__(self, places: Any) -> Any:
        if np.ndim(places) and _listed(places) not in self._written:
            return number(jnp.stack([self._written[(place,)] for place in _listed(places)]))
        return number(self._written[_listed(places)])

    def in_order(self) -> jax.Array:
        values = jnp.concatenate([value.ravel() for value in self._written.values()])
        return values[np.argsort(np.concatenate([*self._written]))].astype(np.float32)


def _listed(places: Any) -> tuple[int, ...]:
    return tuple(np.ravel(places).tolist())


def _onehot(flags: int, state: State, die: int) -> jax.Array:
    ones: Any = _Ones()
    onehot.write_ones(flags, ones, state, die, state.colour)
    return ones.array(len(onehot.highest(flags)), np.int8)


def _tactical(flags: int, state: State, die: int) -> jax.Array:
    pieces: Any = np.arange(PIECES).view(_Each)
    slots: Any = np.arange(slot_count(flags)).view(_Each)
    rows, columns, (view, starts) = _Table(), _Table(), look(flags, state, die)
    rows[outlook.LEGAL] = pieces_on(view.pieces, starts)
    for turns in range(0, COLOUR_COUNT, turns_per_slot(flags)):
        outlook.put_colour(flags, rows, 0, state, view, state.colour, turns)
    outlook.put_move(flags, rows, 0, state, view, die, pieces)
    outlook.look_around(flags, rows)
    tactical.write_colour(flags, rows, columns, slots)
    tactical.write_move(flags, rows, columns, pieces)

    turn: Any = _Ones()
    write_turn(flags, turn, state, die, state.colour)
    return jnp.concatenate([turn.array(turn_size(flags), np.float32), columns.in_order() / ONE])


OBSERVE = {"tactical": _tactical, "onehot": _onehot}
