"""An AlphaZero-style learner: one search tree with chance nodes for each game, all in one batch.

A few sampled dice would drown the small differences between moves. So a node is worth the mean,
over all six faces, of its best move, and the policy learns from the moves' values, not from visits.
Values are player 0's, from -1 to 1, since bonus rolls mean that the players do not alternate.
"""

import argparse

import numpy as np
import torch
from torch import Tensor, nn

import ludo_agents
import ludo_env
from ludo_env import PositionBatch

RULES = ludo_env.Rules(players=2)
LAYOUT = ludo_env.observation_layout("tactical", RULES)
MOVES = LAYOUT.fields["moves"]
ENVS, ROLLOUT_STEPS, BATCH_SIZE, EPOCHS = 192, 16, 256, 3
EXPLORATION, TEMPERATURE, LAMBDA = 0.1, 0.02, 0.9
SIMULATIONS_IN_TRAINING, SIMULATIONS_IN_PLAY = 1, 4
FACES = 6
ACTIONS = 5  # The four pieces, and a pass, which piece -1 indexes.


def sign(positions: PositionBatch) -> np.ndarray:
    return 1 - 2 * positions.player


class Network(nn.Module):
    """A prior over the moves after a roll, and a value before one."""

    def __init__(self, sample: PositionBatch) -> None:
        super().__init__()
        context = torch.tensor(sample.observe("tactical")[:, : MOVES.start])
        # Whitening makes the critic's inputs uncorrelated, so that Adam learns sooner.
        self.mean = context.mean(dim=0)
        variances, axes = torch.linalg.eigh(context.T.cov())
        self.whitening = axes / (variances + 0.002).sqrt()
        self.scorer = nn.Sequential(nn.Linear(LAYOUT.move_size, 32), nn.ReLU(), nn.Linear(32, 1))
        self.critic = nn.Sequential(
            nn.Linear(MOVES.start, 64), nn.SiLU(), nn.Linear(64, 32), nn.SiLU(), nn.Linear(32, 1)
        )

    def logits(self, positions: PositionBatch, dice: np.ndarray, legal: np.ndarray) -> Tensor:
        """The observation has a block for each move, and one small network scores them all."""
        moves = torch.tensor(positions.observe("tactical", dice)[:, MOVES]).unflatten(1, (4, -1))
        with_pass = nn.functional.pad(self.scorer(moves)[:, :, 0], (0, 1))
        return with_pass.masked_fill(~torch.tensor(legal), -1e8)

    def value(self, positions: PositionBatch) -> Tensor:
        context = torch.from_numpy(positions.observe("tactical")[:, : MOVES.start])
        for_mover = self.critic((context - self.mean) @ self.whitening)[:, 0].tanh()
        estimate = for_mover * torch.tensor(sign(positions))
        winner = torch.tensor(positions.winner)
        return torch.where(winner < 0, estimate, 1 - 2 * winner)


