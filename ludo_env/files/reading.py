"""Reads what people type: TOML and JSON files, layers of settings, and `module:attribute`."""

import dataclasses
import importlib
import json
import operator
import os
import re
import sys
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from ludo_env.errors import LudoError, brief, described, located
from ludo_env.files.storage import PathLike, as_path
from ludo_env.files.validation import canonical, parse_float

MAX_FILE_BYTES = 4 * 2**20
MAX_NESTING = 16

Settings = TypeVar("Settings")


def _check_size(content: str | bytes, limit: int) -> None:
    if len(content) > limit:
        raise LudoError(f"larger than the limit of {limit // 2**20} MiB")


def decode(raw: bytes, limit: int = MAX_FILE_BYTES) -> str:
    """Text in the encoding of its byte-order mark, or else UTF-8, or else Windows-1252."""
    import bs4  # Slow to import, and only files need it.

    _check_size(raw, limit)
    text = raw and bs4.UnicodeDammit(raw, user_encodings=["utf-8", "cp1252"]).unicode_markup
    # Old editors end a file with Ctrl-Z.
    return (text or "").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def read_bytes(path: PathLike, limit: int = MAX_FILE_BYTES) -> bytes:
    """A file's contents. Give a Python file to `compile` this way, so that Python decodes it."""
    with located(path):
        try:
            with as_path(path).open("rb") as file:
                raw = file.read(limit + 1)
        except OSError as error:
            raise LudoError(f"cannot read it: {error.strerror or error}") from error
        _check_size(raw, limit)
    return raw


def read_text(path: PathLike, limit: int = MAX_FILE_BYTES) -> str:
    return decode(read_bytes(path, limit), limit)


def _check_nesting(value: object, depth: int = 0) -> None:
    if isinstance(value, dict | list):
        if depth >= MAX_NESTING:
            raise RecursionError
        for child in value.values() if isinstance(value, dict) else value:
            _check_nesting(child, depth + 1)


def _parse(language: str, loads: Callable[[str], Any], text: str) -> dict[str, Any]:
    if not text.strip():
        raise LudoError("it is empty")
    if "\0" in text:
        raise LudoError(
            "it is not text, or is UTF-16 or UTF-32 without a byte-order mark: save it as UTF-8"
        )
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
        return tomllib.loads(text, parse_float=parse_float)
    except tomllib.TOMLDecodeError:  # Text pasted from a web page may have non-breaking spaces.
        return tomllib.loads(text.replace("\xa0", " "), parse_float=parse_float)


def parse_json(text: str, limit: int = MAX_FILE_BYTES) -> dict[str, Any]:
    _check_size(text, limit)
    return _parse("JSON", lambda text: json.loads(text, object_pairs_hook=_without_repeats), text)


def read_toml(path: PathLike, from_dict: Callable[[dict[str, Any]], Settings]) -> Settings:
    """What `from_dict` makes of a file. Any error names the file."""
    text = read_text(path)
    with located(path):
        return from_dict(_parse("TOML", _load_toml, text))


# How layers of settings combine: defaults, preset, file, a sweep's base and grid, and flags.

KeyPath = tuple[str, ...]


def merge_layers(
    *layers: Mapping[str, Any] | None, exclusive: Collection[str] = ()
) -> dict[str, Any]:
    """Combine layers of settings into one dict of nested tables. A later layer wins.

    Tables merge key by key, and any other value, such as a list, replaces the earlier one.
    `{"ppo.epochs": 2}` means `{"ppo": {"epochs": 2}}`, keys come back in lower case, and None
    sets nothing. Setting one thing twice in a single layer is an error.

    `rules = "danish"`, or a file's path, means `rules.preset = "danish"`. It names the rules to
    start from, so the single options of every layer apply on top of it. A `Rules` object sets
    every option.

    `exclusive` names top-level keys that are alternatives, such as minutes and steps. A layer
    that sets one of them drops the others from the earlier layers.

    Examples:
        >>> merge_layers({"rules": "danish", "seed": 1}, {"rules.players": 2, "seed": None})
        {'rules': {'preset': 'danish', 'players': 2}, 'seed': 1}
    """
    alternatives = {(name,) for name in exclusive}
    merged: dict[KeyPath, Any] = {}
    for layer in layers:
        values: dict[KeyPath, Any] = {}
        for path, value in _values_by_path(layer or {}, ()):
            if path in values:
                raise LudoError(f"{'.'.join(path)} is given twice")
            values[path] = value
        if alternatives & values.keys():
            merged = {path: value for path, value in merged.items() if path not in alternatives}
        merged |= values
    return _nested(merged)


def _values_by_path(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    if path == ("rules",) and value is not None and not isinstance(value, Mapping):
        value = vars(value) if dataclasses.is_dataclass(value) else {"preset": value}
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _values_by_path(item, (*path, *map(canonical, str(key).split("."))))
    elif value is not None:
        yield path, value


def _nested(values: Mapping[KeyPath, Any]) -> dict[str, Any]:
    top: dict[str, Any] = {}
    for path, value in values.items():
        table = top
        for depth, name in enumerate(path[:-1], start=1):
            if path[:depth] in values:
                raise LudoError(f"{'.'.join(path[:depth])} is given both as a value and as a table")
            table = table.setdefault(name, {})
        table[path[-1]] = value
    return top


# Users' own functions and classes.


def is_import_path(name: object) -> bool:
    if not isinstance(name, str):
        return False
    module, _, attribute = name.partition(":")
    return all(part.isidentifier() for part in (*module.split("."), *attribute.split(".")))


def import_module(name: str) -> ModuleType:
    """Import as Python does, and look in the current folder too."""
    entry = f"{Path.cwd()}{os.sep}"  # Spelled so, it is not taken for an entry of the caller's.
    sys.path.append(entry)  # Last, so that it hides no installed package.
    try:
        return importlib.import_module(name)
    finally:
        with suppress(ValueError):
            sys.path.remove(entry)


def import_named(path: str) -> Any:
    module, _, attribute = path.partition(":")
    try:
        return operator.attrgetter(attribute)(import_module(module))
    except (Exception, SystemExit) as error:
        raise LudoError(f"cannot import {path}: {described(error)}") from error
