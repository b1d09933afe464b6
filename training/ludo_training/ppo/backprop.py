"""`MoveScorer`'s passes forward and backward on one core, twice as fast as torch makes them.

The kernels take a few decisions at a time through every layer and back, so that all stays in the
processor's cache.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch

from ludo_agents.models.dense import (
    CONTEXT_LAYER,
    INPUT_LAYER,
    NO_FLOOR,
    Layer,
    Network,
    forward,
    multiply,
)
from ludo_agents.models.simd import aligned
from ludo_env.compiled.jit import as_int, kernel
from ludo_env.core.arithmetic import subroutine
from ludo_env.core.board import PIECES
from ludo_training.ppo.network import MoveScorer
from ludo_training.ppo.objective import (
    ACTOR,
    CRITIC,
    FIGURES,
    Objective,
    policy_slopes,
    value_slope,
)

_CHUNK = 32  # Decisions.


class _Side(NamedTuple):
    """The actor or the critic, with its room for a chunk."""

    network: Network
    gradient: Network
    transposed: np.ndarray  # The weights, for the pass backward.
    inputs: np.ndarray  # The moves, or for the critic the mean of the actor's first layer on them.
    outputs: np.ndarray
    slopes: np.ndarray  # Of the loss, along each of the outputs.


class _Shared(NamedTuple):
    context: np.ndarray
    context_scaling: np.ndarray  # The means, and the reciprocals of the standard deviations.
    move_scaling: np.ndarray
    from_critic: np.ndarray  # The slopes along the critic's inputs.
    zeros: np.ndarray
    ones: np.ndarray


@subroutine
def _standardise(
    out: np.ndarray, inputs: np.ndarray, rows: np.ndarray, first: int, scaling: np.ndarray
) -> None:
    """Fill `out` from those rows' columns, from `first` on."""
    for index in range(len(rows)):
        row = inputs[rows[index], first:]
        for column in range(out.shape[1]):
            out[index, column] = (np.float32(row[column]) - scaling[0, column]) * scaling[1, column]


@subroutine
def _sum_moves(out: np.ndarray, moves: np.ndarray, factor: float) -> None:
    for row in range(len(out)):
        a, b, c, d = moves[4 * row], moves[4 * row + 1], moves[4 * row + 2], moves[4 * row + 3]
        for unit in range(out.shape[1]):
            out[row, unit] = (a[unit] + b[unit] + c[unit] + d[unit]) * np.float32(factor)


@subroutine
def _forward(
    actor: _Side,
    critic: _Side,
    shared: _Shared,
    inputs: np.ndarray,
    heads: int,
    rows: np.ndarray,
) -> None:
    count, moves = len(rows), actor.inputs.reshape(_CHUNK, -1)
    _standardise(shared.context, inputs, rows, as_int(0), shared.context_scaling)
    _standardise(moves, inputs, rows, shared.context.shape[1], shared.move_scaling)
    outputs = actor.outputs[: len(actor.outputs) if heads & ACTOR else INPUT_LAYER + 1]
    forward(actor.network, shared.context[:count], actor.inputs[: count * PIECES], outputs)
    if heads & CRITIC:
        _sum_moves(critic.inputs[:count], actor.outputs[INPUT_LAYER], 1 / PIECES)
        forward(critic.network, shared.context[:count], critic.inputs[:count], critic.outputs)


@subroutine
def _add_layer_gradient(
    side: _Side, layer: int, inputs: np.ndarray, slopes: np.ndarray, ones: np.ndarray
) -> None:
    depth, width = side.network.sizes[layer]
    weights, biases = side.gradient.weights[layer, :depth], side.gradient.biases[layer]
    multiply(weights, inputs.T, slopes[: len(inputs), :width], weights, NO_FLOOR)
    if layer != INPUT_LAYER:
        multiply(biases, ones, slopes[: len(inputs), :width], biases, NO_FLOOR)


@subroutine
def _backward(
    side: _Side, shared: _Shared, count: int, rows: int, has_loss: bool, extra: np.ndarray
) -> None:
    """From the last layer's slopes if it `has_loss`, and from `extra` along the first layer."""
    sizes, slopes, depth = side.network.sizes, side.slopes, as_int(has_loss)
    for layer in range(len(sizes) - 1 if has_loss else INPUT_LAYER + 1, INPUT_LAYER, -1):
        inputs, earlier = side.outputs[layer - 1, :rows], slopes[layer - 1, :rows]
        if has_loss:
            _add_layer_gradient(side, layer, inputs, slopes[layer], shared.ones)
        weights = side.transposed[layer, :depth, : sizes[layer - 1, 1]]
        start, depth = extra if layer - 1 == INPUT_LAYER else shared.zeros, sizes[layer, 0]
        multiply(earlier, slopes[layer], weights, start, NO_FLOOR)
        slope, output = earlier.reshape(-1), inputs.reshape(-1)
        for unit in range(len(slope)):  # Back through ReLU.
            slope[unit] *= np.float32(output[unit] > 0)
    first = slopes[INPUT_LAYER]
    _add_layer_gradient(side, as_int(INPUT_LAYER), side.inputs[:rows], first, shared.ones)
    if rows > count:
        _sum_moves(slopes[CONTEXT_LAYER, :count], first, 1.0)
        first = slopes[CONTEXT_LAYER]
    _add_layer_gradient(side, as_int(CONTEXT_LAYER), shared.context[:count], first, shared.ones)


