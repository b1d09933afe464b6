"""DQN against a random rival, through Tianshou's PettingZoo wrapper."""

import argparse
import logging
from typing import Any

import numpy as np
import torch
from move_scorer import MoveScorer
from tianshou.algorithm.modelfree.dqn import DQN, DiscreteQLearningPolicy
from tianshou.algorithm.multiagent.marl import MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.algorithm.random import MARLRandomDiscreteMaskedOffPolicyAlgorithm
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.env.pettingzoo_env import PettingZooEnv
from tianshou.trainer import OffPolicyTrainerParams

import ludo_agents
import ludo_env

ENVS = 32
RULES = ludo_env.Rules(players=2)


class QValues(torch.nn.Module):
    """Tianshou passes a recurrent state through every network."""

    def __init__(self) -> None:
        super().__init__()
        self.scorer = MoveScorer()

    def forward(self, observations: Any, state: Any = None, info: Any = None) -> tuple[Any, Any]:
        return self.scorer(observations), state


def make_env() -> PettingZooEnv:
    return PettingZooEnv(ludo_env.env(rules=RULES, reward="shaped", illegal="raise"))


def main(steps: int) -> None:
    logging.getLogger("tianshou").setLevel(logging.ERROR)  # It warns of each two-player return.
    np.random.seed(0)
    torch.manual_seed(0)
    env, envs = make_env(), DummyVectorEnv([make_env] * ENVS)
    envs.seed(0)
    network = QValues()
    agent = ludo_agents.from_policy(network.scorer)
    print("Before:", ludo_agents.evaluate(agent, "random", rules=RULES, games=2000, seed=10**6))
    # Tianshou bootstraps from the next observation even when that is the rival's. These returns
    # are long and steeply discounted, so that they are the learner's own shaped rewards instead.
    learner = DQN(
        policy=DiscreteQLearningPolicy(
            model=network, action_space=env.action_space, eps_training=0.5
        ),
        optim=AdamOptimizerFactory(lr=3e-3),
        gamma=0.6,
        n_step_return_horizon=12,
        huber_loss_delta=0.1,
    )
    rival = MARLRandomDiscreteMaskedOffPolicyAlgorithm(action_space=env.action_space)
    both = MultiAgentOffPolicyAlgorithm(algorithms=[learner, rival], env=env)
    buffer = VectorReplayBuffer(steps, ENVS)
    both.run_training(
        OffPolicyTrainerParams(
            training_collector=Collector(both, envs, buffer, exploration_noise=True),
            max_epochs=1,
            epoch_num_steps=steps,
            collection_step_num_env_steps=32 * ENVS,
            update_step_num_gradient_steps_per_sample=0.01,
            batch_size=256,
            verbose=False,
            show_progress=False,
        )
    )
    print("After:", ludo_agents.evaluate(agent, "random", rules=RULES, games=2000, seed=10**6))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=30_000)
    main(**vars(parser.parse_args()))
