"""A config's *parts*: the user's own agents, models and functions that it names or holds."""

import dataclasses
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, NamedTuple

from ludo_agents.loading.names import Identity, digest, file_digest, identity_of, parse_name
from ludo_env.errors import LudoError, brief
from ludo_env.files.reading import is_import_path
from ludo_env.files.storage import as_path
from ludo_training.config import SELF, Config, Settings

AGENT_SETTINGS = ("opponent", "opponents", "partner")
FUNCTION_SETTINGS = ("observation", "reward", "network", "loss")


class Part(NamedTuple):
    setting: str
    value: Any  # Its name or, in a run without a folder, the object itself.


def replace_parts(settings: Settings, replace: Callable[[Part], Any]) -> Settings:
    """A copy with `replace(part)` in the place of each part."""

    def visit(setting: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: visit(name, item) for name, item in value.items()}
        if isinstance(value, list):
            return [visit(setting, item) for item in value]
        return replace(Part(setting, value)) if _is_part(setting, value) else value

    return {setting: visit(setting, value) for setting, value in settings.items()}


def _is_part(setting: str, value: object) -> bool:
    if setting in AGENT_SETTINGS:
        return not isinstance(value, str) or (value != SELF and parse_name(value).kind != "shipped")
    if setting in FUNCTION_SETTINGS:
        return not isinstance(value, str) or is_import_path(value)
    return setting == "init_from"


def parts_in(settings: Settings) -> list[Part]:
    found: list[Part] = []
    replace_parts(settings, found.append)
    return found


def renamed(settings: Settings, names: Mapping[str, str]) -> Settings:
    return replace_parts(settings, lambda part: names.get(part.value, part.value))


def code_in(settings: Settings) -> list[str]:
    """The names of the user's modules and Python files."""
    names = [
        name
        for setting, name in parts_in(settings)
        if isinstance(name, str) and (setting in FUNCTION_SETTINGS or parse_name(name).is_code)
    ]
    return list(dict.fromkeys(names))


def require_names(config: Config) -> None:
    for setting, value in parts_in(config.to_dict()):
        if not isinstance(value, str):
            raise LudoError(
                f"{setting}: a run that is kept in a folder cannot store the object "
                f'{brief(value)}. Name it, as in "module:attribute"'
            )


def identities_of(config: Config) -> dict[str, Identity]:
    """What each part's file holds now, by the part's name."""
    identities = {}
    for setting, name in dict.fromkeys(parts_in(config.to_dict())):
        if setting == "init_from":  # It reads a run's checkpoint as well as its best model.
            path = as_path(name)
            models = sorted(path.glob("*.safetensors")) if path.is_dir() else [path]
            key = digest([file_digest(model) for model in models])
            identities[name] = Identity(key, has_user_code=False)
        else:
            identities[name] = identity_of(name)
    return identities


# A part's *home* is the folder from which its name finds it. A run records the homes, so that it
# can resume from any other folder.


def home_of(name: str) -> Path | None:
    """None for an absolute path, and for a module that is installed or on PYTHONPATH."""
    parsed = parse_name(name)
    if parsed.kind != "module":
        return None if parsed.path.is_absolute() else Path.cwd()
    package = parsed.source.partition(".")[0]
    search_path = [Path(entry).absolute() for entry in (*sys.path, "")]
    for folder in search_path:
        if PathFinder.find_spec(package, [str(folder)]):
            script_folder = search_path[0]
            return folder if folder in (script_folder, Path.cwd()) else None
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
    folders = [str(home) for home in homes]
    sys.path[:0] = folders
    try:
        yield
    finally:
        for folder in folders:
            sys.path.remove(folder)
