"""The Gymnasium vector environment: one compiled call steps every game."""

import functools
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from ludo_env.core.board import PIECES
from ludo_env.envs.base import BaseEnv
from ludo_env.envs.display import FRAMES_PER_SECOND
from ludo_env.envs.episodes import ENDED, OUTCOME
from ludo_env.envs.opponents import Opponents
from ludo_env.envs.resets import Seed, starts_of
from ludo_env.envs.results import Info, Step, masks_of, vector_info
from ludo_env.envs.stepper import ResetNeededError
from ludo_env.files.validation import choose_name
from ludo_env.rules import RulesLike


class LudoVectorEnv(BaseEnv, VectorEnv[np.ndarray, np.ndarray, np.ndarray]):
    """It gives what a `SyncVectorEnv` of single environments would, given a seed for each game.

    docs/environments.md explains the options.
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
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        self._mode = mode = _autoreset_mode(autoreset_mode)
        self.metadata = self.metadata | {"autoreset_mode": mode}
        options |= {"rules": rules, "opponents": opponents}
        super().__init__(num_envs, options, deals_at_once=mode is AutoresetMode.SAME_STEP)
        self.num_envs = int(num_envs)
        self._every_row = np.ones(self.num_envs, dtype=bool)
        self.single_observation_space = self._one_observation_space()
        self.single_action_space = Discrete(PIECES)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def autoreset_mode(self) -> AutoresetMode:
        return self._mode

    @functools.cached_property
    def observation_space(self) -> Space[Any]:  # type: ignore[override]
        """Built on demand: its bounds take several times the memory of the games themselves."""
        return batch_space(self.single_observation_space, self.num_envs)

    def reset(
        self, *, seed: Seed = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, Info]:
        """Deal every game, or those in `options["reset_mask"]`.

        `options["position"]` and `options["die"]` give one start for all games, or one for each.
        """
        self._deal(seed, starts_of(options, self.rules, self.num_envs))
        step = self._report()
        return step.observations, self._info(step)

    def step(
        self, actions: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Info]:
        if self._mode is AutoresetMode.DISABLED and ENDED in self._stepper.episodes["phase"]:
            raise ResetNeededError('an episode is over: call reset(options={"reset_mask": ...})')
        step = self._step_all(actions, with_finals=self._mode is AutoresetMode.SAME_STEP)
        info = self._info(step)
        return step.observations, step.rewards[:, 0], step.terminated, step.truncated, info

    def _info(self, step: Step) -> Info:
        info = vector_info(self._stepper.outcomes, step.masks, self._every_row)
        if len(step.final_observations):  # Those games have been dealt again.
            ended = step.terminated | step.truncated
            seen, endings = np.full(self.num_envs, None), np.zeros(self.num_envs, OUTCOME)
            for row, final in zip(np.flatnonzero(ended), step.final_observations, strict=True):
                seen[row] = final
            endings[ended] = self._stepper.episodes["final_outcome"][ended]
            info["final_obs"], info["_final_obs"] = seen, ended.copy()
            info["final_info"] = vector_info(endings, masks_of(endings), ended)
            info["_final_info"] = ended
        return info


def _autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    modes = {name: each for each in AutoresetMode for name in (each.value, each.name)}
    return modes[choose_name("autoreset_mode", mode, modes)]
