"""The inner loops of small neural networks, in vector instructions. They work in kernels only.

Left to itself the compiler stores the running sums after every row. Written as one wide vector
they stay in registers, on whichever instruction set the machine has. `sum_rows` and `add_to_rows`
serve a layer whose inputs are sparse, and `multiply` a dense one.
"""

from collections.abc import Sequence

import numpy as np
from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba.core import cgutils, types
from numba.core.cgutils import Structure
from numba.core.types import Type
from numba.core.typing import Signature

from ludo_env.compiled.compiler import Context, Operation, Values, machine_code_for
from ludo_env.compiled.jit import kernel
from ludo_env.core.arithmetic import inline, subroutine

LAYER_MULTIPLE = 64
"""The width of a layer for `sum_rows` is a multiple of this."""

# The sums of a tile of this many rows and columns fit the registers of AVX2.
_TILE_ROWS, TILE_COLUMNS = 4, 16

# Values for the `floor` of `multiply`.
NO_FLOOR = -np.inf
RELU = 0.0

_STRIP = ir.VectorType(ir.FloatType(), LAYER_MULTIPLE)
_PACKED_STRIP = ir.VectorType(ir.IntType(32), LAYER_MULTIPLE // 2)
_TILE_ROW = ir.VectorType(ir.FloatType(), TILE_COLUMNS)
_INT = ir.IntType(64)
_INDEX = ir.IntType(32)


def aligned(array: np.ndarray) -> np.ndarray:
    """A copy of 32-bit numbers that starts on a cache line, so that no load straddles two."""
    buffer = np.empty(array.size + 16, dtype=array.dtype)
    start = -buffer.ctypes.data % 64 // 4
    copy = buffer[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy


def packed(matrix: np.ndarray) -> np.ndarray:
    """A float32 matrix rounded to bfloat16, which halves the memory that `sum_rows` waits for.

    The two halves of each strip share its words, so a shift and a mask unpack it on any machine.
    """
    pairs = aligned(np.empty((len(matrix), matrix.shape[1] // 2), dtype=np.uint32))
    strips = matrix.view(np.uint32).reshape(-1, LAYER_MULTIPLE)
    _pack(strips, pairs.reshape(-1, LAYER_MULTIPLE // 2))
    return pairs


@kernel
def _pack(strips: np.ndarray, pairs: np.ndarray) -> None:
    half = LAYER_MULTIPLE // 2
    for strip in range(len(strips)):
        for column in range(half):
            low = strips[strip, column] + 0x8000
            high = strips[strip, column + half] + 0x8000
            pairs[strip, column] = low >> 16 | high & 0xFFFF0000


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
    for column in range(0, len(bias), LAYER_MULTIPLE):
        _sum_strip((out, bias, matrix, rows, amounts), first, end, column)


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
    for column in range(0, len(vector), LAYER_MULTIPLE):
        _add_strip((matrix, vector, rows, amounts), first, end, column)


@subroutine
def multiply(
    out: np.ndarray, left: np.ndarray, right: np.ndarray, start: np.ndarray, floor: float
) -> None:
    """`out = maximum(start + left @ right, floor)`, in float32.

    `start` has one row, one for each four of `out`, or as many, and may be `out` itself. Only
    `left` may be transposed, and `right` must be padded to a multiple of TILE_COLUMNS.
    """
    last = len(out) - 1
    shift = 0 if len(start) == len(out) else 63 if len(start) == 1 else 2
    for a in range(0, len(out), _TILE_ROWS):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)  # The last may repeat.
        start_rows = a >> shift, b >> shift, c >> shift, d >> shift
        for column in range(0, right.shape[1], TILE_COLUMNS):
            _multiply_tile((out, left, right, start), (a, b, c, d), start_rows, column, floor)


def positive_units(layer: np.ndarray, offset: int) -> int:
    """A bit for each of LAYER_MULTIPLE numbers from `offset` on, set where it is above zero."""
    raise NotImplementedError("it works in kernels only")


def _sum_strip(arrays: tuple[np.ndarray, ...], first: int, end: int, column: int) -> None:
    """`sum_rows` for LAYER_MULTIPLE columns."""
    raise NotImplementedError("it works in kernels only")


def _add_strip(arrays: tuple[np.ndarray, ...], first: int, end: int, column: int) -> None:
    """`add_to_rows` for LAYER_MULTIPLE columns."""
    raise NotImplementedError("it works in kernels only")


def _multiply_tile(
    arrays: tuple[np.ndarray, ...],
    rows: Sequence[int],
    start_rows: Sequence[int],
    column: int,
    floor: float,
) -> None:
    """`multiply` for four rows and TILE_COLUMNS columns."""
    raise NotImplementedError("it works in kernels only")


@machine_code_for(positive_units)
def _positive_units(layer: Type, offset: Type) -> Operation:
    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        units = _load(builder, context.make_array(layer)(context, builder, args[0]), args[1])
        return builder.bitcast(builder.fcmp_ordered(">", units, _STRIP(None)), _INT)

    return types.int64(layer, types.int64), emit


@machine_code_for(_sum_strip)
def _sum_strip_operation(arrays: Type, *integers: Type) -> Operation:
    is_packed = arrays[2].dtype == types.uint32

    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        out, bias, matrix, rows, amounts = _arrays_in(context, builder, arrays, args[0])
        first, end, column = args[1:]
        width = builder.extract_value(matrix.shape, 1)
        total = cgutils.alloca_once_value(builder, _load(builder, bias, column))
        with cgutils.for_range(builder, end, start=first) as loop:
            row, amount = _row_and_amount(builder, rows, amounts, loop.index)
            if is_packed:
                offset = builder.add(builder.mul(row, width), builder.lshr(column, _INT(1)))
                weights = _unpacked(builder, _load(builder, matrix, offset, _PACKED_STRIP))
            else:
                weights = _load(builder, matrix, builder.add(builder.mul(row, width), column))
            builder.store(_multiply_add(builder, weights, amount, builder.load(total)), total)
        _store(builder, builder.load(total), out, column)
        return context.get_dummy_value()

    return types.void(arrays, types.int64, types.int64, types.int64), emit


@machine_code_for(_add_strip)
def _add_strip_operation(arrays: Type, *integers: Type) -> Operation:
    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        matrix, vector, rows, amounts = _arrays_in(context, builder, arrays, args[0])
        first, end, column = args[1:]
        width = builder.extract_value(matrix.shape, 1)
        added = _load(builder, vector, column)
        with cgutils.for_range(builder, end, start=first) as loop:
            row, amount = _row_and_amount(builder, rows, amounts, loop.index)
            offset = builder.add(builder.mul(row, width), column)
            total = _multiply_add(builder, added, amount, _load(builder, matrix, offset))
            _store(builder, total, matrix, offset)
        return context.get_dummy_value()

    return types.void(arrays, types.int64, types.int64, types.int64), emit


@machine_code_for(_multiply_tile)
def _multiply_tile_operation(arrays: Type, *others: Type) -> Operation:
    out, left, right, start = range(4)

    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        matrices = _arrays_in(context, builder, arrays, args[0])
        rows = cgutils.unpack_tuple(builder, args[1])
        start_rows = cgutils.unpack_tuple(builder, args[2])
        column, floor = args[3:]

        def element(which: int, *index: Value) -> Value:
            return cgutils.get_item_pointer(context, builder, arrays[which], matrices[which], index)

        def tile_row(which: int, row: Value) -> Value:
            return builder.bitcast(element(which, row, column), _TILE_ROW.as_pointer())

        firsts = [builder.load(tile_row(start, row), align=4) for row in start_rows]
        totals = [cgutils.alloca_once_value(builder, first) for first in firsts]
        with cgutils.for_range(builder, builder.extract_value(matrices[right].shape, 0)) as loop:
            weights = builder.load(tile_row(right, loop.index), align=4)
            for row, total in zip(rows, totals, strict=True):
                amount = _repeated(builder, builder.load(element(left, row, loop.index)), _TILE_ROW)
                builder.store(_multiply_add(builder, weights, amount, builder.load(total)), total)
        lowest = _repeated(builder, floor, _TILE_ROW)
        for row, total in zip(rows, totals, strict=True):
            value = builder.load(total)
            value = builder.select(builder.fcmp_ordered("<", value, lowest), lowest, value)
            builder.store(value, tile_row(out, row), align=4)
        return context.get_dummy_value()

    indices = types.UniTuple(types.int64, _TILE_ROWS)
    return types.void(arrays, indices, indices, types.int64, types.float32), emit


def _arrays_in(context: Context, builder: IRBuilder, kinds: Type, arrays: Value) -> list[Structure]:
    pairs = zip(kinds, cgutils.unpack_tuple(builder, arrays), strict=True)
    return [context.make_array(kind)(context, builder, array) for kind, array in pairs]


def _load(builder: IRBuilder, array: Structure, offset: Value, kind: ir.Type = _STRIP) -> Value:
    pointer = builder.gep(array.data, [offset])
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=4)


def _store(builder: IRBuilder, strip: Value, array: Structure, offset: Value) -> None:
    pointer = builder.gep(array.data, [offset])
    builder.store(strip, builder.bitcast(pointer, _STRIP.as_pointer()), align=4)


def _repeated(builder: IRBuilder, number: Value, kind: ir.VectorType) -> Value:
    single = builder.insert_element(kind(None), number, _INDEX(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INDEX, kind.count)(None))


def _row_and_amount(
    builder: IRBuilder, rows: Structure, amounts: Structure, index: Value
) -> tuple[Value, Value]:
    row = builder.sext(builder.load(builder.gep(rows.data, [index])), _INT)
    amount = builder.load(builder.gep(amounts.data, [index]))
    return row, _repeated(builder, amount, _STRIP)


def _multiply_add(builder: IRBuilder, vector: Value, factor: Value, total: Value) -> Value:
    product = builder.fmul(vector, factor, flags=["contract"])
    return builder.fadd(total, product, flags=["contract"])


def _unpacked(builder: IRBuilder, pairs: Value) -> Value:
    """The inverse of `packed`, for one strip."""
    low = builder.shl(pairs, _PACKED_STRIP(16))
    high = builder.and_(pairs, _PACKED_STRIP(0xFFFF0000))
    order = ir.VectorType(_INDEX, LAYER_MULTIPLE)(list(range(LAYER_MULTIPLE)))
    return builder.bitcast(builder.shuffle_vector(low, high, order), _STRIP)