class Search:
    """A node is a position before a roll. It has an edge for each face and each action."""

    def __init__(self, network: Network, simulations: int) -> None:
        self.network = network
        self.simulations = simulations
        self.random = np.random.default_rng(0)

    @torch.no_grad()
    def run(self, roots: PositionBatch, dice: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each root's value before the roll, and the mover's value of each action after it."""
        shape = (len(roots) * (self.simulations + 1), FACES, ACTIONS)
        self.q = np.full(shape, -np.inf, np.float32)  # For the mover. An illegal move keeps -inf.
        self.children, self.visits = np.zeros((2, *shape), np.int32)
        self.nodes = roots[:0]
        nodes = self.expand(roots)
        for _ in range(self.simulations):
            self.simulate(nodes, dice)
        return self.value_of(nodes), self.q[nodes, dice - 1]

    def value_of(self, nodes: np.ndarray) -> np.ndarray:
        return self.q[nodes].max(axis=2).mean(axis=1) * sign(self.nodes[nodes])

    def expand(self, positions: PositionBatch) -> np.ndarray:
        """Add these nodes, with the network's value for every move of every face."""
        nodes = len(self.nodes) + np.arange(len(positions))
        self.nodes = PositionBatch.of([self.nodes, positions])
        parents, faces = np.divmod(np.arange(len(positions) * FACES), FACES)
        after, rolls, pieces = positions[parents].afterstates(faces + 1)
        values = self.network.value(after).numpy() * sign(positions)[parents[rolls]]
        self.q[nodes[parents[rolls]], faces[rolls], pieces] = values
        return nodes

    def simulate(self, nodes: np.ndarray, dice: np.ndarray) -> None:
        """Go down from each node by PUCT until a leaf is added, and back its value up."""
        positions = self.nodes[nodes]
        q = self.q[nodes, dice - 1]
        visits = self.visits[nodes, dice - 1]
        prior = self.network.logits(positions, dice, np.isfinite(q)).softmax(dim=1).numpy()
        bonus = EXPLORATION * prior * np.sqrt(1 + visits.sum(axis=1, keepdims=True)) / (1 + visits)
        actions = (q + bonus).argmax(axis=1)
        edges = nodes, dice - 1, actions

        children = self.children[edges]
        is_leaf = children == 0
        if not is_leaf.all():
            inner = children[~is_leaf]
            self.simulate(inner, self.random.integers(1, FACES + 1, len(inner)))
        if is_leaf.any():
            children[is_leaf] = self.expand(play(positions, dice, actions)[is_leaf])
        self.children[edges] = children
        self.visits[edges] += 1
        self.q[edges] = self.value_of(children) * sign(positions)

    def choose_many(self, positions: PositionBatch, dice: np.ndarray) -> np.ndarray:
        return self.run(positions, dice)[1].argmax(axis=1)


def play(positions: PositionBatch, dice: np.ndarray, actions: np.ndarray) -> PositionBatch:
    return positions.play(dice, np.where(actions == ACTIONS - 1, -1, actions))


def random_play(positions: PositionBatch, random: np.random.Generator) -> PositionBatch:
    """The positions that random moves reach from these, at all stages of the game."""
    stages = []
    for _ in range(300):
        after, rows, _ = positions.afterstates(random.integers(1, FACES + 1, len(positions)))
        counts = np.bincount(rows)
        positions = after[counts.cumsum() - 1 - random.integers(counts)]
        stages.append(positions[positions.winner < 0])
    return PositionBatch.of(stages)


def main(steps: int, games: int) -> None:
    torch.manual_seed(0)
    random = np.random.default_rng(1)
    starts = PositionBatch.start(RULES, ENVS, seed=0)
    sample = random_play(starts, random)
    network = Network(sample)
    positions = sample[random.integers(len(sample), size=ENVS)]  # So that some games end soon.
    search = Search(network, SIMULATIONS_IN_TRAINING)
    agent = Search(network, SIMULATIONS_IN_PLAY)
    print("Before:", ludo_agents.evaluate(agent, "hard", rules=RULES, games=games, seed=10**6))
    optimiser = torch.optim.Adam(network.parameters(), lr=5e-3)
    updates = steps // (ENVS * ROLLOUT_STEPS)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, updates)

    for _ in range(updates):
        rollout = []
        for _ in range(ROLLOUT_STEPS):
            dice = random.integers(1, FACES + 1, ENVS)
            expected, q = search.run(positions, dice)
            reached = q.max(axis=1) * sign(positions)
            after = play(positions, dice, q.argmax(axis=1))  # The dice explore well enough.
            ended = after.winner >= 0
            rollout.append((positions, dice, q, expected, reached, ended))
            positions = PositionBatch.of([after, starts])[np.arange(ENVS) + ENVS * ended]
        visited, *columns = zip(*rollout, strict=True)
        dice, q, targets, reached, ended = map(np.stack, columns)
        # Add what later searches found beyond what was expected. The luck of the roll is left out.
        for t in reversed(range(ROLLOUT_STEPS - 1)):
            targets[t] += LAMBDA * np.where(ended[t], 0, targets[t + 1] - reached[t])
        seen = PositionBatch.of(visited)
        q = q.reshape(-1, ACTIONS)

        for rows in random.integers(len(seen), size=(EPOCHS * len(seen) // BATCH_SIZE, BATCH_SIZE)):
            logits = network.logits(seen[rows], dice.ravel()[rows], np.isfinite(q[rows]))
            improved_policy = torch.tensor(q[rows] / TEMPERATURE).softmax(dim=1)
            policy_loss = nn.functional.cross_entropy(logits, improved_policy)
            errors = network.value(seen[rows]) - torch.tensor(targets.ravel()[rows])
            optimiser.zero_grad()
            (policy_loss + errors.square().mean()).backward()
            optimiser.step()
        schedule.step()
    print("After:", ludo_agents.evaluate(agent, "hard", rules=RULES, games=games, seed=10**6))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=800_000, help="rolls of self-play")
    parser.add_argument("--games", type=int, default=2000, help="for each win rate")
    main(**vars(parser.parse_args()))
