"""The Gymnasium environment: one learner against any agents."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from ludo_env.batch import MASK_LIST
from ludo_env.core.board import PIECES
from ludo_env.envs.display import EVERY_ROLL, FRAMES_PER_SECOND, Display
from ludo_env.envs.opponents import OneLearner, Opponents
from ludo_env.envs.own_observation import ObservationFunction
from ludo_env.envs.resets import Seeded, starts_of
from ludo_env.envs.stepper import ResetNeededError, Stepper
from ludo_env.envs.transition import RewardFunction
from ludo_env.files.validation import true_or_false
from ludo_env.game import Game
from ludo_env.position import Position
from ludo_env.rules import RulesLike, checked_rules


def info_of(seat: int, legal: int, illegal: bool, place: int, full: bool) -> dict[str, Any]:
    """A step's info, from the fields of its outcome. A `full` one always has the same keys."""
    info = {"action_mask": MASK_LIST[legal].copy(), "seat": seat}
    if illegal or full:
        info["illegal_action"] = illegal
    if place or full:
        info["place"] = place
    return info


class LudoEnv(Seeded, OneLearner, gymnasium.Env[np.ndarray, Any]):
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
        self,
        rules: RulesLike = None,
        opponents: Opponents = "hard",
        *,
        partner: Opponents | None = None,
        observation: str | ObservationFunction = "tactical",
        reward: str | RewardFunction = "win",
        auto_move: bool = True,
        seat: int | None = None,
        illegal: str = "lose",
        max_episode_steps: int | None = None,
        gamma: float = 1.0,
        record: bool = False,
        full_info: bool = False,
        render_mode: str | None = None,
    ) -> None:
        self.rules = checked_rules(rules)
        self._full_info = true_or_false("full_info", full_info)
        self._stepper = Stepper(
            1,
            self.rules,
            observation=observation,
            reward=reward,
            auto_move=auto_move,
            illegal=illegal,
            max_episode_steps=max_episode_steps,
            gamma=gamma,
            record=record,
        )
        self._stepper.leave_one_seat(seat)
        self.set_opponents(opponents, partner)
        self._display = Display(render_mode, self.metadata["render_modes"], self._stepper)
        self.render_mode = self._display.mode
        self.observation_space = self._stepper.encoder.space()
        self.action_space = Discrete(PIECES)
        self._over = False

    @property
    def position(self) -> Position:
        return self._stepper.position(0)

    @property
    def die(self) -> int | None:
        """The roll that waits to be played, or None once the game is over."""
        return self._stepper.die(0)

    @property
    def game(self) -> Game:
        """The episode so far, with the rivals' moves. It needs `record=True`."""
        return self._stepper.game(0)

    def action_masks(self) -> np.ndarray:
        """Which pieces may move, as sb3-contrib asks for it."""
        return self._stepper.masks()[0].astype(bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Deal a game, from `options["position"]` and `options["die"]` if they are given."""
        stepper = self._stepper
        self._deal(seed, starts_of(options, self.rules, 1))
        self._over = False
        if self.render_mode == "human":
            self.render()
        seat, legal, *_ = stepper.outcomes.item(0)
        return stepper.encoder.one(stepper.sights), info_of(seat, legal, False, 0, self._full_info)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        stepper = self._stepper
        stepper.require_ready()
        if self._over:
            raise ResetNeededError("the episode is over: call reset()")
        stepper.step_one(action)
        seat, legal, ended, cut_off, illegal, place, _, _ = stepper.outcomes.tobytes()
        terminated, truncated = ended > 0, cut_off > 0
        self._over = terminated or truncated
        if self.render_mode == "human":
            self.render()
        seen, reward = stepper.encoder.one(stepper.sights), stepper.rewards.item(0)
        info = info_of(seat, legal, illegal > 0, place, self._full_info)
        return seen, reward, terminated, truncated, info

    def render(self) -> Any:
        return self._display.render()

    def close(self) -> None:
        self._display.close()
