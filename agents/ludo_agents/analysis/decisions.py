"""A judge's verdict on moves: what kind of mistake each is, and how much win chance it lost."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ludo_agents.arena.entrants import AgentLike, MatchOptions, StoppableEvaluator
from ludo_agents.search import FACES, Search, SearchAgent, every_roll, move_chances
from ludo_agents.solver.perfect import is_cached, with_exact_endgame
from ludo_agents.solver.table import has_solved_endgame, in_endgame, is_solvable
from ludo_env.agent import BatchAgent, adapt
from ludo_env.batch import PositionBatch, from_states
from ludo_env.compiled.positions import list_moves
from ludo_env.compiled.records import STATE
from ludo_env.core.board import HOME, TRACK_END, holds
from ludo_env.core.engine import protected_squares
from ludo_env.errors import LudoError
from ludo_env.position import Move, Position
from ludo_env.render.svg import decision_svg
from ludo_env.rules import Rules, pack

# The kinds of mistake, told by how the move that was played differs from the best one.


class Kind(NamedTuple):
    name: str
    meaning: str
    fits: Callable[[SimpleNamespace, SimpleNamespace], np.ndarray]  # Of the played and best moves.


KINDS = (
    Kind(
        "being repelled",
        "The move sent its own piece to the yard.",
        lambda played, best: played.repelled > best.repelled,
    ),
    Kind(
        "missed capture",
        "The best move captures.",
        lambda played, best: played.captures < best.captures,
    ),
    Kind(
        "needless capture",
        "The move captured, and a better one does not.",
        lambda played, best: played.captures > best.captures,
    ),
    Kind(
        "missed block on entering",
        "The best move enters a piece, and so forms a block on the start square.",
        lambda played, best: (played.enters < best.enters) & best.forms_block,
    ),
    Kind(
        "staying in the yard",
        "The best move enters a piece.",
        lambda played, best: played.enters < best.enters,
    ),
    Kind(
        "breaking a block",
        "The move broke a block that was worth holding.",
        lambda played, best: played.breaks_block > best.breaks_block,
    ),
    Kind(
        "missed block",
        "The best move forms a block.",
        lambda played, best: played.forms_block < best.forms_block,
    ),
    Kind(
        "leaving a piece in danger",
        "The best move takes a piece away from danger.",
        lambda played, best: best.added_danger < np.minimum(played.added_danger, 0),
    ),
    Kind(
        "holding a block",
        "The best move breaks a block.",
        lambda played, best: played.breaks_block < best.breaks_block,
    ),
    Kind(
        "moving into danger",
        "The move exposed its piece more than the best one does.",
        lambda played, best: played.added_danger > np.maximum(best.added_danger, 0),
    ),
    Kind(
        "needless entry",
        "The move entered a piece, and the roll had a better use.",
        lambda played, best: played.enters > best.enters,
    ),
    Kind(
        "missed jump",
        "The best move jumps from a star.",
        lambda played, best: played.jumps < best.jumps,
    ),
    Kind(
        "endgame",
        "A roll was wasted in the home column, or the best move ends there or at home.",
        lambda played, best: (played.start > TRACK_END) | (best.end > TRACK_END),
    ),
    Kind(
        "leaving the track too soon",
        "The move took a piece off the track that was more useful on it.",
        lambda played, best: played.reaches_column,
    ),
    Kind(
        "missed safety",
        "The best move ends on a square that protects the piece.",
        lambda played, best: played.reaches_safety < best.reaches_safety,
    ),
    Kind(
        "leaving safety",
        "The move gave up a square that protected the piece.",
        lambda played, best: played.starts_safe > best.starts_safe,
    ),
    Kind(
        "racing ahead",
        "The best move advances a piece that is further behind.",
        lambda played, best: played.start > best.start,
    ),
    Kind(
        "hanging back",
        "The best move advances a piece that is further ahead.",
        lambda played, best: played.start <= best.start,
    ),
)
"""A mistake is of the first kind that fits it, so the kinds' losses add up to the whole."""


