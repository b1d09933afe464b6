"""The one reader of what people type: TOML and JSON files."""

import json
import math
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import charset_normalizer

from ludo_env.errors import LudoError, brief, located
from ludo_env.files.storage import PathLike

MAX_FILE_BYTES = 4 * 2**20
MAX_NESTING = 16

# Any bytes are Latin-1, so a comment in some other code page never keeps a file from opening.
_NARROW = ["utf_8", "cp1252", "latin_1"]
_WIDE = [f"utf_{bits}{order}" for bits in (16, 32) for order in ("", "_le", "_be")]

Settings = TypeVar("Settings")


def _check_size(content: str | bytes, limit: int) -> None:
    if len(content) > limit:
        raise LudoError(f"larger than the limit of {limit // 2**20} MiB")


def decode(raw: bytes, limit: int = MAX_FILE_BYTES) -> str:
    """Text from UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ends."""
    _check_size(raw, limit)
    # With no threshold, odd names and long runs of digits are not taken for a wrong encoding.
    found = charset_normalizer.from_bytes(
        raw,
        cp_isolation=_WIDE if b"\0" in raw else _NARROW,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if found is None:
        raise LudoError("not readable as UTF-8, UTF-16, UTF-32 or Windows-1252 text")
    return str(found).replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def read_text(path: PathLike, limit: int = MAX_FILE_BYTES) -> str:
    with located(path):
        try:
            with Path(path).expanduser().open("rb") as file:
                return decode(file.read(limit + 1), limit)
        except OSError as error:
            raise LudoError(f"cannot read it: {error.strerror or error}") from error


def _check_nesting(value: object, depth: int = 0) -> None:
    if isinstance(value, dict | list):
        if depth >= MAX_NESTING:
            raise RecursionError
        for child in value.values() if isinstance(value, dict) else value:
            _check_nesting(child, depth + 1)


def _parse(language: str, loads: Callable[[str], Any], text: str) -> dict[str, Any]:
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


def parse_json(text: str, limit: int = MAX_FILE_BYTES) -> dict[str, Any]:
    _check_size(text, limit)
    return _parse("JSON", lambda text: json.loads(text, object_pairs_hook=_without_repeats), text)


def read_toml(path: PathLike, from_dict: Callable[[dict[str, Any]], Settings]) -> Settings:
    """What `from_dict` makes of a file. Any error names the file."""
    text = read_text(path)
    with located(path):
        return from_dict(_parse("TOML", _load_toml, text))
