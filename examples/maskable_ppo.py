"""Stock MaskablePPO, on the batched games or on Stable-Baselines3's own SubprocVecEnv.

Then: ludo bench maskable_ppo.zip --allow-pickle --opponent random
"""

import argparse

from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv

import ludo_training
from ludo_env import Rules

ROLLOUT = 4096


def main(steps: int, processes: int, out: str) -> None:
    options = {"rules": Rules(players=2), "opponents": "random", "reward": "shaped"}
    if processes:
        envs = make_vec_env(
            "ludo_env:Ludo-v0", processes, seed=0, env_kwargs=options, vec_env_cls=SubprocVecEnv
        )
    else:
        envs = ludo_training.make_vec_env(128, seed=0, **options)
    model = MaskablePPO(
        "MlpPolicy",
        envs,
        n_steps=ROLLOUT // envs.num_envs,
        batch_size=512,
        n_epochs=4,
        learning_rate=1e-3,
        gamma=1.0,
        gae_lambda=0.8,
        seed=0,
        verbose=1,
    )
    model.learn(steps, log_interval=10)
    model.save(out)
    envs.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=500_000)
    parser.add_argument("--processes", type=int, default=0, help="use SubprocVecEnv with this many")
    parser.add_argument("--out", default="maskable_ppo.zip")
    main(**vars(parser.parse_args()))
