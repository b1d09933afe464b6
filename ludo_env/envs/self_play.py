"""Many games in which the caller plays every seat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike

from ludo_env.agent import AnyAgent
from ludo_env.core.board import PIECES
from ludo_env.envs.base import BaseEnv, Step
from ludo_env.envs.custom import ObservationFunction, OwnEncoder, RewardFunction, Transition
from ludo_env.envs.options import COMMON_OPTIONS, Seed, starts_of, weighted_seating
from ludo_env.observations.encoder import Encoder
from ludo_env.rules import RulesLike


@dataclass(frozen=True, eq=False)
class SelfPlayStep:
    """The next decision in each game, and what the last one led to."""

    observation: np.ndarray
    """What the player who decides next sees."""
    action_mask: np.ndarray
    """(N, 4) booleans, with at least one legal piece in each row."""
    player: np.ndarray
    """Who decides next. Bonus rolls and forced moves mean that players do not alternate."""
    rewards: np.ndarray
    """(N, players): what the step gave each player, whoever acted."""
    terminated: np.ndarray
    """Where the game ended. The first three fields then belong to the next game."""
    truncated: np.ndarray
    """Where `max_episode_steps` cut the game off. It is then reset likewise."""
    transition: Transition
    """The positions before and after, which for an ended game hold its end."""


class SelfPlayEnv(BaseEnv):
    """Many games in which the caller plays every seat. `ludo_env.self_play_env` makes one.

    Each plays as the PettingZoo environment does, and is reset in the step that ends it.
    docs/environments.md explains the options.

    Examples:
        >>> import ludo_env
        >>> envs = ludo_env.self_play_env(64, rules={"players": 2})
        >>> step = envs.reset(seed=0)
        >>> step = envs.step(step.action_mask.argmax(axis=1))
        >>> step.rewards.shape
        (64, 2)
    """

    metadata = {"render_modes": ["ansi", "rgb_array"]}  # noqa: RUF012 - As Gymnasium has it.
    _option_names = (*COMMON_OPTIONS, "workers")
    _call = "ludo_env.self_play_env(num_envs, {})"

    def __init__(
        self,
        num_envs: int,
        rules: RulesLike = None,
        observation: str | ObservationFunction = "tactical",
        reward: str | RewardFunction = "win",
        auto_move: bool = True,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        options.update(
            rules=rules,
            observation=observation,
            reward=reward,
            auto_move=auto_move,
            render_mode=render_mode,
        )
        super().__init__(
            num_envs, options, multi_agent=True, same_step_reset=True, keeps_changes=True
        )
        self.num_envs = int(num_envs)
        self.single_observation_space = self._one_observation_space()
        self.single_action_space = Discrete(PIECES)

    @property
    def encoder(self) -> Encoder | OwnEncoder:
        """What makes the observations."""
        return self._encoder

    def seat_others(self, agents: Sequence[AnyAgent | None], weights: ArrayLike) -> None:
        """From each game's next reset, keep one seat at random and draw the others from `agents`.

        `weights` has a row for each other seat, clockwise, and a column for each agent. A seat
        that draws None is the caller's too.
        """
        seating = weighted_seating(self.rules, agents, weights)
        self._stepper.reconfigure(self._stepper.options, seating)

    def reset(self, seed: Seed = None, options: dict[str, Any] | None = None) -> SelfPlayStep:
        """Reset every game, or those in `options["reset_mask"]`.

        `options["position"]` and `options["die"]` give one start for all games, or one for each.
        """
        self._reset_all(seed, starts_of(options, self.rules, self.num_envs))
        return self._result(self._last_step())

    def step(self, actions: ArrayLike) -> SelfPlayStep:
        """Move a piece in each game, and play on to its next decision."""
        return self._result(self._step_all(actions))

    def _result(self, step: Step) -> SelfPlayStep:
        return SelfPlayStep(
            step.observations,
            step.masks.view(bool),
            self._stepper.outcomes["seat"].astype(np.int64),
            step.rewards,
            step.terminated,
            step.truncated & ~step.terminated,
            Transition(self._stepper.rules, self._stepper.changes),
        )

    def close(self) -> None:
        """It holds nothing that needs closing."""
