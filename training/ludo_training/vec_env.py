"""The batched games as a Stable-Baselines3 `VecEnv`."""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from ludo_env.core.board import PIECES
from ludo_env.envs.base import BaseEnv
from ludo_env.envs.episodes import OUTCOME, START
from ludo_env.envs.options import Seed, starts_of
from ludo_env.envs.single_agent import LudoVectorEnv
from ludo_env.envs.stepper import Info, outcome_from
from ludo_env.files.validation import plain

# The attributes of a single environment that `get_attr` answers for each game.
_OPTIONS = LudoVectorEnv._option_names
_SHARED = (*_OPTIONS, "metadata", "spec", "np_random", "np_random_seed")
_SHARED += ("observation_space", "action_space")
_OF_EACH_GAME: dict[str, Callable[[BaseEnv, int], Any]] = {
    "position": lambda envs, row: envs._stepper.position(row),
    "die": lambda envs, row: envs._stepper.die(row),
    "game": lambda envs, row: envs._recorded().game(row),
    "finished_game": lambda envs, row: envs._recorded().finished_game(row),
}
_METHODS = ("action_masks", "render", "set_opponents", "get_wrapper_attr")
_AS_BYTES = np.dtype((np.void, OUTCOME.itemsize))


@functools.cache
def _template_of(outcome: bytes) -> Info:
    return outcome_from(outcome).template | {"TimeLimit.truncated": False}


class LudoVecEnv(VecEnv, BaseEnv):
    """Answers as a `DummyVecEnv` of single environments under `Monitor` would."""

    metadata = LudoVectorEnv.metadata
    spec = None
    _option_names = _OPTIONS
    _call = "ludo_training.make_vec_env(num_envs, {})"

    def __init__(self, num_envs: int, *, seed: Seed = None, **options: Any) -> None:
        BaseEnv.__init__(self, num_envs, options, same_step_reset=True)
        self._user_attributes: dict[str, dict[int, Any]] = {}  # From `set_attr`, by name and game.
        VecEnv.__init__(self, int(num_envs), self._one_observation_space(), Discrete(PIECES))
        self.metadata["render_fps"] = LudoVectorEnv.metadata["render_fps"]
        self._actions: np.ndarray | None = None
        self._returns = np.zeros(self.num_envs)
        self._lengths = np.zeros(self.num_envs, dtype=np.int64)
        self._started = time.time()
        if seed is not None:
            self.seed(seed)

    def seed(self, seed: Seed = None) -> Sequence[int | None]:
        """One number gives independent games, and a list gives each game its own seed."""
        if seed is None:  # As Stable-Baselines3 does, so that its `set_random_seed` decides.
            seed = int(np.random.randint(2**32, dtype=np.uint32))
        self._reseed(seed)
        seeds = plain(seed)
        return [seeds, *[None] * (self.num_envs - 1)] if isinstance(seeds, int) else list(seeds)

    def reset(self) -> np.ndarray:
        starts = self._starts()
        self._reset_all(None, starts)
        self._reset_options()
        was_reset = ~starts["plays_on"]
        self._returns[was_reset] = 0
        self._lengths[was_reset] = 0
        self.reset_infos = [outcome_from(each).info() for each in self._stored_outcomes()]
        return self._last_step().observations

    def _starts(self) -> np.ndarray:
        first = self._options[0]
        if all(options is first or not (options or first) for options in self._options):
            return starts_of(first, self.rules, self.num_envs)
        return np.concatenate([starts_of(own, self.rules, 1) for own in self._options], dtype=START)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        step = self._step_all(self._actions, with_finals=True)
        rewards = step.rewards[:, 0]
        dones = step.terminated | step.truncated
        self._returns += rewards
        self._lengths += 1
        stored = self._stored_outcomes()
        infos = list(map(dict.copy, map(_template_of, stored)))
        for info, mask in zip(infos, step.masks, strict=True):
            info["action_mask"] = mask
        for row, final in zip(dones.nonzero()[0].tolist(), step.final_observations, strict=True):
            infos[row] = self._ending(row, final)
            self.reset_infos[row] = outcome_from(stored[row]).info()
        return step.observations, rewards.astype(np.float32), dones, infos

    def _stored_outcomes(self) -> list[bytes]:
        return self._stepper.outcomes.view(_AS_BYTES).tolist()

    def _ending(self, row: int, final: np.ndarray) -> Info:
        end = outcome_from(self._stepper.episodes["final_outcome"][row].tobytes())
        info = end.info()
        info["terminal_observation"] = final
        info["TimeLimit.truncated"] = not end.terminated
        info["is_success"] = end.terminated and info["place"] == 1
        info["episode"] = {
            "r": self._returns.item(row),
            "l": self._lengths.item(row),
            "t": time.time() - self._started,
        }
        self._returns[row] = self._lengths[row] = 0
        return info

    def _rows(self, indices: VecEnvIndices) -> list[int]:
        return [range(self.num_envs)[row] for row in self._get_indices(indices)]

    def _require_all(self, indices: VecEnvIndices, name: str) -> None:
        if len(set(self._rows(indices))) != self.num_envs:
            raise AttributeError(f"{name} applies to all the games: give no indices")

    def has_attr(self, attr_name: str) -> bool:
        return attr_name in (*_SHARED, *_OF_EACH_GAME, *_METHODS, *self._user_attributes)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        rows = self._rows(indices)
        if attr_name in _SHARED:
            return [getattr(self, attr_name)] * len(rows)
        if attr_name in _OF_EACH_GAME:
            return [_OF_EACH_GAME[attr_name](self, row) for row in rows]
        if attr_name in _METHODS:
            return [functools.partial(self._call_in, row, attr_name) for row in rows]
        if not self._user_attributes.get(attr_name, {}).keys() >= set(rows):
            raise AttributeError(f"a Ludo game has no attribute {attr_name!r}")
        return [self._user_attributes[attr_name][row] for row in rows]

    def _call_in(self, row: int, method_name: str, *args: Any, **kwargs: Any) -> Any:
        return self.env_method(method_name, *args, indices=row, **kwargs)[0]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Assign an option for all the games, or keep a value of the caller's own."""
        if attr_name in _OPTIONS:
            self._require_all(indices, attr_name)
            setattr(self, attr_name, value)
        elif self.has_attr(attr_name) and attr_name not in self._user_attributes:
            raise AttributeError(f"cannot set {attr_name!r} in a Ludo game")
        else:
            self._user_attributes.setdefault(attr_name, {}).update(
                dict.fromkeys(self._rows(indices), value)
            )

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> Any:
        if method_name == "action_masks":
            masks = self.action_masks()
            return masks if indices is None else masks[self._rows(indices)]
        if method_name == "set_opponents":
            self._require_all(indices, method_name)
            self.set_opponents(*args, **kwargs)
            return [None] * self.num_envs
        if method_name == "render":
            return list(map(self._frame, self._rows(indices)))
        if method_name == "get_wrapper_attr":
            return self.get_attr(args[0], indices)
        raise AttributeError(f"a Ludo game has no method {method_name!r} to call by itself")

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None
    ) -> list[bool]:
        """True for `Monitor`, whose episode reports `evaluate_policy` can then rely on."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[Any]:
        return BaseEnv.render(self) or [None] * self.num_envs

    def close(self) -> None:
        """End the process of any opponent that was given as a file."""
        self._stepper.stop_opponents()
