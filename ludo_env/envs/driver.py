"""Plays live games on, and asks the agents that the compiled loop cannot call."""

from collections.abc import Callable, Sequence

import numpy as np

from ludo_env.agent import Agent, CompiledAgent, ask_all, illegal_choice
from ludo_env.core.loop import ASK_ALWAYS, ASK_WHEN_MOVES_DIFFER, NO_LIMIT, advance_all
from ludo_env.core.state import NO_PIECE
from ludo_env.position import from_element
from ludo_env.rules import Rules, pack

Observer = Callable[[np.ndarray, np.ndarray], None]
"""Called with the games before and after one roll at each game that could play one."""


def policies_of(agents: Sequence[Agent | None], *, auto_move: bool = True) -> np.ndarray:
    """The policies that `advance` takes. None stands for the caller's own decisions."""
    own = ASK_WHEN_MOVES_DIFFER if auto_move else ASK_ALWAYS
    return np.array(
        [
            agent.address
            if isinstance(agent, CompiledAgent)
            else (own if agent is None else ASK_WHEN_MOVES_DIFFER)
            for agent in agents
        ],
        dtype=np.int64,
    )


def play_on(
    rules: Rules,
    games: np.ndarray,
    agents: Sequence[Agent | None],
    *,
    auto_move: bool = True,
    answers: np.ndarray | None = None,
    observer: Observer | None = None,
) -> None:
    """Play until every game is over or waits for a seat whose agent is None.

    `answers` holds a legal piece for each game that waits for such a seat, else NO_PIECE.
    Agents that are not compiled are asked in batches.
    """
    flags, policies = pack(rules), policies_of(agents, auto_move=auto_move)
    replies = np.full(len(games), NO_PIECE, dtype=np.int8)
    if answers is not None:
        replies[:] = answers
    waiting_for = np.empty(len(games), dtype=np.int16)
    while True:
        before = games.copy() if observer else games
        advance_all(flags, games, policies, replies, 1 if observer else NO_LIMIT, waiting_for)
        rolled = observer is not None and bool((games["rolls"] != before["rolls"]).any())
        if observer and rolled:
            observer(before, games)
        replies.fill(NO_PIECE)
        if not _collect_replies(rules, games, agents, waiting_for, replies) and not rolled:
            return


def _collect_replies(
    rules: Rules,
    games: np.ndarray,
    agents: Sequence[Agent | None],
    waiting_for: np.ndarray,
    replies: np.ndarray,
) -> bool:
    asked = False
    for index, agent in enumerate(agents):
        if agent is None or isinstance(agent, CompiledAgent):
            continue
        rows = np.flatnonzero(waiting_for == index)
        if len(rows):
            states, dice = games["state"][rows], games["die"][rows]
            pieces = ask_all(agent, rules, states, dice)
            for row in np.flatnonzero((games["legal"][rows] >> pieces) & 1 == 0):
                position = from_element(rules, states[row])
                raise illegal_choice(agent, position, int(dice[row]), int(pieces[row]))
            replies[rows] = pieces
            asked = True
    return asked
