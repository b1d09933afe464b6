"""The batched games as a Stable-Baselines3 `VecEnv`."""

import time
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from ludo_agents.entry_points import LudoVectorEnv
from ludo_env.envs.single import info_of
from ludo_env.envs.vector import seeds_of

_SHARED_ATTRIBUTES = ("render_mode", "rules", "metadata", "spec")


class LudoVecEnv(VecEnv):
    """Resets in the step that ends an episode, and reports episodes as `Monitor` does."""

    def __init__(self, num_envs: int, *, seed: int | None = None, **options: Any) -> None:
        self._games = games = LudoVectorEnv(num_envs, autoreset_mode="SameStep", **options)
        self.batch = games.batch
        super().__init__(games.num_envs, games.single_observation_space, games.single_action_space)
        self._seeds = list(seeds_of(seed, self.num_envs))
        self._actions: np.ndarray | None = None
        self._returns = np.zeros(self.num_envs)
        self._lengths = np.zeros(self.num_envs, dtype=np.int64)
        self._started = time.time()

    def reset(self) -> np.ndarray:
        batch = self.batch
        batch.reset(self._seeds, [batch.start_of(options) for options in self._options])
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        self.reset_infos = [
            info_of(seat, legal, illegal=False, place=0)
            for seat, legal, *_ in batch.outcomes.tolist()
        ]
        return batch.encoder.many(batch.sights)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        batch = self.batch
        observations = batch.step_all(self._actions)
        outcomes, rewards = batch.outcomes, batch.rewards[:, 0]
        self._returns += rewards
        self._lengths += 1
        dones = outcomes["terminated"] | outcomes["truncated"]
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for index in outcomes["illegal"].nonzero()[0]:
            infos[index]["illegal_action"] = True
        ended = dones.nonzero()[0]
        if len(ended):
            finals = batch.encoder.many(batch.episodes["final"][ended])
            for index, final in zip(ended.tolist(), finals, strict=True):
                infos[index] = self._ending(index, final)
        return observations, rewards.astype(np.float32), dones, infos

    def _ending(self, index: int, final: np.ndarray) -> dict[str, Any]:
        _, _, terminated, _, illegal, place, seat, legal = self.batch.outcomes.item(index)
        info = info_of(seat, legal, illegal, place)
        info["terminal_observation"], info["TimeLimit.truncated"] = final, not terminated
        info["is_success"] = terminated and place == 1
        info["episode"] = {
            "r": self._returns.item(index),
            "l": self._lengths.item(index),
            "t": time.time() - self._started,
        }
        self._returns[index] = self._lengths[index] = 0
        return info

    def action_masks(self) -> np.ndarray:
        """Which pieces may move in each game."""
        return self._games.action_masks()

    def has_attr(self, attr_name: str) -> bool:
        return attr_name in (*_SHARED_ATTRIBUTES, "action_masks", "position", "die")

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if not self.has_attr(attr_name):
            raise AttributeError(f"a Ludo game has no attribute {attr_name!r}")
        rows = self._get_indices(indices)
        if attr_name in _SHARED_ATTRIBUTES:
            return [getattr(self._games, attr_name) for _ in rows]
        if attr_name == "action_masks":
            return [lambda row=row: self.action_masks()[row] for row in rows]
        return [getattr(self.batch, attr_name)(row) for row in rows]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"cannot set {attr_name!r}: give options to make_vec_env")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> Any:
        if method_name == "action_masks":
            masks = self.action_masks()
            return masks if indices is None else masks[list(self._get_indices(indices))]
        if method_name == "render":
            frames = self.get_images()
            return [frames[row] for row in self._get_indices(indices)]
        raise AttributeError(f"a Ludo game has no method {method_name!r} to call by itself")

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None
    ) -> list[bool]:
        """True for `Monitor`, whose episode reports `evaluate_policy` can then rely on."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[Any]:
        return self._games.render() or [None] * self.num_envs

    def close(self) -> None:
        self._games.close()
