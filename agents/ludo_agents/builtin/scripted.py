"""The four scripted bots as agents. `ludo_env.core.bots` has their formulas."""

import numpy as np

from ludo_env.agent import CompiledAgent
from ludo_env.compiled.bots import BOTS, choose_all
from ludo_env.compiled.deciders import Bot
from ludo_env.compiled.dice import key_from_seed
from ludo_env.compiled.jit import address_of
from ludo_env.compiled.lanes import LANES
from ludo_env.rules import Rules, pack


class ScriptedBot(CompiledAgent):
    """The seed drives `choose`. In an environment or a benchmark, the game's seed does."""

    is_scripted = True

    def __init__(self, name: str, seed: int | None = None) -> None:
        self.name = name
        self._key = key_from_seed(seed)
        self._choices = 0

    def bot_for(self, rules: Rules) -> Bot:
        return Bot(address_of(BOTS[self.name], LANES))

    def choose_batch(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        pieces = np.empty(len(states), np.int64)
        choose_all(
            *self.bot_for(rules), pack(rules), states, dice, self._key, self._choices, pieces
        )
        self._choices += len(states)
        return pieces
