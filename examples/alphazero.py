"""An AlphaZero-style learner: one search tree with chance nodes for each game, all in one batch.

Values are player 0's, from -1 to 1, since bonus rolls mean that the players do not alternate.
"""

import argparse

import numpy as np
import torch
from move_scorer import MoveScorer
from torch import Tensor, nn

import ludo_agents
from ludo_env import PositionBatch, Rules

RULES = Rules(players=2)
ENVS, ROLLOUT_STEPS, BATCH_SIZE = 512, 8, 256
SIMULATIONS, EXPLORATION, LAMBDA = 12, 0.1, 0.8
ACTIONS = 5  # The four pieces, and a pass, which piece -1 indexes.


def sign(positions: PositionBatch) -> np.ndarray:
    return 1 - 2 * positions.player


class Network(nn.Module):
    """A prior over the moves after a roll, and a value before one."""

    def __init__(self) -> None:
        super().__init__()
        self.policy = MoveScorer()
        self.critic = nn.Sequential(nn.LazyLinear(64), nn.ReLU(), nn.Linear(64, 1), nn.Tanh())

    def logits(self, positions: PositionBatch, dice: np.ndarray, legal: np.ndarray) -> Tensor:
        scores = nn.functional.pad(self.policy(positions.observe("tactical", dice)), (0, 1))
        return scores.masked_fill(~torch.tensor(legal), -1e9)

    def value(self, positions: PositionBatch) -> Tensor:
        movers = self.critic(torch.tensor(positions.observe("tactical")))[:, 0]
        result = torch.tensor(1 - 2 * positions.winner)
        return torch.where(result > 1, movers * torch.tensor(sign(positions)), result)


class Search:
    """A node is a position before a roll. It has an edge for each face and each action."""

    def __init__(self, network: Network) -> None:
        self.network, self.random = network, np.random.default_rng(0)

    @torch.no_grad()
    def run(self, roots: PositionBatch, dice: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each root's visits and total value, by action."""
        shape = (len(roots) * (SIMULATIONS + 1), 6, ACTIONS)
        self.nodes, self.first_faces = roots, self.random.integers(6, size=shape[0])
        self.children, self.visits = np.zeros((2, *shape), np.int32)
        self.totals = np.zeros(shape, np.float32)
        rows = np.arange(len(roots))
        for _ in range(SIMULATIONS):
            self.simulate(rows, dice)
        return self.visits[rows, dice - 1], self.totals[rows, dice - 1]

    def simulate(self, nodes: np.ndarray, dice: np.ndarray) -> np.ndarray:
        """Go down from each node until a leaf is added, and back its value up."""
        positions = self.nodes[nodes]
        after, rows, pieces = positions.afterstates(dice)
        moves = np.full((len(nodes), ACTIONS), -1)
        moves[rows, pieces] = np.arange(len(after))

        prior = self.network.logits(positions, dice, moves >= 0).softmax(1).numpy()
        visits, totals = self.visits[nodes, dice - 1], self.totals[nodes, dice - 1]
        means = np.where(visits, totals / visits.clip(1) * sign(positions)[:, None], 1)
        bonus = EXPLORATION * prior * np.sqrt(1 + visits.sum(1, keepdims=True)) / (1 + visits)
        actions = np.where(moves >= 0, means + bonus, -np.inf).argmax(1)
        edges, after = (nodes, dice - 1, actions), after[moves[np.arange(len(nodes)), actions]]

        children = self.children[edges]
        leaf = (children == 0) | (after.winner >= 0)
        self.children[edges] = np.where(leaf, len(self.nodes) + leaf.cumsum() - 1, children)
        self.nodes = PositionBatch.of([self.nodes, after[leaf]])
        values = np.empty(len(nodes))
        values[leaf] = self.network.value(after[leaf]).numpy()
        if not leaf.all():
            # Chance: sister moves take the faces in the same order, so luck cancels between them.
            rolls = (self.first_faces[nodes] + self.visits[edges]) % 6 + 1
            values[~leaf] = self.simulate(children[~leaf], rolls[~leaf])
        self.visits[edges] += 1
        self.totals[edges] += values
        return values

    def choose_many(self, positions: PositionBatch, dice: np.ndarray) -> np.ndarray:
        return self.run(positions, dice)[0].argmax(1)


def staggered(positions: PositionBatch, random: np.random.Generator) -> PositionBatch:
    """Games at every stage of random play, so that some end, and teach, from the first update."""
    stages = []
    for _ in range(160):
        after, rows, _ = positions.afterstates(random.integers(1, 7, len(positions)))
        counts = np.bincount(rows)
        positions = after[counts.cumsum() - 1 - random.integers(counts)]
        stages.append(positions[positions.winner < 0])
    seen = PositionBatch.of(stages)
    return seen[random.integers(len(seen), size=len(positions))]


def main(steps: int, games: int) -> None:
    torch.manual_seed(0)
    random, network = np.random.default_rng(1), Network()
    search = Search(network)
    print("Before:", ludo_agents.evaluate(search, "hard", rules=RULES, games=games, seed=10**6))
    optimiser = torch.optim.Adam(network.parameters(), lr=5e-3)
    updates = steps // (ENVS * ROLLOUT_STEPS)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, updates)
    starts = PositionBatch.start(RULES, ENVS, seed=0)
    positions = staggered(starts, random)

    for _ in range(updates):
        rollout = []
        for _ in range(ROLLOUT_STEPS):
            dice = random.integers(1, 7, ENVS)
            visits, totals = search.run(positions, dice)
            actions = (visits / random.exponential(size=visits.shape)).argmax(1)  # By visits.
            after = positions.play(dice, np.where(actions == ACTIONS - 1, -1, actions))
            ended = after.winner >= 0
            rollout.append((positions, dice, visits, totals.sum(1) / SIMULATIONS, ended))
            positions = PositionBatch.of([after, starts])[np.arange(ENVS) + ENVS * ended]
        seen, *columns = zip(*rollout, strict=True)
        dice, visits, targets, ended = map(np.stack, columns)
        for t in reversed(range(ROLLOUT_STEPS - 1)):  # Blend in what later searches found.
            targets[t] += LAMBDA * (targets[t + 1] - targets[t]) * ~ended[t]
        seen, dice, visits = PositionBatch.of(seen), dice.ravel(), visits.reshape(-1, ACTIONS)

        for rows in random.permutation(len(seen)).reshape(-1, BATCH_SIZE):
            logits = network.logits(seen[rows], dice[rows], visits[rows] > 0)
            errors = network.value(seen[rows]) - torch.tensor(targets.ravel()[rows])
            policy_loss = nn.functional.cross_entropy(
                logits, torch.tensor(visits[rows] / SIMULATIONS)
            )
            optimiser.zero_grad()
            (policy_loss + errors.square().mean()).backward()
            optimiser.step()
        schedule.step()
    print("After:", ludo_agents.evaluate(search, "hard", rules=RULES, games=games, seed=10**6))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300_000, help="rolls of self-play")
    parser.add_argument("--games", type=int, default=1000, help="for each win rate")
    main(**vars(parser.parse_args()))
