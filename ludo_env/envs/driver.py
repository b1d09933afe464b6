"""Plays live games on, and asks the agents that the compiled loop cannot call."""

from collections.abc import Callable, Sequence

import numpy as np

from ludo_env.agent import BatchAgent, CompiledAgent, adapt
from ludo_env.compiled.deciders import Bot, pack_deciders
from ludo_env.compiled.jit import as_int, kernel
from ludo_env.compiled.lanes import ASK_ALWAYS, ASK_WHEN_MOVES_DIFFER
from ludo_env.compiled.loop import advance_all
from ludo_env.compiled.records import STATE, load, store
from ludo_env.core.flags import player_of
from ludo_env.rules import Rules, pack

Observer = Callable[[np.ndarray, np.ndarray], None]
"""Called with the games before and after one roll at each game that could play one."""

Asker = Callable[[int, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From an agent's index and the rows, states and dice that wait for it, to legal pieces."""


class Driver:
    """Agents made ready to play under some rules. None stands for the caller's own decisions.

    It holds addresses in this process, so it cannot be pickled. Threads may share it.
    """

    def __init__(
        self, rules: Rules, agents: Sequence[BatchAgent | None], auto_move: bool = True
    ) -> None:
        self._rules, self._flags = rules, pack(rules)
        self._agents = agents  # They own the memory that their bots read.
        self.asked_in_python: dict[int, BatchAgent] = {}
        deciders: list[int | Bot] = []
        for index, agent in enumerate(agents):
            if agent is None:
                deciders.append(ASK_WHEN_MOVES_DIFFER if auto_move else ASK_ALWAYS)
            elif isinstance(agent, CompiledAgent) and (bot := agent.bot_for(rules)):
                deciders.append(bot)
            else:
                deciders.append(ASK_WHEN_MOVES_DIFFER)
                self.asked_in_python[index] = agent
        rivals = [agent for agent in agents if agent is not None]
        self.is_thread_safe = all(getattr(agent, "is_thread_safe", False) for agent in rivals)
        self.is_scripted = all(isinstance(a, CompiledAgent) and a.is_scripted for a in rivals)
        self.deciders = pack_deciders(self._flags, deciders)

    def play_on(
        self, games: np.ndarray, observer: Observer | None = None, asker: Asker | None = None
    ) -> None:
        """Play until every game is over or waits for the caller."""
        goes_on = True
        while goes_on:
            before = games.copy() if observer else games
            advance_all(self._flags, games, self.deciders, observer is not None)
            goes_on = observer is not None and bool((games["rolls"] != before["rolls"]).any())
            if observer and goes_on:
                observer(before, games)
            goes_on |= self.ask(games, asker)

    def ask(self, games: np.ndarray, asker: Asker | None = None) -> bool:
        """Get the answers that games wait for, in a batch from each agent. Say if any waited."""
        answers, any_waited = games["answer"], False
        for index, agent in self.asked_in_python.items():
            rows, states, dice = _waiting_for(self._flags, games, index)
            if len(rows) and asker:
                answers[rows], any_waited = asker(index, rows, states, dice), True
            elif len(rows):
                answers[rows], any_waited = agent.choose_batch(self._rules, states, dice), True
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
    rows, states, dice = (np.empty(len(games), kind) for kind in (np.int64, STATE, np.int8))
    count = _gather(flags, games, agent, rows, states, dice)
    return rows[:count], states[:count], dice[:count]


@kernel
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
        if game.legal and game.lineup[player_of(flags, as_int(game.state.colour))] == agent:
            store(states[count], load(game.state))
            rows[count], dice[count] = row, game.die
            count += 1
    return count
