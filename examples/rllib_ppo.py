"""RLlib's PPO with masks on the AEC environment: one policy in both seats, on a Ray cluster."""

import argparse
from typing import Any

import move_scorer
import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from ray.tune.registry import register_env

import ludo_agents
import ludo_env

RULES = ludo_env.Rules(players=2)
ROLLOUT = 2048


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    """RLlib ignores masks unless the module applies them."""

    def setup(self) -> None:
        self.actor = move_scorer.MoveScorer()
        self.critic = torch.nn.Linear(self.observation_space["observation"].shape[0], 1)

    def _forward(self, batch: dict[str, Any], **_: Any) -> dict[str, torch.Tensor]:
        seen, mask = batch[Columns.OBS]["observation"], batch[Columns.OBS]["action_mask"]
        return {Columns.ACTION_DIST_INPUTS: self.actor(seen).masked_fill(mask == 0, -1e9)}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        return self.critic(batch[Columns.OBS]["observation"])[..., 0]


def make_env(_: object) -> PettingZooEnv:
    return PettingZooEnv(ludo_env.env(rules=RULES, reward="shaped", illegal="raise"))


def main(address: str, runners: int, steps: int) -> None:
    ray.init(address)
    ray.cloudpickle.register_pickle_by_value(move_scorer)  # The other nodes lack this file.
    register_env("ludo", make_env)
    ppo = (
        PPOConfig()
        .environment("ludo")
        .env_runners(num_env_runners=runners, num_envs_per_env_runner=8)
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .rl_module(rl_module_spec=RLModuleSpec(module_class=MaskedModule))
        .training(train_batch_size_per_learner=ROLLOUT, minibatch_size=256, num_epochs=4)
        .training(lr=5e-3, gamma=0.6, use_kl_loss=False)
        .debugging(seed=0)
        .build_algo()
    )
    nodes = ppo.env_runner_group.foreach_env_runner(
        lambda _: ray.get_runtime_context().get_node_id(), local_env_runner=False
    )
    print("Runners are on nodes", *nodes)

    agent = ludo_agents.from_policy(lambda seen: ppo.get_module("shared").actor(seen))
    print("Before:", ludo_agents.evaluate(agent, "random", rules=RULES, games=2000, seed=10**6))
    for _ in range(steps // ROLLOUT):
        ppo.train()
    print("After:", ludo_agents.evaluate(agent, "random", rules=RULES, games=2000, seed=10**6))
    ppo.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", default="auto", help="of a running cluster")
    parser.add_argument("--runners", type=int, default=2)
    parser.add_argument("--steps", type=int, default=30_000)
    main(**vars(parser.parse_args()))
