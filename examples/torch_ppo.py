"""Masked PPO in plain torch, on the Gymnasium vector environment."""

import argparse

import gymnasium
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

import ludo_agents
from ludo_env import Rules

ENVS, ROLLOUT_STEPS, BATCH_SIZE, EPOCHS = 256, 32, 1024, 2
LAMBDA, CLIP = 0.8, 0.2


def mlp(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 64), nn.ReLU(), nn.Linear(64, outputs))


def main(steps: int) -> None:
    torch.manual_seed(0)
    rules = Rules(players=2)
    # Resetting in the same step means that every action counts, and no mask is ever empty.
    envs = gymnasium.make_vec(
        "ludo_env:Ludo-v0", ENVS, rules=rules, opponents="random", autoreset_mode="SameStep"
    )
    size = envs.single_observation_space.shape[0]
    actor, critic = mlp(size, 4), mlp(size, 1)
    optimiser = torch.optim.Adam([*actor.parameters(), *critic.parameters()], lr=3e-3)

    def policy(seen: Tensor, legal: Tensor) -> Categorical:
        return Categorical(logits=actor(seen).masked_fill(~legal, -torch.inf))

    agent = ludo_agents.from_policy(lambda seen: actor(torch.tensor(seen)))
    print("Before:", ludo_agents.evaluate(agent, "random", rules=rules, games=2000, seed=10**6))
    observations, info = envs.reset(seed=0)
    for _ in range(steps // (ENVS * ROLLOUT_STEPS)):
        with torch.no_grad():
            rollout = []
            for _ in range(ROLLOUT_STEPS):
                seen, legal = torch.tensor(observations), torch.tensor(info["action_mask"]).bool()
                choices = policy(seen, legal)
                actions = choices.sample()
                observations, rewards, ended, _, info = envs.step(actions.numpy())
                outcome = torch.tensor(rewards).float(), torch.tensor(ended)
                rollout.append((seen, legal, actions, choices.log_prob(actions), *outcome))
            seen, legal, actions, old, rewards, ended = map(torch.stack, zip(*rollout, strict=True))
            values = critic(torch.cat([seen, torch.tensor(observations)[None]]))[..., 0]
            returns = values.clone()
            for step in reversed(range(ROLLOUT_STEPS)):
                later = torch.lerp(values[step + 1], returns[step + 1], LAMBDA)
                returns[step] = rewards[step] + later * ~ended[step]
            columns = seen, legal, actions, old, returns[:-1], (returns - values)[:-1]

        for _ in range(EPOCHS):
            for rows in torch.randperm(ENVS * ROLLOUT_STEPS).split(BATCH_SIZE):
                seen, legal, actions, old, returns, gains = (c.flatten(0, 1)[rows] for c in columns)
                gains = (gains - gains.mean()) / (gains.std() + 1e-8)
                ratio = (policy(seen, legal).log_prob(actions) - old).exp()
                objective = torch.min(ratio * gains, ratio.clamp(1 - CLIP, 1 + CLIP) * gains)
                loss = 0.5 * (critic(seen)[:, 0] - returns).square().mean() - objective.mean()
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
    print("After:", ludo_agents.evaluate(agent, "random", rules=rules, games=2000, seed=10**6))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    main(**vars(parser.parse_args()))
