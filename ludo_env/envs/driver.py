"""Plays games on, and asks the agents that the compiled loop cannot call.

The environments and the arena both play their games through a `Driver`.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ludo_env.agent import BatchAgent, CompiledAgent, adapt
from ludo_env.compiled.jit import kernel, light
from ludo_env.compiled.loop import (
    ASK_ALWAYS,
    ASK_WHEN_MOVES_DIFFER,
    Bot,
    advance_all,
    pack_deciders,
)
from ludo_env.compiled.records import STATE, load, store
from ludo_env.core.flags import player_of
from ludo_env.rules import Rules, pack

Observer = Callable[[np.ndarray, np.ndarray], None]
"""Called with the games before and after one roll in each game that could play one."""

Asker = Callable[[int, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From an agent's index and the rows, states and dice that wait for it, to legal pieces."""


class Driver:
    """Agents made ready to play under some rules. None stands for the caller's own decisions.

    It holds addresses in this process, so it cannot be pickled. Threads may share it.
    """

    def __init__(
        self, rules: Rules, agents: Sequence[BatchAgent | None], auto_move: bool = True
    ) -> None:
        self._rules = rules
        self._flags = pack(rules)
        self._agents = agents  # They own the memory that their bots read.
        self.asked_in_python: dict[int, BatchAgent] = {}
        deciders: list[int | Bot] = []
        for index, agent in enumerate(agents):
            bot = agent.bot_for(rules) if isinstance(agent, CompiledAgent) else None
            if agent is None:
                deciders.append(ASK_WHEN_MOVES_DIFFER if auto_move else ASK_ALWAYS)
            elif bot:
                deciders.append(bot)
            else:
                deciders.append(ASK_WHEN_MOVES_DIFFER)
                self.asked_in_python[index] = agent
        self.deciders = pack_deciders(self._flags, deciders)

    def play_on(
        self, games: np.ndarray, observer: Observer | None = None, asker: Asker | None = None
    ) -> None:
        """Play until every game is over or waits for the caller."""
        while True:
            any_rolled = False
            if observer is None:
                advance_all(self._flags, games, self.deciders, False)
            else:
                before = games.copy()
                advance_all(self._flags, games, self.deciders, True)
                any_rolled = bool((games["rolls"] != before["rolls"]).any())
                if any_rolled:
                    observer(before, games)
            any_answered = self.ask(games, asker)
            if not (any_rolled or any_answered):
                return

    def ask(self, games: np.ndarray, asker: Asker | None = None) -> bool:
        """Get the answers that games wait for, in a batch from each agent. Say if any waited."""
        any_waited = False
        for index, agent in self.asked_in_python.items():
            rows, states, dice = _waiting_for(self._flags, games, index)
            if not len(rows):
                continue
            any_waited = True
            if asker:
                games["answer"][rows] = asker(index, rows, states, dice)
            else:
                games["answer"][rows] = agent.choose_batch(self._rules, states, dice)
        return any_waited


def deciders_of(rules: Rules, agents: Sequence[BatchAgent]) -> np.ndarray:
    """What `loop.advance` takes. It is valid only while the caller keeps the agents."""
    return Driver(rules, agents).deciders


def play_on(
    rules: Rules,
    games: np.ndarray,
    agents: Sequence[BatchAgent],
    *,
    observer: Observer | None = None,
    asker: Asker | None = None,
) -> None:
    """Play every game to its end."""
    Driver(rules, agents if asker else list(map(adapt, agents))).play_on(games, observer, asker)


def _waiting_for(
    flags: int, games: np.ndarray, agent: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, states and dice of the games that wait for the agent with this index."""
    rows = np.empty(len(games), np.int64)
    states = np.empty(len(games), STATE)
    dice = np.empty(len(games), np.int8)
    count = _gather(flags, games, agent, rows, states, dice)
    return rows[:count], states[:count], dice[:count]


@kernel
@light
def _gather(
    flags: int,
    games: np.ndarray,
    agent: int,
    rows: np.ndarray,
    states: np.ndarray,
    dice: np.ndarray,
) -> int:
    count = 0
    for row in range(len(games)):
        game = games[row]
        if game.legal and game.lineup[player_of(flags, game.state.colour)] == agent:
            store(states[count], load(game.state))
            rows[count], dice[count] = row, game.die
            count += 1
    return count
