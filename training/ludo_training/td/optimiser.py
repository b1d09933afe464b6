"""What TD's optimisers share: the weights, their gradient and a checkpoint."""

import abc
from collections.abc import Mapping

import numpy as np

from ludo_agents.models.layers import Weights
from ludo_agents.models.simd import aligned
from ludo_training.td.actor import Samples


def zeros_like(weights: Weights) -> Weights:
    return Weights(*(aligned(np.zeros_like(tensor)) for tensor in weights))


class Optimiser(abc.ABC):
    """`observe` a round. Then add to `gradient`, mark the first layer's `used` rows, and `step`."""

    def __init__(self, weights: Weights) -> None:
        self.weights = Weights(*map(aligned, weights))
        self.gradient = zeros_like(weights)
        self.used = np.zeros(len(weights.first), dtype=np.bool_)

    def observe(self, samples: Samples, rng: np.random.Generator) -> None:  # noqa: B027
        """Look at the positions that the next steps will be fitted to."""

    @abc.abstractmethod
    def step(self, learning_rate: float, batch_size: int) -> None:
        """Move the weights, and clear the gradient."""

    def _arrays(self) -> dict[str, np.ndarray]:
        return {f"network.{name}": tensor for name, tensor in self.weights._asdict().items()}

    def checkpoint(self) -> dict[str, np.ndarray]:
        return self._arrays()

    def restore(self, tensors: Mapping[str, np.ndarray]) -> None:
        for name, array in self._arrays().items():
            array[...] = tensors[name]
