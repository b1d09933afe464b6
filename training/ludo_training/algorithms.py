"""The algorithms, by the name that `algo` takes. A config has a section of settings for each."""

import pkgutil
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ludo_training.learner import Learner

if TYPE_CHECKING:
    from ludo_training.config import Config


@dataclass(frozen=True)
class Algorithm:
    learner: str  # As module:attribute, since importing it loads torch.
    model_kind: str  # Of the models that it exports.
    first_fields: tuple[str, ...]  # Its settings in the first release, which are always stored.

    def new_learner(self, config: "Config", workers: int) -> Learner:
        learner: Learner = pkgutil.resolve_name(self.learner)(config, workers)
        return learner


ALGORITHMS = {
    "ppo": Algorithm(
        "ludo_training.ppo.learner:PpoLearner",
        "policy",
        (
            *("observation", "reward", "opponents", "opponent_weights", "curriculum", "snapshots"),
            *("snapshot_every", "envs", "rollout_steps", "batch_size", "epochs", "learning_rate"),
            *("gamma", "gae_lambda", "clip_range", "entropy_bonus", "policy_layers"),
            *("value_layers", "torch_threads"),
        ),
    ),
    "td": Algorithm(
        "ludo_training.td.learner:TdLearner",
        "value",
        (
            *("first_layer", "second_layer", "trace_decay", "exploration", "learning_rate"),
            *("batch_size", "epochs", "actors", "games_per_actor", "rolls_per_round"),
        ),
    ),
}
