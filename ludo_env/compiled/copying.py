"""How a game is copied without giving away its dice to come."""

import copy
from typing import Any, Self

from ludo_env.compiled.dice import copy_key


class CopiedWithNewDice:
    """Each copy gets a key of its own, which follows from the original's. A pickle is exact."""

    _key: int
    _turns: list[Any]  # Its entries never change, so copies share them.
    _rolls_by_colour: list[int]
    _copies_made = 0

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._turns, twin._rolls_by_colour = list(self._turns), list(self._rolls_by_colour)
        twin._key, twin._copies_made = copy_key(self._key, self._copies_made), 0
        self._copies_made += 1
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = self.__copy__()
        memo[id(twin._turns)] = twin._turns
        vars(twin).update(copy.deepcopy(vars(twin), memo))
        return twin
