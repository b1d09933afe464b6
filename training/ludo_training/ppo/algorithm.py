"""PPO, from top to bottom: collect a rollout, estimate the advantages, and minimise the loss.

It differs from CleanRL's `ppo.py` in three ways:

- Illegal pieces are masked.
- One game may hold the trajectories of several seats, and seats do not take turns in order. So each
  decision is linked to the same player's next one.
- The loss has a term for each of the four pieces. Ordinary PPO gives all the weight to the piece
  that was played. With `lookahead`, every legal piece has an advantage, and so a weight.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ludo_env.batch import PositionBatch
from ludo_env.core.board import PIECES
from ludo_env.envs.self_play import SelfPlayEnv, SelfPlayStep
from ludo_env.errors import LudoError, brief
from ludo_training.config import PpoSettings
from ludo_training.learner import DivergedError
from ludo_training.ppo.network import ILLEGAL_SCORE

VALUE_WEIGHT = 2.0
MAX_GRADIENT_NORM = 0.5


def masked_log_probs(scores: Tensor, action_masks: Tensor) -> Tensor:
    return scores.masked_fill(~action_masks, ILLEGAL_SCORE).log_softmax(dim=1)


# 1. Collect a rollout.

_NO_ROW = -1

DECISION = np.dtype(
    [
        ("action_mask", np.bool_, (PIECES,)),
        ("log_probs", np.float32, (PIECES,)),
        ("action", np.int64),
        ("value", np.float32),
        ("move_values", np.float32, (PIECES,)),  # Only with lookahead.
        ("reward", np.float32),  # Discounted, and summed until the same player's next decision.
        ("discount", np.float32),  # Of that next decision, or 0 if the game ended first.
        ("next_row", np.int64),  # Where that next decision is.
    ],
    align=True,
)

MoveValues = Callable[[PositionBatch, np.ndarray], np.ndarray]
"""From positions and their dice to the mover's expected reward after each piece's move, (N, 4)."""


class Rollout(NamedTuple):
    """The learner's decisions in the order of play, one a row."""

    observations: np.ndarray
    decisions: np.ndarray
    metrics: dict[str, float]

    @property
    def complete_rows(self) -> np.ndarray:
        """The decisions whose player has decided again, or whose game has ended."""
        has_next = self.decisions["next_row"] != _NO_ROW
        has_ended = self.decisions["discount"] == 0
        return np.flatnonzero(has_next | has_ended)


