"""Evaluators, and expectimax search over the rolls, in which each player maximises its own chance.

The tree is searched a level at a time, for many positions at once, so any evaluator can sit at
its leaves. Bonus rolls and runs of sixes need no care here: each state says who moves next.
"""

import abc
import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self, runtime_checkable

import numpy as np

from ludo_env.agent import CompiledAgent
from ludo_env.batch import PositionBatch, states_of
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.loop import Bot
from ludo_env.compiled.positions import list_moves
from ludo_env.core.board import COLOUR_COUNT, PIECES
from ludo_env.core.flags import team_of_colour
from ludo_env.core.state import NO_PIECE
from ludo_env.files.validation import whole_number
from ludo_env.position import Position, to_states
from ludo_env.rules import Rules, pack

FACES = 6


class Evaluator(Protocol):
    """A network, a search, rollouts or an exact table. It may be called from any thread."""

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        """Each player's chance to win from each element of a STATE array, before the roll.

        The result is float32, shaped (states, players), and exact for a finished game.
        Partners both hold their team's chance.
        """
        ...


@runtime_checkable
class CompiledEvaluator(Protocol):
    """An evaluator that can also play inside the compiled game loop, with no search."""

    def bot_for(self, rules: Rules) -> Bot | None: ...


def every_roll(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each state six times over, with the dice 1 to 6."""
    faces = np.arange(1, FACES + 1, dtype=np.int8)
    return np.repeat(states, FACES), np.tile(faces, len(states))


def move_chances(
    evaluator: Evaluator, rules: Rules, states: np.ndarray, dice: np.ndarray
) -> np.ndarray:
    """The chances after moving each piece: (states, 4, players), NaN where it may not move."""
    moves, after = list_moves(pack(rules), states, dice)
    is_move = moves["piece"] != NO_PIECE
    moves = moves[is_move]
    chances = evaluator.chances(rules, after[is_move])
    result = np.full((len(states), PIECES, rules.players), np.nan, dtype=np.float32)
    for piece in range(PIECES):
        made = (moves["twins"] >> piece) & 1 == 1
        result[moves["roll"][made], piece] = chances[made]
    return result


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
    """Write each roll's best move into `best`, and drop from `contending` those far behind it.

    A move that is left alone is dropped too, since no deeper search could change the choice.
    """
    first = 0
    for roll in range(len(best)):
        player = moves[first].player
        end = first
        top = -1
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
    """Plays the move that leaves it the best chance, and gives its values for any position."""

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
        if self.depth == 0 and isinstance(leaf, CompiledEvaluator):
            return leaf.bot_for(rules)
        return None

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


Replies = Callable[[Rules, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From states, their dice and `list_moves`' moves for them, to the bot's probability for each."""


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
    """A search that expects a known bot's replies, in place of the best ones."""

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
        probabilities = self.replies(rules, *rolls, moves)
        made = np.flatnonzero(probabilities)
        weighted = self.to_depth(self.depth - 1).chances(rules, after.take(made))
        weighted *= probabilities[made, None]
        firsts = np.flatnonzero(np.diff(moves["roll"][made], prepend=-1))
        return np.add.reduceat(weighted, firsts).reshape(len(states), FACES, rules.players)


class BestResponse(LookaheadAgent):
    """Plays to beat one bot. Its chances hold against that bot alone, so it judges no games."""

    def __init__(
        self, name: str, leaves: SeatedEvaluators, replies: Replies, depth: int, rules: Rules | None
    ) -> None:
        self.name = name
        self.rules = rules
        self._leaves = leaves
        self._replies = replies
        self._depth = checked_depth(depth)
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
        pieces = np.empty(len(states), dtype=np.int8)
        teams = _moving_teams(rules, states)
        for team in np.unique(teams).tolist():
            rows = teams == team
            leaf = self._leaves.for_team(team)
            for wrap in self._wrappers:
                leaf = wrap(leaf)
            search = _SearchAgainstBot(leaf, self._depth, team, self._replies)
            pieces[rows] = search.best_pieces(rules, states[rows], dice[rows])
        return pieces

    def bot_for(self, rules: Rules) -> Bot | None:
        return None if self._depth or self._wrappers else self._leaves.bot_for(rules)
