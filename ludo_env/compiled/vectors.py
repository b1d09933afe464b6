"""The machine code of `core.arithmetic`, for integers and for vectors of them.

A `Vector` holds a number for each of 16 games, and kernels calculate with it as NumPy would.
Counting pieces needs only 16 bits, so four times as many games fit an instruction as with
bitboards. numba widens every small integer to 64 bits, but a `Vector` stays narrow.

It stands in for a `Small`: it takes `+ - * & | >>`, comparisons, which give 0 or 1, and the
functions of `core.arithmetic`. Nothing checks for overflow. In Python it is one game's integer.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba.core import types
from numba.core.typeconv import Conversion
from numba.core.types import Type
from numba.core.types.misc import CPointer
from numba.core.typing import Signature
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from ludo_env.compiled.compiler import Context, Operation, Values, machine_code_for
from ludo_env.core import arithmetic

WIDTH = 16

Vector: TypeAlias = Any
Rows: TypeAlias = Any
"""Vectors of 16 bits in memory, to index like a list."""

_INT = ir.IntType(64)
_INDEX = ir.IntType(32)


# The type, and Python's operators on it.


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
    """The vector type that holds all of these, or None if none of them is a vector."""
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
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(order))(order))


def _convert(
    context: Context, builder: IRBuilder, source: Type, target: Type, value: Value
) -> Value:
    """Widen a vector, or repeat an integer in every lane."""
    if isinstance(source, _VectorType):
        return builder.sext(value, _in_llvm(target))
    number = context.cast(builder, value, source, types.Integer.from_bitwidth(target.bits))
    first = builder.insert_element(_in_llvm(target)(None), number, _INDEX(0))
    return _shuffle(builder, first, first, [0] * WIDTH)


for _source in (*_SCALARS, _VectorType):
    lower_cast(_source, _VectorType)(_convert)


def _as_result(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Values:
    """The arguments, each converted to the type of the result."""
    pairs = zip(args, signature.args, strict=True)
    return [context.cast(builder, value, kind, signature.return_type) for value, kind in pairs]


def _define_operator(function: object, instruction: Callable[..., Value]) -> None:
    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        return instruction(builder, *_as_result(context, builder, signature, args))

    type_callable(function)(lambda context: lambda a, b=None: _widest(a, b))
    for other in _SCALARS:
        lower_builtin(function, _VectorType, other)(emit)
        lower_builtin(function, other, _VectorType)(emit)
    lower_builtin(function, _VectorType, _VectorType)(emit)


def _comparison(sign: str) -> Callable[[IRBuilder, Value, Value], Value]:
    return lambda builder, a, b: builder.zext(builder.icmp_signed(sign, a, b), a.type)


for _name, _instruction in {
    "add": IRBuilder.add,
    "sub": IRBuilder.sub,
    "mul": IRBuilder.mul,
    "and": IRBuilder.and_,
    "or": IRBuilder.or_,
    "rshift": IRBuilder.ashr,
}.items():
    _define_operator(getattr(operator, f"__{_name}__"), _instruction)
    _define_operator(getattr(operator, f"__i{_name}__"), _instruction)
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
    _define_operator(getattr(operator, _name), _comparison(_sign))


# The functions of `core.arithmetic`.


def _define(
    function: Callable[..., Any], instructions: Callable[..., Value], result: Type = None
) -> None:
    """Define a function whose arguments are first converted to the type of its result.

    By default, that is the widest vector among them, or else a plain integer.
    """

    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        return instructions(builder, *_as_result(context, builder, signature, args))

    @machine_code_for(function)
    def operation_for(*kinds: Type) -> Operation:
        return (result or _widest(*kinds) or types.int64)(*kinds), emit


def _where(builder: IRBuilder, test: Value, chosen: Value, other: Value) -> Value:
    return builder.select(builder.icmp_signed("!=", test, test.type(None)), chosen, other)


def _extreme(sign: str) -> Callable[..., Value]:
    return lambda builder, a, b: builder.select(builder.icmp_signed(sign, a, b), a, b)


def _highest_bit(builder: IRBuilder, bits: Value) -> Value:
    return builder.sub(_INT(63), builder.ctlz(bits, _ZERO_IS_ALLOWED))


_ZERO_IS_ALLOWED = ir.IntType(1)(0)
_define(arithmetic.where, _where)
_define(arithmetic.minimum, _extreme("<"))
_define(arithmetic.maximum, _extreme(">"))
_define(arithmetic.as_int, lambda builder, number: number, types.int64)
_define(arithmetic.as_32_bits, lambda builder, number: number, _WIDE)
_define(arithmetic.count_bits, lambda builder, bits: builder.ctpop(bits))
_define(arithmetic.lowest_bit, lambda builder, bits: builder.cttz(bits, _ZERO_IS_ALLOWED))
_define(arithmetic.highest_bit, _highest_bit)


@machine_code_for(arithmetic.bit_at)
def _bit_at(bits: Type, index: Type) -> Operation:
    def of_one(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        return builder.and_(builder.lshr(*args), _INT(1))

    def of_many(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        def wide(number: Value, kind: Type = types.int64) -> Value:
            return context.cast(builder, number, kind, _WIDE)

        # Lanes of 32 bits take half the instructions, so each lane shifts its own half of the bits.
        low, high = wide(args[0]), wide(builder.lshr(args[0], _INT(32)))
        indices = wide(args[1], index)
        half = builder.select(builder.icmp_signed("<", indices, wide(_INT(32))), low, high)
        shifted = builder.lshr(half, builder.and_(indices, wide(_INT(31))))
        return builder.trunc(builder.and_(shifted, wide(_INT(1))), _in_llvm(index))

    if isinstance(index, _VectorType):
        return index(types.int64, index), of_many
    return types.int64(types.int64, types.int64), of_one


@machine_code_for(arithmetic.possibly)
def _possibly(condition: Type) -> Operation:
    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        holds = builder.icmp_signed("!=", args[0], args[0].type(None))
        bits = builder.bitcast(holds, ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(condition), emit


@machine_code_for(arithmetic.put)
def _put(rows: Type, row: Type, game: Type, number: Type) -> Operation:
    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        vector = builder.gep(args[0], [args[1]])
        numbers = builder.bitcast(vector, ir.IntType(16).as_pointer())
        narrowed = context.cast(builder, args[3], number, types.int16)
        builder.store(narrowed, builder.gep(numbers, [args[2]]))
        return context.get_dummy_value()

    return types.void(rows, types.int64, types.int64, number), emit


# Vectors to and from memory.


def in_lane(vector: Vector, lane: int) -> int:
    """One game's number."""
    return vector


