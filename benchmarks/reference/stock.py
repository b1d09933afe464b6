"""Stable-Baselines3's own learners and networks, with batches large enough to be quick."""

from collections.abc import Callable

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.vec_env import VecEnv

import ludo_training
from ludo_agents import Agent, from_policy
from ludo_agents.benchmark.tasks import Task

ENVS = 256
MASKABLE_PPO = {
    "n_steps": 32,
    "batch_size": 2048,
    "n_epochs": 2,
    "learning_rate": 2e-3,
    "gamma": 1.0,
    "gae_lambda": 0.8,
}
DQN_SETTINGS = {
    "buffer_size": 100_000,
    "learning_starts": 10_000,
    "train_freq": 1,
    "batch_size": 512,
    "learning_rate": 1e-3,
    "gamma": 0.99,
    "n_steps": 3,
    "target_update_interval": 10_000,
    "exploration_fraction": 0.3,
}

Watch = Callable[[int, Agent], None]
"""Told the steps so far and the agent, after each batch of steps."""


def maskable_ppo(task: Task, steps: int, seed: int, watch: Watch) -> tuple[int, Agent]:
    model = MaskablePPO("MlpPolicy", _envs(task), seed=seed, device="cpu", **MASKABLE_PPO)
    policy = model.policy

    def scores(seen: torch.Tensor) -> torch.Tensor:
        return policy.action_net(policy.mlp_extractor.forward_actor(seen))

    return _learned(model, scores, task, steps, watch)


def dqn(task: Task, steps: int, seed: int, watch: Watch) -> tuple[int, Agent]:
    """DQN takes no mask, so a piece that cannot move is swapped for one that can."""
    model = DQN("MlpPolicy", _envs(task, illegal="random"), seed=seed, device="cpu", **DQN_SETTINGS)
    return _learned(model, model.q_net, task, steps, watch)


def _envs(task: Task, **options: str) -> VecEnv:
    torch.set_num_threads(1)
    return ludo_training.make_vec_env(ENVS, workers=1, **task.env_options, **options)


def _learned(
    model: BaseAlgorithm,
    scores: Callable[[torch.Tensor], torch.Tensor],
    task: Task,
    steps: int,
    watch: Watch,
) -> tuple[int, Agent]:
    greedy = torch.no_grad()(lambda seen: scores(torch.from_numpy(seen).float()))
    agent = from_policy(greedy, task.observation)

    def on_step(*_: object) -> bool:
        watch(model.num_timesteps, agent)
        return True

    model.learn(steps, callback=ConvertCallback(on_step))
    return model.num_timesteps, agent
