"""Users' own functions and classes, which a config names as `"module:attribute"`."""

import functools
import importlib
import os
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from ludo_env.errors import LudoError, described

STAND_INS: dict[str, Any] = {}
"""What names stand for on a machine that lacks the user's files, and was sent the objects."""


def is_import_path(name: object) -> bool:
    module, _, attribute = name.partition(":") if isinstance(name, str) else ("", "", "")
    return all(part.isidentifier() for part in (*module.split("."), *attribute.split(".")))


def import_module(name: str) -> ModuleType:
    """It may be in the current folder, wherever the program itself is."""
    entry = f"{Path.cwd()}{os.sep}"  # Spelled so, it is not taken for an entry of the caller's.
    sys.path.append(entry)  # Last, so that it hides no installed package.
    try:
        return importlib.import_module(name)
    finally:
        with suppress(ValueError):
            sys.path.remove(entry)


def import_named(path: str) -> Any:
    if path in STAND_INS:
        return STAND_INS[path]
    module, _, attribute = path.partition(":")
    try:
        return functools.reduce(getattr, attribute.split("."), import_module(module))
    except (Exception, SystemExit) as error:
        raise LudoError(f"cannot import {path}: {described(error)}") from error
