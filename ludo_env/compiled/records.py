"""Named tuples to and from NumPy records, field by field, so that no kernel lists the fields.

A record may hold a field once, or as an array with a game to each lane.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite.ir import IRBuilder, Value
from numba.core import cgutils, types
from numba.core.types import Type
from numba.core.typing import Signature
from numba.extending import intrinsic

from ludo_env.compiled.intrinsics import Context, Typed, Values
from ludo_env.core.arithmetic import inline
from ludo_env.core.state import State

Fields = TypeVar("Fields", bound=tuple[object, ...])

STATE = np.dtype(
    [(name, np.int64 if index < 2 else np.int8) for index, name in enumerate(State._fields)],
    align=True,
)
"""A `State` as an array element."""


def _place(
    context: Context, builder: IRBuilder, signature: Signature, args: Values, name: str
) -> tuple[Value, Type]:
    """A field's address and type, for the record and the lane that begin the arguments."""
    field = signature.args[0].fields[name]
    has_lanes = isinstance(field.type, types.NestedArray)
    kind = field.type.dtype if has_lanes else field.type
    first = cgutils.get_record_member(builder, args[0], field.offset, context.get_data_type(kind))
    return builder.gep(first, [args[1]], inbounds=True) if has_lanes else first, kind


def reader(fields: type[Fields]) -> Callable[[np.record, int], Fields]:
    """A function for kernels, from a record and a lane to this named tuple of integers.

    Only a field with a negative default may be negative. Knowing that, AVX2 shifts much sooner.
    """
    named: Any = fields
    result = types.NamedUniTuple(types.int64, len(named._fields), fields)

    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        values = []
        for name in named._fields:
            place, kind = _place(context, builder, signature, args, name)
            value = context.cast(builder, builder.load(place), kind, types.int64)
            is_signed = named._field_defaults.get(name, 0) < 0
            values.append(value if is_signed else builder.and_(value, value.type(2**63 - 1)))
        return context.make_tuple(builder, result, values)

    typed = intrinsic(lambda typing_context, record, lane: (result(record, types.int64), emit))
    return cast(Callable[[np.record, int], Fields], typed)


def _write(typing_context: object, record: Type, lane: Type, values: Type) -> Typed:
    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        given = zip(values.fields, values, cgutils.unpack_tuple(builder, args[2]), strict=True)
        for name, source, value in given:
            place, kind = _place(context, builder, signature, args, name)
            context.pack_value(builder, kind, context.cast(builder, value, source, kind), place)
        return context.get_dummy_value()

    return types.void(record, types.int64, values), emit


write = cast(Callable[[np.record, int, tuple[object, ...]], None], intrinsic(_write))
"""Put a named tuple into a lane of a record."""


def _blend(typing_context: object, mask: Type, chosen: Type, other: Type) -> Typed:
    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        pairs = zip(*(cgutils.unpack_tuple(builder, values) for values in args[1:]), strict=True)
        mixed = [builder.xor(b, builder.and_(builder.xor(a, b), args[0])) for a, b in pairs]
        return context.make_tuple(builder, other, mixed)

    return other(types.int64, other, other), emit


blend = cast(Callable[[int, State, State], State], intrinsic(_blend))
"""The first state under a mask of ones, else the second. An `if` would become slow stores."""

state_in = reader(State)


@inline
def load(element: np.record) -> State:
    return state_in(element, 0)


@inline
def store(element: np.record, state: State) -> None:
    write(element, 0, state)
