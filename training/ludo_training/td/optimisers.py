"""The value network's two optimisers: a sparse Adam, and a second-order one for long runs."""

import abc
import math
from collections.abc import Mapping

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ludo_agents.models.value_network import Weights
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.matrices import aligned
from ludo_training.learner import DivergedError
from ludo_training.td.actor import Samples
from ludo_training.td.network import feature_matrix


def _zeros_like(weights: Weights) -> Weights:
    return Weights(*(aligned(np.zeros_like(tensor)) for tensor in weights))


class Optimiser(abc.ABC):
    """`observe` a round. Then add to `gradient`, mark the first layer's `used` rows, and `step`."""

    def __init__(self, weights: Weights) -> None:
        self.weights = Weights(*map(aligned, weights))
        self.gradient = _zeros_like(weights)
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


_BETA_1 = 0.9
_BETA_2 = 0.999
_EPSILON = 1e-8
_FLOOR = 1e-15  # Keeps the moments of dead units from decaying into slow denormal numbers.
_MOMENTS = ("exp_avg", "exp_avg_sq")  # As checkpoints name them.


@kernel
def _adam_update(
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
            g = gradient[row, column] * scale + single(_FLOOR)
            m = single(_BETA_1) * mean[row, column] + single(1 - _BETA_1) * g
            v = single(_BETA_2) * square[row, column]
            v += single(1 - _BETA_2) * g * g
            weights[row, column] -= rate * m / (np.sqrt(v) + single(_EPSILON))
            mean[row, column], square[row, column], gradient[row, column] = m, v, 0


class Adam(Optimiser):
    """Adam that skips the first layer's rows for the features that a batch did not have."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights)
        self._moments = _zeros_like(weights), _zeros_like(weights)
        self._steps = 0

    def step(self, learning_rate: float, batch_size: int) -> None:
        self._steps += 1
        bias_correction = math.sqrt(1 - _BETA_2**self._steps) / (1 - _BETA_1**self._steps)
        factors = np.float32(1 / batch_size), np.float32(learning_rate * bias_correction)
        sparse_layer, *dense_tensors = zip(self.weights, self.gradient, *self._moments, strict=True)
        _adam_update(*sparse_layer, self.used, *factors)
        self.used[:] = False
        for arrays in dense_tensors:
            weights, gradient, mean, square = (array.reshape(1, -1) for array in arrays)
            _adam_update(weights, gradient, mean, square, np.ones(1, np.bool_), *factors)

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


_MOMENTUM = 0.9
_WARM_UP_STEPS = 50
_OUTPUT_RATE = 0.3  # An output's noise goes straight into the next targets.

# Each is a share of the mean variance, added to every variance: what is seldom seen moves less.
_FEATURE_DAMPING = 0.5
_HIDDEN_DAMPING = 0.03
_STEP_DAMPING = 1e-3

_POSITIONS_OBSERVED = 1024  # In each round.
_HIDDEN_DECAY = 0.9  # Of the running mean of a hidden layer's covariance.
# The features' covariance takes a second to invert. It settles once games are in every stage.
_INVERTING_ROUNDS = (1, 2, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256)


class _WhitenedLayer:
    """A matrix and its bias, which is one more row whose input is always 1."""

    def __init__(self, matrix: np.ndarray, bias: np.ndarray, damping: float) -> None:
        self._matrix = matrix
        self._bias = bias
        self._damping = damping
        self._momentum = np.zeros((len(matrix) + 1, len(bias)), dtype=np.float32)
        self._covariance = np.zeros((len(matrix) + 1,) * 2, dtype=np.float32)

    def observe(self, inputs: np.ndarray | sparse.csr_array) -> np.ndarray:
        """Keep a sample of inputs, and return the layer's outputs for them."""
        ones = np.ones((inputs.shape[0], 1), dtype=np.float32)
        is_dense = isinstance(inputs, np.ndarray)
        self._inputs = np.hstack([inputs, ones]) if is_dense else sparse.hstack([inputs, ones])
        return np.maximum(inputs @ self._matrix + self._bias, 0)

    def update_covariance(self, decay: float) -> None:
        products = self._inputs.T @ self._inputs * ((1 - decay) / self._inputs.shape[0])
        self._covariance *= decay
        self._covariance += products if isinstance(products, np.ndarray) else products.toarray()

    def invert(self) -> None:
        self._seen = np.flatnonzero(self._covariance.diagonal())
        covariance = self._covariance[np.ix_(self._seen, self._seen)]
        self._floor = self._damping * covariance.diagonal().mean()
        covariance[np.diag_indices_from(covariance)] += self._floor
        upper, _ = lapack.spotri(lapack.spotrf(covariance)[0])
        self._inverse = upper + np.triu(upper, 1).T

    def step(self, gradient: np.ndarray, rate: float) -> None:
        self._momentum *= _MOMENTUM
        self._momentum += gradient
        nesterov = gradient + _MOMENTUM * self._momentum
        direction = nesterov / self._floor
        direction[self._seen] = self._inverse @ nesterov[self._seen]
        # Make the step orthogonal across the units.
        gram = (nesterov.T @ direction).astype(np.float64)
        if not np.isfinite(gram).all():
            raise DivergedError("its gradient is no longer finite")
        eigenvalues, vectors = np.linalg.eigh(gram)
        eigenvalues = np.maximum(eigenvalues, 0) + _STEP_DAMPING * eigenvalues.mean() + 1e-30
        direction = direction @ (vectors / np.sqrt(eigenvalues) @ vectors.T).astype(np.float32)
        # Inputs that were rare when the covariance was inverted may be common by now.
        moved = np.sqrt(np.square(self._inputs @ direction).mean())
        direction *= rate / max(moved, 1)
        self._matrix -= direction[:-1]
        self._bias -= direction[-1]


class Whitened(Optimiser):
    """Takes steps of equal size along every direction of a layer's inputs.

    A position's features come in groups that move together, and Adam, which scales each weight by
    itself, is slow to tell them apart. Here the gradient is multiplied by the inverse covariance of
    the layer's inputs, as in K-FAC (Martens and Grosse, 2015), and then made orthogonal across the
    units, as in Muon (Jordan and others, 2024). So the learning rate is about how far one step
    moves a unit. A checkpoint holds only the weights: the rest is soon estimated again.
    """

    def __init__(self, weights: Weights, feature_version: int) -> None:
        super().__init__(weights)
        self._feature_version = feature_version
        self._rounds = 0
        self._steps = 0
        self._layers = (
            _WhitenedLayer(self.weights.first, self.weights.first_bias, _FEATURE_DAMPING),
            _WhitenedLayer(self.weights.second, self.weights.second_bias, _HIDDEN_DAMPING),
            _WhitenedLayer(self.weights.output, self.weights.output_bias, _HIDDEN_DAMPING),
        )

    @np.errstate(all="ignore")
    def observe(self, samples: Samples, rng: np.random.Generator) -> None:
        self._rounds += 1
        chosen = rng.permutation(len(samples.states))[:_POSITIONS_OBSERVED]
        few = Samples(*(part[chosen] for part in samples))
        first, *others = self._layers
        inputs = first.observe(feature_matrix(self._feature_version, few, len(self.used)))
        plain_mean = 1 - 1 / self._rounds  # The decay that weighs all rounds so far equally.
        if self._rounds <= _INVERTING_ROUNDS[-1]:
            first.update_covariance(plain_mean)
        if self._rounds in _INVERTING_ROUNDS:
            first.invert()
        for layer in others:
            inputs = layer.observe(inputs)
            layer.update_covariance(min(plain_mean, _HIDDEN_DECAY))
            layer.invert()

    @np.errstate(all="ignore")
    def step(self, learning_rate: float, batch_size: int) -> None:
        self._steps += 1
        rate = learning_rate * min(self._steps / _WARM_UP_STEPS, 1)
        gradients = zip(self.gradient[::2], self.gradient[1::2], strict=True)
        shares = (1, 1, _OUTPUT_RATE)
        for layer, (matrix, bias), share in zip(self._layers, gradients, shares, strict=True):
            layer.step(np.vstack([matrix, bias]) / batch_size, share * rate)
            matrix[...], bias[...] = 0, 0
