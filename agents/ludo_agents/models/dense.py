"""Small dense networks, run inside kernels.

NumPy and torch would take the GIL for each product, sum and maximum, and start threads that fight
with ours. Here a row's result also does not depend on the rest of its batch.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import numpy as np
from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import float32, int64, void
from numba.core import cgutils
from numba.core.types import Type
from numba.core.typing import Signature
from numba.extending import intrinsic

from ludo_agents.models.simd import aligned
from ludo_env.compiled.intrinsics import Context, Typed, Values
from ludo_env.core.arithmetic import subroutine

# The sums of a tile of this many rows and columns fit the registers of AVX2.
_ROWS, _COLUMNS = 4, 16

_VECTOR = ir.VectorType(ir.FloatType(), _COLUMNS)
_ORDER = ir.VectorType(ir.IntType(32), _COLUMNS)

NO_FLOOR = -np.inf
RELU = 0.0


def _emit_tile(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
    def place(which: int, *index: Value) -> Value:
        kind = signature.args[which]
        array = context.make_array(kind)(context, builder, args[which])
        return cgutils.get_item_pointer(context, builder, kind, array, index)

    def strip(which: int, row: Value) -> Value:
        return builder.bitcast(place(which, row, column), _VECTOR.as_pointer())

    def spread(number: Value) -> Value:
        single = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
        return builder.shuffle_vector(single, single, _ORDER(None))

    out, left, right, start = range(4)
    rows, start_rows = (cgutils.unpack_tuple(builder, each) for each in args[4:6])
    column, depth, floor = args[6:]
    firsts = [builder.load(strip(start, row), align=4) for row in start_rows]
    sums = [cgutils.alloca_once_value(builder, first) for first in firsts]
    with cgutils.for_range(builder, depth) as loop:
        weights = builder.load(strip(right, loop.index), align=4)
        for row, total in zip(rows, sums, strict=True):
            amount = spread(builder.load(place(left, row, loop.index)))
            product = builder.fmul(weights, amount, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
    for row, total in zip(rows, sums, strict=True):
        value, lowest = builder.load(total), spread(floor)
        value = builder.select(builder.fcmp_ordered("<", value, lowest), lowest, value)
        builder.store(value, strip(out, row), align=4)
    return context.get_dummy_value()


def _typed_tile(
    typing_context: object,
    out: Type,
    left: Type,
    right: Type,
    start: Type,
    rows: Type,
    start_rows: Type,
    column: Type,
    depth: Type,
    floor: Type,
) -> Typed:
    return void(out, left, right, start, rows, start_rows, int64, int64, float32), _emit_tile


_tile = cast(Callable[..., None], intrinsic(_typed_tile))


@subroutine
def multiply(
    out: np.ndarray, left: np.ndarray, right: np.ndarray, start: np.ndarray, floor: float
) -> None:
    """`out = maximum(start + left @ right, floor)`, in float32.

    `start` has one row, one for each four of `out`, or as many, and may be `out` itself. Only
    `left` may be transposed, and `right` must be padded to whole tiles.
    """
    last = len(out) - 1
    shift = 0 if len(start) == len(out) else 63 if len(start) == 1 else 2
    for a in range(0, len(out), _ROWS):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)  # The last may repeat.
        start_rows = a >> shift, b >> shift, c >> shift, d >> shift
        for column in range(0, right.shape[1], _COLUMNS):
            _tile(out, left, right, start, (a, b, c, d), start_rows, column, len(right), floor)


CONTEXT_LAYER, INPUT_LAYER = 0, 1

Layer = tuple[np.ndarray, np.ndarray | None]
"""Weights, (inputs, outputs), and biases."""


class Network(NamedTuple):
    """Layers with ReLU between them, from a context and a row of inputs to one number.

    The outputs of the context's layer are the biases of the inputs' layer. Every layer is padded
    with zeros to one shape, so that kernels compile once for all networks.
    """

    weights: np.ndarray  # (layers, inputs, outputs)
    biases: np.ndarray  # (layers, 1, outputs)
    sizes: np.ndarray  # Each layer's inputs, and its outputs in whole tiles.

    @classmethod
    def of(cls, layers: Sequence[Layer]) -> "Network":
        sizes = np.array([weight.shape for weight, _ in layers])
        sizes[:, 1] += -sizes[:, 1] % _COLUMNS
        depth, width = sizes.max(axis=0)
        weights = aligned(np.zeros((len(layers), depth + -depth % _COLUMNS, width), np.float32))
        network = cls(weights, np.empty((len(layers), 1, width), np.float32), sizes)
        network.write(layers)
        return network

    def write(self, layers: Sequence[Layer]) -> None:
        """Take other weights of the same shapes."""
        self.biases[:] = 0
        for index, (weight, bias) in enumerate(layers):
            self.weights[index, : len(weight), : weight.shape[1]] = weight
            if bias is not None:
                row = CONTEXT_LAYER if index == INPUT_LAYER else index
                self.biases[row, 0, : len(bias)] += bias

    def room(self, rows: int) -> np.ndarray:
        """For each layer's outputs."""
        layers, _, width = self.weights.shape
        return aligned(np.zeros((layers, rows, width), np.float32))


@subroutine
def forward(network: Network, context: np.ndarray, inputs: np.ndarray, outputs: np.ndarray) -> None:
    """Write each layer's outputs, of which `outputs[-1, :, 0]` are the results.

    `inputs` has one row or four for each of `context`. `outputs` comes from `Network.room`, and
    may be cut short to leave the last layers out.
    """
    weights, biases, sizes = network
    shared, rows = outputs[CONTEXT_LAYER, : len(context)], len(inputs)
    first = weights[CONTEXT_LAYER, : sizes[CONTEXT_LAYER, 0], : sizes[CONTEXT_LAYER, 1]]
    multiply(shared, context, first, biases[CONTEXT_LAYER], NO_FLOOR)
    for layer in range(INPUT_LAYER, len(outputs)):
        out, start = outputs[layer, :rows], shared if layer == INPUT_LAYER else biases[layer]
        floor = RELU if layer < len(sizes) - 1 else NO_FLOOR
        multiply(out, inputs, weights[layer, : sizes[layer, 0], : sizes[layer, 1]], start, floor)
        inputs = out
