"""The Gymnasium environment: one learner against any agents."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from ludo_env.batch import MASK_LIST
from ludo_env.core.board import PIECES
from ludo_env.envs.base import OneGameEnv
from ludo_env.envs.display import EVERY_ROLL, FRAMES_PER_SECOND
from ludo_env.envs.opponents import Opponents
from ludo_env.envs.resets import starts_of
from ludo_env.envs.stepper import ResetNeededError
from ludo_env.rules import RulesLike


def info_of(seat: int, legal: int, illegal: bool = False, place: int = 0) -> dict[str, Any]:
    mask = MASK_LIST[legal].copy()
    return {"action_mask": mask, "seat": seat, "illegal_action": illegal, "place": place}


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
        self._over = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Deal a game, from `options["position"]` and `options["die"]` if they are given."""
        stepper = self._stepper
        self._deal(seed, starts_of(options, self.rules, 1))
        self._over = False
        if self._display.mode == "human":
            self.render()
        outcome = stepper.outcome(0)
        return stepper.encoder.one(stepper.sights), info_of(outcome.player, outcome.legal)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        stepper = self._stepper
        if self._over or not stepper.ready:
            stepper.require_ready()
            raise ResetNeededError("the episode is over: call reset()")
        seat, legal, terminated, truncated, illegal, place, _, _ = stepper.step_one(action)
        self._over = terminated or truncated
        if illegal and self._forfeit_is_news:
            self._announce_forfeit()
        if self._display.mode == "human":
            self.render()
        seen, reward = stepper.encoder.one(stepper.sights), stepper.rewards.item(0)
        return seen, reward, terminated, truncated, info_of(seat, legal, illegal, place)
