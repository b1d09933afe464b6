"""How kernels reach memory: the fields of NumPy records, the stack, and addresses.

Each operation is written twice. The Python function says what it does, and serves while a `light`
kernel runs as Python. The function under `machine_code_for` emits it for the compiler.
"""

import ctypes
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import from_dtype
from numba.core import cgutils, types
from numba.core.types import Type
from numba.core.typing import Signature

from ludo_env.compiled.compiler import Context, Operation, Values, machine_code_for
from ludo_env.core.arithmetic import inline
from ludo_env.core.state import State

Fields = TypeVar("Fields", bound=tuple[object, ...])

STATE = np.dtype(
    [(name, np.int64 if index < 2 else np.int8) for index, name in enumerate(State._fields)],
    align=True,
)
"""A `State` as an array element."""

FUNCTIONS_BY_ADDRESS: dict[int, Callable[..., int]] = {}
"""The Python function behind each result of `jit.address_of`."""

_INT = ir.IntType(64)


def as_python(value: Any) -> Any:
    """A kernel's argument as its Python source needs it: see `_PythonView`."""
    if isinstance(value, np.ndarray | np.void):
        return _PythonView(value)
    return value.item() if isinstance(value, np.generic) else value


class _PythonView:
    """An array or a record whose fields are attributes, and whose numbers come out as Python's.

    Compiled code widens a small integer as it calculates, where NumPy's would overflow.
    """

    _data: Any

    def __init__(self, data: Any) -> None:
        vars(self).update(_data=data, shape=data.shape)

    def __len__(self) -> int:
        return len(self._data)

    def __getitem__(self, key: Any) -> Any:
        return as_python(self._data[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        self._data[key] = value._data if isinstance(value, _PythonView) else value

    __getattr__ = __getitem__
    __setattr__ = __setitem__


# Named tuples to and from records, so that no kernel lists the fields. A record holds each field
# once, or as an array with a game in each lane.


def reader(fields: type[Fields]) -> Callable[[np.record, int], Fields]:
    """A function for kernels, from a record and a lane to this named tuple of integers.

    Only a field with a negative default may be negative. AVX2 shifts the others much faster.
    """
    named: Any = fields

    def read(record: Any, lane: int) -> Fields:
        values = (record[name] for name in named._fields)
        return named(*(value if isinstance(value, int) else value[lane] for value in values))

    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        values = []
        for name in named._fields:
            pointer, kind = _field(context, builder, signature, args, name)
            value = context.cast(builder, builder.load(pointer), kind, types.int64)
            is_signed = named._field_defaults.get(name, 0) < 0
            values.append(value if is_signed else builder.and_(value, _INT(2**63 - 1)))
        return context.make_tuple(builder, signature.return_type, values)

    result = types.NamedUniTuple(types.int64, len(named._fields), fields)
    machine_code_for(read)(lambda record, lane: (result(record, types.int64), emit))
    return read


def write(record: Any, lane: int, values: Any) -> None:
    """Put a named tuple into a lane of a record."""
    for name, value in zip(values._fields, values, strict=True):
        if isinstance(record[name], _PythonView):
            record[name][lane] = value
        else:
            record[name] = value


@machine_code_for(write)
def _write(record: Type, lane: Type, values: Type) -> Operation:
    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        given = zip(values.fields, values, cgutils.unpack_tuple(builder, args[2]), strict=True)
        for name, source, value in given:
            pointer, kind = _field(context, builder, signature, args, name)
            context.pack_value(builder, kind, context.cast(builder, value, source, kind), pointer)
        return context.get_dummy_value()

    return types.void(record, types.int64, values), emit


def _field(
    context: Context, builder: IRBuilder, signature: Signature, args: Values, name: str
) -> tuple[Value, Type]:
    """A field's address and type, for the record and the lane that begin the arguments."""
    record, lane = args[:2]
    field = signature.args[0].fields[name]
    has_lanes = isinstance(field.type, types.NestedArray)
    kind = field.type.dtype if has_lanes else field.type
    first = cgutils.get_record_member(builder, record, field.offset, context.get_data_type(kind))
    return builder.gep(first, [lane], inbounds=True) if has_lanes else first, kind


state_in = reader(State)


@inline
def load(element: np.record) -> State:
    """The `State` in an element of a STATE array."""
    return state_in(element, 0)


@inline
def store(element: np.record, state: State) -> None:
    write(element, 0, state)


def blend(mask: int, chosen: State, other: State) -> State:
    """`chosen` if the mask is all ones, and `other` if it is zero. An `if` would be much slower."""
    return chosen if mask else other


@machine_code_for(blend)
def _blend(mask: Type, chosen: Type, other: Type) -> Operation:
    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        pairs = zip(*(cgutils.unpack_tuple(builder, values) for values in args[1:]), strict=True)
        mixed = [builder.xor(b, builder.and_(builder.xor(a, b), args[0])) for a, b in pairs]
        return context.make_tuple(builder, other, mixed)

    return other(types.int64, other, other), emit


# The stack, and addresses.


def on_stack(dtype: np.dtype[np.void]) -> Callable[[], np.record]:
    """A function that gives its caller an unfilled record, for as long as that caller runs."""

    def new_record() -> np.record:
        return as_python(np.zeros(1, dtype)[0])

    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        with builder.goto_entry_block():  # numba's own helper would zero it, a byte at a time.
            memory = builder.alloca(ir.ArrayType(ir.IntType(8), dtype.itemsize))
        memory.align = 64
        return builder.bitcast(memory, context.get_value_type(signature.return_type))

    machine_code_for(new_record)(lambda: (from_dtype(dtype)(), emit))
    return new_record


def array_at(address: int, shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """The memory at an address, as an array. `numba.carray` would allocate."""
    pointer = ctypes.cast(address, ctypes.POINTER(np.ctypeslib.as_ctypes_type(dtype)))
    return as_python(np.ctypeslib.as_array(pointer, shape))


@machine_code_for(array_at)
def _array_at(address: Type, shape: Type, dtype: Type) -> Operation:
    result = types.Array(dtype.instance_type, len(shape), "C")

    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        element = context.get_data_type(result.dtype)
        sizes = cgutils.unpack_tuple(builder, args[1])
        strides = [_INT(context.get_abi_sizeof(element))]
        for size in reversed(sizes[1:]):
            strides.insert(0, builder.mul(strides[0], size))
        array = context.make_array(result)(context, builder)
        data = builder.inttoptr(args[0], element.as_pointer())
        context.populate_array(
            array, data=data, shape=sizes, strides=strides, itemsize=strides[-1], meminfo=None
        )
        return array._getvalue()

    return result(types.int64, types.UniTuple(types.int64, len(shape)), dtype), emit


def call(address: int, arguments: tuple[object, ...]) -> int:
    """Call a function by what `jit.address_of` gave, with exactly the types that it takes."""
    return FUNCTIONS_BY_ADDRESS[address](*arguments)


@machine_code_for(call)
def _call(address: Type, arguments: Type) -> Operation:
    def emit(context: Context, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        values = cgutils.unpack_tuple(builder, args[1])
        function = ir.FunctionType(_INT, [value.type for value in values])
        pointer = builder.inttoptr(args[0], function.as_pointer().as_pointer())
        return builder.call(builder.load(pointer), values)

    return types.int64(types.int64, arguments), emit
