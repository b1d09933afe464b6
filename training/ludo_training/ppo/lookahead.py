"""Lookahead's critic: a TD value network that evaluates the position after each legal move.

Most of what follows a move is the luck of the dice, so sampled advantages are mostly noise. TD's
targets are means over the six dice, and so it learns small differences between moves far sooner. It
starts from scratch with the policy, and learns from games that it plays itself.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import numpy as np

from ludo_agents.models.model_file import Model
from ludo_agents.models.value_network import ValueNetwork
from ludo_agents.search import move_chances
from ludo_env.batch import PositionBatch, states_of
from ludo_env.core.board import PIECES
from ludo_env.rules import teams_of
from ludo_training.config import SELF, Config, TdSettings
from ludo_training.ppo.algorithm import MoveValues
from ludo_training.td.learner import TdLearner

_PREFIX = "lookahead."  # Of its tensors in a checkpoint.

_FIRST_PHASE_ROLLS = 700_000  # For each colour after the first.
_MAX_WARM_UP_ROLLS = 4_000_000


class LookaheadCritic:
    """It learns in two phases.

    The first is self-play, because an untrained player almost never beats three Hards, and so
    learns nothing from them. It plays few games at a time, so that the first ones end, and teach,
    soon. The second has more games, and faces the policy's opponent if that is a scripted bot.
    """

    def __init__(self, config: Config, workers: int) -> None:
        self._config = config
        self._workers = workers
        self._rules = config.rules
        self._opponent = config.ppo.sole_opponent or SELF
        self._in_first_phase = True
        self._td = self._new_td(TdSettings(opponent="self", actors=2, games_per_actor=32))
        self._rolls_owed = 0.0
        self._warm_up_rolls = 0

    def _new_td(self, settings: TdSettings) -> TdLearner:
        return TdLearner(replace(self._config, td=settings), self._workers)

    def _begin_second_phase(self) -> None:
        self._in_first_phase = False
        self._td.close()
        settings = TdSettings(opponent=cast(Any, self._opponent), actors=4, games_per_actor=64)
        if len(self._rules.colours) == 4:
            # Its first phase was long, so it gains from less noisy updates. A critic for two
            # players is still a beginner here, and would only learn more slowly.
            settings = replace(settings, batch_size=1024, learning_rate=4e-3, trace_decay=0.8)
        self._td = self._new_td(settings)

    def learn(self, progress: float, interrupted: Callable[[], bool]) -> dict[str, float]:
        """Play its share of rolls for one rollout of the policy, and learn from them."""
        settings = self._config.ppo
        self._rolls_owed += settings.lookahead_rolls * settings.envs * settings.rollout_steps
        metrics = {}
        while self._rolls_owed > 0 and not interrupted():
            before = self._td.steps
            metrics = self._learn_one_round(progress, interrupted)
            self._rolls_owed -= self._td.steps - before
        return metrics

    @property
    def is_warming_up(self) -> bool:
        """A trained policy must not follow a critic that is not. It waits for `warm_up`."""
        return self._td.steps < self._warm_up_rolls

    def warm_up(self, interrupted: Callable[[], bool]) -> dict[str, float]:
        return self._learn_one_round(self._td.steps / self._warm_up_rolls, interrupted)

    def _learn_one_round(
        self, progress: float, interrupted: Callable[[], bool]
    ) -> dict[str, float]:
        first_phase_rolls = _FIRST_PHASE_ROLLS * (len(self._rules.colours) - 1)
        if self._in_first_phase and self._td.steps >= first_phase_rolls:
            self_taught = self._td
            self._begin_second_phase()
            self._td.start_from(self_taught.export(), None)
            self._td.steps = self_taught.steps
        metrics = self._td.learn(progress, interrupted)
        renamed = {name.replace("td/", "lookahead/"): value for name, value in metrics.items()}
        return renamed | {"lookahead/rolls": self._td.steps}

    def frozen(self) -> MoveValues:
        """The values of moves as they are now. Further learning does not change them."""
        network = ValueNetwork(self._td.export())
        rules = self._rules
        teams = np.array(teams_of(rules))
        sides = len(set(teams))

        def move_values(positions: PositionBatch, dice: np.ndarray) -> np.ndarray:
            states = states_of(positions)
            movers = teams[positions.player]
            by_piece = np.empty((len(positions), PIECES), np.float32)
            for team in range(sides):
                own = np.flatnonzero(movers == team)
                evaluator = network.for_team(team) if network.opponent else network
                chances = move_chances(evaluator, rules, states.take(own), dice[own])
                by_piece[own] = np.nan_to_num(chances[:, :, team])  # An illegal piece gets 0.
            return (sides * by_piece - 1) / (sides - 1)  # As the reward "win" pays.

        return move_values

    def checkpoint(self) -> dict[str, np.ndarray]:
        arrays = self._td.checkpoint() | {
            "feature_version": np.array(self._td.feature_version),
            "in_first_phase": np.array(self._in_first_phase),
            "opponent": np.frombuffer(self._opponent.encode(), np.uint8),
            "rolls_owed": np.array(self._rolls_owed),
            "warm_up_rolls": np.array(self._warm_up_rolls),
        }
        return {_PREFIX + name: array for name, array in arrays.items()}

    def restore(self, checkpoint: Model | None) -> None:
        """Go on with the critic in a checkpoint. If it has none for this task, warm one up."""
        tensors = checkpoint.tensors if checkpoint else {}
        saved = {
            name.removeprefix(_PREFIX): array
            for name, array in tensors.items()
            if name.startswith(_PREFIX)
        }
        same_rules = checkpoint is not None and checkpoint.rules == self._rules
        if not (saved and same_rules and saved["opponent"].tobytes().decode() == self._opponent):
            policy_steps = int(tensors.get("steps", _MAX_WARM_UP_ROLLS))
            rolls = int(policy_steps * self._config.ppo.lookahead_rolls)
            self._warm_up_rolls = min(rolls, _MAX_WARM_UP_ROLLS)
            return
        if not saved["in_first_phase"]:
            self._begin_second_phase()
        self._td.restore(Model("checkpoint", self._rules, int(saved["feature_version"]), saved))
        self._rolls_owed = float(saved["rolls_owed"])
        self._warm_up_rolls = int(saved["warm_up_rolls"])

    def close(self) -> None:
        self._td.close()
