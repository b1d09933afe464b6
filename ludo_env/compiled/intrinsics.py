"""The few machine instructions that numba has no name for. They work inside kernels only."""

from collections.abc import Callable, Sequence
from typing import TypeAlias, cast

import numpy as np
from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import from_dtype, int64
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.types import Type
from numba.core.typing import Signature
from numba.extending import intrinsic, lower_builtin, type_callable

from ludo_env.core.arithmetic import count_bits, highest_bit, lowest_bit

Context: TypeAlias = BaseContext
Values: TypeAlias = Sequence[Value]
Typed: TypeAlias = tuple[Signature, Callable[[Context, IRBuilder, Signature, Values], Value]]
"""An intrinsic is given its arguments' types, and returns its signature and what emits its code."""

_INT = ir.IntType(64)


def _compile_as(function: Callable[..., int], emit: Callable[..., Value]) -> None:
    """Make one instruction of a function on integers."""

    def lower(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(context.cast(builder, value, kind, int64) for value, kind in pairs))

    type_callable(function)(lambda context: lambda bits: int64)
    lower_builtin(function, types.Integer)(lower)


_ZERO_IS_ALLOWED = ir.IntType(1)(0)
_compile_as(count_bits, lambda builder, bits: builder.ctpop(bits))
_compile_as(lowest_bit, lambda builder, bits: builder.cttz(bits, _ZERO_IS_ALLOWED))
_compile_as(
    highest_bit, lambda builder, bits: builder.sub(_INT(63), builder.ctlz(bits, _ZERO_IS_ALLOWED))
)


def _array_at(typing_context: object, address: Type, shape: Type, dtype: Type) -> Typed:
    result = types.Array(dtype.instance_type, len(shape), "C")

    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        element, sizes = context.get_data_type(result.dtype), cgutils.unpack_tuple(builder, args[1])
        strides = [_INT(context.get_abi_sizeof(element))]
        for size in reversed(sizes[1:]):
            strides.insert(0, builder.mul(strides[0], size))
        array = context.make_array(result)(context, builder)
        data = builder.inttoptr(args[0], element.as_pointer())
        context.populate_array(
            array, data=data, shape=sizes, strides=strides, itemsize=strides[-1], meminfo=None
        )
        return array._getvalue()

    return result(int64, types.UniTuple(int64, len(shape)), dtype), emit


array_at = cast(Callable[[int, tuple[int, ...], type], np.ndarray], intrinsic(_array_at))
"""The memory at an address, as an array of this shape and type. `numba.carray` would allocate."""


def _call(typing_context: object, address: Type, arguments: Type) -> Typed:
    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        values = cgutils.unpack_tuple(builder, args[1])
        function = ir.FunctionType(_INT, [value.type for value in values])
        return builder.call(builder.inttoptr(args[0], function.as_pointer()), values)

    return int64(int64, arguments), emit


call = cast(Callable[[int, tuple[object, ...]], int], intrinsic(_call))
"""Call the function that `jit.address_of` compiled, with exactly the types that it takes."""


def on_stack(dtype: np.dtype[np.void]) -> Callable[[], np.record]:
    """A function that gives its caller an unfilled record, for as long as that caller runs."""
    record = from_dtype(dtype)

    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        with builder.goto_entry_block():  # numba's own helper would zero it, a byte at a time.
            room = builder.alloca(ir.ArrayType(ir.IntType(8), dtype.itemsize))
        room.align = 64
        return builder.bitcast(room, context.get_value_type(record))

    return cast(Callable[[], np.record], intrinsic(lambda typing_context: (record(), emit)))
