"""How much of PPO's time the environment takes, and the same model on SB3's `DummyVecEnv`."""

import time
from collections.abc import Iterator

import gymnasium
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from benchmarks.timing import Row, Work, median_rates, per_second
from ludo_env import Rules
from ludo_training.config import Config
from ludo_training.ppo.learner import PpoLearner

HEADINGS = ("PPO, two players, against Hard", "Steps", "Time in the environment")


class Stopwatch:
    """Adds up the time in an environment's steps and masks, and in all of training."""

    def __init__(self, env: VecEnv, train: Work) -> None:
        self.inside = self.total = 0.0
        self._train = train
        train()  # Compiling is left out of the shares.
        for name in ("step_wait", "env_method"):
            setattr(env, name, self._timed(getattr(env, name)))

    def _timed(self, method: Work) -> Work:
        def timed(*args: object, **kwargs: object) -> int:
            started = time.perf_counter()
            result = method(*args, **kwargs)
            self.inside += time.perf_counter() - started
            return result

        return timed

    def __call__(self) -> int:
        started = time.perf_counter()
        steps = self._train()
        self.total += time.perf_counter() - started
        return steps


def rows() -> Iterator[Row]:
    config = Config(seed=0, rules=Rules(players=2))
    learner, rollout = PpoLearner(config, workers=2), config.ppo.envs * config.ppo.rollout_steps
    ours = learner._ppo
    singles = DummyVecEnv([lambda: gymnasium.make("Ludo-v0", rules=config.rules)] * config.ppo.envs)
    stock = MaskablePPO(
        ours.policy_class,
        singles,
        n_steps=ours.n_steps,
        batch_size=ours.batch_size,
        n_epochs=ours.n_epochs,
        policy_kwargs=ours.policy_kwargs,
        device="cpu",
    )

    def train_ours() -> int:
        learner.learn(0.5, lambda: False)
        return rollout

    def train_stock() -> int:
        stock.learn(rollout, reset_num_timesteps=False)
        return rollout

    watches = Stopwatch(ours.env, train_ours), Stopwatch(singles, train_stock)
    names = ("`ludo train`", "The same model on `DummyVecEnv`")
    for name, watch, rate in zip(names, watches, median_rates(*watches), strict=True):
        yield name, per_second(rate), f"{watch.inside / watch.total:.0%}"
