"""A user's function as an agent: a policy, a value function, or a player written for LUDOpy."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ludo_agents.models.policy import ScoringAgent, checked_answer
from ludo_agents.search import Search, SearchAgent
from ludo_env.agent import BatchAgent, adapt
from ludo_env.batch import PositionBatch, from_states
from ludo_env.core.board import COLOURS, HOME, PIECES
from ludo_env.core.state import NOBODY
from ludo_env.envs.custom import ObservationFunction
from ludo_env.errors import IllegalMoveError, LudoError, brief
from ludo_env.files.imports import is_import_path
from ludo_env.files.validation import choose_name
from ludo_env.observations.encoder import OBSERVATIONS
from ludo_env.position import Position
from ludo_env.rules import Rules, teams_of

LudopyPlayer = Callable[[int, np.ndarray, np.ndarray, np.ndarray], int]

_Function = TypeVar("_Function")

_PADDED_SIZES = (16, 128, 1024)
_ROUNDING = 1e-5  # How far a chance may lie outside 0 to 1.


def from_policy(
    scores: Callable[[np.ndarray], ArrayLike],
    observation: str | ObservationFunction = "tactical",
    *,
    name: str = "policy",
    pad: bool | None = None,
) -> ScoringAgent:
    """Return an agent that plays the legal piece with the highest score, or the first of a tie.

    Args:
        scores: From an array of N observations to (N, 4), as a numpy, torch or JAX array.
        observation: What the environments take as `observation`.
        name: For results and records.
        pad: Ask only about 16, 128 or 1,024 observations at a time, filling up with repeats. A
            jitted function, which compiles anew for each size, then compiles three times at most.
            By default this is done in a program that has imported JAX.

    Examples:
        >>> from ludo_env import Position
        >>> last_first = from_policy(lambda seen: np.tile([0, 1, 2, 3], (len(seen), 1)))
        >>> last_first.choose(Position.start("classic"), 6)
        3
    """
    if not (callable(observation) or is_import_path(observation)):
        observation = choose_name("observation", observation, OBSERVATIONS)
    scores = _callable("scores", scores)
    pad = "jax" in sys.modules if pad is None else pad
    return ScoringAgent(name, partial(_padded, scores) if pad else scores, observation)


def _padded(scores: Callable[[np.ndarray], ArrayLike], observations: np.ndarray) -> np.ndarray:
    answers = []
    for first in range(0, len(observations), _PADDED_SIZES[-1]):
        seen = observations[first : first + _PADDED_SIZES[-1]]
        size = next(size for size in _PADDED_SIZES if size >= len(seen))
        answer = scores(seen.take(np.arange(size), axis=0, mode="clip"))
        answers.append(checked_answer("scores", answer, (size, PIECES))[: len(seen)])
    return np.concatenate(answers)


def from_value(
    chances: Callable[[PositionBatch], ArrayLike], depth: int = 1, *, name: str = "value"
) -> SearchAgent:
    """Return an agent that searches as the champion does, and evaluates positions by `chances`.

    Args:
        chances: From N positions before a roll to each player's chance to win, (N, players).
            Each is from 0 to 1. It is never asked about a finished game.
        depth: The rolls to look ahead after the move itself, from 0 to 6.
        name: For results and records.

    Examples:
        >>> def by_distance(positions):
        ...     distance = (positions.pieces + 2).sum(axis=2)
        ...     return distance / distance.sum(axis=1, keepdims=True)
        >>> from_value(by_distance).win_chances_many(PositionBatch.start("classic", 5)).shape
        (5, 4)
    """
    agent = SearchAgent(name, Search(_OwnEvaluator(_callable("chances", chances)), depth))
    agent.runs_user_code = True
    return agent


def _callable(what: str, function: _Function) -> _Function:
    if not callable(function):
        raise LudoError(f"{what} must be a function, not {brief(function)}")
    return function


@dataclass(frozen=True)
class _OwnEvaluator:
    function: Callable[[PositionBatch], ArrayLike]

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        chances = (states["winner"][:, None] == np.array(teams_of(rules))).astype(np.float32)
        rows = np.flatnonzero(states["winner"] == NOBODY)  # Finished games need no estimate.
        if len(rows):
            answer = self.function(from_states(rules, states.take(rows)))
            chances[rows] = checked_answer("chances", answer, (len(rows), rules.players))
        is_outside = ((chances < -_ROUNDING) | (chances > 1 + _ROUNDING)).any(axis=1)
        if is_outside.any():
            row = int(is_outside.argmax())
            raise LudoError(
                f"chances must be from 0 (lost) to 1 (won), not {chances[row].tolist()} in "
                f"'{from_states(rules, states)[row]}'. For a tanh head, give (value + 1) / 2"
            )
        return chances


def from_ludopy(choose: LudopyPlayer, *, name: str = "ludopy") -> BatchAgent:
    """Return an agent that asks `choose(die, legal, own, rivals)`. By default it plays `danish`.

    Args:
        choose: Gets the first four values of a LUDOpy observation, and returns a legal piece.
            A colour that takes no part has its pieces at index 0, as a ghost player has.
        name: For results and records.

    Examples:
        >>> furthest = from_ludopy(lambda die, legal, own, rivals: legal[own[legal].argmax()])
        >>> board = "red:3,20,-1,-1 yellow:-1,-1,-1,-1 to_move:red"
        >>> furthest.choose(Position.parse(board, {"preset": "danish", "players": 2}), 2)
        1
    """
    return adapt(_LudopyAgent(_callable("choose", choose), name))


@dataclass
class _LudopyAgent:
    function: LudopyPlayer
    name: str
    rules: Rules = Rules.preset("danish")  # noqa: RUF009 - rules never change.

    def choose(self, position: Position, die: int) -> int:
        if position.rules.teams or position.rules.two_colours:
            raise LudoError("a LUDOpy player would take its partner's pieces for a rival's")
        mover = COLOURS.index(position.to_move)
        rows = np.zeros((len(COLOURS), PIECES), np.int64)
        for colour, progress in position.pieces.items():
            # With fewer than four pieces, the others count as home.
            padded = [*progress, *[HOME] * (PIECES - len(progress))]
            rows[COLOURS.index(colour) - mover] = [value + 1 for value in padded]
        legal = list(position.legal_moves(die))
        own = rows[0].tolist()
        piece = self.function(die, np.array(legal), rows[0], rows[1:])
        if np.ndim(piece) == 0 and piece not in legal:
            from ludo_env.ludopy.player import illegal_piece_message  # Slow to import.

            raise IllegalMoveError(illegal_piece_message(piece, die, legal, own))
        return piece
