"""Gives a trained network more units, and new work for the idle ones, while it judges as before.

Adam leaves many units that never fire: a third of the first layer, and most of the second.
"""

import numpy as np
from scipy.sparse import csr_array

from ludo_agents.models.layers import Weights

_IDLE_BELOW, _NEW_UNITS_FIRE = 0.003, 0.3  # Shares of the positions.
_WIDEST_SPREAD = 3.0  # Of a unit's sum, beside 1 for a new one, so that a step moves both.


def widened(
    weights: Weights, wide: int, narrow: int, features: csr_array, rng: np.random.Generator
) -> Weights:
    """A copy with hidden layers of these widths. `features` are those of typical positions."""
    rows, outputs = len(weights.first), len(weights.output_bias)
    shapes = (rows, wide), (wide,), (wide, narrow), (narrow,), (narrow, outputs), (outputs,)
    new = Weights(*(np.zeros(shape, dtype=np.float32) for shape in shapes))
    for padded, tensor in zip(new, weights, strict=True):
        padded[tuple(map(slice, tensor.shape))] = tensor
    _renew(_renew(features, *new[:4], rng), *new[2:], rng)
    return new


def _renew(
    inputs: np.ndarray | csr_array,
    matrix: np.ndarray,
    bias: np.ndarray,
    next_matrix: np.ndarray,
    next_bias: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Change one hidden layer in place, and return its outputs. New units have no say at first."""
    sums = inputs @ matrix + bias
    idle = (sums > 0).mean(axis=0) < _IDLE_BELOW
    next_bias += np.maximum(sums[:, idle], 0).mean(axis=0) @ next_matrix[idle]
    next_matrix[idle] = 0

    excess = np.maximum(sums.std(axis=0) / _WIDEST_SPREAD, 1)
    matrix /= excess
    bias /= excess
    next_matrix *= excess[:, None]

    # Mixes of the working units already weigh the inputs that matter.
    mixes = matrix[:, ~idle] @ rng.standard_normal(((~idle).sum(), idle.sum()), dtype=np.float32)
    matrix[:, idle] = mixes / np.maximum((inputs @ mixes).std(axis=0), 1e-6)
    bias[idle] = -np.quantile(inputs @ matrix[:, idle], 1 - _NEW_UNITS_FIRE, axis=0)
    return np.maximum(inputs @ matrix + bias, 0)
