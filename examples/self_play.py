"""PPO by self-play in plain torch: one network plays both seats, and never meets Hard.

Bonus rolls mean that the seats do not alternate. So values and returns are player 0's, and an
advantage is turned to the side of whoever moved.
"""

import argparse

import torch
from torch import Tensor, nn
from torch.distributions import Categorical

import ludo_agents
import ludo_env

RULES = ludo_env.Rules(players=2)
LAYOUT = ludo_env.observation_layout("tactical", RULES)
ENVS, ROLLOUT_STEPS, BATCH_SIZE = 512, 16, 1024
LEARNING_RATE, GAE_LAMBDA, CLIP, ENTROPY_BONUS = 8e-3, 0.8, 0.2, 0.01


class Whitened(nn.Sequential):
    """A small network whose inputs are first made uncorrelated, so that Adam learns sooner."""

    def __init__(self, sample: Tensor, width: int) -> None:
        super().__init__(nn.Linear(sample.shape[1], width), nn.ReLU(), nn.Linear(width, 1))
        self.mean = sample.mean(dim=0)
        variances, axes = torch.linalg.eigh(sample.T.cov())
        self.whitening = axes / (variances + 0.002).sqrt()

    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward((inputs - self.mean) @ self.whitening).squeeze(-1)


def context_of(observations: Tensor) -> Tensor:
    return observations[:, : LAYOUT.fields["moves"].start]


def moves_of(observations: Tensor) -> Tensor:
    """(N, 4, features). One scorer serves all four, so what one piece learns holds for all."""
    return observations[:, LAYOUT.fields["moves"]].unflatten(1, (4, LAYOUT.move_size))


def main(steps: int, games: int) -> None:
    torch.manual_seed(0)
    envs = ludo_env.self_play_env(ENVS, rules=RULES)
    step = envs.reset(seed=0)
    for _ in range(400):  # Random play spreads the games over all stages, as a sample of inputs.
        step = envs.step((step.action_mask * torch.rand(ENVS, 4).numpy()).argmax(axis=1))
    sample = torch.tensor(step.observation)
    actor = Whitened(moves_of(sample).flatten(0, 1), width=32)
    critic = Whitened(context_of(sample), width=64)  # The value for the player who moves.
    optimiser = torch.optim.Adam([*actor.parameters(), *critic.parameters()], lr=LEARNING_RATE)
    updates = steps // (ENVS * ROLLOUT_STEPS)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, updates)
    agent = ludo_agents.from_policy(lambda seen: actor(moves_of(torch.tensor(seen))))
    print("Before:", ludo_agents.evaluate(agent, "hard", rules=RULES, games=games, seed=10**6))

    def policy_for(observations: Tensor, masks: Tensor) -> Categorical:
        logits = actor(moves_of(observations)).masked_fill(~masks, -1e8)
        return Categorical(logits=logits, validate_args=False)

    shape = (ROLLOUT_STEPS + 1, ENVS)  # The last row is only for its value.
    observations = torch.zeros(*shape, *LAYOUT.shape)
    masks = torch.zeros(*shape, 4, dtype=torch.bool)
    actions = torch.zeros(shape, dtype=torch.long)
    signs, log_probs, values, rewards, dones = torch.zeros(5, *shape)
    for _ in range(updates):
        with torch.no_grad():
            for t in range(ROLLOUT_STEPS + 1):
                observations[t] = torch.from_numpy(step.observation)
                masks[t] = torch.from_numpy(step.action_mask)
                signs[t] = torch.from_numpy(1 - 2 * step.player)  # 1 for player 0, and else -1.
                values[t] = signs[t] * critic(context_of(observations[t]))
                if t < ROLLOUT_STEPS:
                    policy = policy_for(observations[t], masks[t])
                    actions[t] = policy.sample()
                    log_probs[t] = policy.log_prob(actions[t])
                    step = envs.step(actions[t].numpy())
                    rewards[t] = torch.from_numpy(step.rewards[:, 0])
                    dones[t] = torch.from_numpy(step.terminated)

            returns = values.clone()
            for t in reversed(range(ROLLOUT_STEPS)):
                future = torch.lerp(values[t + 1], returns[t + 1], GAE_LAMBDA)
                returns[t] = rewards[t] + (1 - dones[t]) * future
            advantages = signs * (returns - values)
            advantages /= advantages[:-1].std()

        for rows in torch.randperm(ENVS * ROLLOUT_STEPS).split(BATCH_SIZE):
            batch = rows // ENVS, rows % ENVS
            seen = observations[batch]
            policy = policy_for(seen, masks[batch])
            ratio = (policy.log_prob(actions[batch]) - log_probs[batch]).exp()
            clipped = ratio.clamp(1 - CLIP, 1 + CLIP)
            surrogate = torch.min(ratio * advantages[batch], clipped * advantages[batch])
            value_loss = (signs[batch] * critic(context_of(seen)) - returns[batch]).square()
            loss = value_loss - surrogate - ENTROPY_BONUS * policy.entropy()
            optimiser.zero_grad()
            loss.mean().backward()
            optimiser.step()
        schedule.step()
    print("After:", ludo_agents.evaluate(agent, "hard", rules=RULES, games=games, seed=10**6))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=6_000_000)
    parser.add_argument("--games", type=int, default=10_000, help="for each win rate")
    main(**vars(parser.parse_args()))
