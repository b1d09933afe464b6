"""The value network's arithmetic: two hidden layers from features to each player's chance."""

import math
from typing import NamedTuple

import numpy as np

from ludo_agents.models.features import MAX_ACTIVE, describe, empty_inputs
from ludo_agents.models.inputs import Inputs
from ludo_agents.models.simd import LANES, aligned, packed, positive_lanes, sum_rows
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.records import load
from ludo_env.core.arithmetic import inline, lowest_bit, subroutine
from ludo_env.core.flags import PARTNERED, first_colour, player_count, team_count
from ludo_env.core.state import NOBODY, State, has_won


class Weights(NamedTuple):
    """Matrices are (inputs, outputs)."""

    first: np.ndarray
    first_bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray
    output: np.ndarray
    output_bias: np.ndarray

    def packed(self) -> "Weights":
        """A copy that is quicker to `evaluate`, with the first layer in 16 bits."""
        return Weights(packed(self.first), *map(aligned, self[1:]))


class Workspace(NamedTuple):
    """What one thread needs to `evaluate`."""

    feature_version: int
    weights: Weights
    inputs: Inputs
    layer: np.ndarray

    @classmethod
    def of(cls, feature_version: int, weights: Weights) -> "Workspace":
        room = MAX_ACTIVE + sum(weights.second.shape)
        return cls(
            feature_version, weights, empty_inputs(room), aligned(np.empty(room, np.float32))
        )


@inline
def output_of(flags: int, state: State, player: int) -> int:
    """Which output holds a player's logit: like the features, they count from the mover."""
    return (first_colour(flags, player) - state.colour) & (1 if flags & PARTNERED else 3)


@inline
def keep_positive(layer: np.ndarray, width: int, inputs: Inputs, count: int) -> int:
    """ReLU, written as the sparse input of the next layer from index `count` on."""
    for column in range(0, width, LANES):
        active = positive_lanes(layer, column)
        while active:
            unit, index = np.uint64(column + lowest_bit(active)), np.uint64(count)
            inputs.rows[index], inputs.amounts[index] = unit, layer[unit]
            active &= active - 1
            count += 1
    return count


@inline
def write_chances(
    flags: int,
    state: State,
    weights: Weights,
    active: Inputs,
    first: int,
    end: int,
    out: np.ndarray,
    row: int,
) -> None:
    """The output layer and its softmax over the teams, from the last layer's active units."""
    bias, output = weights.output_bias, weights.output
    a, b, c, d = bias[0], bias[1], bias[2], bias[3]
    for index in range(first, end):
        unit, amount = np.uint64(active.rows[index]), active.amounts[index]
        a += amount * output[unit, 0]
        b += amount * output[unit, 1]
        c += amount * output[unit, 2]
        d += amount * output[unit, 3]
    total = np.float32(0)
    for player in range(player_count(flags)):
        lead = (a, b, c, d)[output_of(flags, state, player)] - a
        out[row, player] = math.exp(min(lead, 60.0)) if lead else 1.0
        if player < team_count(flags):
            total += out[row, player]
    for player in range(player_count(flags)):
        out[row, player] /= total


@subroutine
def evaluate(flags: int, state: State, space: Workspace, out: np.ndarray, row: int) -> None:
    """Write each player's chance into `out[row]`."""
    if state.winner != NOBODY:
        for player in range(player_count(flags)):
            out[row, player] = has_won(flags, state, player)
        return
    version, weights, inputs, layer = space
    rows, amounts = inputs.rows, inputs.amounts
    count = describe(version, flags, state, inputs)
    sum_rows(layer, weights.first_bias, weights.first, rows, amounts, 0, count)
    count = keep_positive(layer, len(weights.first_bias), inputs, 0)
    sum_rows(layer, weights.second_bias, weights.second, rows, amounts, 0, count)
    count = keep_positive(layer, len(weights.second_bias), inputs, 0)
    write_chances(flags, state, weights, inputs, 0, count, out, row)


@kernel
def evaluate_all(flags: int, states: np.ndarray, space: Workspace, chances: np.ndarray) -> None:
    for index in range(len(states)):
        state = load(states[index])
        if index and state == load(states[index - 1]):  # A search meets runs of equal passes.
            for player in range(chances.shape[1]):
                chances[index, player] = chances[index - 1, player]
        else:
            evaluate(flags, state, space, chances, index)
