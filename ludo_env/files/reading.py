"""The one reader of what people type: TOML and JSON files."""

import json
import re
import tomllib
from collections.abc import Callable
from typing import Any, TypeVar

from ludo_env.errors import LudoError, brief, located
from ludo_env.files.storage import PathLike, as_path
from ludo_env.files.validation import parse_float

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