class Collector:
    """Plays the games. A decision that is not complete yet is carried over to the next rollout."""

    def __init__(self, games: SelfPlayEnv, settings: PpoSettings, seed: int) -> None:
        self._games = games
        self._settings = settings
        self._rng = np.random.default_rng(seed)
        self._step = games.reset(seed)
        self._episode_steps = np.zeros(games.num_envs, np.int64)
        # For each game and player, the row of the decision that is not complete yet.
        self._open_rows = np.full((games.num_envs, games.rules.players), _NO_ROW)
        self._last = Rollout(self._step.observation[:0], np.empty(0, DECISION), {})

    def collect(
        self, network: nn.Module, move_values: MoveValues | None, interrupted: Callable[[], bool]
    ) -> Rollout | None:
        """Play `rollout_steps` steps of every game. After an interruption, make a new collector."""
        observations, decisions, carried = self._start_rollout()
        envs = self._games.num_envs
        wins = []
        episode_steps = []
        for first in range(carried, len(decisions), envs):
            if interrupted():
                return None
            rows = slice(first, first + envs)
            players = self._step.player
            observations[rows] = self._step.observation
            self._decide(network, move_values, decisions[rows])
            self._link(decisions, players, np.arange(first, first + envs))
            self._step = self._games.step(decisions["action"][rows])
            self._add_rewards(decisions, self._step)

            self._episode_steps += 1
            if (ended := self._step.terminated).any():
                wins.extend(self._step.transition.win[ended, players[ended]] > 0)
                episode_steps.extend(self._episode_steps[ended])
                self._episode_steps[ended] = 0

        metrics = {}
        if wins:
            metrics["rollout/win_rate"] = float(np.mean(wins))
            metrics["rollout/episode_steps"] = float(np.mean(episode_steps))
        self._last = Rollout(observations, decisions, metrics)
        return self._last

    def _start_rollout(self) -> tuple[np.ndarray, np.ndarray, int]:
        """New buffers that begin with the open decisions of the last rollout, and their number."""
        is_open = self._open_rows != _NO_ROW
        old_rows = self._open_rows[is_open]
        carried = len(old_rows)
        self._open_rows[is_open] = np.arange(carried)
        size = carried + self._settings.rollout_steps * self._games.num_envs
        seen = self._step.observation
        observations = np.empty((size, *seen.shape[1:]), seen.dtype)
        decisions = np.zeros(size, DECISION)
        observations[:carried] = self._last.observations[old_rows]
        decisions[:carried] = self._last.decisions[old_rows]
        return observations, decisions, carried

    @torch.no_grad()
    def _decide(self, network: nn.Module, move_values: MoveValues | None, new: np.ndarray) -> None:
        """Sample a piece in each game, and write the decisions into `new`."""
        step = self._step
        device = self._settings.device
        scores, values = network(torch.as_tensor(step.observation, device=device))
        log_probs = masked_log_probs(scores, torch.as_tensor(step.action_mask, device=device))
        new["action_mask"] = step.action_mask
        new["log_probs"] = log_probs.numpy(force=True)
        new["value"] = values.numpy(force=True)
        # The Gumbel-max trick samples from a softmax. Even a score of NaN gives a legal piece.
        noisy = new["log_probs"] + self._rng.gumbel(size=step.action_mask.shape)
        new["action"] = np.where(step.action_mask, noisy, -np.inf).argmax(axis=1)
        new["discount"] = 1
        new["next_row"] = _NO_ROW
        if move_values:
            new["move_values"] = move_values(self._games.positions, self._games.dice)

    def _link(self, decisions: np.ndarray, players: np.ndarray, rows: np.ndarray) -> None:
        """Complete each mover's last decision with the new one, in `rows`."""
        games = np.arange(len(rows))
        last_rows = self._open_rows[games, players]
        has_last = last_rows != _NO_ROW
        decisions["next_row"][last_rows[has_last]] = rows[has_last]
        self._open_rows[games, players] = rows

    def _add_rewards(self, decisions: np.ndarray, step: SelfPlayStep) -> None:
        """Pay every seat's open decision, as a game is often lost on another player's step."""
        games, players = np.nonzero(self._open_rows != _NO_ROW)
        rows = self._open_rows[games, players]
        decisions["reward"][rows] += decisions["discount"][rows] * step.rewards[games, players]
        decisions["discount"][rows] *= np.where(step.terminated[games], 0, self._settings.gamma)
        self._open_rows[step.terminated] = _NO_ROW


# 2. Estimate the advantages.


class Targets(NamedTuple):
    """What each decision of a rollout teaches. `PpoBatch` explains the fields."""

    advantages: np.ndarray
    weights: np.ndarray
    returns: np.ndarray


def sampled_targets(decisions: np.ndarray, envs: int, gae_lambda: float) -> Targets:
    """Generalised advantage estimation, along each player's own decisions."""
    values = decisions["value"]
    advantages = np.zeros(len(decisions), np.float32)
    # Go back one step of all the games at a time. What is left then was carried over.
    steps = np.split(np.arange(len(decisions)), range(len(decisions) % envs, len(decisions), envs))
    for rows in reversed(steps):
        step = decisions[rows]
        next_rows = step["next_row"]
        future = values[next_rows] + gae_lambda * advantages[next_rows]
        estimate = step["reward"] + step["discount"] * future - step["value"]
        is_open = (next_rows == _NO_ROW) & (step["discount"] > 0)
        advantages[rows] = np.where(is_open, 0, estimate)
    was_played = np.eye(PIECES, dtype=np.float32)[decisions["action"]]
    return Targets(was_played * advantages[:, None], was_played, values + advantages)


