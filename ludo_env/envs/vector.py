"""The Gymnasium vector environment: one compiled call steps every game."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ludo_env.batch import MASKS
from ludo_env.core.board import PIECES
from ludo_env.envs.display import FRAMES_PER_SECOND, Display
from ludo_env.envs.episodes import ENDED
from ludo_env.envs.many import ManyGames
from ludo_env.envs.opponents import OneLearner, Opponents
from ludo_env.envs.own_observation import ObservationFunction
from ludo_env.envs.resets import starts_of
from ludo_env.envs.stepper import ResetNeededError, Stepper
from ludo_env.envs.transition import RewardFunction
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import choose_name, true_or_false
from ludo_env.rules import RulesLike, checked_rules

Info = dict[str, Any]


class LudoVectorEnv(ManyGames, OneLearner, VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """Game `i` under seed `s` plays the episodes of a single environment under seed `s + i`.

    It takes the single environment's options; docs/environments.md explains the others.
    """

    metadata = {  # noqa: RUF012 - Gymnasium declares it so.
        "render_modes": ["ansi", "rgb_array"],
        "render_fps": FRAMES_PER_SECOND,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        num_envs: int = 1,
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
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        workers: int | None = None,
    ) -> None:
        self.rules = rules = checked_rules(rules)
        self._mode = _autoreset_mode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": self._mode}
        self._full_info = true_or_false("full_info", full_info)
        self._stepper = Stepper(
            num_envs,
            rules,
            observation=observation,
            reward=reward,
            auto_move=auto_move,
            illegal=illegal,
            max_episode_steps=max_episode_steps,
            gamma=gamma,
            record=record,
            resets_at_once=self._mode is AutoresetMode.SAME_STEP,
            workers=workers,
        )
        self._stepper.leave_one_seat(seat)
        self.set_opponents(opponents, partner)
        self._display = Display(
            render_mode, self.metadata["render_modes"], self._stepper, follows=False
        )
        self.render_mode = self._display.mode
        self.num_envs = int(num_envs)
        self.single_observation_space = self._stepper.encoder.space()
        self.single_action_space = Discrete(PIECES)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @functools.cached_property
    def observation_space(self) -> Space[Any]:  # type: ignore[override]
        """Built on demand: its bounds take several times the memory of the games themselves."""
        return batch_space(self.single_observation_space, self.num_envs)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, Info]:
        """Deal every game, or those in `options["reset_mask"]`.

        `options["position"]` and `options["die"]` give one start for all games, or one for each.
        """
        stepper, starts = self._stepper, starts_of(options, self.rules, self.num_envs)
        self._deal(seed, starts, self._checked_mask((options or {}).get("reset_mask")))
        nowhere = np.zeros(self.num_envs, dtype=bool)
        return stepper.encoder.many(stepper.sights), self._info(nowhere, nowhere.astype(np.int64))

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        stepper, at_once = self._stepper, self._mode is AutoresetMode.SAME_STEP
        if self._mode is AutoresetMode.DISABLED and (stepper.episodes["phase"] == ENDED).any():
            raise ResetNeededError('an episode is over: call reset(options={"reset_mask": ...})')
        observations, finals = stepper.step_all(actions, finals=at_once)
        outcomes = stepper.outcomes
        terminated, truncated = outcomes["terminated"].copy(), outcomes["truncated"].copy()
        illegal, places = outcomes["illegal"].copy(), outcomes["place"].astype(np.int64)
        if len(finals):
            ended = terminated | truncated
            info = self._info(illegal & ~ended, np.zeros_like(places))
            info |= self._final_info(finals, ended, illegal & ended, places)
        else:
            info = self._info(illegal, places)
        return observations, stepper.rewards[:, 0].copy(), terminated, truncated, info

    def _info(self, illegal: np.ndarray, places: np.ndarray) -> Info:
        masks, seats = self._stepper.masks(), self._stepper.outcomes["player"].astype(np.int64)
        return self._info_of(np.ones(self.num_envs, dtype=bool), masks, seats, illegal, places)

    def _info_of(self, rows: np.ndarray, *values: np.ndarray) -> Info:
        masks, seats, illegal, places = values
        info = {"action_mask": masks, "_action_mask": rows, "seat": seats, "_seat": rows.copy()}
        for key, column in (("illegal_action", illegal), ("place", places)):
            if self._full_info or column.any():
                info[key], info[f"_{key}"] = column, rows.copy() if self._full_info else column > 0
        return info

    def _final_info(
        self, finals: np.ndarray, ended: np.ndarray, illegal: np.ndarray, places: np.ndarray
    ) -> Info:
        outcomes, observations = self._stepper.outcomes, np.full(self.num_envs, None, dtype=object)
        for row, seen in zip(np.flatnonzero(ended), finals, strict=True):
            observations[row] = seen
        masks = MASKS.take(outcomes["final_legal"] * ended, axis=0)
        seats = outcomes["final_player"].astype(np.int64) * ended
        return {
            "final_obs": observations,
            "_final_obs": ended.copy(),
            "final_info": self._info_of(ended.copy(), masks, seats, illegal, places),
            "_final_info": ended.copy(),
        }

    def _checked_mask(self, given: object) -> np.ndarray | None:
        mask = None if given is None else np.asarray(given)
        if mask is not None and (mask.shape != (self.num_envs,) or mask.dtype != bool):
            raise LudoError(f"reset_mask must be {self.num_envs} booleans, not {brief(given)}")
        return mask

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_display"):  # Gymnasium 1.2 closes even one that failed to build.
            self._display.close()


def _autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    modes = {name: each for each in AutoresetMode for name in (each.value, each.name)}
    return modes[choose_name("autoreset_mode", mode, modes)]
