"""Models that Stable-Baselines3 itself saved. Loading one runs whatever code the file holds."""

import itertools
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, Space

from ludo_agents.models.policy import ScoringAgent, TrainedPolicy
from ludo_env.core.board import PIECES
from ludo_env.errors import LudoError, brief, located, require
from ludo_env.observations.encoder import OBSERVATIONS, Encoder
from ludo_env.position import Position
from ludo_env.rules import Rules, checked_rules

# A policy keeps its action distribution in one object, which every question overwrites.
_one_question_at_a_time = threading.Lock()


class PickledAgent(TrainedPolicy):
    """Plays the policy's best legal piece, whether or not it was trained with masks."""

    def __init__(self, name: str, policy: Any, encoder: Encoder) -> None:
        super().__init__(name, encoder.name, encoder.rules)
        self.policy = policy

    def scores(self, observations: np.ndarray) -> np.ndarray:
        with _one_question_at_a_time, require("torch", "train").no_grad():
            tensor, _ = self.policy.obs_to_tensor(observations)
            if hasattr(self.policy, "q_net"):
                return self.policy.q_net(tensor).numpy()
            return self.policy.get_distribution(tensor).distribution.logits.numpy()

    def move_chances(self, position: Position, die: int) -> dict[int, float]:
        """The policy's probabilities over the legal pieces. DQN's is greedy, and so is certain."""
        if not hasattr(self.policy, "q_net"):
            return super().move_chances(position, die)
        chosen = self.choose(position, die)
        return {piece: float(piece == chosen) for piece in position.legal_moves(die)}


class RecurrentAgent:
    """A RecurrentPPO policy, with an LSTM state for each seat that it plays in the current game."""

    def __init__(self, name: str, policy: Any, encoder: Encoder) -> None:
        self.name = name
        self.rules = encoder.rules
        self._policy = policy
        self._states: dict[int, Any] = {}
        self._observer = ScoringAgent(name, self._step, encoder.name, encoder.rules)
        self._mover = 0

    def new_game(self, position: Position, player: int) -> None:
        self._states.pop(player, None)

    def choose(self, position: Position, die: int) -> int:
        legal = position.legal_moves(die)
        # An environment makes a forced move without asking, so training never showed it one.
        if len({position.pieces[position.to_move][piece] for piece in legal}) == 1:
            return legal[0]
        self._mover = position.player
        return self._observer.choose(position, die)

    def _step(self, observation: np.ndarray) -> Any:
        """The logits for one observation, which also moves the mover's state on."""
        torch = require("torch", "train")
        zeros = torch.zeros(self._policy.lstm_hidden_state_shape)
        state = self._states.get(self._mover, (zeros, zeros))
        with _one_question_at_a_time, torch.no_grad():
            tensor, _ = self._policy.obs_to_tensor(observation)
            distribution, state = self._policy.get_distribution(tensor, state, torch.zeros(1))
            self._states[self._mover] = state
            return distribution.distribution.logits


def load_pickled(path: Path, name: str) -> PickledAgent | RecurrentAgent:
    """The agent in a `.zip` from MaskablePPO, PPO, RecurrentPPO, A2C or DQN."""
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
        if not (hasattr(policy, "get_distribution") or hasattr(policy, "q_net")):
            raise LudoError(
                f"a {type(policy).__name__} cannot be played: use MaskablePPO, PPO, A2C or DQN, "
                "or wrap it in an agent with choose(position, die)"
            )
        policy.set_training_mode(False)
        encoder = encoder_for_space(policy.observation_space)
        if not _saw_raw_observations(data, encoder.space()):
            raise LudoError(
                "it was trained on observations that VecNormalize or another wrapper had changed, "
                "and would play badly on raw ones. Change them for it: ludo_agents.from_policy("
                "lambda seen: model.policy.get_distribution(model.policy.obs_to_tensor("
                "normaliser.normalize_obs(seen))[0]).distribution.logits)"
            )
        if hasattr(policy, "lstm_actor"):
            return RecurrentAgent(name, policy, encoder)
        return PickledAgent(name, policy, encoder)


def _saw_raw_observations(data: dict[str, Any], built_in: Box) -> bool:
    """VecNormalize leaves the space as it is, but the file keeps the last observations seen."""
    space = data["observation_space"]
    seen = data.get("_last_obs")
    if not (np.array_equal(space.low, built_in.low) and np.array_equal(space.high, built_in.high)):
        return False
    if seen is None:  # Loading drops them, and keeps the copy that only VecNormalize makes.
        return data.get("_last_original_obs") is None
    return bool(((seen >= built_in.low) & (seen <= built_in.high)).all())


def encoder_for_space(space: Space[Any]) -> Encoder:
    """The environments note the observation and the rules on their spaces.

    A space without that note tells only whether there are two colours or more, and teams.
    """
    if note := getattr(space, "ludo", None):
        candidates = [(note["observation"], checked_rules(note["rules"]))]
    else:
        sizes = Rules(players=4), Rules(players=2), Rules(teams=True)
        candidates = [(name, rules) for rules in sizes for name in OBSERVATIONS]
    for encoder in itertools.starmap(Encoder, candidates):
        if isinstance(space, Box) and encoder.shape == space.shape:
            return encoder
    raise LudoError(f"its observations have the shape {space.shape}, which is none of Ludo's")


@contextmanager
def _generators_kept() -> Iterator[None]:
    """Building a network draws from the global generators, which are the caller's."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    try:
        with require("torch", "train").random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
