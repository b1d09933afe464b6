"""Checks on the names and values that people type, in a file or in a call."""

import dataclasses
import math
import operator
import re
import typing
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar

import numpy as np

from ludo_env.errors import LudoError, brief, located, unknown

Settings = TypeVar("Settings")


def whole_number(what: str, value: Any, lowest: int, highest: int) -> int:
    """`value` as an int within bounds. Kernels check nothing, so their input comes through here."""
    try:
        if not isinstance(value, bool) and lowest <= (number := operator.index(value)) <= highest:
            return number
    except TypeError:
        pass
    raise LudoError(f"{what} must be a whole number from {lowest} to {highest}, not {brief(value)}")


def true_or_false(what: str, value: Any) -> bool:
    if plain(value) not in (True, False):
        raise LudoError(f"{what} must be True or False, not {brief(value)}")
    return bool(value)


def plain(value: Any) -> Any:
    """A setting in Python's own types, where it came in numpy's, torch's or Hydra's."""
    if isinstance(value, str | bytes | type):
        return str(value) if isinstance(value, np.str_) else value
    if hasattr(type(value), "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if type(value) is tuple:
        return tuple(map(plain, value))
    if isinstance(value, Sequence) and not isinstance(value, tuple):  # A named tuple is a record.
        return list(map(plain, value))
    return value


def as_array(what: str, value: Any) -> np.ndarray:
    """An array of numbers, from lists or any tensor: on a GPU, or one that needs a gradient."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
    try:
        try:
            array = np.asarray(value)
        except (TypeError, RuntimeError):  # Such tensors in a list, or a type that numpy lacks.
            array = np.asarray(plain(value))
    except ValueError:
        raise LudoError(f"{what} must have rows of one length, not {brief(value)}") from None
    except (TypeError, RuntimeError) as error:
        raise LudoError(f"{what} cannot be read as an array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise LudoError(f"{what} must hold numbers, not {brief(value)}")
    return array


def canonical(name: str) -> str:
    """A name in our spelling: lower case, with underscores, and `colour` for `color`."""
    lower = unicodedata.normalize("NFKC", name).strip().lower()
    return re.sub(r"[\s-]+", "_", lower).replace("color", "colour")


def choose_name(what: str, name: object, known: Iterable[str]) -> str:
    """The member of `known` that `name` spells."""
    spellings = {canonical(choice): choice for choice in known}
    if isinstance(name, str) and canonical(name) in spellings:
        return spellings[canonical(name)]
    raise unknown(what, name, spellings.values())


def named_fields(data: object, known: Iterable[str]) -> dict[str, Any]:
    """A section's entries under our spelling of their keys, all of which must be known."""
    if not isinstance(data, Mapping):
        raise LudoError(f"expected a section of named fields, not {brief(data)}")
    names = list(known)
    fields: dict[str, Any] = {}
    for key, value in data.items():
        name = choose_name("key", key, names)
        if name in fields:
            raise LudoError(f"{name} is given twice")
        fields[name] = value
    return fields


def check_version(data: Mapping[str, Any], newest: int, *, required: bool = False) -> int:
    """A file's format version. Call this first: a newer file may hold keys that we lack."""
    found = [value for key, value in data.items() if canonical(str(key)) == "version"]
    if not found and required:
        raise LudoError("version is missing")
    version: int = convert("version", found[0] if found else 1, int)
    if version > newest:
        raise LudoError(
            f"format version {version} comes from a newer ludo-env, and this one reads up to "
            f"version {newest}: upgrade ludo-env"
        )
    if version < 1:
        raise LudoError(f"version must be from 1 to {newest}, not {version}")
    return version


def _as_number(value: object) -> object:
    if isinstance(value, str) and len(value) < 100:
        for parse in (int, float):
            try:
                return _as_number(parse(value))
            except ValueError:
                continue
    if isinstance(value, bool) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value) + "?"  # pydantic would take these for numbers.
    return value


def _respelled(value: Any, kind: Any) -> Any:
    """The value as pydantic needs it, where people may type it in other ways."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is Annotated:
        return _respelled(value, arguments[0])
    if origin in (typing.Union, UnionType):
        return None if value is None else _respelled(value, arguments[0])
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return [_respelled(item, arguments[0]) for item in items]
    if origin is Literal:
        if isinstance(arguments[0], str):
            return choose_name("value", value, arguments)
        number = _as_number(value)
        return next((choice for choice in arguments if choice == number), number)
    if kind is bool and isinstance(value, str):
        return value.strip()
    return _as_number(value) if kind in (int, float) else value


def convert(field: str, value: object, kind: Any) -> Any:
    """`value` as the type `kind`, or an error that names the field and what it allows."""
    value = plain(value)
    if type(value) is kind:
        return value
    import pydantic  # Slow to import, and only files need it.

    with located(field):
        if isinstance(kind, type) and dataclasses.is_dataclass(kind):
            reader = getattr(kind, "from_dict", None)
            return reader(value) if reader else build(kind, value)
        try:
            adapter = pydantic.TypeAdapter(kind, config={"arbitrary_types_allowed": True})
            return adapter.validate_python(_respelled(value, kind))
        except pydantic.ValidationError as error:
            allowed = error.errors()[0]["msg"].removeprefix("Input ").split(", unable to")[0]
            if kind is bool:
                allowed = "should be true or false"
            raise LudoError(f"{allowed}, not {brief(value)}") from None


def typed_fields(kind: type, data: object) -> dict[str, Any]:
    """The entries of `data`, each checked against the field of a dataclass that it names."""
    hints = typing.get_type_hints(kind, include_extras=True)
    fields = named_fields(data, (field.name for field in dataclasses.fields(kind)))
    return {name: convert(name, value, hints[name]) for name, value in fields.items()}


def build(kind: type[Settings], data: object) -> Settings:
    """A dataclass whose fields all have defaults, from a section that a person typed."""
    return kind(**typed_fields(kind, data))


def later_defaults(settings: Any, first_fields: Collection[str]) -> set[str]:
    """A dataclass's fields that came after `first_fields` and stand at their defaults.

    Stored files and their names leave these out, so that a new option changes none of them.
    """
    return {
        field.name
        for field in dataclasses.fields(settings)
        if field.name not in first_fields and getattr(settings, field.name) == _default(field)
    }


def _default(field: dataclasses.Field[Any]) -> Any:
    factory = field.default_factory
    return field.default if factory is dataclasses.MISSING else factory()
