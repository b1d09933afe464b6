"""Adam, compiled, that skips the rows which a batch did not use."""

import math
from collections.abc import Mapping

import numpy as np

from ludo_agents.models.layers import Weights
from ludo_env.compiled.jit import kernel
from ludo_training.td.optimiser import Optimiser, zeros_like

_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.9, 0.999, 1e-8
_FLOOR = 1e-15  # Keeps the moments of dead units from decaying into slow denormal numbers.
_MOMENTS = ("exp_avg", "exp_avg_sq")  # As torch names them, which version 1 checkpoints follow.


@kernel
def _update(
    weights: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    used: np.ndarray,
    scale: np.float32,
    rate: np.float32,
) -> None:
    single = np.float32
    for row in range(len(weights)):
        for column in range(weights.shape[1] * used[row]):
            slope = gradient[row, column] * scale + single(_FLOOR)
            m = single(_MEAN_DECAY) * mean[row, column] + single(1 - _MEAN_DECAY) * slope
            v = single(_SQUARE_DECAY) * square[row, column]
            v += single(1 - _SQUARE_DECAY) * slope * slope
            weights[row, column] -= rate * m / (np.sqrt(v) + single(_EPSILON))
            mean[row, column], square[row, column], gradient[row, column] = m, v, 0


class Adam(Optimiser):
    def __init__(self, weights: Weights) -> None:
        super().__init__(weights)
        self._moments = zeros_like(weights), zeros_like(weights)
        self._steps = 0

    def step(self, learning_rate: float, batch_size: int) -> None:
        self._steps += 1
        unbiased = math.sqrt(1 - _SQUARE_DECAY**self._steps) / (1 - _MEAN_DECAY**self._steps)
        factors = np.float32(1 / batch_size), np.float32(learning_rate * unbiased)
        first, *others = zip(self.weights, self.gradient, *self._moments, strict=True)
        _update(*first, self.used, *factors)
        self.used[:] = False
        for arrays in others:
            weights, gradient, mean, square = (array.reshape(1, -1) for array in arrays)
            _update(weights, gradient, mean, square, np.ones(1, np.bool_), *factors)

    def _arrays(self) -> dict[str, np.ndarray]:
        arrays = super()._arrays()
        for name, moment in zip(_MOMENTS, self._moments, strict=True):
            arrays |= {f"optimiser.{index}.{name}": tensor for index, tensor in enumerate(moment)}
        return arrays

    def checkpoint(self) -> dict[str, np.ndarray]:
        return self._arrays() | {"optimiser.0.step": np.array(self._steps)}

    def restore(self, tensors: Mapping[str, np.ndarray]) -> None:
        """Moments are missing from a checkpoint made before the first step."""
        self._steps = int(tensors.get("optimiser.0.step", 0))
        for name, array in self._arrays().items():
            array[...] = tensors[name] if self._steps or name.startswith("network") else 0
