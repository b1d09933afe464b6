"""Record the champion's games as a Minari data set, masks included, and learn to imitate them."""

import argparse

import gymnasium
import minari
import numpy as np
import torch
from move_scorer import MoveScorer

import ludo_agents

RULES = {"players": 2}  # Minari stores an environment's options as JSON.
BATCH_SIZE, UPDATES = 256, 2000


def record(name: str, episodes: int) -> None:
    champion = ludo_agents.load("champion-v3")
    ludo = gymnasium.make("ludo_env:Ludo-v0", rules=RULES, opponents="hard")
    env = minari.DataCollector(ludo, record_infos=True)
    for seed in range(episodes):
        env.reset(seed=seed)
        terminated = False
        while not terminated:
            terminated = env.step(champion.choose(ludo.unwrapped.position, ludo.unwrapped.die))[2]
    env.create_dataset(name, algorithm_name="champion", description="The champion against Hard")
    env.close()


def main(episodes: int, games: int) -> None:
    name = f"ludo/champion-{episodes}-games-v0"
    if name not in minari.list_local_datasets():
        record(name, episodes)
    dataset = minari.load_dataset(name)
    steps = [(e.observations[:-1], e.infos["action_mask"][:-1], e.actions) for e in dataset]
    seen, legal, actions = (torch.tensor(np.concatenate(c)) for c in zip(*steps, strict=True))
    print(f"{name} holds {len(actions):,} decisions")

    torch.manual_seed(0)
    network = MoveScorer()
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-2)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, UPDATES)
    clone = ludo_agents.from_policy(network)
    print("Before:", ludo_agents.evaluate(clone, "hard", rules=RULES, games=games, seed=10**6))
    for rows in torch.randint(len(actions), (UPDATES, BATCH_SIZE)):
        logits = network(seen[rows]).masked_fill(legal[rows] == 0, -torch.inf)
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits, actions[rows]).backward()
        optimiser.step()
        schedule.step()
    print("After:", ludo_agents.evaluate(clone, "hard", rules=RULES, games=games, seed=10**6))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=500, help="games to record")
    parser.add_argument("--games", type=int, default=10_000, help="for each win rate")
    main(**vars(parser.parse_args()))
