"""What people type for an agent, and whether the agent behind such a name has changed.

A built-in agent never changes under its versioned name, and a model is its bytes. What a user's
code does may depend on anything: other files, the environment, installed packages. So its results
are reused only on the caller's word that nothing but the named file can have changed.
"""

import hashlib
import importlib.util
import json
import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Literal

from ludo_agents.builtin import BOTS, NEWEST_CHAMPION, POLICIES, SHIPPED_NAMES, names_beside
from ludo_agents.models.model_file import Model
from ludo_env.errors import LudoError, brief, unknown
from ludo_env.files.reading import is_import_path
from ludo_env.files.storage import PathLike
from ludo_env.files.validation import canonical

BEST_MODEL = "best.safetensors"  # The model that a run folder stands for.

_BUILT_IN = {canonical(name): name for name in (*BOTS, *SHIPPED_NAMES, "perfect")}
NAMES = tuple(name for name in _BUILT_IN.values() if name not in POLICIES)
"""The built-in names that a message suggests."""

_ATTRIBUTE = r"[^\W\d]\w*(?:\.\w+)*"
_SEARCH = re.compile(r"(?P<base>.+?)(?::(?P<depth>-?\d{1,9}))?(?P<exact>\+exact)?", re.I | re.S)
_FILE = re.compile(rf"(?P<source>.+\.py)(?::(?P<attribute>{_ATTRIBUTE}))?", re.I | re.S)
_MODULE = re.compile(rf"(?P<source>\w+(?:\.\w+)*):(?P<attribute>{_ATTRIBUTE})")


@dataclass(frozen=True)
class AgentName:
    """The parts of a name. `str` puts them together again."""

    kind: Literal["shipped", "model", "file", "module", "unknown"]
    source: str  # A shipped name; the path of a model, a run folder or a Python file; or a module.
    attribute: str | None = None
    depth: int | None = None
    exact: bool = False

    @property
    def is_code(self) -> bool:
        return self.kind in ("file", "module")

    @property
    def path(self) -> Path:
        return Path(os.path.expanduser(self.source))  # noqa: PTH111 - this one never raises.

    @property
    def model_file(self) -> Path:
        return self.path / BEST_MODEL if self.path.is_dir() else self.path

    @property
    def is_pickled(self) -> bool:
        return self.kind == "model" and self.model_file.suffix.lower() == ".zip"

    @property
    def base(self) -> str:
        return f"{self.source}:{self.attribute}" if self.attribute else self.source

    @property
    def search_suffix(self) -> str:
        depth = "" if self.depth is None else f":{self.depth}"
        return depth + ("+exact" if self.exact else "")

    def __str__(self) -> str:
        return self.base + self.search_suffix


def parse_name(spec: PathLike) -> AgentName:
    """Split a name into its parts. This imports nothing and reads no file."""
    if not isinstance(spec, str | os.PathLike):
        raise LudoError(f"an agent is a name or a path, not {brief(spec)}")
    text = os.fspath(spec).strip()
    parts = _SEARCH.fullmatch(text)
    if parts is None:
        raise unknown("agent", text, NAMES)
    name = _parse_base(parts["base"])
    if name.kind != "shipped" and _exists(text):  # A folder may well be called "run:2".
        return _parse_base(text)
    depth = None if parts["depth"] is None else int(parts["depth"])
    return replace(name, depth=depth, exact=bool(parts["exact"]))


def versioned_name(spec: PathLike, champion_version: str = NEWEST_CHAMPION) -> str:
    """The name to store and publish: it means the same agent in every release.

    `champion_version` is what plain `champion` stands for, and fixes plain `exploiter` too.
    """
    name = parse_name(spec)
    if name.kind == "shipped":
        versions = names_beside(champion_version)
        name = replace(name, source=versions.get(name.source, name.source))
    return str(name)


def _parse_base(text: str) -> AgentName:
    is_plain_policy = SHIPPED_NAMES.get(text) in POLICIES and text not in POLICIES
    if is_plain_policy and _exists(text):  # People do call their own runs "ppo-duel".
        return AgentName("model", text)
    if canonical(text) in _BUILT_IN:
        return AgentName("shipped", _BUILT_IN[canonical(text)])
    if file := _FILE.fullmatch(text):
        return AgentName("file", file["source"], file["attribute"])
    if _exists(text):
        return AgentName("model", text)
    if module := _MODULE.fullmatch(text):
        return AgentName("module", module["source"], module["attribute"])
    return AgentName("unknown", text)


def _exists(path: PathLike) -> bool:
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111 - they never raise.


# What can be known of an agent without running it.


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
