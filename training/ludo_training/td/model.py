"""The value network in torch, to learn. `ludo_agents.models.network` plays the same weights."""

from typing import Any, NamedTuple

import numpy as np
import torch

from ludo_agents.models.features_v1 import COLOUR_COUNT, FEATURE_COUNT, MAX_ACTIVE, Inputs, describe
from ludo_agents.models.network import output_of
from ludo_agents.models.simd import sum_rows
from ludo_env.core.jit import kernel
from ludo_env.core.state import load, player_count
from ludo_env.rules import Rules, pack


class _Batch(NamedTuple):
    inputs: Inputs  # Every position's features, end to end.
    starts: np.ndarray  # Where each position's features begin, and where the last ones end.
    outputs: np.ndarray  # (positions, players): which output is whose.


@kernel
def _describe_all(flags: int, states: np.ndarray, batch: _Batch) -> None:
    for index in range(len(states)):
        state = load(states[index])
        batch.starts[index + 1] = describe(flags, state, batch.inputs, batch.starts[index])
        for player in range(player_count(flags)):
            batch.outputs[index, player] = output_of(flags, state, player)


@kernel
def _forward(batch: _Batch, matrix: np.ndarray, bias: np.ndarray, out: np.ndarray) -> None:
    rows, amounts, starts = batch.inputs.rows, batch.inputs.amounts, batch.starts
    for index in range(len(out)):
        sum_rows(out, index, bias, matrix, rows, amounts, starts[index], starts[index + 1])


@kernel
def _backward(batch: _Batch, upstream: np.ndarray, gradient: np.ndarray) -> None:
    for index in range(len(upstream)):
        for feature in range(batch.starts[index], batch.starts[index + 1]):
            row, amount = np.uint64(batch.inputs.rows[feature]), batch.inputs.amounts[feature]
            for unit in range(upstream.shape[1]):
                gradient[row, unit] += amount * upstream[index, unit]


class _SparseLayer(torch.autograd.Function):
    """A linear layer that touches only the rows in use, a few dozen of over a thousand."""

    @staticmethod
    def forward(ctx: Any, batch: _Batch, matrix: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        ctx.batch = batch
        out = torch.empty(len(batch.outputs), len(bias))
        _forward(batch, matrix.detach().numpy(), bias.detach().numpy(), out.numpy())
        return out

    @staticmethod
    def backward(ctx: Any, upstream: torch.Tensor) -> tuple[None, torch.Tensor, torch.Tensor]:
        gradient = torch.zeros(FEATURE_COUNT, upstream.shape[1])
        _backward(ctx.batch, upstream.contiguous().numpy(), gradient.numpy())
        return None, gradient, upstream.sum(dim=0)


class ValueModel(torch.nn.Module):
    """The parameters have the names and shapes of `ludo_agents.models.network.Weights`."""

    def __init__(self, first: int, second: int, generator: torch.Generator) -> None:
        super().__init__()

        def normal(rows: int, columns: int, scale: float) -> torch.nn.Parameter:
            return torch.nn.Parameter(scale * torch.randn(rows, columns, generator=generator))

        self.first = normal(FEATURE_COUNT, first, 0.02)
        self.first_bias = torch.nn.Parameter(torch.zeros(first))
        self.second = normal(first, second, (2 / first) ** 0.5)
        self.second_bias = torch.nn.Parameter(torch.zeros(second))
        self.output = normal(second, COLOUR_COUNT, 0.05)
        self.output_bias = torch.nn.Parameter(torch.zeros(COLOUR_COUNT))

    def forward(self, rules: Rules, states: np.ndarray) -> torch.Tensor:
        """Each player's logit, for a STATE array of unfinished games."""
        batch = _Batch(
            Inputs.empty(MAX_ACTIVE * len(states)),
            np.zeros(len(states) + 1, dtype=np.int64),
            np.empty((len(states), rules.players), dtype=np.int64),
        )
        _describe_all(pack(rules), states, batch)
        layer = _SparseLayer.apply(batch, self.first, self.first_bias).relu()
        layer = torch.addmm(self.second_bias, layer, self.second).relu()
        logits = torch.addmm(self.output_bias, layer, self.output)
        return logits.gather(1, torch.from_numpy(batch.outputs))
