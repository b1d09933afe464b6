"""What can be known about an agent, without running it, to tell whether it has changed.

A built-in agent never changes under its versioned name, and a model is its bytes. What a user's
code does may depend on anything: other files, the environment, installed packages. So its results
are reused only on the caller's word that nothing but the named file can have changed.
"""

import hashlib
import importlib.util
import json
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path

from ludo_agents.loading.names import AgentName, parse_name, versioned_name
from ludo_agents.models.model_file import Model
from ludo_env.errors import LudoError
from ludo_env.files.imports import is_import_path


@dataclass(frozen=True)
class Identity:
    key: str | None  # The same in any folder. None if there is nothing to compare.
    has_user_code: bool

    def matches(self, stored_key: str | None, reuse: bool = False) -> bool:
        """Whether results that were stored under that key still hold."""
        is_same = self.key is not None and self.key == stored_key
        return is_same and (reuse or not self.has_user_code)


_UNKNOWN = Identity(None, has_user_code=True)


def identity_of(given: object) -> Identity:
    """For a name that `load` takes, any `module:attribute`, or an object."""
    if isinstance(given, str | os.PathLike):
        given = parse_name(given)
    if not isinstance(given, AgentName) or given.kind == "unknown":
        return _UNKNOWN
    if given.kind == "shipped":
        return Identity(versioned_name(str(given)), has_user_code=False)
    try:
        key = digest(_contents(given))
    except FileNotFoundError:
        return _UNKNOWN
    # A pickle imports its classes, which may be the user's, and nothing says from where.
    has_user_code = given.is_code or given.is_pickled or bool(modules_named(given))
    return Identity(key, has_user_code)


def _contents(name: AgentName) -> list[object]:
    """Stored runs and leagues hold hashes of these lists, so their shape must stay."""
    if name.kind == "model":
        parts = [_contents(module) for module in modules_named(name)]
        return [_required_digest(name.model_file), parts, name.search_suffix]
    file = name.path if name.kind == "file" else module_file(name.source)
    return [[_required_digest(file)], name.attribute, name.search_suffix]


def _required_digest(file: Path | None) -> str:
    found = file_digest(file) if file else ""
    if not found:
        raise FileNotFoundError(file)
    return found


def modules_named(name: AgentName) -> list[AgentName]:
    """A `module:attribute` itself, or the user's network and observation that a model names."""
    if name.kind == "module":
        return [name]
    if name.kind == "model":
        with suppress(LudoError):  # It is pickled, or else loading it will say what is wrong.
            parts = filter(is_import_path, Model.load(name.model_file).details.values())
            return [AgentName("module", *part.split(":")) for part in parts]
    return []


def module_file(module: str) -> Path | None:
    """The file that `import_module` runs for this name, found without importing anything."""
    if file := getattr(sys.modules.get(module), "__file__", None):
        return Path(file)
    importlib.invalidate_caches()
    top, *inner = module.split(".")
    spec = None
    with suppress(ValueError):  # An interactive session's `__main__` has no spec.
        spec = importlib.util.find_spec(top)
    spec = spec or PathFinder.find_spec(top, [str(Path.cwd())])
    for part in inner:
        folders = list(spec.submodule_search_locations or ()) if spec else []
        spec = PathFinder.find_spec(part, folders)
    return Path(spec.origin) if spec and spec.has_location and spec.origin else None


def digest(value: object) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def file_digest(path: str | Path) -> str:
    """A hash of a file's bytes. It is empty if there is no such file to read."""
    if not os.path.isfile(path):  # noqa: PTH113 - this one never raises.
        return ""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
