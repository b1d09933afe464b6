"""What each move of a game cost, and what each roll gave."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ludo_agents.search.evaluator import FACES, Evaluator, every_roll
from ludo_env.compiled.batch_kernels import list_moves
from ludo_env.game import Game
from ludo_env.position import to_states
from ludo_env.rules import Rules, pack
from ludo_env.turn import Turn

FORMAT_VERSION = 1
BLUNDER = 0.03  # A move that gives away this much win chance, or more.

_TURNS_PER_BATCH = 64


@dataclass(frozen=True)
class Decision:
    """A roll whose legal moves differed in result."""

    turn: int  # Its index in `Game.turns`.
    player: int
    colour: str
    die: int
    played: int
    best: int
    values: Mapping[int, float]  # The mover's win chance after each legal piece.
    loss: float
    blunder: bool


@dataclass(frozen=True)
class PlayerTotals:
    name: str
    decisions: int
    blunders: int
    error: float  # The win chance that its moves gave away.
    luck: float  # What all the dice did to its chance. The players' luck adds up to zero.
    own_luck: float  # The part of that which came from its own rolls.


@dataclass(frozen=True)
class Analysis:
    chances: Sequence[Sequence[float]]  # By player: at the start, and then after each turn.
    luck: Sequence[Sequence[float]]  # By player, for each turn's roll.
    decisions: Sequence[Decision]
    players: Sequence[PlayerTotals]

    def to_dict(self) -> dict[str, Any]:
        return {"version": FORMAT_VERSION} | json.loads(json.dumps(asdict(self)))


def analyse_game(
    game: Game, evaluator: Evaluator, report: Callable[[float], None] | None = None
) -> Analysis:
    """Judge every roll and move of a game, finished or not. `report` gets the fraction done.

    A roll's luck is the chance after its best move, less the mean of that over the six rolls.
    """
    turns = game.turns
    chances = evaluator.chances(game.rules, to_states([game.start])).tolist()
    luck, decisions = [], []
    for index, (turn, rolls) in enumerate(_judged(game.rules, turns, evaluator)):
        player = turn.before.player
        best = np.array([max(roll.values(), key=lambda found: found[player]) for roll in rolls])
        luck.append((best[turn.die - 1] - best.mean(axis=0)).tolist())
        outcomes = rolls[turn.die - 1]
        chances.append(next(c for pieces, c in outcomes.items() if _made(turn, pieces)).tolist())
        if len(outcomes) > 1:
            decisions.append(_decision(index, turn, outcomes))
        if report:
            report((index + 1) / len(turns))
    players = [_totals(game, player, decisions, luck) for player in range(game.rules.players)]
    return Analysis(chances, luck, decisions, players)


_Outcomes = dict[int, np.ndarray]
"""One roll's distinct moves: the pieces that make each, a bit each, and the chances after it."""


def _judged(
    rules: Rules, turns: Sequence[Turn], evaluator: Evaluator
) -> Iterator[tuple[Turn, list[_Outcomes]]]:
    """Each turn, with the outcomes of all six rolls."""
    for start in range(0, len(turns), _TURNS_PER_BATCH):
        batch = turns[start : start + _TURNS_PER_BATCH]
        moves, after = list_moves(
            pack(rules), *every_roll(to_states(turn.before for turn in batch))
        )
        chances = evaluator.chances(rules, after).astype(np.float64)
        rolls: list[_Outcomes] = [{} for _ in range(FACES * len(batch))]
        for move, found in zip(moves, chances, strict=True):
            rolls[move["roll"]][int(move["twins"])] = found
        for index, turn in enumerate(batch):
            yield turn, rolls[FACES * index : FACES * (index + 1)]


def _made(turn: Turn, pieces: int) -> bool:
    return turn.piece is None or bool(pieces >> turn.piece & 1)


def _decision(index: int, turn: Turn, outcomes: _Outcomes) -> Decision:
    assert turn.piece is not None
    player = turn.before.player
    values = {
        piece: float(chances[player])
        for piece in turn.before.legal_moves(turn.die)
        for pieces, chances in outcomes.items()
        if pieces >> piece & 1
    }
    best = max(values, key=lambda piece: (values[piece], piece == turn.piece))
    loss = values[best] - values[turn.piece]
    return Decision(
        index, player, turn.colour, turn.die, turn.piece, best, values, loss, loss >= BLUNDER
    )


def _totals(
    game: Game, player: int, decisions: Sequence[Decision], luck: Sequence[Sequence[float]]
) -> PlayerTotals:
    own = [decision for decision in decisions if decision.player == player]
    rolls = zip(game.turns, luck, strict=True)
    return PlayerTotals(
        name=game.players[player],
        decisions=len(own),
        blunders=sum(decision.blunder for decision in own),
        error=sum((decision.loss for decision in own), 0.0),
        luck=sum((roll[player] for roll in luck), 0.0),
        own_luck=sum((roll[player] for turn, roll in rolls if turn.before.player == player), 0.0),
    )