def lookahead_targets(decisions: np.ndarray) -> Targets:
    """A move's advantage is its value less the policy's mean. No die and no sample affects it."""
    probabilities = np.exp(decisions["log_probs"])
    returns = (probabilities * decisions["move_values"]).sum(axis=1)
    advantages = np.where(decisions["action_mask"], decisions["move_values"] - returns[:, None], 0)
    return Targets(advantages, probabilities, returns)


def normalised(targets: Targets, rows: np.ndarray) -> Targets:
    """With advantages whose weighted mean over these rows is 0, and standard deviation 1."""
    advantages, weights = targets.advantages[rows], targets.weights[rows]
    mean = np.average(advantages, weights=weights)
    std = np.sqrt(np.average((advantages - mean) ** 2, weights=weights))
    scaled = (targets.advantages - mean) / (std + 1e-8)
    return targets._replace(advantages=np.where(targets.weights > 0, scaled, 0))


# 3. The loss.


@dataclass(frozen=True)
class PpoBatch:
    """A minibatch of N decisions, as `ppo.loss` is given it. Each field is a tensor."""

    observations: Tensor
    """(N, ...): what the learner saw, in the dtype of the observation space."""
    action_masks: Tensor
    """(N, 4) booleans: the legal pieces."""
    actions: Tensor
    """(N,) integers: the piece that was played."""
    old_log_probs: Tensor
    """(N, 4): the log-probabilities of the policy that played. An illegal piece has about -1e8."""
    old_values: Tensor
    """(N,): the values of the network that played."""
    advantages: Tensor
    """(N, 4): each piece's advantage, normalised over the rollout. It is 0 where the weight is."""
    weights: Tensor
    """(N, 4): one-hot for the piece that was played or, with `lookahead`, the old probabilities."""
    returns: Tensor
    """(N,): the targets for the values."""
    clip_range: Tensor
    """A scalar: the setting of that name."""
    entropy_bonus: Tensor
    """A scalar: the setting of that name, as far as it has fallen by now."""


Loss = Callable[[Tensor, Tensor, PpoBatch], Tensor]


def ppo_loss(scores: Tensor, values: Tensor, batch: PpoBatch) -> Tensor:
    """Return PPO's loss: the clipped surrogate objective, the value loss and the entropy bonus.

    This is the default for the setting `ppo.loss`. A loss of your own may call it and add to it.

    Args:
        scores: The network's logits for `batch.observations`, (N, 4), before any masking.
        values: The network's values for them, (N,).
        batch: The decisions to learn from.
    """
    terms = _loss_terms(scores, values, batch)
    return terms.policy_loss + VALUE_WEIGHT * terms.value_loss - batch.entropy_bonus * terms.entropy


class _LossTerms(NamedTuple):
    policy_loss: Tensor
    value_loss: Tensor
    entropy: Tensor
    log_ratio: Tensor


def _loss_terms(scores: Tensor, values: Tensor, batch: PpoBatch) -> _LossTerms:
    log_probs = masked_log_probs(scores, batch.action_masks)
    log_ratio = (log_probs - batch.old_log_probs).clamp(max=20)  # Or a rare move could overflow.
    ratio = log_ratio.exp()
    clipped_ratio = ratio.clamp(1 - batch.clip_range, 1 + batch.clip_range)
    surrogate = torch.minimum(ratio * batch.advantages, clipped_ratio * batch.advantages)
    policy_loss = -(batch.weights * surrogate).sum(dim=1).mean()
    value_loss = (values - batch.returns).square().mean()
    entropy = -(log_probs.exp() * log_probs).sum(dim=1).mean()
    return _LossTerms(policy_loss, value_loss, entropy, log_ratio)


# 4. The update.


