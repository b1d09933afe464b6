"""Masked PPO in plain torch, on the Gymnasium vector environment. It learns to beat Hard."""

import argparse

import gymnasium
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

import ludo_agents
import ludo_env

RULES = ludo_env.Rules(players=2)
LAYOUT = ludo_env.observation_layout("tactical", RULES)
ENVS, ROLLOUT_STEPS, BATCH_SIZE = 512, 16, 1024
LEARNING_RATE, GAE_LAMBDA, CLIP, ENTROPY_BONUS = 8e-3, 0.75, 0.2, 0.01


class Whiten(nn.Module):
    """Makes inputs uncorrelated and of equal size. Adam is slow on those that move together."""

    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        self.mean = sample.mean(dim=0)
        variances, axes = torch.linalg.eigh(sample.T.cov())
        self.matrix = axes / (variances + 0.002).sqrt()

    def forward(self, inputs: Tensor) -> Tensor:
        return (inputs - self.mean) @ self.matrix


def mlp(sample: Tensor, width: int) -> nn.Module:
    first = nn.Linear(sample.shape[1], width)
    return nn.Sequential(Whiten(sample), first, nn.ReLU(), nn.Linear(width, 1))


class Network(nn.Module):
    """The observation is a context and then a block for each move. One scorer serves all four."""

    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        context, moves = self.split(sample)
        self.actor = mlp(moves.flatten(0, 1), width=32)
        self.critic = mlp(context, width=64)

    def split(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        start = LAYOUT.fields["moves"].start
        return observations[:, :start], observations[:, start:].unflatten(1, (4, -1))

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        context, moves = self.split(observations)
        return self.actor(moves)[:, :, 0], self.critic(context)[:, 0]

    def policy_and_value(self, observations: Tensor, masks: Tensor) -> tuple[Categorical, Tensor]:
        logits, values = self(observations)
        return Categorical(logits=logits.masked_fill(~masks, -1e8), validate_args=False), values


def main(steps: int, games: int) -> None:
    torch.manual_seed(0)
    # Resetting in the same step means that every action counts, and no mask is ever empty.
    envs = gymnasium.make_vec(
        "ludo_env:Ludo-v0", ENVS, rules=RULES, opponents="hard", autoreset_mode="SameStep"
    )
    observation, info = envs.reset(seed=0)
    for _ in range(200):  # Random play spreads the games over all stages, as a sample of inputs.
        noise = torch.rand(ENVS, 4).numpy()
        observation, *_, info = envs.step((info["action_mask"] * noise).argmax(axis=1))
    network = Network(torch.tensor(observation))
    optimiser = torch.optim.Adam(network.parameters(), lr=LEARNING_RATE)
    updates = steps // (ENVS * ROLLOUT_STEPS)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, updates)
    agent = ludo_agents.from_policy(lambda seen: network(torch.tensor(seen))[0])
    print("Before:", ludo_agents.evaluate(agent, "hard", rules=RULES, games=games, seed=10**6))

    shape = (ROLLOUT_STEPS, ENVS)
    observations = torch.zeros(*shape, *LAYOUT.shape)
    masks = torch.zeros(*shape, 4, dtype=torch.bool)
    actions = torch.zeros(shape, dtype=torch.long)
    log_probs, values, rewards, dones, advantages = torch.zeros(5, *shape)
    for _ in range(updates):
        with torch.no_grad():
            for t in range(ROLLOUT_STEPS):
                observations[t] = torch.from_numpy(observation)
                masks[t] = torch.from_numpy(info["action_mask"])
                policy, values[t] = network.policy_and_value(observations[t], masks[t])
                actions[t] = policy.sample()
                log_probs[t] = policy.log_prob(actions[t])
                observation, reward, terminated, _, info = envs.step(actions[t].numpy())
                rewards[t] = torch.from_numpy(reward)
                dones[t] = torch.from_numpy(terminated)

            _, next_value = network(torch.from_numpy(observation))
            next_advantage = torch.zeros(ENVS)
            for t in reversed(range(ROLLOUT_STEPS)):
                future = (1 - dones[t]) * (next_value + GAE_LAMBDA * next_advantage)
                advantages[t] = rewards[t] + future - values[t]
                next_value, next_advantage = values[t], advantages[t]
            returns = values + advantages
            normalised = (advantages - advantages.mean()) / advantages.std()

        for rows in torch.randperm(ENVS * ROLLOUT_STEPS).split(BATCH_SIZE):
            batch = rows // ENVS, rows % ENVS
            policy, value = network.policy_and_value(observations[batch], masks[batch])
            ratio = (policy.log_prob(actions[batch]) - log_probs[batch]).exp()
            clipped = ratio.clamp(1 - CLIP, 1 + CLIP)
            surrogate = torch.min(ratio * normalised[batch], clipped * normalised[batch])
            value_loss = (value - returns[batch]).square()
            loss = value_loss - surrogate - ENTROPY_BONUS * policy.entropy()
            optimiser.zero_grad()
            loss.mean().backward()
            optimiser.step()
        schedule.step()
    print("After:", ludo_agents.evaluate(agent, "hard", rules=RULES, games=games, seed=10**6))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=4_000_000)
    parser.add_argument("--games", type=int, default=10_000, help="for each win rate")
    main(**vars(parser.parse_args()))
