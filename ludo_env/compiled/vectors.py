"""A number for each of 16 games, as one value that kernels calculate with as NumPy would.

The compiler gives a bitboard a lane of 64 bits. Counting pieces needs only 16, so four times as
many games fit an instruction, but numba widens every small integer. A `Vector` stays narrow.
It stands in for a `Small`: it takes `+ - * & | >>`, comparisons, which give 0 or 1, and the
functions of `core.arithmetic`. Nothing checks for overflow.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba.core import types
from numba.core.typeconv import Conversion
from numba.core.types import Type
from numba.core.types.misc import CPointer
from numba.core.typing import Signature
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

from ludo_env.compiled.intrinsics import Context, Typed, Values
from ludo_env.core.arithmetic import bit_at, maximum, minimum, possibly, put, where, widened

WIDTH = 16

Vector: TypeAlias = Any
Rows: TypeAlias = Any
"""Vectors of 16 bits in memory, to index like a list."""

_LANE = ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self, bits: int) -> None:
        self.bits = bits
        super().__init__(f"Vector{bits}")

    def unify(self, context: object, other: Type) -> object:
        return _widest(self, other)

    def can_convert_from(self, context: object, other: Type) -> object:
        return Conversion.safe if _widest(self, other) == self else None


_NARROW, _WIDE = _VectorType(16), _VectorType(32)
_SCALARS = (types.Integer, types.Boolean)


def _widest(*kinds: Type) -> Type:
    """The type in which these meet, where a plain integer stands for itself in every lane."""
    vectors = [kind for kind in kinds if not isinstance(kind, _SCALARS)]
    if vectors and all(isinstance(kind, _VectorType) for kind in vectors):
        return max(vectors, key=lambda kind: kind.bits)
    return None


def _in_llvm(kind: _VectorType) -> ir.VectorType:
    return ir.VectorType(ir.IntType(kind.bits), WIDTH)


@register_model(_VectorType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: object, kind: _VectorType) -> None:
        super().__init__(manager, kind, _in_llvm(kind))


def _shuffle(builder: IRBuilder, first: Value, second: Value, order: list[int]) -> Value:
    return builder.shuffle_vector(first, second, ir.VectorType(_LANE, len(order))(order))


def _convert(
    context: Context, builder: IRBuilder, source: Type, target: Type, value: Value
) -> Value:
    if isinstance(source, _VectorType):
        return builder.sext(value, _in_llvm(target))
    number = context.cast(builder, value, source, types.Integer.from_bitwidth(target.bits))
    first = builder.insert_element(_in_llvm(target)(None), number, _LANE(0))
    return _shuffle(builder, first, first, [0] * WIDTH)


for _source in (*_SCALARS, _VectorType):
    lower_cast(_source, _VectorType)(_convert)


def _as_result(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Values:
    pairs = zip(args, signature.args, strict=True)
    return [context.cast(builder, value, kind, signature.return_type) for value, kind in pairs]


def _define(function: object, emit: Callable[[IRBuilder, Value, Value], Value]) -> None:
    def lower(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        return emit(builder, *_as_result(context, builder, signature, args))

    type_callable(function)(lambda context: lambda a, b=None: _widest(a, b))
    for other in _SCALARS:
        lower_builtin(function, _VectorType, other)(lower)
        lower_builtin(function, other, _VectorType)(lower)
    lower_builtin(function, _VectorType, _VectorType)(lower)


def _comparison(sign: str) -> Callable[[IRBuilder, Value, Value], Value]:
    return lambda builder, a, b: builder.zext(builder.icmp_signed(sign, a, b), a.type)


for _name, _emit in {
    "add": ir.IRBuilder.add,
    "sub": ir.IRBuilder.sub,
    "mul": ir.IRBuilder.mul,
    "and": ir.IRBuilder.and_,
    "or": ir.IRBuilder.or_,
    "rshift": ir.IRBuilder.ashr,
}.items():
    _define(getattr(operator, f"__{_name}__"), _emit)
    _define(getattr(operator, f"__i{_name}__"), _emit)
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
    _define(getattr(operator, _name), _comparison(_sign))


def _builtin(typed: Callable[..., Typed]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(typed))


def _compile_as(function: object, result: Callable[..., Type], emit: Callable[..., Value]) -> None:
    """`result` gives the result's type from the arguments', be they vectors or integers."""
    type_callable(function)(lambda context: result)
    lower_builtin(function, types.VarArg(types.Any))(emit)


def _select(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
    test, chosen, other = _as_result(context, builder, signature, args)
    return builder.select(builder.icmp_signed("!=", test, test.type(None)), chosen, other)


def _extreme(sign: str) -> Callable[..., Value]:
    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        a, b = _as_result(context, builder, signature, args)
        return builder.select(builder.icmp_signed(sign, a, b), a, b)

    return emit


def _bit_at(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
    result = signature.return_type
    if not isinstance(result, _VectorType):
        bits, index = _as_result(context, builder, signature, args)
        return builder.and_(builder.lshr(bits, index), bits.type(1))

    def wide(number: Value, kind: Type = types.int64) -> Value:
        return context.cast(builder, number, kind, _WIDE)

    # Lanes of 32 bits take half the instructions, so each lane shifts its own half of the bits.
    bits, index = (
        context.cast(builder, args[0], signature.args[0], types.int64),
        wide(args[1], result),
    )
    one, last, half = (bits.type(number) for number in (1, 31, 32))
    is_low = builder.icmp_signed("<", index, wide(half))
    word = builder.select(is_low, wide(bits), wide(builder.lshr(bits, half)))
    found = builder.and_(builder.lshr(word, builder.and_(index, wide(last))), wide(one))
    return builder.trunc(found, _in_llvm(result))


def _in_any_lane(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
    holds = builder.icmp_signed("!=", args[0], args[0].type(None))
    bits = builder.bitcast(holds, ir.IntType(WIDTH))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


def _put(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
    rows, row, lane, number = args
    numbers = builder.bitcast(builder.gep(rows, [row]), ir.IntType(16).as_pointer())
    number = context.cast(builder, number, signature.args[3], types.int16)
    builder.store(number, builder.gep(numbers, [lane]))
    return context.get_dummy_value()


_compile_as(where, lambda test, a, b: _widest(test, a, b) or types.int64, _select)
_compile_as(minimum, lambda a, b: _widest(a, b) or types.int64, _extreme("<"))
_compile_as(maximum, lambda a, b: _widest(a, b) or types.int64, _extreme(">"))
_compile_as(bit_at, lambda bits, index: _widest(index) or types.int64, _bit_at)
_compile_as(widened, lambda vector: _WIDE, lambda *arguments: _as_result(*arguments)[0])
_compile_as(possibly, lambda condition: types.boolean, _in_any_lane)
_compile_as(put, lambda rows, row, lane, number: types.void, _put)


@_builtin
def in_lane(typing_context: object, vector: Type, lane: Type) -> Typed:
    """One game's number."""

    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        return builder.sext(builder.extract_element(*args), ir.IntType(64))

    return types.int64(vector, types.int64), emit


