"""Games played by the learner in one seat or in many, as decisions with their advantages."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ludo_env.compiled.jit import kernel
from ludo_env.core.board import PIECES
from ludo_env.envs.self_play import SelfPlayEnv
from ludo_training.ppo.lookahead import observe_afterstates
from ludo_training.ppo.objective import ACTOR, CRITIC, DECISION, softmax
from ludo_training.ppo.passes import Passes
from ludo_training.ppo.settings import PpoSettings

_NO_ROW = -1


class Rollout(NamedTuple):
    inputs: dict[int, np.ndarray]  # By the heads that read them, with a row a decision.
    decisions: np.ndarray
    rows: np.ndarray  # Those to learn from. The others wait for the next rollout.
    figures: dict[str, float]


@kernel
def _decide(
    decisions: np.ndarray,
    first: int,
    waiting: np.ndarray,
    players: np.ndarray,
    legal: np.ndarray,
    scores: np.ndarray,
    values: np.ndarray,
    draws: np.ndarray,
) -> None:
    """Draw a piece in each game, and link the player's decision before to this one.

    `values` are what the critic expects of each piece.
    """
    for game in range(len(draws)):
        row, draw = first + game, draws[game]
        decision = decisions[row]
        chances, expected = decision.chances, 0.0
        softmax(scores[game], legal[game], chances)
        for piece in range(PIECES):
            decision.legal[piece] = legal[game, piece]
            if legal[game, piece] and not draw < 0:  # Even a score of NaN gives a legal piece.
                decision.piece = piece
                draw -= chances[piece]
            expected += chances[piece] * values[game, piece]
        for piece in range(PIECES):
            decision.edges[piece] = values[game, piece] - expected
        decision.value = values[game, decision.piece]
        decision.reward, decision.discount, decision.next = 0, 1, _NO_ROW
        before = waiting[game, players[game]]
        if before != _NO_ROW:
            decisions[before].next = row
        waiting[game, players[game]] = row


@kernel
def _add_rewards(
    decisions: np.ndarray, waiting: np.ndarray, rewards: np.ndarray, ended: np.ndarray, gamma: float
) -> None:
    for game in range(len(waiting)):
        for player in range(waiting.shape[1]):
            if waiting[game, player] != _NO_ROW:
                decision = decisions[waiting[game, player]]
                decision.reward += decision.discount * rewards[game, player]
                decision.discount *= 0 if ended[game] else gamma
            if ended[game]:
                waiting[game, player] = _NO_ROW


@kernel
def _estimate_advantages(decisions: np.ndarray, gae_lambda: float) -> None:
    """Generalised advantage estimation, along each player's own decisions."""
    for row in range(len(decisions) - 1, -1, -1):
        decision = decisions[row]
        if decision.next != _NO_ROW:
            later = decisions[decision.next]
            expected = later.value - later.edges[later.piece]  # Without the luck of its draw.
            future = decision.discount * (expected + gae_lambda * later.advantage)
            decision.advantage = decision.reward + future - decision.value
        else:
            has_ended = decision.discount == 0
            decision.advantage = decision.reward - decision.value if has_ended else 0


class Collector:
    """A decision is learned from once its player has decided again, or its game has ended.

    So each player's last one in a rollout is carried over to the next.
    """

    def __init__(
        self,
        games: SelfPlayEnv,
        prepare: Callable[[np.ndarray], np.ndarray],
        settings: PpoSettings,
        seed: int,
    ) -> None:
        self._games, self._prepare, self._settings = games, prepare, settings
        self._step, self._rng = games.reset(seed), np.random.default_rng(seed)
        # The row of each player's latest decision, which waits for what follows it.
        self._waiting = np.full((games.num_envs, games.rules.players), _NO_ROW)
        size = self._waiting.size + settings.rollout_steps * games.num_envs
        self._heads = (ACTOR, CRITIC) if settings.lookahead else (ACTOR | CRITIC,)
        parts = [np.empty(0, DECISION), *[prepare(self._step.observation)] * len(self._heads)]
        # One is filled while the other is learned from. Fresh memory would cost more than play.
        self._stores = [[np.empty((size, *p.shape[1:]), p.dtype) for p in parts] for _ in range(2)]
        self._filled = self._steps = self._ends = self._wins = 0

    def collect(self, policy: Passes, interrupted: Callable[[], bool]) -> Rollout | None:
        """None if it was interrupted: the next call carries on. It overwrites the last but one."""
        if self._steps == self._settings.rollout_steps:
            self._carry_over()
        while self._steps < self._settings.rollout_steps:
            if interrupted():
                return None
            self._play_step(policy)
            self._steps += 1
        decisions, *tables = (part[: self._filled] for part in self._stores[0])
        _estimate_advantages(decisions, float(self._settings.gae_lambda))
        figures = {}
        if self._ends:
            figures["rollout/win_rate"] = self._wins / self._ends
            figures["rollout/episode_steps"] = self._steps * self._games.num_envs / self._ends
        settled = np.delete(np.arange(self._filled), self._waiting[self._waiting != _NO_ROW])
        return Rollout(dict(zip(self._heads, tables, strict=True)), decisions, settled, figures)

    def _carry_over(self) -> None:
        """Begin the other store with the decisions that wait."""
        waits = self._waiting != _NO_ROW
        carried = self._waiting[waits]
        self._stores.reverse()
        for new, old in zip(*self._stores, strict=True):
            new[: len(carried)] = old[carried]
        self._waiting[waits] = np.arange(len(carried))
        self._filled, self._steps, self._ends, self._wins = len(carried), 0, 0, 0

    def _play_step(self, policy: Passes) -> None:
        decisions, asked, first = self._stores[0][0], self._step, self._filled
        self._filled += self._games.num_envs
        new, seen, *seen_after = (part[first : self._filled] for part in self._stores[0])
        seen[:] = self._prepare(asked.observation)
        scores, values = policy.judge(self._heads[0], seen)
        if seen_after:
            observations, rows = observe_afterstates(self._games)
            after = self._prepare(observations)
            values = policy.judge(CRITIC, after)[1][rows]
        else:
            values = values.repeat(PIECES).reshape(-1, PIECES)
        judged = asked.player, asked.action_mask, scores, values
        _decide(decisions, first, self._waiting, *judged, self._rng.random(len(new)))
        if seen_after:  # The critic learns from the move that was played.
            seen_after[0][:] = after[rows[np.arange(len(new)), new["piece"]]]
        self._step = step = self._games.step(new["piece"])
        gamma, ended = float(self._settings.gamma), step.terminated
        _add_rewards(decisions, self._waiting, step.rewards, ended, gamma)
        wins = step.transition.win[ended, asked.player[ended]] > 0
        self._ends, self._wins = self._ends + len(wins), self._wins + int(wins.sum())
