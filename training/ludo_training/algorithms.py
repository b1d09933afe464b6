"""The algorithms, by the name that `algo` takes. A config has a section of settings for each."""

import pkgutil
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ludo_training.learner import Learner
from ludo_training.ppo.settings import PpoSettings
from ludo_training.td.settings import TdSettings

if TYPE_CHECKING:
    from ludo_training.config import Config


@dataclass(frozen=True)
class Algorithm:
    settings: type
    learner: str  # As module:attribute, since importing it loads torch.
    model_kind: str  # Of the models that it exports.

    def new_learner(self, config: "Config", workers: int) -> Learner:
        learner: Learner = pkgutil.resolve_name(self.learner)(config, workers)
        return learner


ALGORITHMS = {
    "ppo": Algorithm(PpoSettings, "ludo_training.ppo.learner:PpoLearner", "policy"),
    "td": Algorithm(TdSettings, "ludo_training.td.learner:TdLearner", "value"),
}
