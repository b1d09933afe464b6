"""The network's inner loop, in vector instructions.

Left to itself the compiler stores the running sums after every row. Written as one wide vector
they stay in registers, on whichever instruction set the machine has.
"""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import int64, uint32, void
from numba.core import cgutils
from numba.core.cgutils import Structure
from numba.core.types import Array, Type
from numba.core.typing import Signature
from numba.extending import intrinsic

from ludo_env.compiled.intrinsics import Context, Typed, Values
from ludo_env.compiled.jit import kernel
from ludo_env.core.arithmetic import inline

LANES = 64  # A layer's width is a multiple of this.

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_PAIRS = ir.VectorType(ir.IntType(32), LANES // 2)
_ORDER = ir.VectorType(ir.IntType(32), LANES)
_INDEX = ir.IntType(64)


def _load(builder: IRBuilder, array: Structure, offset: Value, kind: ir.Type = _VECTOR) -> Value:
    return builder.load(
        builder.bitcast(builder.gep(array.data, [offset]), kind.as_pointer()), align=4
    )


def _store(builder: IRBuilder, vector: Value, array: Structure, offset: Value) -> None:
    place = builder.gep(array.data, [offset])
    builder.store(vector, builder.bitcast(place, _VECTOR.as_pointer()), align=4)


def _row_and_amount(
    builder: IRBuilder, rows: Structure, amounts: Structure, index: Value
) -> tuple[Value, Value]:
    row = builder.sext(builder.load(builder.gep(rows.data, [index])), _INDEX)
    amount = builder.load(builder.gep(amounts.data, [index]))
    single = builder.insert_element(_VECTOR(ir.Undefined), amount, ir.IntType(32)(0))
    return row, builder.shuffle_vector(single, single, _ORDER(None))


def _multiply_add(builder: IRBuilder, vector: Value, factor: Value, total: Value) -> Value:
    product = builder.fmul(vector, factor, flags=["contract"])
    return builder.fadd(total, product, flags=["contract"])


def _arrays(
    context: Context, builder: IRBuilder, kinds: Sequence[Type], values: Values
) -> list[Structure]:
    return [
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(kinds, values, strict=True)
        if isinstance(kind, Array)
    ]


def _unpacked(builder: IRBuilder, pairs: Value) -> Value:
    """The inverse of `packed`, for one vector."""
    low, high = builder.shl(pairs, _PAIRS(16)), builder.and_(pairs, _PAIRS(0xFFFF0000))
    return builder.bitcast(builder.shuffle_vector(low, high, _ORDER(list(range(LANES)))), _VECTOR)


def _emit_sum(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
    out, bias, matrix, rows, amounts = _arrays(context, builder, signature.args, args)
    first, end, column = args[5:]
    width = builder.extract_value(matrix.shape, 1)
    total = cgutils.alloca_once_value(builder, _load(builder, bias, column))
    with cgutils.for_range(builder, end, start=first) as loop:
        row, amount = _row_and_amount(builder, rows, amounts, loop.index)
        if signature.args[2].dtype == uint32:
            offset = builder.add(builder.mul(row, width), builder.lshr(column, _INDEX(1)))
            weights = _unpacked(builder, _load(builder, matrix, offset, _PAIRS))
        else:
            weights = _load(builder, matrix, builder.add(builder.mul(row, width), column))
        builder.store(_multiply_add(builder, weights, amount, builder.load(total)), total)
    _store(builder, builder.load(total), out, column)
    return context.get_dummy_value()


def _emit_add(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
    matrix, vector, rows, amounts = _arrays(context, builder, signature.args, args)
    first, end, column = args[4:]
    width, added = builder.extract_value(matrix.shape, 1), _load(builder, vector, column)
    with cgutils.for_range(builder, end, start=first) as loop:
        row, amount = _row_and_amount(builder, rows, amounts, loop.index)
        offset = builder.add(builder.mul(row, width), column)
        total = _multiply_add(builder, added, amount, _load(builder, matrix, offset))
        _store(builder, total, matrix, offset)
    return context.get_dummy_value()


def _typed_sum(
    typing_context: object,
    out: Type,
    bias: Type,
    matrix: Type,
    rows: Type,
    amounts: Type,
    first: Type,
    end: Type,
    column: Type,
) -> Typed:
    return void(out, bias, matrix, rows, amounts, int64, int64, int64), _emit_sum


def _typed_add(
    typing_context: object,
    matrix: Type,
    vector: Type,
    rows: Type,
    amounts: Type,
    first: Type,
    end: Type,
    column: Type,
) -> Typed:
    return void(matrix, vector, rows, amounts, int64, int64, int64), _emit_add


def _typed_positive(typing_context: object, layer: Type, offset: Type) -> Typed:
    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        units = _load(builder, context.make_array(layer)(context, builder, args[0]), args[1])
        return builder.bitcast(builder.fcmp_ordered(">", units, _VECTOR(None)), _INDEX)

    return int64(layer, int64), emit


_sum_lanes = cast(Callable[..., None], intrinsic(_typed_sum))
_add_lanes = cast(Callable[..., None], intrinsic(_typed_add))
positive_lanes = cast(Callable[[np.ndarray, int], int], intrinsic(_typed_positive))
"""A bit for each of the `LANES` numbers from an offset on, set where it is above zero."""


@inline
def sum_rows(
    out: np.ndarray,
    bias: np.ndarray,
    matrix: np.ndarray,
    rows: np.ndarray,
    amounts: np.ndarray,
    first: int,
    end: int,
) -> None:
    """`out = bias + amounts[first:end] @ matrix[rows[first:end]]`, all contiguous.

    The matrix is float32, or `packed`.
    """
    for column in range(0, len(bias), LANES):
        _sum_lanes(out, bias, matrix, rows, amounts, first, end, column)


@inline
def add_to_rows(
    matrix: np.ndarray,
    vector: np.ndarray,
    rows: np.ndarray,
    amounts: np.ndarray,
    first: int,
    end: int,
) -> None:
    """`matrix[rows[first:end]] += outer(amounts[first:end], vector)`, all contiguous."""
    for column in range(0, len(vector), LANES):
        _add_lanes(matrix, vector, rows, amounts, first, end, column)


def aligned(array: np.ndarray) -> np.ndarray:
    """A copy of 32-bit numbers that starts on a cache line, so that no load straddles two."""
    room = np.empty(array.size + 16, dtype=array.dtype)
    start = -room.ctypes.data % 64 // 4
    copy = room[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy


@kernel
def _pack(bits: np.ndarray, pairs: np.ndarray) -> None:
    for vector in range(len(bits)):
        for lane in range(LANES // 2):
            low, high = bits[vector, lane] + 0x8000, bits[vector, lane + LANES // 2] + 0x8000
            pairs[vector, lane] = low >> 16 | high & 0xFFFF0000


def packed(matrix: np.ndarray) -> np.ndarray:
    """A float32 matrix rounded to bfloat16, which halves the memory that `sum_rows` waits for.

    The two halves of each vector share its words, so a shift and a mask unpack it on any machine.
    """
    pairs = aligned(np.empty((len(matrix), matrix.shape[1] // 2), dtype=np.uint32))
    _pack(matrix.view(np.uint32).reshape(-1, LANES), pairs.reshape(-1, LANES // 2))
    return pairs
