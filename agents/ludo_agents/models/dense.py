"""A dense layer for the small batches of play.

NumPy would take the GIL for each product, sum and maximum, and its BLAS would start threads that
fight with ours. This is one call, and a row's result does not depend on the rest of its batch.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from llvmlite import ir
from numba import void
from numba.core import cgutils
from numba.extending import intrinsic

from ludo_agents.models.simd import aligned
from ludo_env.compiled.jit import kernel

GROUP = 4  # Rows that are multiplied together, so that they share each load of the weights.
_STRIP = 16  # Columns. A group's sums over a strip fit the registers of AVX2.

_VECTOR = ir.VectorType(ir.FloatType(), _STRIP)
_ORDER = ir.VectorType(ir.IntType(32), _STRIP)


def _emit_tile(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    def place(which: int, *index: Any) -> Any:
        kind = signature.args[which]
        array = context.make_array(kind)(context, builder, args[which])
        return cgutils.get_item_pointer(context, builder, kind, array, index)

    def strip(which: int, *index: Any) -> Any:
        return builder.bitcast(place(which, *index, column), _VECTOR.as_pointer())

    def spread(number: Any) -> Any:
        single = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
        return builder.shuffle_vector(single, single, _ORDER(None))

    out, inputs, weights, biases = range(4)
    floor, depth, group, bias_row, column = args[4:]
    members = [group.type(member) for member in range(GROUP)]
    bias = builder.load(strip(biases, bias_row), align=4)
    sums = [cgutils.alloca_once_value(builder, bias) for _ in members]
    with cgutils.for_range(builder, depth) as loop:
        row = builder.load(strip(weights, loop.index), align=4)
        for member, total in zip(members, sums, strict=True):
            amount = spread(builder.load(place(inputs, group, member, loop.index)))
            product = builder.fmul(row, amount, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
    for member, total in zip(members, sums, strict=True):
        value, lowest = builder.load(total), spread(floor)
        value = builder.select(builder.fcmp_ordered("<", value, lowest), lowest, value)
        builder.store(value, strip(out, group, member), align=4)
    return context.get_dummy_value()


def _typed_tile(
    context: Any,
    out: Any,
    inputs: Any,
    weights: Any,
    biases: Any,
    floor: Any,
    depth: Any,
    group: Any,
    bias_row: Any,
    column: Any,
) -> Any:
    return void(out, inputs, weights, biases, floor, depth, group, bias_row, column), _emit_tile


_tile = cast(Callable[..., None], intrinsic(_typed_tile))


@kernel
def _apply(
    out: np.ndarray, inputs: np.ndarray, weights: np.ndarray, biases: np.ndarray, floor: float
) -> None:
    lowest, depth = np.float32(floor), len(weights)
    for column in range(0, weights.shape[1], _STRIP):
        for group in range(len(out)):
            bias_row = group if len(biases) > 1 else 0
            _tile(out, inputs, weights, biases, lowest, depth, group, bias_row, column)


class Dense(NamedTuple):
    weights: np.ndarray
    biases: np.ndarray
    floor: float

    @classmethod
    def of(cls, weights: np.ndarray, bias: np.ndarray, *, relu: bool) -> "Dense":
        """Outputs are padded to whole strips, with zeros that the next layer does not read."""
        padding = (0, 0), (0, -len(bias) % _STRIP)
        weights, bias = (aligned(np.pad(part, padding)) for part in (weights, bias[None]))
        return cls(weights, bias, 0.0 if relu else -np.inf)

    def __call__(self, inputs: np.ndarray, biases: np.ndarray | None = None) -> np.ndarray:
        """`inputs` is float32, (N, GROUP, the depth or more). `biases` has a row per group."""
        out = np.empty((len(inputs), GROUP, self.weights.shape[1]), np.float32)
        _apply(out, inputs, self.weights, self.biases if biases is None else biases, self.floor)
        return out
