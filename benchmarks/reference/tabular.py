"""The table of examples/q_learning.py, trained on a task."""

import gymnasium
import numpy as np

from benchmarks.reference.stock import Watch
from examples import q_learning as example
from ludo_agents import Agent
from ludo_agents.benchmark import Task

SETTINGS = {"envs": example.GAMES, "kinds": example.KINDS, "discount": example.DISCOUNT}


def q_learning(task: Task, steps: int, seed: int, watch: Watch) -> tuple[int, Agent]:
    options = {"reward": "shaped", "autoreset_mode": "SameStep", "workers": 1}
    envs = gymnasium.make_vec(task.env_id, example.GAMES, **options)
    envs.reset(seed=seed)
    agent, rng, done = example.Agent(), np.random.default_rng(seed), 0
    visits, rows = np.zeros_like(agent.table), np.arange(envs.num_envs)
    states, kinds, values = agent.look(envs.positions, envs.dice)
    while done < steps:
        at_random = np.where(np.isfinite(values), rng.random(values.shape), -1)
        explores = rng.random((envs.num_envs, 1)) > done / steps
        pieces = np.where(explores, at_random, values).argmax(axis=1)
        played = states, kinds[rows, pieces]
        _, rewards, is_over, _, _ = envs.step(pieces)
        states, kinds, values = agent.look(envs.positions, envs.dice)
        targets = ~is_over * (rewards + example.DISCOUNT * values.max(axis=1))
        np.add.at(visits, played, 1)
        np.add.at(agent.table, played, (targets - agent.table[played]) / visits[played])
        watch(done := done + envs.num_envs, agent)
    return done, agent
