"""Random numbers as a pure function of a key and a counter (the SplitMix64 generator).

Each colour of a game has its own stream of rolls, so one colour's bonus roll never shifts
another's dice, and the agents' randomness comes from a different key altogether.
"""

import copy
import operator
import secrets
from typing import Any, Self, SupportsIndex

import numpy as np

from ludo_env.compiled.jit import kernel, light
from ludo_env.core.arithmetic import as_int, below, inline
from ludo_env.errors import LudoError, brief

KEY_LIMIT = 2**63

# The keys that derive from one game's key.
DICE, NOISE, FIRST_PLAYER, SEAT, LINEUP = range(5)
NEXT_GAME, REST_OF_GAME, _OTHER_GAMES, _COPIES = range(64, 68)


@inline
def scrambled(key: Any, count: Any) -> Any:
    """63 well-mixed bits from two unsigned numbers of 64."""
    bits = key + count * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (bits ^ (bits >> np.uint64(31))) >> np.uint64(1)


@inline
def derive(key: int, index: int) -> int:
    """The `index`th key under `key`."""
    return as_int(scrambled(np.uint64(key), np.uint64(index + 1)))


@inline
def nth_roll(dice_key: int, colour: int, count: int) -> int:
    return 1 + below(derive(dice_key, 4 * count + colour), 6)


@kernel
@light
def derive_key(key: int, index: int) -> int:
    """`derive`, for Python."""
    return derive(key, index)


@inline
def key_of_copy(key: int, copy: int) -> int:
    """The key for copy number `copy` of a game. It tells nothing of the original's dice."""
    return derive(derive(key, _COPIES), copy)


@kernel
@light
def copy_key(key: int, copy: int) -> int:
    """`key_of_copy`, for Python."""
    return key_of_copy(key, copy)


@kernel
@light
def roll_die(game_key: int, colour: int, count: int) -> int:
    """A colour's roll number `count`, for Python."""
    return nth_roll(derive(game_key, DICE), colour, count)


def key_from_seed(seed: SupportsIndex | None) -> int:
    """The key for a user's seed, or a fresh one for None."""
    if seed is None:
        return secrets.randbelow(KEY_LIMIT)
    if not isinstance(seed, SupportsIndex) or operator.index(seed) < 0:
        raise LudoError(f"a seed is a whole number from 0 up, not {brief(seed)}")
    rest = operator.index(seed)
    key = 0
    while True:
        rest, low = divmod(rest, KEY_LIMIT)
        key = derive_key(key ^ low, 0)
        if not rest:
            return key


@kernel
@light
def _spread(first_key: int, keys: np.ndarray) -> None:
    for game in range(len(keys)):
        keys[game] = derive(derive(first_key, _OTHER_GAMES), game) if game else first_key


def keys_from_seed(seed: SupportsIndex | None, count: int) -> np.ndarray:
    """A key for each of many games. The first is `key_from_seed`'s, and no two seeds share one.

    With `seed + i` for game `i`, neighbouring seeds would play nearly all the same games.
    """
    keys = np.empty(count, np.int64)
    _spread(key_from_seed(seed), keys)
    return keys


class CopiedWithNewDice:
    """A game whose copies have dice of their own, or a planner could read the future off them.

    Each copy's key follows from the original's. A pickle is exact.
    """

    _key: int
    _turns: list[Any]  # Its entries never change, so copies share them.
    _rolls_by_colour: list[int]
    _copies_made = 0

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._turns = list(self._turns)
        twin._rolls_by_colour = list(self._rolls_by_colour)
        twin._key = copy_key(self._key, self._copies_made)
        twin._copies_made = 0
        self._copies_made += 1
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = self.__copy__()
        memo[id(twin._turns)] = twin._turns
        vars(twin).update(copy.deepcopy(vars(twin), memo))
        return twin
