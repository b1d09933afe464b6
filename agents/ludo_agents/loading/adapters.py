"""A user's network as an agent that answers for many games in one call."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ludo_agents.models.policy import ScoringAgent, checked_answer
from ludo_agents.search.expectimax import Search, SearchAgent
from ludo_env.batch import PositionBatch, from_states
from ludo_env.core.state import NOBODY
from ludo_env.envs.own_observation import ObservationFunction
from ludo_env.errors import LudoError, brief
from ludo_env.files.imports import is_import_path
from ludo_env.files.validation import choose_name
from ludo_env.observations.encoder import OBSERVATIONS
from ludo_env.rules import Rules, teams_of


def from_policy(
    scores: Callable[[np.ndarray], Any],
    observation: str | ObservationFunction = "tactical",
    *,
    name: str = "policy",
) -> ScoringAgent:
    """An agent that plays the legal piece with the highest score, the lowest of any that tie.

    Args:
        scores: From an array of N observations to (N, 4), as an array or a torch tensor.
        observation: What the environments take as `observation`.
        name: For results and records.

    Example:
        >>> from ludo_env import Position
        >>> last_first = from_policy(lambda seen: np.tile([0, 1, 2, 3], (len(seen), 1)))
        >>> last_first.choose(Position.start("classic"), 6)
        3
    """
    if not (callable(observation) or is_import_path(observation)):
        observation = choose_name("observation", observation, OBSERVATIONS)
    return ScoringAgent(name, _callable("scores", scores), observation)


def from_value(
    chances: Callable[[PositionBatch], Any], depth: int = 1, *, name: str = "value"
) -> SearchAgent:
    """An agent that searches as the champion does, and judges positions by `chances`.

    Args:
        chances: From N positions before a roll to each player's chance to win, (N, players).
            It is never asked about a finished game.
        depth: The rolls to look ahead after the move itself, from 0 to 6.
        name: For results and records.

    Example:
        >>> def by_distance(positions):
        ...     distance = (positions.pieces + 2).sum(axis=2)
        ...     return distance / distance.sum(axis=1, keepdims=True)
        >>> from_value(by_distance).win_chances_many(PositionBatch.start("classic", 5)).shape
        (5, 4)
    """
    agent = SearchAgent(name, Search(_OwnEvaluator(_callable("chances", chances)), depth))
    agent.is_thread_safe = False
    return agent


def _callable(what: str, function: Any) -> Any:
    if not callable(function):
        raise LudoError(f"{what} must be a function, not {brief(function)}")
    return function


@dataclass(frozen=True)
class _OwnEvaluator:
    function: Callable[[PositionBatch], Any]

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        chances = (states["winner"][:, None] == np.array(teams_of(rules))).astype(np.float32)
        if len(rows := np.flatnonzero(states["winner"] == NOBODY)):
            answer = self.function(from_states(rules, states.take(rows)))
            chances[rows] = checked_answer("chances", answer, (len(rows), rules.players))
        for row in np.flatnonzero(~np.isfinite(chances).all(axis=1)):
            raise LudoError(f"row {row}: chances must be finite, not {chances[row].tolist()}")
        return chances
