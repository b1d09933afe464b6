"""Many games in which the caller plays every seat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike

from ludo_env.core.board import PIECES
from ludo_env.envs.display import Display
from ludo_env.envs.many import ManyGames
from ludo_env.envs.own_observation import ObservationFunction
from ludo_env.envs.resets import starts_of
from ludo_env.envs.stepper import Stepper, steps_for_cycles
from ludo_env.envs.transition import RewardFunction, Transition
from ludo_env.rules import RulesLike, checked_rules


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
    """Where the game ended. The first three fields then belong to the next deal."""
    truncated: np.ndarray
    """Where it was cut off by `max_episode_steps`, and dealt again likewise."""
    transition: Transition
    """The positions before and after, which for an ended game hold its end."""


class SelfPlayEnv(ManyGames):
    """Game `i` under seed `s` plays as the PettingZoo environment does under seed `s + i`.

    It takes that environment's options, and `workers` as the vector environment does.

    Example:
        >>> import ludo_env
        >>> envs = ludo_env.self_play_env(64, rules={"players": 2})
        >>> step = envs.reset(seed=0)
        >>> step = envs.step(step.action_mask.argmax(axis=1))
        >>> step.rewards.shape
        (64, 2)
    """

    def __init__(
        self,
        num_envs: int,
        rules: RulesLike = None,
        observation: str | ObservationFunction = "tactical",
        reward: str | RewardFunction = "win",
        auto_move: bool = True,
        render_mode: str | None = None,
        *,
        illegal: str = "lose",
        max_episode_steps: int | None = None,
        max_cycles: int | None = None,
        gamma: float = 1.0,
        record: bool = False,
        workers: int | None = None,
    ) -> None:
        self.rules = checked_rules(rules)
        self._stepper = Stepper(
            num_envs,
            self.rules,
            observation=observation,
            reward=reward,
            auto_move=auto_move,
            illegal=illegal,
            max_episode_steps=steps_for_cycles(self.rules, max_episode_steps, max_cycles),
            gamma=gamma,
            record=record,
            resets_at_once=True,
            keeps_transitions=True,
            workers=workers,
        )
        self._display = Display(render_mode, ("ansi", "rgb_array"), self._stepper, follows=False)
        self.render_mode = self._display.mode
        self.num_envs = int(num_envs)
        self.single_observation_space = self._stepper.encoder.space()
        self.single_action_space = Discrete(PIECES)

    def reset(
        self, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> SelfPlayStep:
        """Deal every game, from `options["position"]` and `options["die"]` if they are given."""
        stepper = self._stepper
        self._deal(seed, starts_of(options, self.rules, self.num_envs))
        stepper.rewards[:] = stepper.outcomes["terminated"] = stepper.outcomes["truncated"] = 0
        return self._step_with(stepper.encoder.many(stepper.sights))

    def step(self, actions: ArrayLike) -> SelfPlayStep:
        """Move a piece in each game, and play on to its next decision."""
        return self._step_with(self._stepper.step_all(actions)[0])

    def _step_with(self, observation: np.ndarray) -> SelfPlayStep:
        stepper, outcomes = self._stepper, self._stepper.outcomes
        terminated = outcomes["terminated"].copy()
        return SelfPlayStep(
            observation,
            self.action_masks(),
            outcomes["player"].astype(np.int64),
            stepper.rewards.copy(),
            terminated,
            outcomes["truncated"] & ~terminated,
            stepper.transition(),
        )

    def close(self) -> None:
        self._display.close()
