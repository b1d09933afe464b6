"""Search that expects a known bot's replies, in place of the best ones."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from ludo_agents.search.evaluator import FACES, CompiledEvaluator, Evaluator, every_roll
from ludo_agents.search.expectimax import LookaheadAgent, Search, checked_depth
from ludo_env.compiled.batch_kernels import list_moves
from ludo_env.compiled.deciders import Bot
from ludo_env.core.board import COLOUR_COUNT
from ludo_env.core.flags import team_of_colour
from ludo_env.rules import Rules, pack

Replies = Callable[[Rules, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From states, their dice and `list_moves`' moves for them, to the bot's chance of making each."""


class SeatedEvaluators(CompiledEvaluator, Protocol):
    """An evaluator for each team, since the chances depend on which seats the bot plays."""

    def for_team(self, team: int) -> Evaluator:
        """For games in which the bot plays every other team."""
        ...


def _moving_teams(rules: Rules, states: np.ndarray) -> np.ndarray:
    teams = np.array([team_of_colour(pack(rules), colour) for colour in range(COLOUR_COUNT)])
    return teams.take(states["colour"])


@dataclass(frozen=True)
class _SearchAgainstBot(Search):
    team: int  # The one that searches.
    replies: Replies

    def _chances_by_roll(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        own = _moving_teams(rules, states) == self.team
        chances = np.empty((len(states), FACES, rules.players), dtype=np.float32)
        if own.any():
            chances[own] = super()._chances_by_roll(rules, states[own])
        if not own.all():
            chances[~own] = self._after_replies(rules, states[~own])
        return chances

    def _after_replies(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        rolls = every_roll(states)
        moves, after = list_moves(pack(rules), *rolls)
        shares = self.replies(rules, *rolls, moves)
        made = np.flatnonzero(shares)
        weighed = self.to_depth(self.depth - 1).chances(rules, after.take(made))
        weighed *= shares[made, None]
        firsts = np.flatnonzero(np.diff(moves["roll"][made], prepend=-1))
        return np.add.reduceat(weighed, firsts).reshape(len(states), FACES, rules.players)


class BestResponse(LookaheadAgent):
    """Plays to beat one bot. Its chances hold against that bot alone, so it judges no games."""

    def __init__(
        self, name: str, leaves: SeatedEvaluators, replies: Replies, depth: int, rules: Rules | None
    ) -> None:
        self.name, self.rules = name, rules
        self._leaves, self._replies, self._depth = leaves, replies, checked_depth(depth)
        self._wrappers: tuple[Callable[[Evaluator], Evaluator], ...] = ()

    @property
    def depth(self) -> int:
        return self._depth

    def with_depth(self, depth: int) -> Self:
        agent = copy.copy(self)
        agent._depth = checked_depth(depth)
        return agent

    def with_leaf(self, wrap: Callable[[Evaluator], Evaluator]) -> Self:
        agent = copy.copy(self)
        agent._wrappers += (wrap,)
        return agent

    def choose_batch(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        pieces, teams = np.empty(len(states), dtype=np.int8), _moving_teams(rules, states)
        for team in np.unique(teams).tolist():
            leaf, rows = self._leaves.for_team(team), teams == team
            for wrap in self._wrappers:
                leaf = wrap(leaf)
            search = _SearchAgainstBot(leaf, self._depth, team, self._replies)
            pieces[rows] = search.best_pieces(rules, states[rows], dice[rows])
        return pieces

    def bot_for(self, rules: Rules) -> Bot | None:
        return None if self._depth or self._wrappers else self._leaves.bot_for(rules)
