"""What the training loop needs from an algorithm."""

from collections.abc import Callable, Mapping
from typing import Protocol

import numpy as np

from ludo_agents.models.model_file import Model
from ludo_env.agent import BatchAgent
from ludo_env.errors import LudoError


class DivergedError(LudoError):
    """The network's numbers have stopped being finite."""


class Learner(Protocol):
    """Built as `Learner(config, workers)`, where `config.seed` is set."""

    @property
    def steps(self) -> int:
        """How much has been learned from so far, in the unit of `Config.steps`."""
        ...

    def learn(self, progress: float, interrupted: Callable[[], bool]) -> Mapping[str, float]:
        """Do one short round, and return its metrics for TensorBoard and the user's callback.

        `progress` runs from 0 to 1 over the budget. A round that can last more than half a second
        must return early, fit to be saved, once `interrupted()` is true.

        Raise `DivergedError` if the round cannot go on. The loop also looks at the weights itself,
        before each save and whenever a metric is not finite.
        """
        ...

    def export(self) -> Model:
        """A copy of the weights as they are now."""
        ...

    def agent(self, model: Model) -> BatchAgent:
        """The player for a model that `export` gave. Further learning does not change it."""
        ...

    def checkpoint(self) -> dict[str, np.ndarray]:
        """All that `restore` needs, the optimiser and the step count included."""
        ...

    def restore(self, checkpoint: Model) -> None:
        """Raise a `LudoError` if this release cannot compute its `feature_version`."""
        ...

    def start_from(self, model: Model, checkpoint: Model | None) -> None:
        """Take the weights of another run's model, at step 0 and with a fresh optimiser.

        The model is of this algorithm's kind. `checkpoint` is that run's latest, if it has one,
        for what a model lacks, such as a critic. Raise a `LudoError` that names the setting to
        change if the model does not fit.
        """
        ...

    def close(self) -> None: ...
