"""Plays live games on, and asks the agents that the compiled loop cannot call."""

from collections.abc import Callable, Sequence

import numpy as np

from ludo_env.agent import BatchAgent, CompiledAgent, adapt
from ludo_env.compiled.jit import as_int, kernel
from ludo_env.compiled.lanes import ASK_ALWAYS, ASK_WHEN_MOVES_DIFFER
from ludo_env.compiled.loop import advance_all, pack_policies
from ludo_env.core.state import STATE, load, player_of, store
from ludo_env.rules import Rules, pack

Observer = Callable[[np.ndarray, np.ndarray], None]
"""Called with the games before and after one roll at each game that could play one."""

Asker = Callable[[int, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From an agent's index and the rows, states and dice that wait for it, to legal pieces."""


def policies_of(
    rules: Rules, agents: Sequence[BatchAgent | None], *, auto_move: bool = True
) -> np.ndarray:
    """The policies that `advance` takes. None stands for the caller's own decisions."""
    own = ASK_WHEN_MOVES_DIFFER if auto_move else ASK_ALWAYS
    asking = [own if agent is None else ASK_WHEN_MOVES_DIFFER for agent in agents]
    return pack_policies(
        pack(rules),
        [
            agent.address if isinstance(agent, CompiledAgent) else policy
            for agent, policy in zip(agents, asking, strict=True)
        ],
    )


def play_on(
    rules: Rules,
    games: np.ndarray,
    agents: Sequence[BatchAgent | None],
    *,
    auto_move: bool = True,
    observer: Observer | None = None,
    asker: Asker | None = None,
) -> None:
    """Play until every game is over or waits for a seat whose agent is None.

    Agents that are not compiled are asked in batches, through `asker` if there is one.
    """
    flags, policies = pack(rules), policies_of(rules, agents, auto_move=auto_move)
    in_python = [
        (index, agent if asker else adapt(agent))
        for index, agent in enumerate(agents)
        if agent is not None and not isinstance(agent, CompiledAgent)
    ]
    answers = games["answer"]
    while True:
        before = games.copy() if observer else games
        advance_all(flags, games, policies, observer is not None)
        goes_on = observer is not None and bool((games["rolls"] != before["rolls"]).any())
        if observer and goes_on:
            observer(before, games)
        for index, agent in in_python:
            rows, states, dice = _waiting_for(flags, games, index)
            if not len(rows):
                continue
            goes_on = True
            if asker:
                answers[rows] = asker(index, rows, states, dice)
            else:
                answers[rows] = agent.choose_batch(rules, states, dice)
        if not goes_on:
            return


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