def classify(positions: PositionBatch, dice: np.ndarray, best: np.ndarray) -> np.ndarray:
    """(N, 4) indices into KINDS: the mistake that it is to move each piece in place of `best`."""
    moves = positions.moves(dice)
    protected = protected_squares(pack(positions.rules))
    facts = {name: getattr(moves, name) for name in ("start", "end", *Move.FEATURES)}
    facts["starts_safe"] = np.isin(moves.start, [n for n in range(HOME) if holds(protected, n)])
    # Below zero for an escape, and rounded so that equal changes compare as equal.
    facts["added_danger"] = np.round(moves.danger_after - moves.danger_before, 5)
    of_best = {name: np.take_along_axis(each, best[:, None], 1) for name, each in facts.items()}
    compared = SimpleNamespace(**facts), SimpleNamespace(**of_best)
    return np.array([kind.fits(*compared) for kind in KINDS]).argmax(axis=0)


# The judge, and its verdicts.

BLUNDER = 0.03  # A move that gives away this much win chance, or more.
SMALLEST_LOSS = 1e-6  # Less is no mistake: it is near the error of the exact table itself.

ROLL = np.dtype(
    [("state", STATE), ("die", np.int8), ("piece", np.int8), ("turn", np.int64), ("game", np.int64)]
)
"""A roll that was played: the state before it, the piece that moved, and where it belongs."""


@dataclass(frozen=True)
class Judge:
    """An agent whose win chances are taken for the truth, made ready for one set of rules."""

    name: str
    rules: Rules
    search: Search
    uses_table: bool  # The exact one, wherever each of two players has at most two pieces left.
    runs_user_code: bool

    def chances(self, states: np.ndarray) -> np.ndarray:
        """Each player's chance from each element of a STATE array, before the roll."""
        return self.search.chances(self.rules, states).astype(np.float64)

    def chances_by_face(self, states: np.ndarray) -> np.ndarray:
        """The chances after the best move with each face of the die: (states, 6, players)."""
        moves, after = list_moves(pack(self.rules), *every_roll(states))
        chances = self.chances(after)
        movers_chances = chances[np.arange(len(moves)), moves["player"]]
        best_first = np.lexsort((-movers_chances, moves["roll"]))
        _, first_of_each_roll = np.unique(moves["roll"], return_index=True)
        best = best_first[first_of_each_roll]
        return chances[best].reshape(len(states), FACES, self.rules.players)

    def is_exact(self, states: np.ndarray) -> np.ndarray:
        return in_endgame(self.rules, states) & self.uses_table

    def as_agent(self) -> SearchAgent:
        agent = SearchAgent(self.name, self.search)
        agent.runs_user_code = self.runs_user_code
        return agent


def as_agent(given: AgentLike, options: MatchOptions, seed: int | None = None) -> BatchAgent:
    """Load an agent if it is given by name. A Python file runs in a process of its own."""
    return adapt(options.load(given, seed or 0) if isinstance(given, str | os.PathLike) else given)


def can_judge(agent: BatchAgent) -> bool:
    """Whether it has win chances that hold whoever plays, which a best response's do not."""
    return isinstance(getattr(agent, "search", None), Search)


def judge_of(agent: BatchAgent, rules: Rules, *, table_if_cached: bool = False) -> Judge:
    """The judge uses the exact table if the agent does, or if asked to when that costs nothing."""
    if not can_judge(agent):
        raise LudoError(
            f"{agent.name} picks moves but gives no win chances for best play, so it cannot "
            "judge: use champion, perfect or a run of TD training"
        )
    own: Search = agent.search  # type: ignore[attr-defined]
    exact = with_exact_endgame(own.leaf)
    wants_table = exact is own.leaf or (table_if_cached and is_cached(rules))
    uses_table = has_solved_endgame(rules) and wants_table
    depth = 0 if uses_table and is_solvable(rules) else own.depth
    search = Search(StoppableEvaluator(exact if uses_table else own.leaf), depth)
    return Judge(agent.name, rules, search, uses_table, agent.runs_user_code)


def judged_by(name: str, uses_table: bool, endgame: int | None) -> str:
    """Where the figures come from. `endgame` counts the rolls before the solved endgame begins."""
    if not uses_table:
        hint = "" if endgame is None else f" For an exact endgame, judge by {name}+exact."
        return f"Judged by {name}.{hint}"
    if endgame is None:
        return f"Judged by {name}, with the exact table wherever it looks into the endgame."
    if endgame == 0:
        return "Judged by the exact table."
    return f"Judged by {name}, and by the exact table from roll {endgame + 1}."