@kernel
def _judge(
    actor: _Side,
    critic: _Side,
    shared: _Shared,
    inputs: np.ndarray,
    heads: int,
    rows: np.ndarray,
    scores: np.ndarray,
    values: np.ndarray,
) -> None:
    for first in range(0, len(rows), _CHUNK):
        chunk = rows[first : first + _CHUNK]
        _forward(actor, critic, shared, inputs, heads, chunk)
        for index in range(len(chunk)):
            values[first + index] = critic.outputs[-1, index, 0]
            for piece in range(PIECES):
                scores[first + index, piece] = actor.outputs[-1, index * PIECES + piece, 0]


@kernel
def _add_gradient(
    actor: _Side,
    critic: _Side,
    shared: _Shared,
    inputs: np.ndarray,
    heads: int,
    rows: np.ndarray,
    decisions: np.ndarray,
    objective: Objective,
    figures: np.ndarray,
) -> None:
    depth, width = critic.network.sizes[INPUT_LAYER + 1, 0], actor.network.sizes[INPUT_LAYER, 1]
    to_actor = critic.transposed[INPUT_LAYER, :depth, :width]
    for first in range(0, len(rows), _CHUNK):
        chunk = rows[first : first + _CHUNK]
        count = len(chunk)
        _forward(actor, critic, shared, inputs, heads, chunk)
        for index in range(count if heads & ACTOR else 0):
            four = slice(index * PIECES, (index + 1) * PIECES)
            scores, slopes = actor.outputs[-1, four, 0], actor.slopes[-1, four, 0]
            policy_slopes(objective, decisions[chunk[index]], scores, slopes, figures)
        from_critic = shared.zeros
        if heads & CRITIC:
            for index in range(count):
                decision, value = decisions[chunk[index]], critic.outputs[-1, index, 0]
                critic.slopes[-1, index, 0] = value_slope(objective, decision, value, figures)
            _backward(critic, shared, count, count, heads & CRITIC != 0, shared.zeros)
            from_critic = shared.from_critic[:count]
            multiply(from_critic, critic.slopes[INPUT_LAYER], to_actor, shared.zeros, NO_FLOOR)
        _backward(actor, shared, count, count * PIECES, heads & ACTOR != 0, from_critic)


class CompiledPasses:
    """Through a copy of the network's weights, which only `backward` brings up to date."""

    def __init__(self, network: MoveScorer) -> None:
        self._layers = actor_layers, critic_layers = network.layers()
        self._sides = actor, critic = _side(actor_layers, PIECES), _side(critic_layers, 1)
        context_scaling, move_scaling = (
            np.stack([layer.mean.numpy(), 1 / layer.spread.numpy()])
            for layer in (network.context_input, network.move_input)
        )
        self._shared = _Shared(
            np.empty((_CHUNK, context_scaling.shape[1]), np.float32),
            context_scaling,
            np.tile(move_scaling, PIECES),
            np.empty((_CHUNK, actor.outputs.shape[2]), np.float32),
            np.zeros((1, max(actor.outputs.shape[2], critic.outputs.shape[2])), np.float32),
            np.ones((1, _CHUNK * PIECES), np.float32),
        )

    def judge(self, heads: int, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.arange(len(inputs))
        found = np.empty((len(rows), PIECES), np.float32), np.empty(len(rows), np.float32)
        _judge(*self._sides, self._shared, inputs, heads, rows, *found)
        return found

    def backward(
        self,
        inputs: Mapping[int, np.ndarray],
        rows: np.ndarray,
        decisions: np.ndarray,
        objective: Objective,
        seed: int,
    ) -> np.ndarray:
        for layers, side in zip(self._layers, self._sides, strict=True):
            side.network.write(_arrays(layers))
            side.transposed[:] = side.network.weights.transpose(0, 2, 1)
            side.gradient.weights[:], side.gradient.biases[:] = 0, 0
        actor, critic = self._sides
        critic.transposed[INPUT_LAYER] /= PIECES  # Each move has this share in the mean.
        figures = np.zeros(len(FIGURES))
        for heads, table in inputs.items():
            _add_gradient(
                actor, critic, self._shared, table, heads, rows, decisions, objective, figures
            )
        for layers, side in zip(self._layers, self._sides, strict=True):
            weights, biases, _ = side.gradient
            biases[INPUT_LAYER] = biases[CONTEXT_LAYER]
            for layer, weight, (bias,) in zip(layers, weights, biases, strict=True):
                width, depth = layer.weight.shape
                layer.weight.grad = torch.from_numpy(weight[:depth, :width].T.copy())
                if layer.bias is not None:
                    layer.bias.grad = torch.from_numpy(bias[:width])
        return figures


def _arrays(layers: Sequence[torch.nn.Linear]) -> list[Layer]:
    return [
        (each.weight.detach().numpy().T, None if each.bias is None else each.bias.detach().numpy())
        for each in layers
    ]


def _side(layers: Sequence[torch.nn.Linear], rows_per_decision: int) -> _Side:
    network = Network.of(_arrays(layers))
    weights, biases, sizes = network
    rows = _CHUNK * rows_per_decision
    return _Side(
        network,
        Network(aligned(np.zeros_like(weights)), np.zeros_like(biases), sizes),
        aligned(weights.transpose(0, 2, 1)),
        np.empty((rows, sizes[INPUT_LAYER, 0]), np.float32),
        network.room(rows),
        network.room(rows),
    )
