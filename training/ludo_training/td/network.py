"""The value network in training: its first weights, its gradient, growing it, and its optimisers.

Few of its inputs and units are active in any position. The gradient is written by hand so that it
touches only those, which torch's dense layers cannot do.
"""

import abc
import math
from collections.abc import Mapping

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import csr_array

from ludo_agents.models.features import MAX_ACTIVE, describe, empty_inputs, feature_count
from ludo_agents.models.inputs import Inputs
from ludo_agents.models.value_network import (
    Weights,
    Workspace,
    keep_positive,
    output_of,
    write_chances,
)
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.matrices import add_to_rows, aligned, sum_rows
from ludo_env.compiled.records import load
from ludo_env.core.arithmetic import inline
from ludo_env.core.board import COLOUR_COUNT
from ludo_env.core.flags import team_count
from ludo_training.learner import DivergedError
from ludo_training.td.actor import Samples

_DEAD_BELOW = 0.003  # A unit that fires in a smaller share of positions is initialised again.
_NEW_UNITS_FIRE = 0.3  # In this share of positions.
_LARGEST_STD = 3.0  # Of an old unit's input, beside 1 for a new one, so that a step moves both.


def new_weights(
    feature_version: int, first_layer: int, second_layer: int, rng: np.random.Generator
) -> Weights:
    """Random weights for hidden layers of these widths."""
    tensors = []
    for rows, columns, scale in (
        (feature_count(feature_version), first_layer, 0.02),
        (first_layer, second_layer, (2 / first_layer) ** 0.5),
        (second_layer, COLOUR_COUNT, 0.05),
    ):
        tensors += [scale * rng.standard_normal((rows, columns)), np.zeros(columns)]
    return Weights(*(tensor.astype(np.float32) for tensor in tensors))


@inline
def _through_output(
    output: np.ndarray,
    gradient: Weights,
    active: Inputs,
    first: int,
    end: int,
    column: int,
    error: float,
    upstream: np.ndarray,
) -> None:
    gradient.output_bias[column] += error
    for index in range(first, end):
        unit = np.uint64(active.rows[index])
        gradient.output[unit, column] += error * active.amounts[index]
        upstream[unit] += error * output[unit, column]


@kernel
def _backpropagate(
    samples: Samples,
    batch: np.ndarray,
    space: Workspace,
    second_transposed: np.ndarray,
    gradient: Weights,
    used: np.ndarray,
    values: np.ndarray,
    upstream: np.ndarray,
    zeros: np.ndarray,
) -> float:
    version, weights, inputs, layer = space
    rows, amounts = inputs.rows, inputs.amounts
    first_width, second_width = weights.second.shape
    # The loss's gradient with respect to each hidden layer's outputs.
    to_first, to_second = upstream[0, :first_width], upstream[1, :second_width]
    squared_error = 0.0
    for sample in batch:
        flags, state = samples.flags[sample], load(samples.states[sample])
        # Forward. `inputs` holds, end to end, the features and each hidden layer's active units.
        # `features`, `first` and `second` are where each of the three ends.
        features = describe(version, flags, state, inputs)
        sum_rows(layer, weights.first_bias, weights.first, rows, amounts, 0, features)
        first = keep_positive(layer, first_width, inputs, features)
        sum_rows(layer, weights.second_bias, weights.second, rows, amounts, features, first)
        second = keep_positive(layer, second_width, inputs, first)
        write_chances(flags, state, weights, inputs, first, second, values, 0)

        # Backward.
        to_first[:], to_second[:] = 0, 0
        for team in range(team_count(flags)):
            error = values[0, team] - samples.targets[sample, team]
            squared_error += error * error / team_count(flags)
            column = output_of(flags, state, team)
            _through_output(
                weights.output, gradient, inputs, first, second, column, error, to_second
            )
        for index in range(first, second):
            amounts[index] = to_second[np.uint64(rows[index])]
            gradient.second_bias[np.uint64(rows[index])] += amounts[index]
        add_to_rows(gradient.second, to_second, rows, amounts, features, first)

        sum_rows(layer, zeros, second_transposed, rows, amounts, first, second)
        for index in range(features, first):
            unit = np.uint64(rows[index])
            to_first[unit] = layer[unit]
            gradient.first_bias[unit] += layer[unit]
        add_to_rows(gradient.first, to_first, rows, amounts, 0, features)
        for index in range(features):
            used[np.uint64(rows[index])] = True
    return squared_error


