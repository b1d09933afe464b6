"""How the training examples score what they learned."""

from collections.abc import Callable

import gymnasium
import numpy as np
import torch

from ludo_env import Rules

GAMES = 2000


def report(label: str, network: Callable[[torch.Tensor], torch.Tensor], rules: Rules) -> None:
    """Play the legal piece with the highest output against `random`, and print the win rate.

    Only each environment's first game counts: the first games to end would be the short ones.
    """
    envs = gymnasium.make_vec("ludo_env:Ludo-v0", GAMES, rules=rules, opponents="random")
    observations, info = envs.reset(seed=10**9)
    places = np.zeros(GAMES, dtype=int)
    while not places.all():
        with torch.no_grad():
            scores = network(torch.as_tensor(observations)).numpy()
        actions = np.where(info["action_mask"], scores, -np.inf).argmax(axis=1)
        observations, _, _, _, info = envs.step(actions)
        places = np.where(places, places, info.get("place", 0))
    rate = np.mean(places == 1)
    margin = 1.96 * np.sqrt(rate * (1 - rate) / GAMES)
    print(f"{label}: won {rate:.1%} +- {margin:.1%} of {GAMES} games against random")
