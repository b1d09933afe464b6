"""A genetic algorithm against three random players: python genetic.py --rules classic"""

import argparse

import numpy as np

import ludo_agents
from ludo_env import Move, PositionBatch

POPULATION, PARENTS, DEALS, MUTATION = 40, 10, 200, 0.3


class Agent:
    """Its genes are a weight for each feature of a move. It plays the move that scores highest."""

    def __init__(self, genes: np.ndarray) -> None:
        self.genes = genes

    def choose_many(self, positions: PositionBatch, dice: np.ndarray) -> np.ndarray:
        moves = positions.moves(dice)
        return np.where(moves.legal, moves.features @ self.genes, -np.inf).argmax(axis=1)


def main(rules: str, generations: int, games: int) -> None:
    rng = np.random.default_rng(0)
    population = rng.normal(size=(POPULATION, len(Move.FEATURES)))
    test = {"rules": rules, "games": games, "seed": 10**6}  # No generation plays these games.
    print("Before:", ludo_agents.evaluate(Agent(population[0]), "random", **test))
    for generation in range(generations):
        # All play the same dice, so that they differ by skill more than by luck.
        agents = [Agent(genes) for genes in population]
        fitness = ludo_agents.win_rates(agents, "random", rules=rules, games=DEALS, seed=generation)
        print(f"Generation {generation + 1} wins {fitness.mean():.0%} on average")
        parents = population[fitness.argsort()[-PARENTS:]]
        # A child takes each gene from its mother or its father, and changes it a little.
        mothers, fathers = rng.choice(parents, size=(2, POPULATION))
        population = np.where(rng.random(mothers.shape) < 0.5, mothers, fathers)
        population += rng.normal(scale=MUTATION, size=population.shape)
    best = population.mean(axis=0)  # The fittest one of all is partly just the luckiest.
    for feature, weight in zip(Move.FEATURES, best, strict=True):
        print(f"{feature:>16} {weight:+.2f}")
    print("After:", ludo_agents.evaluate(Agent(best), "random", **test))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rules", default="danish")
    parser.add_argument("--generations", type=int, default=15)
    parser.add_argument("--games", type=int, default=4000, help="for each test")
    main(**vars(parser.parse_args()))
