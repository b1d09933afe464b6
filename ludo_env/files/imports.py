"""Users' own functions and classes, which a config names as `"module:attribute"`."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from ludo_env.errors import LudoError


def is_import_path(name: object) -> bool:
    module, _, attribute = name.partition(":") if isinstance(name, str) else ("", "", "")
    return all(part.isidentifier() for part in (*module.split("."), *attribute.split(".")))


def import_named(path: str) -> Any:
    """Run the module, which may be in the current folder, and return the attribute."""
    if "" not in sys.path and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # Last, so that it hides no installed package.
    try:
        return pkgutil.resolve_name(path)
    except (Exception, SystemExit) as error:
        raise LudoError(f"cannot import {path}: {type(error).__name__}: {error}") from error
