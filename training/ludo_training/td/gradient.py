"""Backpropagation through the value network, touching only the inputs and units in use."""

import numpy as np

from ludo_agents.models.features import describe
from ludo_agents.models.inputs import Inputs
from ludo_agents.models.layers import Weights, Workspace, keep_positive, output_of, write_chances
from ludo_agents.models.simd import add_to_rows, aligned, sum_rows
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.records import load
from ludo_env.core.arithmetic import inline
from ludo_env.core.flags import team_count
from ludo_training.td.actor import Samples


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
    chances: np.ndarray,
    upstream: np.ndarray,
    zeros: np.ndarray,
) -> float:
    version, weights, inputs, layer = space
    rows, amounts = inputs.rows, inputs.amounts
    wide, narrow = weights.second.shape
    to_first, to_second = upstream[0, :wide], upstream[1, :narrow]
    squared_error = 0.0
    for sample in batch:
        flags, state = samples.flags[sample], load(samples.states[sample])
        # `inputs` holds, end to end, the features and each hidden layer's active units.
        features = describe(version, flags, state, inputs)
        sum_rows(layer, weights.first_bias, weights.first, rows, amounts, 0, features)
        first = keep_positive(layer, wide, inputs, features)
        sum_rows(layer, weights.second_bias, weights.second, rows, amounts, features, first)
        second = keep_positive(layer, narrow, inputs, first)
        write_chances(flags, state, weights, inputs, first, second, chances, 0)

        to_first[:], to_second[:] = 0, 0
        for team in range(team_count(flags)):
            error = chances[0, team] - samples.targets[sample, team]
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

    Marks the first layer's rows in `used`. Returns the summed squared error of a team's chance.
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