def is_policy(agent: BatchAgent) -> bool:
    """Whether it tells its probability for each move."""
    return hasattr(agent, "move_chances")


def move_chances_of(agent: Any, position: Position, die: int) -> dict[int, float] | None:
    """A policy's probability for each legal piece, or None for any other agent."""
    if not is_policy(agent):
        return None
    probabilities = agent.move_chances(position, die)
    return {piece: float(probabilities.get(piece, 0)) for piece in position.legal_moves(die)}


def refuse_agent_with_memory(agent: BatchAgent) -> None:
    """Analysis asks about positions that the agent did not play its way to."""
    if agent.has_new_game:
        raise LudoError(
            f"{agent.name} has new_game, so its answer depends on the game that it has played so "
            "far, and it cannot be asked about a position alone: diagnose plays its whole games"
        )


@dataclass(frozen=True)
class Decision:
    """A roll whose legal moves differed in result. A notebook shows it as a board.

    Attributes:
        turn: How many rolls of its game came before it.
        played: The piece that moved.
        best: The piece that the judge would move.
        values: The mover's win chance after each legal piece.
        loss: The win chance after the best move, minus that after the move played.
        blunder: Whether the loss is 0.03 or more.
        kind: The kind of mistake, such as "missed capture", or None for no mistake.
        move_chances: The policy's probability for each legal piece, if there is a policy.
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
        """Return the fields as JSON holds them."""
        return vars(self) | {
            "position": str(self.position),
            "values": _with_text_keys(self.values),
            "move_chances": self.move_chances and _with_text_keys(self.move_chances),
        }

    def _repr_svg_(self) -> str:
        notes = {piece: f"{self.values[piece]:.1%}" for piece in (self.played, self.best)}
        return decision_svg(self.position, self.die, self.played, self.best, notes)


def _with_text_keys(by_piece: Mapping[int, float]) -> dict[str, float]:
    return {str(piece): float(value) for piece, value in by_piece.items()}


def with_probabilities(decision: Decision, agent: BatchAgent) -> Decision:
    """Add the agent's `move_chances`. An agent with memory is not asked, out of its game."""
    if agent.has_new_game:
        return decision
    return replace(decision, move_chances=move_chances_of(agent, decision.position, decision.die))


def in_words(move: Move) -> str:
    """With the pieces numbered from 1, as on the board."""
    return move.words(first_number=1)


class Verdicts:
    """The decisions among some rolls, judged all at once. Every array has a row a decision."""

    def __init__(self, judge: Judge, rolls: np.ndarray) -> None:
        _, roll_of_move, _ = from_states(judge.rules, rolls["state"]).afterstates(rolls["die"])
        different_moves = np.bincount(roll_of_move, minlength=len(rolls))
        self.rolls = rolls[different_moves > 1]
        states, dice, played = (self.rolls[name] for name in ("state", "die", "piece"))
        rows = np.arange(len(self.rolls))
        self._positions = from_states(judge.rules, states)

        # These have a column for each piece. Its value is NaN if it may not move.
        chances = move_chances(judge.search, judge.rules, states, dice)
        self._values = chances[rows, :, self._positions.player].astype(np.float64)
        losses = np.fmax.reduce(self._values, axis=1, keepdims=True) - self._values
        self._would_be_mistake = losses >= SMALLEST_LOSS

        self.is_mistake = self._would_be_mistake[rows, played]
        self.loss = np.where(self.is_mistake, losses[rows, played], 0.0)
        self._best = np.where(self.is_mistake, np.nanargmax(self._values, axis=1), played)
        self._kinds = classify(self._positions, dice, self._best)
        self.kind = self._kinds[rows, played]

    def __len__(self) -> int:
        return len(self.rolls)

    def opportunities(self, kind: int) -> int:
        """In how many of the decisions some legal move would have been this kind of mistake."""
        return int((self._would_be_mistake & (self._kinds == kind)).any(axis=1).sum())

    def decision(self, row: int) -> Decision:
        roll = self.rolls[row]
        position = self._positions[row]
        loss = float(self.loss[row])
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
