"""The one reader of what people type: TOML and JSON files, and the values inside them."""

import codecs
import dataclasses
import json
import math
import re
import tomllib
import typing
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar

from ludo_env.errors import LudoError, brief, unknown
from ludo_env.storage import PathLike

MAX_FILE_BYTES = 4 * 2**20
MAX_NESTING = 16

Settings = TypeVar("Settings")


@contextmanager
def located(where: object) -> Iterator[None]:
    """Put a file's or a field's name in front of any error of ours."""
    try:
        yield
    except LudoError as error:
        raise type(error)(f"{where}: {error}") from error.__cause__


def decode(raw: bytes) -> str:
    """Text from UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ends."""
    if len(raw) > MAX_FILE_BYTES:
        raise LudoError(f"larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    encoding = json.detect_encoding(raw)
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError:
        if encoding != "utf-8" or b"\0" in raw:
            raise LudoError(f"not readable as {codecs.lookup(encoding).name} text") from None
        text = raw.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def read_text(path: PathLike) -> str:
    with located(path):
        try:
            with Path(path).expanduser().open("rb") as file:
                return decode(file.read(MAX_FILE_BYTES + 1))
        except OSError as error:
            raise LudoError(f"cannot read it: {error.strerror or error}") from error


def _check_nesting(value: object, depth: int = 0) -> None:
    if isinstance(value, dict | list):
        if depth >= MAX_NESTING:
            raise RecursionError
        for child in value.values() if isinstance(value, dict) else value:
            _check_nesting(child, depth + 1)


def _parse(language: str, loads: Callable[[str], Any], text: str) -> dict[str, Any]:
    if len(text) > MAX_FILE_BYTES:
        raise LudoError(f"larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    if not text.strip():
        raise LudoError("it is empty")
    try:
        data = loads(text.removeprefix("\ufeff"))
        _check_nesting(data)
    except RecursionError:
        raise LudoError(f"nested deeper than the limit of {MAX_NESTING} levels") from None
    except ValueError as error:
        raise LudoError(f"not valid {language}: {error}") from None
    if not isinstance(data, dict):
        raise LudoError(f"expected a {language} object with named fields, not {brief(data)}")
    return data


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, value in pairs:
        if key in data:
            raise ValueError(f"{brief(key)} is given twice")
        data[key] = value
    return data


def _load_toml(text: str) -> dict[str, Any]:
    # tomllib takes quadratic time over a long dotted key, so catch those before it starts.
    if re.search(rf"^[^=#\n.]*(?:\.[^=#\n.,]*){{{MAX_NESTING}}}", text, re.MULTILINE):
        raise RecursionError
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return tomllib.loads(text.replace("\xa0", " "))  # As text pasted from a web page has.


def parse_json(text: str) -> dict[str, Any]:
    return _parse("JSON", lambda text: json.loads(text, object_pairs_hook=_without_repeats), text)


def read_toml(path: PathLike, from_dict: Callable[[dict[str, Any]], Settings]) -> Settings:
    """What `from_dict` makes of a file. Any error names the file."""
    text = read_text(path)
    with located(path):
        return from_dict(_parse("TOML", _load_toml, text))


def canonical(name: str) -> str:
    """A name in our spelling: lower case, with underscores, and `colour` for `color`."""
    plain = unicodedata.normalize("NFKC", name).strip().lower()
    return re.sub(r"[\s-]+", "_", plain).replace("color", "colour")


def choose_name(what: str, name: object, known: Iterable[str]) -> str:
    """The member of `known` that `name` spells."""
    spellings = {canonical(choice): choice for choice in known}
    if isinstance(name, str) and canonical(name) in spellings:
        return spellings[canonical(name)]
    raise unknown(what, name, spellings.values())


def named_fields(data: object, known: Iterable[str]) -> dict[str, Any]:
    """A table's entries under our spelling of their keys, all of which must be known."""
    if not isinstance(data, Mapping):
        raise LudoError(f"expected a table of named fields, not {brief(data)}")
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
    if type(value) is kind:
        return value
    import pydantic  # Slow to import, and only files need it.

    with located(field):
        if isinstance(kind, type) and dataclasses.is_dataclass(kind):
            reader = getattr(kind, "from_dict", None)
            return reader(value) if reader else build(kind, value)
        try:
            return pydantic.TypeAdapter(kind).validate_python(_respelled(value, kind))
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
    """A dataclass whose fields all have defaults, from a table that a person typed."""
    return kind(**typed_fields(kind, data))
