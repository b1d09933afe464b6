"""The few machine instructions that numba has no name for. They work inside kernels only."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import from_dtype, int64
from numba.core import cgutils
from numba.extending import intrinsic

_INT = ir.IntType(64)


def _on_integer(emit: Callable[[Any, Any], Any]) -> Callable[[int], int]:
    def typed(typing_context: Any, bits: Any) -> Any:
        return int64(int64), lambda context, builder, signature, args: emit(builder, args[0])

    return cast(Callable[[int], int], intrinsic(typed))


count_bits = _on_integer(lambda builder, bits: builder.ctpop(bits))
lowest_bit = _on_integer(lambda builder, bits: builder.cttz(bits, ir.IntType(1)(0)))
highest_bit = _on_integer(
    lambda builder, bits: builder.sub(_INT(63), builder.ctlz(bits, ir.IntType(1)(0)))
)


def _call(typing_context: Any, address: Any, arguments: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = cgutils.unpack_tuple(builder, args[1])
        function = ir.FunctionType(_INT, [value.type for value in values])
        return builder.call(builder.inttoptr(args[0], function.as_pointer()), values)

    return int64(int64, arguments), emit


call = cast(Callable[[int, tuple[Any, ...]], int], intrinsic(_call))
"""Call the function that `jit.address_of` compiled, with exactly the types that it takes."""


def on_stack(dtype: np.dtype[Any]) -> Callable[[], Any]:
    """A function that gives its caller an unfilled record, for as long as that caller runs."""
    record = from_dtype(dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():  # numba's own helper would zero it, a byte at a time.
            room = builder.alloca(ir.ArrayType(ir.IntType(8), dtype.itemsize))
        room.align = 64
        return builder.bitcast(room, context.get_value_type(record))

    return cast(Callable[[], Any], intrinsic(lambda typing_context: (record(), emit)))
