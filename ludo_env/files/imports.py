"""Users' own functions and classes, which a config names as `"module:attribute"`."""

import importlib
import operator
import os
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from ludo_env.errors import LudoError, described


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
