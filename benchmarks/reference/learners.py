"""The learners of the reference table, and how each is trained."""

import functools
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.vec_env import VecEnv

import ludo_training
from examples import q_learning as example
from ludo_agents import Agent, evaluate, from_policy
from ludo_agents.benchmark import Task, TaskScore, score
from ludo_agents.benchmark.tasks import BUDGETS
from ludo_training.config import Config

CURVE_POINTS = 5
CURVE_GAMES = 1200

# Stable-Baselines3's own learners and networks, with batches large enough to be quick.
ENVS = 256
MASKABLE_PPO: dict[str, Any] = {
    "n_steps": 32,
    "batch_size": 2048,
    "n_epochs": 2,
    "learning_rate": 2e-3,
    "gamma": 1.0,
    "gae_lambda": 0.8,
}
DQN_SETTINGS: dict[str, Any] = {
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
Q_LEARNING = {"envs": example.GAMES, "kinds": example.KINDS, "discount": example.DISCOUNT}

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


def _envs(task: Task, **options: Any) -> VecEnv:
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


def q_learning(task: Task, steps: int, seed: int, watch: Watch) -> tuple[int, Agent]:
    """The table of examples/q_learning.py."""
    options: dict[str, Any] = {"reward": "shaped", "autoreset_mode": "SameStep", "workers": 1}
    envs: Any = gymnasium.make_vec(task.env_id, example.GAMES, **options)
    envs.reset(seed=seed)
    agent: Any = example.Agent()
    rng = np.random.default_rng(seed)
    visits = np.zeros_like(agent.table)
    rows = np.arange(envs.num_envs)
    done = 0
    states, kinds, values = agent.evaluate(envs.positions, envs.dice)
    while done < steps:
        at_random = np.where(np.isfinite(values), rng.random(values.shape), -1)
        explores = rng.random((envs.num_envs, 1)) > done / steps
        pieces = np.where(explores, at_random, values).argmax(axis=1)
        played = states, kinds[rows, pieces]
        _, rewards, is_over, _, _ = envs.step(pieces)
        states, kinds, values = agent.evaluate(envs.positions, envs.dice)
        targets = ~is_over * (rewards + example.DISCOUNT * values.max(axis=1))
        np.add.at(visits, played, 1)
        np.add.at(agent.table, played, (targets - agent.table[played]) / visits[played])
        done += envs.num_envs
        watch(done, agent)
    return done, agent


class Trained(NamedTuple):
    score: TaskScore
    steps: int
    curve: list[tuple[int, float]]
    model: bytes | None = None


@dataclass(frozen=True)
class Learner:
    name: str
    train: Callable[[Task, int, int], Trained]  # From the task, the budget and the seed.
    # From the task and the budget. A stored result stands only while these hold.
    settings: Callable[[Task, int], dict[str, Any]]
    looks_ahead: bool = False  # It asks the engine what moves do.
    observes: bool = True  # It reads the task's observation.
    budgets: tuple[int, ...] = BUDGETS[:1]


def _watched(learn: Callable[..., tuple[int, Agent]], task: Task, steps: int, seed: int) -> Trained:
    """Train a learner that has no evaluations of its own."""
    curve: list[tuple[int, float]] = []

    def watch(done: int, agent: Agent) -> None:
        if len(curve) <= CURVE_POINTS and done >= steps * len(curve) / CURVE_POINTS:
            result = evaluate(agent, task.opponent, task.rules, CURVE_GAMES, seed, workers=1)
            curve.append((done, result.win_rate))

    done, agent = learn(task, steps, seed, watch)
    return Trained(score(agent, task, workers=1), done, curve)


def _built_in(algo: str, task: Task, steps: int, seed: int) -> Trained:
    config = {"task": task.name, "algo": algo, "steps": steps, "seed": seed, "workers": 1}
    config |= {"evaluations": CURVE_POINTS, "evaluation_games": CURVE_GAMES}
    is_kept = algo == "ppo" and steps == task.budgets[-1]  # The models that ship are of these.
    with tempfile.TemporaryDirectory() as folder:
        run = ludo_training.train(config, folder if is_kept else None)
        model = Path(folder, "best.safetensors").read_bytes() if is_kept else None
    assert isinstance(run.result, TaskScore)
    return Trained(run.result, run.steps, [(p.steps, p.win_rate) for p in run.curve], model)


def _built_in_settings(algo: str, task: Task, steps: int) -> dict[str, Any]:
    return Config.from_dict({"task": task.name, "algo": algo, "steps": steps}).to_dict()[algo]


LEARNERS = {
    learner.name: learner
    for learner in (
        Learner("DQN", functools.partial(_watched, dqn), lambda task, steps: DQN_SETTINGS),
        Learner(
            "MaskablePPO",
            functools.partial(_watched, maskable_ppo),
            lambda task, steps: MASKABLE_PPO,
        ),
        Learner(
            "Q-learning",
            functools.partial(_watched, q_learning),
            lambda task, steps: Q_LEARNING,
            looks_ahead=True,
            observes=False,
        ),
        Learner(
            "PPO-v2",
            functools.partial(_built_in, "ppo"),
            functools.partial(_built_in_settings, "ppo"),
            looks_ahead=True,
            budgets=BUDGETS,
        ),
        Learner(
            "TD",
            functools.partial(_built_in, "td"),
            functools.partial(_built_in_settings, "td"),
            looks_ahead=True,
            observes=False,
            budgets=BUDGETS,
        ),
    )
}
"""Those that can be measured. A published name keeps its meaning, so "PPO" is release 0.3.0's."""
