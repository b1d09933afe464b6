"""sb3-contrib's MaskablePPO, a round at a time, without overheads that small networks feel."""

from collections.abc import Callable, Generator
from statistics import fmean
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer, MaskableRolloutBufferSamples
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from ludo_training.vec_env import LudoVecEnv


class TrainingEnv(LudoVecEnv):
    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> Any:
        """MaskablePPO stacks the masks row by row, unless they come as a single item."""
        return [super().env_method(method_name, *args, **kwargs)]


class Buffer(MaskableRolloutBuffer):
    """Keeps its memory between rounds, never transposes it, and stops an update when told to."""

    interrupted: Callable[[], bool]

    def reset(self) -> None:
        if not hasattr(self, "action_masks"):
            super().reset()
        self.pos, self.full = 0, False

    def get(self, batch_size: int | None = None) -> Generator[Any, None, None]:
        arrays = (
            self.observations,
            self.actions,
            self.values,
            self.log_probs,
            self.advantages,
            self.returns,
            self.action_masks,
        )
        columns = [torch.from_numpy(array).flatten(0, 1) for array in arrays]
        for rows in torch.randperm(len(columns[0])).split(batch_size):
            yield MaskableRolloutBufferSamples(*(each.index_select(0, rows) for each in columns))
            if self.interrupted():
                return


class _StopWhen(BaseCallback):
    def __init__(self, interrupted: Callable[[], bool]) -> None:
        super().__init__()
        self._interrupted = interrupted

    def _on_step(self) -> bool:
        return not self._interrupted()


class RoundPPO(MaskablePPO):
    rollout_buffer: Buffer
    env: TrainingEnv

    def deal(self, seed: int) -> None:
        """Begin new games, and seed the sampling of moves and batches."""
        torch.manual_seed(seed)
        self.env.seed(seed)
        self._last_obs = self.env.reset()
        self._last_episode_starts = np.ones(self.n_envs, dtype=bool)

    def learn_round(self, remaining: float, interrupted: Callable[[], bool]) -> dict[str, float]:
        """Play one rollout and update on it. Return the figures that came of it."""
        self.set_logger(Logger(folder=None, output_formats=[]))
        self._current_progress_remaining = remaining
        self.rollout_buffer.interrupted = interrupted
        self._endings: list[dict[str, Any]] = []
        steps_before, stop = self.num_timesteps, self._init_callback(_StopWhen(interrupted))
        if not self.collect_rollouts(self.env, stop, self.rollout_buffer, self.n_steps):
            self.num_timesteps, self._last_obs = steps_before, stop.locals["new_obs"]
            return {}
        self.train()
        figures = {name: float(value) for name, value in self.logger.name_to_value.items()}
        if endings := self._endings:
            figures["rollout/win_rate"] = fmean(info["is_success"] for info in endings)
            figures["rollout/episode_steps"] = fmean(info["episode"]["l"] for info in endings)
        return figures

    def _update_info_buffer(self, infos: list[dict[str, Any]], dones: Any = None) -> None:
        self._endings += [infos[index] for index in dones.nonzero()[0]]
