"""Expectimax over rolls, in which each player maximises its own chance.

The tree is searched a level at a time, for many positions at once, so any evaluator can sit at
its leaves. Bonus rolls and runs of sixes need no care here: each state says who moves next.
"""

import abc
import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ludo_agents.search.evaluator import (
    FACES,
    CompiledEvaluator,
    Evaluator,
    every_roll,
    move_chances,
)
from ludo_env.agent import CompiledAgent
from ludo_env.batch import PositionBatch, states_of
from ludo_env.compiled.batch_kernels import list_moves
from ludo_env.compiled.deciders import Bot
from ludo_env.compiled.jit import kernel
from ludo_env.files.validation import whole_number
from ludo_env.position import Position, to_states
from ludo_env.rules import Rules, pack

MAX_DEPTH = 6

# A move this far behind the best, in win chance, is searched no deeper.
_FIRST_MARGIN = 0.025
_DEEPER_MARGIN = 0.01

_STATES_PER_BATCH = 2048  # Bounds memory, and the wait for Ctrl-C, at any depth.


@kernel
def _rank(
    moves: np.ndarray,
    chances: np.ndarray,
    margin: float,
    best: np.ndarray,
    contending: np.ndarray,
) -> None:
    """Among the contending moves, find each roll's best and keep those with a close rival."""
    first = 0
    for roll in range(len(best)):
        end, player, top = first, moves[first].player, -1
        while end < len(moves) and moves[end].roll == roll:
            if contending[end] and (top < 0 or chances[end, player] >= chances[top, player]):
                top = end
            end += 1
        if top >= 0:
            best[roll] = top
            close = 0
            for move in range(first, end):
                contending[move] &= chances[move, player] >= chances[top, player] - margin
                close += contending[move]
            contending[top] = close > 1
        first = end


def checked_depth(depth: int) -> int:
    return whole_number("the search depth", depth, 0, MAX_DEPTH)


@dataclass(frozen=True)
class Search:
    """An evaluator that looks `depth` rolls ahead before it asks `leaf`."""

    leaf: Evaluator
    depth: int

    def __post_init__(self) -> None:
        checked_depth(self.depth)

    def to_depth(self, depth: int) -> Self:
        return replace(self, depth=depth)

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        if self.depth == 0:
            return self.leaf.chances(rules, states)
        result = np.empty((len(states), rules.players), dtype=np.float32)
        for start in range(0, len(states), _STATES_PER_BATCH):
            batch = slice(start, start + _STATES_PER_BATCH)
            result[batch] = self._chances_by_roll(rules, states[batch]).sum(axis=1) / FACES
        return result

    def _chances_by_roll(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        """The chances after the best move for each roll: (states, 6, players).

        The leaf picks that move, and only that one is searched further.
        """
        moves, after = list_moves(pack(rules), *every_roll(states))
        chances = self.leaf.chances(rules, after)
        best = np.zeros(FACES * len(states), dtype=np.int64)
        _rank(moves, chances, 0.0, best, np.ones(len(moves), dtype=np.bool_))
        if self.depth == 1:
            chances = chances.take(best, axis=0)
        else:
            chances = self.to_depth(self.depth - 1).chances(rules, after.take(best))
        return chances.reshape(len(states), FACES, rules.players)

    def best_pieces(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        """Deepen a roll at a time, dropping weak moves, until one is left or the depth is spent."""
        moves, after = list_moves(pack(rules), states, dice)
        chances = self.leaf.chances(rules, after)
        best = np.zeros(len(states), dtype=np.int64)
        contending = np.ones(len(moves), dtype=np.bool_)
        _rank(moves, chances, _FIRST_MARGIN, best, contending)
        for depth in range(1, self.depth + 1):
            if not contending.any():
                break
            chances[contending] = self.to_depth(depth).chances(rules, after[contending])
            _rank(moves, chances, _DEEPER_MARGIN, best, contending)
        return moves["piece"][best]


class LookaheadAgent(CompiledAgent):
    """An agent that looks `depth` rolls ahead, and there asks an evaluator: its leaf."""

    @property
    @abc.abstractmethod
    def depth(self) -> int: ...

    @abc.abstractmethod
    def with_depth(self, depth: int) -> Self:
        """A copy that looks this far ahead."""

    @abc.abstractmethod
    def with_leaf(self, wrap: Callable[[Evaluator], Evaluator]) -> Self:
        """A copy that asks `wrap(leaf)`."""


class SearchAgent(LookaheadAgent):
    """Plays the move that leaves it the best chance, and tells what it thinks of a position."""

    def __init__(self, name: str, search: Search, rules: Rules | None = None) -> None:
        self.name = name
        self.search = search
        self.rules = rules

    @property
    def depth(self) -> int:
        return self.search.depth

    def with_depth(self, depth: int) -> Self:
        agent = copy.copy(self)
        agent.search = self.search.to_depth(depth)
        return agent

    def with_leaf(self, wrap: Callable[[Evaluator], Evaluator]) -> Self:
        agent = copy.copy(self)
        agent.search = Search(wrap(self.search.leaf), self.depth)
        return agent

    def choose_batch(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        return self.search.best_pieces(rules, states, dice)

    def bot_for(self, rules: Rules) -> Bot | None:
        leaf = self.search.leaf
        return (
            None if self.depth or not isinstance(leaf, CompiledEvaluator) else leaf.bot_for(rules)
        )

    def win_chances(self, position: Position) -> tuple[float, ...]:
        """Each player's chance to win, before the roll."""
        return tuple(self.search.chances(position.rules, to_states([position]))[0].tolist())

    def win_chances_many(self, positions: PositionBatch) -> np.ndarray:
        """The same for a batch, as (N, players)."""
        positions = PositionBatch.of(positions)
        return self.search.chances(positions.rules, states_of(positions)).astype(np.float64)

    def move_values(self, position: Position, die: int) -> dict[int, float]:
        """The mover's chance to win after each legal move, all searched to the full depth."""
        legal = position.legal_moves(die)
        chances = move_chances(self.search, position.rules, to_states([position]), np.array([die]))
        return {piece: float(chances[0, piece, position.player]) for piece in legal}
