"""What the training loop needs from an algorithm."""

from collections.abc import Callable, Mapping
from typing import Protocol

import numpy as np

from ludo_agents.models.model_file import Model


class Learner(Protocol):
    """Built as `Learner(config, workers)`, where `config.seed` is set."""

    @property
    def steps(self) -> int:
        """How much has been learned from so far, in the unit of `Config.steps`."""
        ...

    def learn(self, progress: float, interrupted: Callable[[], bool]) -> Mapping[str, float]:
        """Do one short round, and return its figures for TensorBoard.

        `progress` runs from 0 to 1 over the budget. A round that can last more than half a second
        must return early, fit to be saved, once `interrupted()` is true.
        """
        ...

    def export(self) -> Model:
        """The agent as it is now."""
        ...

    def checkpoint(self) -> dict[str, np.ndarray]:
        """All that `restore` needs, the optimiser and the step count included."""
        ...

    def restore(self, tensors: Mapping[str, np.ndarray]) -> None: ...

    def close(self) -> None: ...
