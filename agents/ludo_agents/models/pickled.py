"""Models that Stable-Baselines3 itself saved. Loading one runs whatever code the file holds."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from ludo_agents.models.policy import ObservingAgent
from ludo_env.core.board import PIECES
from ludo_env.errors import LudoError, brief, located, require
from ludo_env.observations.encoder import OBSERVATIONS, Encoder
from ludo_env.rules import Rules


class PickledAgent(ObservingAgent):
    """Plays the policy's best legal piece, whether or not it was trained with masks."""

    def __init__(self, name: str, policy: Any, encoder: Encoder) -> None:
        # The file tells only whether it saw two colours or more, and teams.
        super().__init__(name, encoder.name, encoder.rules)
        self._policy = policy

    def scores(self, observations: np.ndarray) -> np.ndarray:
        with require("torch", "train").no_grad():
            tensor, _ = self._policy.obs_to_tensor(observations)
            if hasattr(self._policy, "q_net"):
                return self._policy.q_net(tensor).numpy()
            return self._policy.get_distribution(tensor).distribution.logits.numpy()


def load_pickled(path: Path, name: str) -> PickledAgent:
    """The agent in a `.zip` from MaskablePPO, PPO, A2C or DQN."""
    require("sb3_contrib", "train")
    saved = require("stable_baselines3.common.save_util", "train")
    with located(path), _generators_kept():
        try:
            data, parameters, _ = saved.load_from_zip_file(path, device="cpu")
            policy = data["policy_class"](
                data["observation_space"],
                data["action_space"],
                lambda _: 0.0,  # The learning rate.
                **data["policy_kwargs"],
            )
            policy.load_state_dict(parameters["policy"])
        except Exception as error:
            raise LudoError(
                f"not a Stable-Baselines3 model that loads ({type(error).__name__}: {error})"
            ) from error
        if policy.action_space != Discrete(PIECES):
            raise LudoError(f"its actions are {brief(policy.action_space)}, not Ludo's four pieces")
        if hasattr(policy, "lstm_actor") or not (
            hasattr(policy, "get_distribution") or hasattr(policy, "q_net")
        ):
            raise LudoError(
                f"a {type(policy).__name__} cannot be played: use MaskablePPO, PPO, A2C or DQN, "
                "or wrap it in an agent with choose(position, die)"
            )
        policy.set_training_mode(False)
        encoder = encoder_for_space(policy.observation_space)
        if _was_normalised(data, encoder):
            raise LudoError(
                "it was trained on normalised observations, as VecNormalize makes them, and would "
                "play badly on raw ones. Wrap it with its statistics: ludo_agents.from_policy("
                "lambda seen: model.policy.get_distribution(model.policy.obs_to_tensor("
                "normaliser.normalize_obs(seen))[0]).distribution.logits)"
            )
        return PickledAgent(name, policy, encoder)


def _was_normalised(data: dict[str, Any], encoder: Encoder) -> bool:
    """The file keeps the last observations that the model saw, and ours are never below zero."""
    seen, space = data.get("_last_obs"), encoder.space()
    return seen is not None and bool(((seen < space.low) | (seen > space.high)).any())


def encoder_for_space(space: Any) -> Encoder:
    for rules in (Rules(players=4), Rules(players=2), Rules(teams=True)):
        for observation in OBSERVATIONS:
            encoder = Encoder(observation, rules)
            if encoder.shape == space.shape:
                return encoder
    raise LudoError(f"its observations have the shape {space.shape}, which is none of Ludo's")


@contextmanager
def _generators_kept() -> Iterator[None]:
    """Building a network draws from the global generators, which are the caller's."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with require("torch", "train").random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