def update(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    loss_function: Loss,
    rollout: Rollout,
    settings: PpoSettings,
    progress: float,
    rng: np.random.Generator,
    interrupted: Callable[[], bool],
) -> dict[str, float]:
    """Learn from a rollout, and return the metrics. `progress` goes from 0 to 1 over the run."""
    rows = rollout.complete_rows
    if len(rows) < 2:  # As in the first rollout, if it is very short.
        return {}
    if settings.lookahead:
        targets = lookahead_targets(rollout.decisions)
    else:
        targets = sampled_targets(rollout.decisions, settings.envs, settings.gae_lambda)
    targets = normalised(targets, rows)

    remaining = max(1 - progress, 0.0)
    learning_rate = settings.learning_rate * remaining
    entropy_bonus = (settings.entropy_bonus or 0.0) * remaining
    optimiser.param_groups[0]["lr"] = learning_rate

    for batch_rows in _minibatches(rows, settings, rng):
        batch = _batch_of(rollout, targets, batch_rows, settings, entropy_bonus)
        scores, values = network(batch.observations)
        loss = loss_function(scores, values, batch)
        _require_differentiable(loss)
        optimiser.zero_grad()
        loss.backward()
        if not nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM).isfinite():
            raise DivergedError("the gradient is no longer finite")
        optimiser.step()
        if interrupted():
            break

    errors = (targets.returns - rollout.decisions["value"])[rows]
    return _metrics(scores, values, batch) | {
        "train/loss": loss.item(),
        "train/explained_variance": 1 - float(errors.var() / (targets.returns[rows].var() + 1e-12)),
        "train/learning_rate": learning_rate,
    }


def _minibatches(
    rows: np.ndarray, settings: PpoSettings, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Their sizes vary a little, with the decisions that are carried in and out."""
    count = math.ceil(settings.envs * settings.rollout_steps / settings.batch_size)
    for _ in range(settings.epochs):
        yield from np.array_split(rng.permutation(rows), min(count, len(rows)))


def _batch_of(
    rollout: Rollout,
    targets: Targets,
    rows: np.ndarray,
    settings: PpoSettings,
    entropy_bonus: float,
) -> PpoBatch:
    def tensor(array: np.ndarray) -> Tensor:
        return torch.as_tensor(array.take(rows, axis=0), device=settings.device)

    def scalar(number: float) -> Tensor:
        return torch.tensor(number, dtype=torch.float32, device=settings.device)

    return PpoBatch(
        observations=tensor(rollout.observations),
        action_masks=tensor(rollout.decisions["action_mask"]),
        actions=tensor(rollout.decisions["action"]),
        old_log_probs=tensor(rollout.decisions["log_probs"]),
        old_values=tensor(rollout.decisions["value"]),
        advantages=tensor(targets.advantages),
        weights=tensor(targets.weights),
        returns=tensor(targets.returns),
        clip_range=scalar(settings.clip_range),
        entropy_bonus=scalar(entropy_bonus),
    )


def _require_differentiable(loss: object) -> None:
    if not (isinstance(loss, Tensor) and loss.numel() == 1 and loss.requires_grad):
        raise LudoError(
            "ppo.loss must return a tensor of one number that depends on the scores or the "
            f"values, not {brief(loss)}"
        )


@torch.no_grad()
def _metrics(scores: Tensor, values: Tensor, batch: PpoBatch) -> dict[str, float]:
    """Those of the last minibatch, under Stable-Baselines3's names."""
    terms = _loss_terms(scores, values, batch)
    ratio = terms.log_ratio.exp()
    approx_kl = ratio - 1 - terms.log_ratio
    is_clipped = (ratio - 1).abs() > batch.clip_range
    return {
        "train/policy_gradient_loss": terms.policy_loss.item(),
        "train/value_loss": terms.value_loss.item(),
        "train/entropy_loss": -terms.entropy.item(),
        "train/approx_kl": (batch.weights * approx_kl).sum(dim=1).mean().item(),
        "train/clip_fraction": (batch.weights * is_clipped).sum(dim=1).mean().item(),
    }
