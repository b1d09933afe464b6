"""PPO as a `Learner`.

The learner holds one seat of each game, and its rivals only play. So each trajectory, with its
final reward, belongs to one seat, in self-play too.
"""

import itertools
from collections.abc import Callable, Mapping
from typing import cast

import numpy as np
import torch

from ludo_agents.models.model_file import Model
from ludo_env.core.board import PIECES
from ludo_env.core.dice import derive_key, key_from_seed
from ludo_env.envs.stepper import GAMES_PER_THREAD
from ludo_training.config import Config
from ludo_training.ppo.algorithm import Buffer, RoundPPO, TrainingEnv
from ludo_training.ppo.network import SharedMovePolicy
from ludo_training.ppo.rivals import Rivals
from ludo_training.torch_state import from_arrays, to_arrays
from ludo_training.vec_env import LudoVecEnv

_SAMPLE_GAMES, _SAMPLE_STEPS, _SAMPLE_EVERY = 256, 160, 10


class PpoLearner:
    def __init__(self, config: Config, workers: int) -> None:
        self._settings = settings = config.ppo
        self._rules, self._key = config.rules, key_from_seed(config.seed)
        torch.set_num_threads(min(settings.torch_threads, workers))
        torch.manual_seed(self._key)
        self._env = TrainingEnv(
            settings.envs,
            rules=config.rules,
            opponents="random",  # Until `Rivals` takes over, which needs the network first.
            observation=settings.observation,
            reward=settings.reward,
            gamma=settings.gamma,
            workers=max(1, min(workers, settings.envs // GAMES_PER_THREAD)),
        )
        self._ppo = RoundPPO(
            SharedMovePolicy,
            self._env,
            learning_rate=lambda remaining: settings.learning_rate * remaining,
            n_steps=settings.rollout_steps,
            batch_size=settings.batch_size,
            n_epochs=settings.epochs,
            gamma=settings.gamma,
            gae_lambda=settings.gae_lambda,
            clip_range=settings.clip_range,
            rollout_buffer_class=Buffer,
            policy_kwargs={
                "encoder": self._env._stepper.encoder,
                "policy_layers": settings.policy_layers,
                "value_layers": settings.value_layers,
            },
            device="cpu",
        )
        self.network = cast(SharedMovePolicy, self._ppo.policy)
        self.network.calibrate(self._sample_of_random_play())
        self._rivals = Rivals(settings, self._key, self.export())
        self._dealt = False

    @property
    def steps(self) -> int:
        return self._ppo.num_timesteps

    def learn(self, progress: float, interrupted: Callable[[], bool]) -> Mapping[str, float]:
        if self._rivals.wants_snapshot(self.steps):
            self._rivals.add_snapshot(self.export())
        weights = np.tile(self._rivals.weights(progress), (self._rules.players - 1, 1))
        self._env._stepper.set_opponents(self._rivals.agents, weights)
        if not self._dealt:  # By the step count, so that a resumed run plays new games.
            self._ppo.deal(derive_key(self._key, self.steps))
            self._dealt = True
        remaining = max(1 - progress, 0.0)
        self._ppo.ent_coef = self._settings.entropy_bonus * remaining
        return self._ppo.learn_round(remaining, interrupted)

    def export(self) -> Model:
        details = {"observation": self._settings.observation}
        return Model("policy", self._rules, 1, self.network.actor_tensors(), details)

    def checkpoint(self) -> dict[str, np.ndarray]:
        network = to_arrays(self.network, self.network.optimizer)
        return network | self._rivals.checkpoint() | {"steps": np.array(self.steps)}

    def restore(self, tensors: Mapping[str, np.ndarray]) -> None:
        from_arrays(self.network, self.network.optimizer, tensors)
        self._rivals.restore(tensors)
        self._ppo.num_timesteps, self._dealt = int(tensors["steps"]), False

    def close(self) -> None:
        self._env.close()

    def _sample_of_random_play(self) -> np.ndarray:
        games = LudoVecEnv(
            _SAMPLE_GAMES,
            rules=self._rules,
            opponents="easy",
            observation=self._settings.observation,
            illegal="random",
            seed=self._key,
        )
        games.reset()
        guesses = np.random.default_rng(self._key).integers(
            PIECES, size=(_SAMPLE_STEPS, _SAMPLE_GAMES)
        )
        seen = (games.step(actions)[0] for actions in guesses)
        return np.concatenate(list(itertools.islice(seen, 0, None, _SAMPLE_EVERY)))
