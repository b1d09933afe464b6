"""The network's inner loop, in vector instructions.

Left to itself the compiler stores the running sums after every row. Written as one wide vector
they stay in registers, on whichever instruction set the machine has.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import void
from numba.core import cgutils
from numba.extending import intrinsic

from ludo_env.core.jit import inline

LANES = 64  # A layer's width is a multiple of this.

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(64)


def _emit_sum(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    out, bias, matrix, rows, amounts = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args[:5], args[:5], strict=True)
    )
    first, end, out_offset, column = args[5:]
    width = builder.extract_value(matrix.shape, 1)

    def vector_at(array: Any, offset: Any) -> Any:
        return builder.bitcast(builder.gep(array.data, [offset]), _VECTOR.as_pointer())

    total = cgutils.alloca_once_value(builder, builder.load(vector_at(bias, column), align=4))
    with cgutils.for_range(builder, end, start=first) as loop:
        row = builder.sext(builder.load(builder.gep(rows.data, [loop.index])), _INDEX)
        amount = builder.load(builder.gep(amounts.data, [loop.index]))
        single = builder.insert_element(_VECTOR(ir.Undefined), amount, ir.IntType(32)(0))
        spread = builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), LANES)(None))
        offset = builder.add(builder.mul(row, width), column)
        weights = builder.load(vector_at(matrix, offset), align=4)
        product = builder.fmul(weights, spread, flags=["contract"])
        builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
    builder.store(builder.load(total), vector_at(out, builder.add(out_offset, column)), align=4)
    return context.get_dummy_value()


def _typed_sum(
    typing_context: Any,
    out: Any,
    bias: Any,
    matrix: Any,
    rows: Any,
    amounts: Any,
    first: Any,
    end: Any,
    out_offset: Any,
    column: Any,
) -> Any:
    return void(out, bias, matrix, rows, amounts, first, end, out_offset, column), _emit_sum


_sum_lanes = cast(Callable[..., None], intrinsic(_typed_sum))


@inline
def sum_rows(
    out: np.ndarray,
    out_row: int,
    bias: np.ndarray,
    matrix: np.ndarray,
    rows: np.ndarray,
    amounts: np.ndarray,
    first: int,
    end: int,
) -> None:
    """`out[out_row] = bias + amounts[first:end] @ matrix[rows[first:end]]`, all contiguous."""
    for column in range(0, len(bias), LANES):
        _sum_lanes(out, bias, matrix, rows, amounts, first, end, out_row * len(bias), column)


def aligned(array: np.ndarray) -> np.ndarray:
    """A float32 copy that starts on a cache line, so that no load straddles two."""
    room = np.empty(array.size + 16, dtype=np.float32)
    start = -room.ctypes.data % 64 // 4
    copy = room[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy
