"""The Gymnasium environment: one learner against any agents."""

from typing import Any, SupportsIndex

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from ludo_env.core.board import PIECES
from ludo_env.envs.base import OneGameEnv
from ludo_env.envs.display import EVERY_ROLL, FRAMES_PER_SECOND
from ludo_env.envs.opponents import Opponents
from ludo_env.envs.results import Info
from ludo_env.envs.stepper import ResetNeededError
from ludo_env.rules import RulesLike


class LudoEnv(OneGameEnv, gymnasium.Env[np.ndarray, Any]):
    """The action is the piece to move. Dice, passes and the rivals' moves happen inside.

    docs/environments.md explains the options.

    Example:
        >>> env = gymnasium.make("ludo_env:Ludo-v0", rules={"players": 2}, opponents="hard")
        >>> observation, info = env.reset(seed=0)
        >>> action = info["action_mask"].argmax()
        >>> observation, reward, terminated, truncated, info = env.step(action)
    """

    metadata = {  # noqa: RUF012 - Gymnasium declares it so.
        "render_modes": ["ansi", "rgb_array", "human", EVERY_ROLL],
        "render_fps": FRAMES_PER_SECOND,
    }

    def __init__(
        self, rules: RulesLike = None, opponents: Opponents = "hard", **options: Any
    ) -> None:
        super().__init__(1, options | {"rules": rules, "opponents": opponents})
        self.observation_space = self._one_observation_space()
        self.action_space = Discrete(PIECES)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, Info]:
        """Deal a game, from `options["position"]` and `options["die"]` if they are given."""
        outcome = self._deal_one(seed, options)
        return self._encoder.one(self._stepper.viewpoints), outcome.info()

    def step(self, action: SupportsIndex) -> tuple[np.ndarray, float, bool, bool, Info]:
        stepper = self._stepper
        if self._over or not stepper.ready:
            stepper.require_ready()
            raise ResetNeededError("the episode is over: call reset()")
        outcome = self._step_one(action)
        seen, reward = self._encoder.one(stepper.viewpoints), stepper.rewards.item(0)
        return seen, reward, outcome.terminated, outcome.truncated, outcome.info()
