"""Who decides for each agent of the compiled loop, and which roll serves its rules."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ludo_env.compiled.jit import address_of
from ludo_env.compiled.lanes import FIRST_BOT, LANES, specialised
from ludo_env.compiled.loop import BOTS
from ludo_env.core.flags import COSTLY, PLAYERS
from ludo_env.rules import Rules, pack

_ALL_BUT_PLAYERS = (2**48 - 1) & ~PLAYERS
ROLLS = {
    "classic": (_ALL_BUT_PLAYERS, pack(Rules()) & ~PLAYERS),
    "danish": (_ALL_BUT_PLAYERS, pack(Rules.preset("danish")) & ~PLAYERS),
    "plain": (COSTLY, 0),
    "any": (0, 0),
}
"""The flags that each version of the roll takes as known, and their values. Fastest first."""


class Bot(NamedTuple):
    """An agent as the compiled loop calls it. Addresses hold for this process only.

    `function`, from `address_of(..., LANES)`, takes `(lanes, count, flags, decider, memory)`. It
    sets `lanes.piece` in each of the first `count` lanes whose `lanes.decider` is `decider`, and
    many threads may run it at once.
    """

    function: int
    memory: int = 0  # The address of whatever else it reads, which its agent keeps alive.


@functools.cache
def _rolls(known: int, values: int) -> list[int]:
    return [address_of(function, LANES) for function in specialised(known, values)]


def pack_deciders(flags: int, agents: Sequence[int | Bot]) -> np.ndarray:
    """What `advance` takes, from each agent's `Bot` or its way of being asked.

    The array points into itself, so it cannot be copied or pickled.
    """
    known, values = next(roll for roll in ROLLS.values() if flags & roll[0] == roll[1])
    bots = list(dict.fromkeys(agent for agent in agents if isinstance(agent, Bot)))
    numbered = [FIRST_BOT + bots.index(each) if isinstance(each, Bot) else each for each in agents]
    table = [len(bots), *(address for bot in bots for address in bot)]
    deciders = np.array([*_rolls(known, values), 0, *numbered, *table], dtype=np.int64)
    deciders[BOTS] = deciders[-len(table) :].ctypes.data
    return deciders
