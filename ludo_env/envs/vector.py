"""The Gymnasium vector environment: one compiled call steps every game."""

import functools
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ludo_env.batch import MASKS
from ludo_env.core.board import PIECES
from ludo_env.envs.base import BaseEnv
from ludo_env.envs.display import FRAMES_PER_SECOND
from ludo_env.envs.episodes import ENDED
from ludo_env.envs.opponents import Opponents
from ludo_env.envs.resets import Seed, starts_of
from ludo_env.envs.stepper import ResetNeededError, Step
from ludo_env.files.validation import choose_name
from ludo_env.rules import RulesLike

_Info = dict[str, Any]
_INFO_KEYS = ("action_mask", "seat", "illegal_action", "place")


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
    ) -> tuple[np.ndarray, _Info]:
        """Deal every game, or those in `options["reset_mask"]`.

        `options["position"]` and `options["die"]` give one start for all games, or one for each.
        """
        self._deal(seed, starts_of(options, self.rules, self.num_envs))
        step = self._stepper.report()
        return step.observations, self._info(step)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, _Info]:
        phases = self._stepper.episodes["phase"]
        if self._mode is AutoresetMode.DISABLED and (phases == ENDED).any():
            raise ResetNeededError('an episode is over: call reset(options={"reset_mask": ...})')
        step = self._step_all(actions, with_finals=self._mode is AutoresetMode.SAME_STEP)
        return (
            step.observations,
            step.rewards[:, 0],
            step.terminated,
            step.truncated,
            self._info(step),
        )

    def _info(self, step: Step) -> _Info:
        everywhere = np.ones(self.num_envs, dtype=bool)
        if not len(step.final_observations):
            return _info_of(everywhere, step.masks, step.players, step.illegal, step.places)
        # Those games have been dealt again, so what tells of their endings moves to `final_info`.
        ended, outcomes = step.terminated | step.truncated, self._stepper.outcomes
        illegal, places = step.illegal & ~ended, np.zeros_like(step.places)
        final_observations = np.full(self.num_envs, None, dtype=object)
        for row, seen in zip(np.flatnonzero(ended), step.final_observations, strict=True):
            final_observations[row] = seen
        masks = MASKS.take(outcomes["final_legal"] * ended, axis=0)
        seats = outcomes["final_player"].astype(np.int64) * ended
        return _info_of(everywhere, step.masks, step.players, illegal, places) | {
            "final_obs": final_observations,
            "_final_obs": ended.copy(),
            "final_info": _info_of(ended, masks, seats, step.illegal & ended, step.places),
            "_final_info": ended,
        }


def _info_of(rows: np.ndarray, *columns: np.ndarray) -> _Info:
    """Gymnasium puts beside each key `k` a mask `_k` of the rows that have it."""
    info = dict(zip(_INFO_KEYS, columns, strict=True))
    return info | {f"_{key}": rows.copy() for key in _INFO_KEYS}


def _autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    modes = {name: each for each in AutoresetMode for name in (each.value, each.name)}
    return modes[choose_name("autoreset_mode", mode, modes)]
