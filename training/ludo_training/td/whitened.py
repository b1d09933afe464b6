"""An optimiser for long runs: steps of equal size along every direction of a layer's inputs.

A position's features come in groups that move together, and Adam, which scales each weight by
itself, is slow to tell them apart. Here the gradient is multiplied by the inverse covariance of the
layer's inputs, as in K-FAC (Martens and Grosse, 2015), and then made orthogonal across the units,
as in Muon (Jordan and others, 2024). So the learning rate is about how far one step moves a unit.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ludo_agents.models.layers import Weights
from ludo_training.learner import DivergedError
from ludo_training.td.actor import Samples
from ludo_training.td.feature_matrix import feature_matrix
from ludo_training.td.optimiser import Optimiser

_MOMENTUM = 0.9
_WARM_UP_STEPS = 50
_OUTPUT_RATE = 0.3  # An output's noise goes straight into the next targets.

# Each is a share of the mean variance, added to every variance: what is seldom seen moves less.
_FEATURE_DAMPING, _HIDDEN_DAMPING, _STEP_DAMPING = 0.5, 0.03, 1e-3

_POSITIONS_OBSERVED = 1024  # In each round.
_HIDDEN_MEMORY = 0.9
# The features' covariance takes a second to invert. It settles once games are in every stage.
_INVERTING_ROUNDS = (1, 2, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256)


class _Layer:
    """A matrix and its bias, which is one more row whose input is always 1."""

    def __init__(self, matrix: np.ndarray, bias: np.ndarray, damping: float) -> None:
        self._matrix, self._bias, self._damping = matrix, bias, damping
        self._momentum = np.zeros((len(matrix) + 1, len(bias)), dtype=np.float32)
        self._covariance = np.zeros((len(matrix) + 1,) * 2, dtype=np.float32)

    def observe(self, inputs: np.ndarray | sparse.csr_array) -> np.ndarray:
        """Keep a sample of inputs, and return what the layer makes of them."""
        ones = np.ones((inputs.shape[0], 1), dtype=np.float32)
        is_dense = isinstance(inputs, np.ndarray)
        self._inputs = np.hstack([inputs, ones]) if is_dense else sparse.hstack([inputs, ones])
        return np.maximum(inputs @ self._matrix + self._bias, 0)

    def update_covariance(self, memory: float) -> None:
        products = self._inputs.T @ self._inputs * ((1 - memory) / self._inputs.shape[0])
        self._covariance *= memory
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
        slope = gradient + _MOMENTUM * self._momentum  # Nesterov's.
        direction = slope / self._floor
        direction[self._seen] = self._inverse @ slope[self._seen]
        overlaps = (slope.T @ direction).astype(np.float64)
        if not np.isfinite(overlaps).all():
            raise DivergedError("its gradient is no longer finite")
        sizes, axes = np.linalg.eigh(overlaps)
        sizes = np.maximum(sizes, 0) + _STEP_DAMPING * sizes.mean() + 1e-30
        direction = direction @ (axes / np.sqrt(sizes) @ axes.T).astype(np.float32)
        # Inputs that were rare when the covariance was inverted may be common by now.
        moved = np.sqrt(np.square(self._inputs @ direction).mean())
        direction *= rate / max(moved, 1)
        self._matrix -= direction[:-1]
        self._bias -= direction[-1]


class Whitened(Optimiser):
    """A checkpoint holds only its weights: the rest is soon estimated again."""

    def __init__(self, weights: Weights, feature_version: int) -> None:
        super().__init__(weights)
        self._version, self._rounds, self._steps = feature_version, 0, 0
        self._layers = (
            _Layer(self.weights.first, self.weights.first_bias, _FEATURE_DAMPING),
            _Layer(self.weights.second, self.weights.second_bias, _HIDDEN_DAMPING),
            _Layer(self.weights.output, self.weights.output_bias, _HIDDEN_DAMPING),
        )

    @np.errstate(all="ignore")
    def observe(self, samples: Samples, rng: np.random.Generator) -> None:
        self._rounds += 1
        chosen = rng.permutation(len(samples.states))[:_POSITIONS_OBSERVED]
        few = Samples(*(part[chosen] for part in samples))
        first, *others = self._layers
        inputs = first.observe(feature_matrix(self._version, few, len(self.used)))
        evenly = 1 - 1 / self._rounds
        if self._rounds <= _INVERTING_ROUNDS[-1]:
            first.update_covariance(evenly)
        if self._rounds in _INVERTING_ROUNDS:
            first.invert()
        for layer in others:
            inputs = layer.observe(inputs)
            layer.update_covariance(min(evenly, _HIDDEN_MEMORY))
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