def add_gradient(
    samples: Samples, batch: np.ndarray, space: Workspace, gradient: Weights, used: np.ndarray
) -> float:
    """Add the gradient of the cross-entropy, summed over the samples that `batch` indexes.

    Marks the first layer's rows in `used`. Returns the summed squared error of the values.
    """
    second = space.weights.second
    return _backpropagate(
        samples,
        batch,
        space,
        aligned(second.T),
        gradient,
        used,
        np.empty((1, samples.targets.shape[1]), dtype=np.float32),
        np.empty((2, max(second.shape)), dtype=np.float32),
        np.zeros(len(second), dtype=np.float32),
    )


@kernel
def _describe_all(
    version: int, samples: Samples, one: Inputs, every: Inputs, ends: np.ndarray
) -> None:
    for sample in range(len(samples.states)):
        count = describe(version, samples.flags[sample], load(samples.states[sample]), one)
        for index in range(count):
            every.rows[ends[sample] + index] = one.rows[index]
            every.amounts[ends[sample] + index] = one.amounts[index]
        ends[sample + 1] = ends[sample] + count


def feature_matrix(version: int, samples: Samples, columns: int) -> csr_array:
    """A sparse matrix with a row for each position, and a column for each feature."""
    count = len(samples.states)
    every = empty_inputs(count * MAX_ACTIVE)
    ends = np.zeros(count + 1, dtype=np.int32)
    _describe_all(version, samples, empty_inputs(MAX_ACTIVE), every, ends)
    entries = every.amounts[: ends[-1]], every.rows[: ends[-1]], ends
    return csr_array(entries, shape=(count, columns))


def for_best_response(weights: Weights) -> Weights:
    """The same network with each feature twice: for the bot's colours and for its own."""
    return weights._replace(first=np.tile(weights.first, (2, 1)))


def with_features_of_version_3(weights: Weights) -> Weights:
    """A network of feature version 2, with zero weights for the features that version 3 adds."""
    by_role = weights.first.reshape(-1, feature_count(2), len(weights.first_bias))
    padded = np.pad(by_role, ((0, 0), (0, feature_count(3) - feature_count(2)), (0, 0)))
    return weights._replace(first=np.concatenate(padded))


def with_more_units(
    weights: Weights, first: int, second: int, features: csr_array, rng: np.random.Generator
) -> Weights:
    """A copy with hidden layers of these widths, which gives nearly the same values.

    Dead units are initialised again too: Adam leaves a third of the first layer dead, and most of
    the second. `features` are those of typical positions.
    """
    rows = len(weights.first)
    outputs = len(weights.output_bias)
    shapes = (rows, first), (first,), (first, second), (second,), (second, outputs), (outputs,)
    new = Weights(*(np.zeros(shape, dtype=np.float32) for shape in shapes))
    for padded, tensor in zip(new, weights, strict=True):
        padded[tuple(map(slice, tensor.shape))] = tensor
    hidden = _revive_units(features, new.first, new.first_bias, new.second, new.second_bias, rng)
    _revive_units(hidden, new.second, new.second_bias, new.output, new.output_bias, rng)
    return new


def _revive_units(
    inputs: np.ndarray | csr_array,
    matrix: np.ndarray,
    bias: np.ndarray,
    next_matrix: np.ndarray,
    next_bias: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Give one hidden layer's dead units new weights, in place, and return the layer's outputs."""
    sums = inputs @ matrix + bias
    dead = (sums > 0).mean(axis=0) < _DEAD_BELOW
    # With no outgoing weights, a new unit changes no value until it has learned something.
    next_bias += np.maximum(sums[:, dead], 0).mean(axis=0) @ next_matrix[dead]
    next_matrix[dead] = 0

    excess = np.maximum(sums.std(axis=0) / _LARGEST_STD, 1)
    matrix /= excess
    bias /= excess
    next_matrix *= excess[:, None]

    # Random mixtures of the live units already weigh the inputs that matter.
    mixing = rng.standard_normal(((~dead).sum(), dead.sum()), dtype=np.float32)
    mixtures = matrix[:, ~dead] @ mixing
    matrix[:, dead] = mixtures / np.maximum((inputs @ mixtures).std(axis=0), 1e-6)
    bias[dead] = -np.quantile(inputs @ matrix[:, dead], 1 - _NEW_UNITS_FIRE, axis=0)
    return np.maximum(inputs @ matrix + bias, 0)


# The two optimisers: a sparse Adam, and a second-order one for long runs.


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
