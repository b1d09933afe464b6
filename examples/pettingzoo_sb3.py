"""Stock MaskablePPO on the PettingZoo environment, with a trajectory for each seat.

One policy plays both seats of some games, and one seat against Hard in the others.
"""

import argparse
from typing import Any

import numpy as np
from pettingzoo import ParallelEnv
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecEnv

import ludo_agents
import ludo_env

RULES = {"players": 2}
SELF_PLAY_GAMES, GAMES_AGAINST_HARD = 16, 224


class SeatsVecEnv(VecEnv):
    """Shows Stable-Baselines3 each seat of each game as an environment of its own.

    If a game's seats were joined into one trajectory, the loser would never receive its loss.
    """

    def __init__(self, games: list[ParallelEnv]) -> None:
        self.games = games
        self.seats = [
            (row, agent) for row, game in enumerate(games) for agent in game.possible_agents
        ]
        agent = games[0].possible_agents[0]
        observation_space = games[0].observation_space(agent)["observation"]
        super().__init__(len(self.seats), observation_space, games[0].action_space(agent))

    def reset(self) -> np.ndarray:
        seeds = self._seeds[: len(self.games)]
        self.latest = [game.reset(seed)[0] for game, seed in zip(self.games, seeds, strict=True)]
        self._reset_seeds()
        return self.stacked("observation")

    def step_async(self, actions: np.ndarray) -> None:
        self.actions: list[dict[str, int]] = [{} for _ in self.games]
        for (row, agent), action in zip(self.seats, actions.tolist(), strict=True):
            self.actions[row][agent] = action

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        rewards, dones = [], []
        for row, game in enumerate(self.games):
            self.latest[row], reward, terminated, _, _ = game.step(self.actions[row])
            rewards += reward.values()
            dones += terminated.values()
            if not game.agents:
                self.latest[row], _ = game.reset()
        infos: list[dict[str, Any]] = [{} for _ in self.seats]
        return self.stacked("observation"), np.array(rewards), np.array(dones), infos

    def stacked(self, key: str) -> np.ndarray:
        return np.array([self.latest[row][agent][key] for row, agent in self.seats])

    def action_masks(self) -> np.ndarray:
        masks = self.stacked("action_mask").astype(bool)
        # A seat that waits for its turn gets a single action, so its policy has no gradient.
        masks[~masks.any(axis=1), 0] = True
        return masks

    # The rest is what Stable-Baselines3 asks of every VecEnv.

    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> Any:
        return getattr(self, method_name)()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.games[row], attr_name) for row, _ in self.seats]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        for game in self.games:
            setattr(game, attr_name, value)

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        for game in self.games:
            game.close()


def main(steps: int, games: int, out: str) -> None:
    envs = [ludo_env.parallel_env(RULES) for _ in range(SELF_PLAY_GAMES)]
    for number in range(GAMES_AGAINST_HARD):
        envs.append(ludo_env.parallel_env(RULES, opponents="hard", seats=[number % 2]))
    model = MaskablePPO(
        "MlpPolicy",
        SeatsVecEnv(envs),
        n_steps=32,
        batch_size=2048,
        n_epochs=2,
        learning_rate=lambda remaining: 3e-3 * max(remaining, 0),
        gamma=1.0,
        gae_lambda=0.8,
        seed=0,
        device="cpu",
    )
    model.learn(steps)
    model.save(out)
    agent = ludo_agents.load(out, allow_pickle=True)
    print(ludo_agents.evaluate(agent, "hard", rules=RULES, games=games, seed=10**6))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2_000_000)
    parser.add_argument("--games", type=int, default=10_000, help="for the test against Hard")
    parser.add_argument("--out", default="pettingzoo_sb3.zip")
    main(**vars(parser.parse_args()))
