"""The Gymnasium environment: one learner against any agents."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from ludo_env.core.board import PIECES
from ludo_env.envs.display import EVERY_ROLL, FRAMES_PER_SECOND, Display
from ludo_env.envs.opponents import Opponents, refuse_names, seat_opponents
from ludo_env.envs.stepper import MASKS, Batch, ResetNeededError
from ludo_env.position import Position
from ludo_env.rules import Rules, checked_rules


def info_of(seat: int, legal: int, illegal: bool, place: int) -> dict[str, Any]:
    """A step's info, from the fields of its outcome."""
    info = {"action_mask": MASKS[legal].copy(), "seat": seat}
    if illegal:
        info["illegal_action"] = True
    if place:
        info["place"] = place
    return info


class LudoEnv(gymnasium.Env[np.ndarray, Any]):
    """The action is the piece to move. Dice, passes and the rivals' moves happen inside.

    docs/environments.md explains the options.
    """

    metadata = {  # noqa: RUF012 - Gymnasium declares it so.
        "render_modes": ["ansi", "rgb_array", "human", EVERY_ROLL],
        "render_fps": FRAMES_PER_SECOND,
    }
    load_agent = staticmethod(refuse_names)

    def __init__(
        self,
        rules: Rules | None = None,
        opponents: Opponents = "hard",
        *,
        observation: str = "tactical",
        reward: str = "win",
        auto_move: bool = True,
        seat: int | None = None,
        illegal: str = "lose",
        max_episode_steps: int | None = None,
        gamma: float = 1.0,
        render_mode: str | None = None,
    ) -> None:
        self.rules = rules = checked_rules(rules)
        self._batch = Batch(
            1,
            rules,
            observation=observation,
            reward=reward,
            auto_move=auto_move,
            illegal=illegal,
            max_episode_steps=max_episode_steps,
            gamma=gamma,
        )
        self._batch.seat_rivals(
            *seat_opponents(opponents, rules.players - 1, self.load_agent), seat
        )
        self._display = Display(render_mode, self.metadata["render_modes"], self._batch)
        self.render_mode = self._display.mode
        self.observation_space = self._batch.encoder.space()
        self.action_space = Discrete(PIECES)
        self._over = False

    @property
    def position(self) -> Position:
        return self._batch.position(0)

    @property
    def die(self) -> int | None:
        """The roll that waits to be played, or None once the game is over."""
        return self._batch.die(0)

    def action_masks(self) -> np.ndarray:
        """Which pieces may move, as sb3-contrib asks for it."""
        return self._batch.masks()[0].astype(bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Deal a game, from `options["position"]` if that is given."""
        batch = self._batch
        batch.reset([seed], [batch.start_of(options)])
        super().reset(seed=None if seed is None else int(seed))
        self._over = False
        self._display.after_reset()
        seat, legal, *_ = batch.outcomes.item(0)
        return batch.encoder.one(batch.sights), info_of(seat, legal, illegal=False, place=0)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        batch = self._batch
        batch.require_ready()
        if self._over:
            raise ResetNeededError("the episode is over: call reset()")
        batch.step_one(action)
        seat, legal, terminated, truncated, illegal, place, _, _ = batch.outcomes.item(0)
        self._over = terminated or truncated
        if self.render_mode == "human":
            self.render()
        info = info_of(seat, legal, illegal, place)
        return batch.encoder.one(batch.sights), batch.rewards.item(0), terminated, truncated, info

    def render(self) -> Any:
        return self._display.render()

    def close(self) -> None:
        self._display.close()
