"""The value network in training: its first weights, its gradient, and growing it.

Few of its inputs and units are active in any position. The gradient is written by hand so that it
touches only those, which torch's dense layers cannot do.
"""

import numpy as np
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
    rows, outputs = len(weights.first), len(weights.output_bias)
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
