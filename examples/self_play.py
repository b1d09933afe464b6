"""PPO by self-play in plain torch: one network in both seats, on an observation of its own."""

import argparse

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

import ludo_agents
import ludo_env

RULES = ludo_env.Rules(players=2)
ENVS, ROLLOUT_STEPS, BATCH_SIZE, LAMBDA, CLIP = 512, 32, 1024, 0.85, 0.2
LAST_ON_TRACK, HOME, TRACK = 50, 56, 52


def observe(positions: ludo_env.PositionBatch, dice: np.ndarray, player: np.ndarray) -> np.ndarray:
    """(N, 4, features): where each piece stands and would land, and the rival's means."""
    rows = np.arange(len(positions))
    own, rivals = positions.pieces[rows, player], positions.pieces[rows, 1 - player]
    moves = positions.moves(dice.clip(1))  # The die is 0 once a game is over.
    landing = np.where(moves.legal, moves.end, own)
    others = np.where(np.eye(4, dtype=bool), -2, own[:, None, :])  # Each piece's three mates.
    now, then = describe(own, others, rivals), describe(landing, others, rivals)
    theirs = describe(rivals, np.where(np.eye(4, dtype=bool), -2, rivals[:, None, :]), own)
    of_the_rival = [np.repeat(each.mean(axis=1, keepdims=True), 4, axis=1) for each in theirs]
    return np.stack([*now, *then, *of_the_rival], axis=-1, dtype=np.float32)


def describe(pieces: np.ndarray, mates: np.ndarray, rivals: np.ndarray) -> list[np.ndarray]:
    on_track = (pieces >= 0) & (pieces <= LAST_ON_TRACK)
    paired = on_track & (pieces[:, :, None] == mates).any(axis=2)
    exposed = on_track & ~paired & (pieces % 13 != 0) & (pieces % 13 != 8)
    rivals = rivals[:, None, :]
    may_meet = on_track[:, :, None] & (rivals >= 0) & (rivals <= LAST_ON_TRACK)
    lead = np.where(may_meet, (pieces[:, :, None] - rivals + TRACK // 2) % TRACK, TRACK)
    near, far = (((lead > 0) & (lead <= reach)).sum(axis=2) for reach in (6, 18))
    victim, worth = exposed * ((lead == 0) * (rivals + 12)).max(axis=2), (pieces + 1) / HOME
    danger = [exposed * near * worth, exposed * far * worth, paired * far / 2]
    return [worth, pieces < 0, pieces > LAST_ON_TRACK, exposed, paired, victim / 20, *danger]


def layers(inputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU())


class Network(nn.Module):
    """One stack of layers gives each piece's logit. Another, summed over them, gives the value."""

    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        self.std, self.mean = torch.std_mean(sample.flatten(0, 1), dim=0)
        self.actor = nn.Sequential(layers(len(self.mean)), nn.Linear(32, 1))
        self.pieces = nn.Sequential(nn.Linear(len(self.mean), 32), nn.ReLU())
        self.critic = nn.Sequential(layers(32), nn.Linear(32, 1))

    def forward(self, seen: Tensor) -> tuple[Tensor, Tensor]:
        seen = (seen - self.mean) / (self.std + 0.05)
        return self.actor(seen)[..., 0], self.critic(self.pieces(seen).mean(-2))[..., 0]

    def decide(self, seen: Tensor, legal: Tensor) -> tuple[Categorical, Tensor]:
        logits, value = self(seen)
        return Categorical(logits=logits.masked_fill(~legal, -torch.inf)), value

    @torch.no_grad()
    def scores(self, seen: np.ndarray) -> np.ndarray:
        return self(torch.tensor(seen))[0].numpy()


def main(steps: int, games: int) -> None:
    torch.manual_seed(0)
    envs = ludo_env.self_play_env(ENVS, rules=RULES, observation=observe)
    step = envs.reset(seed=0)
    for _ in range(150):  # Into the middle of the games, for a sample to scale the inputs by.
        step = envs.step((step.action_mask * np.random.default_rng(0).random((ENVS, 4))).argmax(1))
    network = Network(torch.tensor(step.observation))
    optimiser = torch.optim.Adam(network.parameters(), lr=5e-3)
    updates = steps // (ENVS * ROLLOUT_STEPS)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, updates)
    agent = ludo_agents.from_policy(network.scores, observation=observe)
    print("Before:", ludo_agents.evaluate(agent, "hard", rules=RULES, games=games, seed=10**6))

    for _ in range(updates):
        with torch.no_grad():
            rollout = []
            for _ in range(ROLLOUT_STEPS + 1):
                seen, legal = torch.tensor(step.observation), torch.tensor(step.action_mask).bool()
                sign = torch.tensor(1 - 2 * step.player)
                choices, value = network.decide(seen, legal)
                actions = choices.sample()
                step = envs.step(actions.numpy())
                outcome = torch.tensor(step.rewards[:, 0]).float(), torch.tensor(step.terminated)
                rollout.append(
                    (seen, legal, actions, choices.log_prob(actions), value, sign, *outcome)
                )
            *columns, values, signs, rewards, ended = map(torch.stack, zip(*rollout, strict=True))
            # Bonus rolls mean that seats do not alternate. So returns are worked out for player 0,
            # and each is then turned to the side of whoever moved.
            returns = values * signs
            for t in reversed(range(ROLLOUT_STEPS)):
                later = torch.lerp(values[t + 1] * signs[t + 1], returns[t + 1], LAMBDA)
                returns[t] = rewards[t] + later * ~ended[t]
            columns += [returns * signs, returns * signs - values]

        for rows in torch.randperm(ENVS * ROLLOUT_STEPS).split(BATCH_SIZE):
            seen, legal, actions, old, returns, gains = (c.flatten(0, 1)[rows] for c in columns)
            choices, value = network.decide(seen, legal)
            gains = (gains - gains.mean()) / (gains.std() + 1e-8)
            ratio = (choices.log_prob(actions) - old).exp()
            objective = torch.min(ratio * gains, ratio.clamp(1 - CLIP, 1 + CLIP) * gains)
            loss = 0.5 * (value - returns).square() - objective - 0.01 * choices.entropy()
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