@machine_code_for(in_lane)
def _in_lane(vector: Type, lane: Type) -> Operation:
    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        return builder.sext(builder.extract_element(*args), _INT)

    return types.int64(vector, types.int64), emit


def rows_on_stack(count: int) -> Callable[[], Rows]:
    """A function that gives its caller unfilled rows, for as long as that caller runs."""

    def new_rows() -> Rows:
        return [0] * count

    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        with builder.goto_entry_block():
            return builder.alloca(_in_llvm(_NARROW), count)

    machine_code_for(new_rows)(lambda: (CPointer(_NARROW)(), emit))
    return new_rows


def transpose(rows: Rows, first: int, out: Rows, at: int) -> None:
    """Turn `WIDTH` rows from `first` on into a row for each game, from `out[at]` on."""
    raise NotImplementedError("only compiled code holds many games in a vector")


@machine_code_for(transpose)
def _transpose(rows: Type, first: Type, out: Type, at: Type) -> Operation:
    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        source = builder.gep(args[0], [args[1]])
        target = builder.gep(args[2], [args[3]])
        steps = range(WIDTH)
        vectors = [builder.load(builder.gep(source, [_INDEX(step)])) for step in steps]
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
            builder.store(vector, builder.gep(target, [_INDEX(step)]))
        return context.get_dummy_value()

    return types.void(rows, types.int64, out, types.int64), emit


def write_fractions(out: np.ndarray, at: int, parts: Vector, whole: int) -> None:
    """`out[at : at + WIDTH] = parts / whole`, for a contiguous array of float32."""
    raise NotImplementedError("only compiled code holds many numbers in a vector")


@machine_code_for(write_fractions)
def _write_fractions(out: Type, at: Type, parts: Type, whole: Type) -> Operation:
    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        floats = ir.VectorType(ir.FloatType(), WIDTH)
        pointer = builder.gep(context.make_array(out)(context, builder, args[0]).data, [args[1]])
        fractions = builder.fdiv(*(builder.sitofp(vector, floats) for vector in args[2:]))
        builder.store(fractions, builder.bitcast(pointer, floats.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.void(out, types.int64, parts, parts), emit
