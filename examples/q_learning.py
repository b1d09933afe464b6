"""Tabular Q-learning against three random players: python q_learning.py --rules classic"""

import argparse

import gymnasium
import numpy as np

import ludo_agents
from ludo_env import PositionBatch

GAMES, KINDS, DISCOUNT = 512, 10, 0.5  # The games run side by side, and share one table.


class Agent:
    """Ludo is too big for a table, so an action is a kind of move, and a state those on offer."""

    def __init__(self) -> None:
        self.table = np.zeros((2**KINDS, KINDS))

    def evaluate(self, positions: PositionBatch, dice: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each game's state, and for each piece its kind of move and the table's value of that."""
        move = positions.moves(dice)
        risk, safe = move.danger_after - move.danger_before, move.reaches_safety | move.forms_block
        tests = [move.repelled, move.captures, move.enters, move.start > 50, move.reaches_column]
        kinds = np.select([*tests, risk < 0, move.jumps, risk > 0, safe], range(1, KINDS))
        states = np.bitwise_or.reduce(move.legal << kinds, axis=1)  # A bit for each kind.
        values = self.table[states[:, None], kinds] + 1e-9 * move.end  # Ties go to the foremost.
        return states, kinds, np.where(move.legal, values, -np.inf)

    def choose_many(self, positions: PositionBatch, dice: np.ndarray) -> np.ndarray:
        return self.evaluate(positions, dice)[2].argmax(axis=1)


def main(rules: str, steps: int, games: int) -> None:
    # The shaped reward pays for each gain on the rivals, so learning need not wait for a win.
    options = {"rules": rules, "opponents": "random", "reward": "shaped"}
    envs = gymnasium.make_vec("ludo_env:Ludo-v0", GAMES, autoreset_mode="SameStep", **options)
    envs.reset(seed=0)
    agent, rng, visits = Agent(), np.random.default_rng(0), np.zeros((2**KINDS, KINDS))
    print("Before:", ludo_agents.evaluate(agent, "random", rules=rules, games=games, seed=1))
    states, kinds, values = agent.evaluate(envs.positions, envs.dice)
    for exploration in np.linspace(1, 0, steps // GAMES):
        explores = rng.random((GAMES, 1)) < exploration  # Noise then outweighs the values.
        pieces = (values + explores * 100 * rng.random((GAMES, 4))).argmax(axis=1)
        entry = states, kinds[np.arange(GAMES), pieces]
        _, rewards, ended, _, _ = envs.step(pieces)
        states, kinds, values = agent.evaluate(envs.positions, envs.dice)
        targets = ~ended * (rewards + DISCOUNT * values.max(axis=1))  # An ending would swamp it.
        np.add.at(visits, entry, 1)
        np.add.at(agent.table, entry, (targets - agent.table[entry]) / visits[entry])
    print("After:", ludo_agents.evaluate(agent, "random", rules=rules, games=games, seed=1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rules", default="danish")
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--games", type=int, default=4000, help="for each test")
    main(**vars(parser.parse_args()))
