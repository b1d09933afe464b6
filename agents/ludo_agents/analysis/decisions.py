"""What moves cost: many decisions judged at once, and one of them for people to read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ludo_agents.analysis.judges import Judge, move_chances_of
from ludo_agents.analysis.mistakes import KINDS, classify
from ludo_agents.search.evaluator import move_chances
from ludo_env.agent import BatchAgent
from ludo_env.batch import PositionBatch, from_states
from ludo_env.compiled.records import STATE
from ludo_env.move import Move
from ludo_env.position import Position
from ludo_env.render.svg import decision_svg

BLUNDER = 0.03  # A move that gives away this much win chance, or more.
SMALLEST_LOSS = 1e-6  # Less is no mistake: it is near the error of the exact table itself.

ROLL = np.dtype(
    [("state", STATE), ("die", np.int8), ("piece", np.int8), ("turn", np.int64), ("game", np.int64)]
)
"""A roll that was played: what came before it, the piece that moved, and where it belongs."""


@dataclass(frozen=True)
class Decision:
    """A roll whose legal moves differed in result. A notebook shows it as a board.

    Attributes:
        turn: How many rolls of its game came before it.
        played: The piece that moved.
        best: The piece that the judge would move.
        values: The mover's win chance after each legal piece.
        loss: The chance after the best move, less that after the one played.
        blunder: Whether it lost 3 points or more.
        kind: The kind of mistake, such as "missed capture", or None for no mistake.
        move_chances: How likely the policy under study is to pick each piece, if it tells.
    """

    turn: int
    player: int
    colour: str
    die: int
    played: int
    best: int
    values: Mapping[int, float]
    loss: float
    blunder: bool
    position: Position
    kind: str | None
    move_chances: Mapping[int, float] | None = None

    @property
    def moves(self) -> dict[int, Move]:
        """What each legal piece would do."""
        return {move.piece: move for move in self.position.moves(self.die)}

    def to_dict(self) -> dict[str, Any]:
        chances = self.move_chances and _by_name(self.move_chances)
        plain = {"position": str(self.position), "move_chances": chances}
        return vars(self) | plain | {"values": _by_name(self.values)}

    def _repr_svg_(self) -> str:
        notes = {piece: f"{self.values[piece]:.1%}" for piece in (self.played, self.best)}
        return decision_svg(self.position, self.die, self.played, self.best, notes)


def with_policy(decision: Decision, agent: BatchAgent) -> Decision:
    return replace(decision, move_chances=move_chances_of(agent, decision.position, decision.die))


def in_words(move: Move) -> str:
    """With the pieces numbered from 1, as on the board."""
    return move.words(first_number=1)


def _by_name(by_piece: Mapping[int, float]) -> dict[str, float]:
    return {str(piece): float(value) for piece, value in by_piece.items()}


class Verdicts:
    """The decisions among some rolls, judged. Every array has a row for each decision."""

    def __init__(self, judge: Judge, rolls: np.ndarray) -> None:
        _, rows, _ = _positions(judge, rolls).afterstates(rolls["die"])
        self.rolls = rolls = rolls[np.bincount(rows, minlength=len(rolls)) > 1]
        self._positions = positions = _positions(judge, rolls)
        each, dice, played = np.arange(len(rolls)), rolls["die"], rolls["piece"]
        chances = move_chances(judge.search, judge.rules, rolls["state"], dice)
        self._values = chances[each, :, positions.player].astype(np.float64)
        losses = np.fmax.reduce(self._values, axis=1, keepdims=True) - self._values
        would_err = losses >= SMALLEST_LOSS
        self.is_mistake = would_err[each, played]
        self.loss = losses[each, played] * self.is_mistake
        self._best = np.where(self.is_mistake, np.nanargmax(self._values, axis=1), played)
        kinds = classify(positions, dice, self._best)
        self.kind = kinds[each, played]
        self._possible = np.bitwise_or.reduce(would_err << kinds, axis=1)  # A bit for each kind.

    def opportunities(self, kind: int) -> int:
        """In how many of the decisions some legal move would have been this kind of mistake."""
        return int((self._possible >> kind & 1).sum())

    def __len__(self) -> int:
        return len(self.rolls)

    def decision(self, row: int) -> Decision:
        roll, position, loss = self.rolls[row], self._positions[row], float(self.loss[row])
        values = enumerate(self._values[row].tolist())
        return Decision(
            turn=int(roll["turn"]),
            player=position.player,
            colour=position.to_move,
            die=int(roll["die"]),
            played=int(roll["piece"]),
            best=int(self._best[row]),
            values={piece: value for piece, value in values if not math.isnan(value)},
            loss=loss,
            blunder=loss >= BLUNDER,
            position=position,
            kind=KINDS[self.kind[row]].name if loss else None,
        )


def _positions(judge: Judge, rolls: np.ndarray) -> PositionBatch:
    return from_states(judge.rules, rolls["state"])
