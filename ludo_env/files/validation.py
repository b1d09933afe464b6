"""Checks on the names and values that people type, in a file or in a call."""

import dataclasses
import functools
import operator
import re
import typing
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from ludo_env.errors import LudoError, brief, located, unknown

Settings = TypeVar("Settings")


def whole_number(what: str, value: Any, lowest: int, highest: int) -> int:
    """`value` as an int within bounds. Kernels check nothing, so their input comes through here."""
    try:
        number = operator.index(value)
        if lowest <= number <= highest and not isinstance(value, bool):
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
    """A name in its standard spelling: lower case, with underscores, and `colour` for `color`."""
    lower = unicodedata.normalize("NFKC", name).strip().lower()
    return re.sub(r"[\s-]+", "_", lower).replace("color", "colour")


def choose_name(what: str, name: object, known: Iterable[str]) -> str:
    """The member of `known` that `name` spells."""
    choices = list(known)
    if type(name) is str and name in choices:  # Most names need no respelling, which is slow.
        return name
    spellings = {canonical(choice): choice for choice in choices}
    if isinstance(name, str) and canonical(name) in spellings:
        return spellings[canonical(name)]
    raise unknown(what, name, spellings.values())


def named_fields(data: object, known: Iterable[str]) -> dict[str, Any]:
    """A section's entries under the standard spelling of their keys, all of which must be known."""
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
    """A file's format version. Call this first: a newer file may hold unknown keys."""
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


class _PointAndZeros(float):
    """A number typed as 10.000, which is ten in English and ten thousand in Danish or German."""

    def __repr__(self) -> str:
        return f"{self:.3f}"


def parse_float(text: str) -> float:
    """Like `float`, but `convert` will not take a number such as 10.000 for a whole number."""
    is_ambiguous = re.fullmatch(r"[1-9]\d{0,2}\.000", text.strip())
    return _PointAndZeros(text) if is_ambiguous else float(text)


def convert(field: str, value: object, kind: Any) -> Any:
    """Return `value` as the type `kind`, or raise an error that names the field and what it allows.

    pydantic does the checking, strictly, so that `true` is never taken for the number 1. It is
    offered the value as it was typed, and then in each spelling that `_spellings` allows.
    """
    value = plain(value)
    if type(value) is kind and kind is not float:  # A float may still be NaN.
        return value
    import pydantic  # Slow to import, and only files need it.

    with located(field):
        if isinstance(kind, type) and dataclasses.is_dataclass(kind):
            reader = getattr(kind, "from_dict", None)
            return reader(value) if reader else build(kind, value)
        problems = []
        for spelling in _spellings(value):
            try:
                checked = _adapter(kind).validate_python(spelling, strict=True)
            except pydantic.ValidationError as error:
                problems += error.errors()
                continue
            if isinstance(checked, bool) == isinstance(spelling, bool):  # True equals Literal[1].
                return checked
        raise _explained(problems, value)


@functools.lru_cache(maxsize=256)
def _adapter(kind: Any) -> Any:
    import pydantic

    config = pydantic.ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
    return pydantic.TypeAdapter(kind, config=config)


def _spellings(value: Any) -> Iterator[Any]:
    """The value as typed, then respelled. A single value may also stand for a list of one."""
    for respell in (_as_typed, _as_number_or_name, _as_switch):
        if isinstance(value, list | tuple):
            yield tuple(map(respell, value))
        else:
            yield respell(value)
            yield (respell(value),)


def _as_typed(value: Any) -> Any:
    return value


def _as_number_or_name(value: Any) -> Any:
    """So "1e6" and 1e6 become 1000000, and "Send-Back" becomes "send_back"."""
    if isinstance(value, str) and len(value) < 100:
        for parse in (int, parse_float):
            with suppress(ValueError):
                return _as_number_or_name(parse(value))
        return canonical(value)
    return int(value) if type(value) is float and value.is_integer() else value


def _as_switch(value: Any) -> Any:
    """So "yes", "on" and 1 become True."""
    try:
        return _adapter(bool).validate_python(value.strip() if isinstance(value, str) else value)
    except ValueError:
        return value


def _explained(problems: Sequence[Mapping[str, Any]], value: object) -> LudoError:
    """One message from pydantic's complaints about all the spellings of a value."""

    def vagueness(problem: Mapping[str, Any]) -> tuple[bool, bool]:
        """A wrong type says less than a wrong value, and "not a list" says least."""
        return problem["type"].endswith("_type"), problem["type"] == "tuple_type"

    problem = min(problems, key=vagueness)
    if problem["type"] == "literal_error" and (names := re.findall("'(.*?)'", problem["msg"])):
        return unknown("value", value, names)
    if problem["type"] == "int_type" and any(
        isinstance(each["input"], _PointAndZeros) for each in problems
    ):
        return LudoError(f"{brief(value)} can be read in two ways: write it without a point")
    allowed = problem["msg"].removeprefix("Input ").replace("a valid boolean", "true or false")
    return LudoError(f"{allowed}, not {brief(value)}")


def build(kind: type[Settings], data: object) -> Settings:
    """Make a dataclass, whose fields all have defaults, from a section that a person typed."""
    hints = typing.get_type_hints(kind, include_extras=True)
    fields = named_fields(data, (field.name for field in dataclasses.fields(kind)))  # type: ignore[arg-type]
    return kind(**{name: convert(name, value, hints[name]) for name, value in fields.items()})