def rows_on_stack(count: int) -> Callable[[], Rows]:
    """A function that gives its caller unfilled rows, for as long as that caller runs."""

    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        with builder.goto_entry_block():
            return builder.alloca(_in_llvm(_NARROW), count)

    return _builtin(lambda typing_context: (CPointer(_NARROW)(), emit))


@_builtin
def transpose(typing_context: object, rows: Type, first: Type, out: Type, at: Type) -> Typed:
    """Turn `WIDTH` rows from `first` on into a row for each game, from `out[at]` on."""

    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        source, target = builder.gep(args[0], [args[1]]), builder.gep(args[2], [args[3]])
        steps = range(WIDTH)
        vectors = [builder.load(builder.gep(source, [_LANE(step)])) for step in steps]
        # Each round swaps blocks of one size between pairs of rows.
        for size in (1, 2, 4, 8):
            low = [lane if not lane & size else WIDTH + lane - size for lane in steps]
            vectors = [
                _shuffle(
                    builder,
                    vectors[step & ~size],
                    vectors[step | size],
                    [lane + (step & size) for lane in low],
                )
                for step in steps
            ]
        for step, vector in enumerate(vectors):
            builder.store(vector, builder.gep(target, [_LANE(step)]))
        return context.get_dummy_value()

    return types.void(rows, types.int64, out, types.int64), emit


@_builtin
def write_shares(typing_context: object, out: Type, at: Type, parts: Type, whole: Type) -> Typed:
    """`out[at : at + WIDTH] = parts / whole`, for a contiguous array of float32."""

    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        floats = ir.VectorType(ir.FloatType(), WIDTH)
        place = builder.gep(context.make_array(out)(context, builder, args[0]).data, [args[1]])
        shares = builder.fdiv(*(builder.sitofp(vector, floats) for vector in args[2:]))
        builder.store(shares, builder.bitcast(place, floats.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.void(out, types.int64, parts, parts), emit
