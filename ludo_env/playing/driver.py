"""Plays live games on, and asks the agents that the compiled loop cannot call."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ludo_env.agent import Agent, CompiledAgent, ask_all, illegal_choice
from ludo_env.compiled.jit import as_int, kernel
from ludo_env.compiled.lanes import ASK_ALWAYS, ASK_WHEN_MOVES_DIFFER
from ludo_env.compiled.loop import advance_all, pack_policies
from ludo_env.core.state import NOBODY, STATE, load, player_of, store
from ludo_env.position import from_element
from ludo_env.rules import Rules, pack

Observer = Callable[[np.ndarray, np.ndarray], None]
"""Called with the games before and after one roll at each game that could play one."""

Asker = Callable[[int, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From an agent's index and the rows, states and dice that wait for it, to its pieces."""


def policies_of(
    rules: Rules, agents: Sequence[Agent | None], *, auto_move: bool = True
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
    agents: Sequence[Agent | None],
    *,
    auto_move: bool = True,
    observer: Observer | None = None,
    asker: Asker | None = None,
    fewest: int = 1,
) -> None:
    """Play until every game is over or waits for a seat whose agent is None.

    Agents that are not compiled are asked in batches, through `asker` if there is one.
    It stops early once fewer than `fewest` games ask, and a later call carries on.
    """
    flags, policies = pack(rules), policies_of(rules, agents, auto_move=auto_move)
    in_python = [
        (index, agent)
        for index, agent in enumerate(agents)
        if agent is not None and not isinstance(agent, CompiledAgent)
    ]
    asker = asker or functools.partial(_ask_directly, rules, agents)
    while True:
        before = games.copy() if observer else games
        advance_all(flags, games, policies, observer is not None)
        rolled = observer is not None and bool((games["rolls"] != before["rolls"]).any())
        if observer and rolled:
            observer(before, games)
        asked = [_ask_where_due(rules, games, index, agent, asker) for index, agent in in_python]
        if not rolled and sum(asked) < fewest:
            return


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


@kernel
def _answer(games: np.ndarray, rows: np.ndarray, pieces: np.ndarray) -> int:
    """Return the first answer that is not legal, or NOBODY."""
    for index in range(len(pieces)):
        game = games[rows[index]]
        if not (pieces[index] >= 0 and (game.legal >> pieces[index]) & 1):
            return index
        game.answer = pieces[index]
    return NOBODY


def _ask_directly(
    rules: Rules, agents: Any, index: int, rows: np.ndarray, states: np.ndarray, dice: np.ndarray
) -> np.ndarray:
    return ask_all(agents[index], rules, states, dice)


def _ask_where_due(rules: Rules, games: np.ndarray, index: int, agent: Agent, asker: Asker) -> int:
    rows, states, dice = (np.empty(len(games), kind) for kind in (np.int64, STATE, np.int8))
    count = _gather(pack(rules), games, index, rows, states, dice)
    if count:
        pieces = asker(index, rows[:count], states[:count], dice[:count]).astype(np.int64)
        if (bad := _answer(games, rows, pieces)) != NOBODY:
            position = from_element(rules, states[bad])
            raise illegal_choice(agent, position, int(dice[bad]), int(pieces[bad]))
    return count
