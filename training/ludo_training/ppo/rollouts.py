"""Games played by the learner in one seat or in many, as samples with their advantages."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from ludo_env.compiled.jit import kernel
from ludo_env.envs.self_play import SelfPlayEnv, SelfPlayStep
from ludo_training.ppo.network import MoveScorer, OwnNetwork
from ludo_training.ppo.settings import PpoSettings

MASKED = -1e9


class Rollout(NamedTuple):
    """Each array has a row for each decision, in one random order."""

    inputs: list[np.ndarray]  # What the network takes.
    masks: np.ndarray
    actions: np.ndarray
    log_chances: np.ndarray  # Of those actions, when they were taken.
    values: np.ndarray
    advantages: np.ndarray
    figures: dict[str, float]


@kernel
def _add_advantages(
    players: np.ndarray,
    values: np.ndarray,
    rewards: np.ndarray,
    ended: np.ndarray,
    gamma: float,
    gae_lambda: float,
    advantages: np.ndarray,
) -> None:
    """Generalised advantage estimation along each seat's own decisions.

    `players` and `values` have one more step than the rest. A seat's last decision stays at 0 if
    the rollout ends before that seat decides again.
    """
    for game in range(rewards.shape[1]):
        for player in range(rewards.shape[2]):
            is_known, target = players[-1, game] == player, float(values[-1, game])
            for step in range(len(rewards) - 1, -1, -1):
                if ended[step, game]:
                    is_known, target = True, 0.0
                target = rewards[step, game, player] + gamma * target
                if players[step, game] == player:
                    advantage = target - values[step, game] if is_known else 0.0
                    advantages[step, game] = advantage
                    is_known, target = True, values[step, game] + gae_lambda * advantage


class Collector:
    """Plays with a copy of the network, so that the original can learn meanwhile."""

    def __init__(
        self, games: SelfPlayEnv, network: MoveScorer | OwnNetwork, settings: PpoSettings
    ) -> None:
        self.games, self.network, self._settings = games, network.eval(), settings
        self._step: SelfPlayStep
        self._room: list[list[np.ndarray]] = []  # For this rollout's inputs, and for the last's.

    def deal(self, seed: int) -> None:
        self._step, self._rng = self.games.reset(seed), np.random.default_rng(seed)

    def _keep(self, inputs: Sequence[np.ndarray], rows: np.ndarray) -> None:
        """Store them in memory that is used again, as fresh pages cost more than the network."""
        size = self._settings.rollout_steps * len(rows)
        while len(self._room) < 2:
            self._room.append([np.empty((size, *part.shape[1:]), part.dtype) for part in inputs])
        for room, part in zip(self._room[0], inputs, strict=True):
            room[rows] = part

    def _judge(self, inputs: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        tensors = (torch.from_numpy(part).to(self._settings.device).float() for part in inputs)
        with torch.inference_mode():
            scores, values = self.network(*(tensor.contiguous() for tensor in tensors))
        return scores.cpu().numpy(), values.cpu().numpy()

    def collect(self, interrupted: Callable[[], bool]) -> Rollout | None:
        settings, taken, after = self._settings, [], []
        players, values = [self._step.player], []
        # Shuffling here takes that work from the learner, which has more to do.
        places = self._rng.permutation(settings.rollout_steps * settings.envs)
        for rows in places.reshape(settings.rollout_steps, -1):
            if interrupted():
                return None
            inputs = self.network.prepare(self._step.observation)
            self._keep(inputs, rows)
            (scores, value), mask = self._judge(inputs), self._step.action_mask
            scores = np.where(mask, scores, np.float32(MASKED))
            noisy = np.where(mask, scores + self._rng.gumbel(size=scores.shape), -np.inf)
            actions = noisy.argmax(axis=1)  # The Gumbel-max trick samples from the softmax.
            self._step = step = self.games.step(actions)
            taken.append((mask, actions, scores))
            after.append((step.rewards, step.terminated, step.transition.win))
            players.append(step.player)
            values.append(value)
        values.append(self._judge(self.network.prepare(self._step.observation))[1])
        self._room.reverse()

        masks, actions, scores = (np.concatenate(each) for each in zip(*taken, strict=True))
        rewards, ended, wins = (np.stack(each) for each in zip(*after, strict=True))
        seats, expected = np.stack(players), np.stack(values).astype(np.float32)
        advantages = np.zeros(ended.shape, np.float32)
        discounts = float(settings.gamma), float(settings.tuning().gae_lambda)
        _add_advantages(seats, expected, rewards, ended, *discounts, advantages)
        by_piece = torch.from_numpy(scores).T.contiguous().log_softmax(0)
        log_chances = by_piece.numpy()[actions, np.arange(len(actions))]
        figures = {}
        if ended.any():
            last_to_decide = np.take_along_axis(wins[ended], seats[:-1][ended][:, None], axis=1)
            figures["rollout/win_rate"] = float((last_to_decide > 0).mean())
            figures["rollout/episode_steps"] = ended.size / int(ended.sum())
        order = np.argsort(places)
        columns = masks, actions, log_chances, expected[:-1].ravel(), advantages.ravel()
        masks, actions, log_chances, old_values, advantages = (each[order] for each in columns)
        return Rollout(self._room[1], masks, actions, log_chances, old_values, advantages, figures)
