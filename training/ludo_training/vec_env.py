"""The batched games as a Stable-Baselines3 `VecEnv`."""

import functools
import time
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from ludo_agents.entry_points import LudoVectorEnv
from ludo_env.batch import PositionBatch
from ludo_env.envs.opponents import Opponents
from ludo_env.envs.resets import START, seeds_of, starts_of
from ludo_env.envs.single import info_of

_SHARED = ("render_mode", "rules", "metadata", "spec", "np_random", "np_random_seed")
_OF_EACH_GAME = ("position", "die", "game")
_SPACES = ("observation_space", "action_space")
_METHODS = ("action_masks", "render", "set_opponents", "get_wrapper_attr")


class LudoVecEnv(VecEnv):
    """Answers as a `DummyVecEnv` of single environments under `Monitor` would."""

    def __init__(self, num_envs: int, *, seed: int | None = None, **options: Any) -> None:
        self._games = games = LudoVectorEnv(num_envs, autoreset_mode="SameStep", **options)
        self._stepper, self._full_info = games._stepper, games._full_info
        self._notes: dict[str, dict[int, Any]] = {}  # What `set_attr` stored, by name and game.
        super().__init__(games.num_envs, games.single_observation_space, games.single_action_space)
        self.metadata = self.metadata | {"render_fps": games.metadata["render_fps"]}
        self._seeds = list(seeds_of(seed, self.num_envs))
        self._actions: np.ndarray | None = None
        self._returns = np.zeros(self.num_envs)
        self._lengths = np.zeros(self.num_envs, dtype=np.int64)
        self._started = time.time()

    @property
    def positions(self) -> PositionBatch:
        """The position of each game."""
        return self._games.positions

    @property
    def dice(self) -> np.ndarray:
        """The roll that waits in each game."""
        return self._games.dice

    def action_masks(self) -> np.ndarray:
        """Which pieces may move in each game."""
        return self._games.action_masks()

    def set_opponents(self, opponents: Opponents, partner: Opponents | None = None) -> None:
        """Seat these from each game's next deal on."""
        self._games.set_opponents(opponents, partner)

    def reset(self) -> np.ndarray:
        self._stepper.reset(self._seeds, self._starts())
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        self.reset_infos = list(map(self._opening, range(self.num_envs)))
        return self._stepper.encoder.many(self._stepper.sights)

    def _starts(self) -> np.ndarray | None:
        rules, first = self._games.rules, self._options[0]
        if all(options is first or not (options or first) for options in self._options):
            return starts_of(first, rules, self.num_envs)
        each = (starts_of(options or {"die": None}, rules, 1) for options in self._options)
        return np.concatenate([start for start in each if start is not None], dtype=START)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, finals = self._stepper.step_all(self._actions, finals=True)
        outcomes, rewards = self._stepper.outcomes, self._stepper.rewards[:, 0]
        self._returns += rewards
        self._lengths += 1
        dones = outcomes["terminated"] | outcomes["truncated"]
        same: dict[str, Any] = {"TimeLimit.truncated": False}
        same |= {"illegal_action": False, "place": 0} if self._full_info else {}
        infos: list[dict[str, Any]] = [
            {"action_mask": mask, "seat": seat, **same}
            for mask, seat in zip(self._stepper.masks(), outcomes["player"].tolist(), strict=True)
        ]
        for index in outcomes["illegal"].nonzero()[0]:
            infos[index]["illegal_action"] = True
        for index, final in zip(dones.nonzero()[0].tolist(), finals, strict=True):
            infos[index], self.reset_infos[index] = self._ending(index, final), self._opening(index)
        return observations, rewards.astype(np.float32), dones, infos

    def _opening(self, index: int) -> dict[str, Any]:
        seat, legal, *_ = self._stepper.outcomes.item(index)
        return info_of(seat, legal, False, 0, self._full_info)

    def _ending(self, index: int, final: np.ndarray) -> dict[str, Any]:
        _, _, terminated, _, illegal, place, seat, legal = self._stepper.outcomes.item(index)
        info = info_of(seat, legal, illegal, place, self._full_info)
        info["terminal_observation"], info["TimeLimit.truncated"] = final, not terminated
        info["is_success"] = terminated and place == 1
        info["episode"] = {
            "r": self._returns.item(index),
            "l": self._lengths.item(index),
            "t": time.time() - self._started,
        }
        self._returns[index] = self._lengths[index] = 0
        return info

    def has_attr(self, attr_name: str) -> bool:
        return attr_name in (*_SHARED, *_OF_EACH_GAME, *_SPACES, *_METHODS, *self._notes)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [self._attribute(row, attr_name) for row in self._get_indices(indices)]

    def _attribute(self, row: int, name: str) -> Any:
        row = range(self.num_envs)[row]
        if row in self._notes.get(name, ()):
            return self._notes[name][row]
        if name in _SHARED or name in _SPACES:
            return getattr(self if name in _SPACES else self._games, name)
        if name in _OF_EACH_GAME:
            return getattr(self._stepper, name)(row)
        if name in _METHODS:
            return lambda *args, **kwargs: self.env_method(name, *args, indices=row, **kwargs)[0]
        raise AttributeError(f"a Ludo game has no attribute {name!r}")

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Keep a value of the caller's own. What would change the games is refused."""
        is_ours = self.has_attr(attr_name) and attr_name not in self._notes
        if is_ours or attr_name in ("opponents", "partner"):
            raise AttributeError(
                f"cannot set {attr_name!r}: give options to make_vec_env, or use set_opponents"
            )
        rows = [range(self.num_envs)[row] for row in self._get_indices(indices)]
        self._notes.setdefault(attr_name, {}).update(dict.fromkeys(rows, value))

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> Any:
        if method_name == "action_masks":
            masks = self.action_masks()
            return masks if indices is None else masks[list(self._get_indices(indices))]
        rows = list(self._get_indices(indices))
        if method_name == "set_opponents":
            if len(set(rows)) != self.num_envs:
                raise AttributeError("set_opponents applies to all the games: give no indices")
            self.set_opponents(*args, **kwargs)
            return [None] * len(rows)
        if method_name == "render":
            return list(map(self._games._display.render, rows))
        if method_name == "get_wrapper_attr":
            return list(map(functools.partial(self._attribute, name=args[0]), rows))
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
