"""The few machine instructions that numba has no name for. They work inside kernels only."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import int64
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
        function = ir.FunctionType(_INT, [_INT] * len(arguments))
        values = [
            context.cast(builder, builder.extract_value(args[1], index), kind, int64)
            for index, kind in enumerate(arguments)
        ]
        return builder.call(builder.inttoptr(args[0], function.as_pointer()), values)

    return int64(int64, arguments), emit


call = cast(Callable[[int, tuple[int, ...]], int], intrinsic(_call))
"""Call the function that `jit.address_of` compiled."""
