"""The user's own agents, models and functions in a config: what they hold, and where they lie."""

import dataclasses
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from ludo_agents.loading.fingerprints import digest, file_digest, fingerprint
from ludo_agents.loading.names import parse_name
from ludo_agents.parallel.own_code import installed_in
from ludo_env.errors import LudoError, brief
from ludo_env.files.imports import is_import_path
from ludo_env.files.storage import as_path
from ludo_training.config import Config, Settings
from ludo_training.ppo.settings import SELF

Contents = dict[str, str]
"""A fingerprint for each part, by its name."""

_AGENTS = ("opponent", "opponents", "partner")
_FUNCTIONS = ("observation", "reward", "network")


def replacing_parts(settings: Settings, replace: Callable[[str, Any], Any]) -> Settings:
    """A copy with `replace(key, part)` in the place of each part that we do not ship."""

    def visit(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: visit(name, item) for name, item in value.items()}
        if isinstance(value, list):
            return [visit(key, item) for item in value]
        return replace(key, value) if _is_own(key, value) else value

    return {key: visit(key, value) for key, value in settings.items()}


def renamed(settings: Settings, names: Mapping[str, str]) -> Settings:
    return replacing_parts(settings, lambda _, name: names.get(name, name))


def _is_own(key: str, value: object) -> bool:
    if key in _AGENTS and isinstance(value, str):
        return value != SELF and parse_name(value).kind != "shipped"
    if key in _FUNCTIONS and isinstance(value, str):
        return is_import_path(value)
    return key in (*_AGENTS, *_FUNCTIONS, "init_from")


def parts_of(config: Config) -> list[tuple[str, Any]]:
    """Each part, after the key that holds it."""
    found: list[tuple[str, Any]] = []
    replacing_parts(config.to_dict(), lambda *entry: found.append(entry))
    return found


def is_function(key: str) -> bool:
    return key in _FUNCTIONS


def code_in(config: Config) -> list[str]:
    """The names that would run the user's code."""
    parts = (part for part in parts_of(config) if isinstance(part[1], str))
    code = (name for key, name in parts if is_function(key) or parse_name(name).is_code)
    return list(dict.fromkeys(code))


def require_names(config: Config) -> None:
    for key, part in parts_of(config):
        if not isinstance(part, str):
            raise LudoError(
                f"{key}: a run that is kept in a folder cannot store the object {brief(part)}. "
                'Name it, as in "module:attribute"'
            )


def contents_of(*configs: Config) -> Contents:
    """A part that cannot be read is left out: its fingerprint never comes twice."""
    contents = {}
    for key, name in dict.fromkeys(part for config in configs for part in parts_of(config)):
        if key == "init_from":  # It reads a run's checkpoint as well as its best model.
            path = as_path(name)
            models = sorted(path.glob("*.safetensors")) if path.is_dir() else [path]
            contents[name] = digest(list(map(file_digest, models)))
        elif (found := fingerprint(name)) == fingerprint(name):
            contents[name] = found
    return contents


def home_of(name: str) -> Path | None:
    """The folder from which a name finds its part. An installed module needs none."""
    parsed = parse_name(name)
    if parsed.kind != "module":
        return None if parsed.path.is_absolute() else Path.cwd()
    package = parsed.source.partition(".")[0]
    for folder in (Path(entry).absolute() for entry in (*sys.path, "")):
        if PathFinder.find_spec(package, [str(folder)]):
            return None if package in installed_in(folder) else folder
    return None


def name_from_here(name: str, home: Path) -> str:
    """What to call, from the current folder, the file that had this name in `home`."""
    parsed = parse_name(name)
    if parsed.kind == "module" or home == Path.cwd() or not (home / parsed.path).exists():
        return name
    return str(dataclasses.replace(parsed, source=relative(home / parsed.path, Path.cwd())))


def relative(path: Path, start: Path) -> str:
    """Relative paths keep working when a whole project moves."""
    if path.absolute().anchor != start.absolute().anchor:  # Another drive, on Windows.
        return str(path)
    return Path(os.path.relpath(path, start.resolve())).as_posix()


@contextmanager
def importing_from(homes: Iterable[Path]) -> Iterator[None]:
    folders = list(map(str, homes))
    sys.path[:0] = folders
    try:
        yield
    finally:
        for folder in folders:
            sys.path.remove(folder)
