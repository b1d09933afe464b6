"""Tells whether code or a model is still what it was, by its contents and never by its name."""

import ast
import functools
import hashlib
import inspect
import json
import os
import re
import secrets
import sys
from collections.abc import Iterable, Iterator
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle

from ludo_agents.builtin import ScriptedBot
from ludo_agents.loading.names import parse_name, versioned_name
from ludo_agents.loading.registry import BEST_MODEL
from ludo_agents.models.model_file import Model
from ludo_agents.parallel.own_code import installed_in, own_modules
from ludo_env.agent import AdaptedAgent
from ludo_env.errors import OUR_PACKAGES
from ludo_env.files.imports import is_import_path
from ludo_env.files.validation import as_array, canonical

_FILE_NAME = re.compile(r"[^\n\0]{1,250}\.[A-Za-z]\w*")
_CACHED_FUNCTION = type(functools.cache(len))
_BOOKKEEPING = re.compile(
    r"__(builtins|cached|dict|file|loader|module|name|path|slotnames|spec|weakref)__|_abc_impl"
)


def fingerprint(thing: object) -> str:
    """A hash that changes when the contents do, and is the same in any folder and process.

    A name that `load` takes, or any `module:attribute`, is not run. It is known by its model, or
    by its source, the user's modules that it imports and the files that those name. An object or
    a function is known by its state, its code, the globals that this uses and the files named.
    What cannot be read gets a value that never comes again, so that nothing is reused for it.
    """
    try:
        if isinstance(thing, str | os.PathLike):
            return digest(_contents_of_name(os.fspath(thing)))
        contents = hashlib.sha256()
        _ContentsPickler(SimpleNamespace(write=contents.update)).dump(thing)
        return digest(contents.hexdigest())
    except Exception:
        return secrets.token_hex(8)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def file_digest(path: str | Path) -> str:
    """Empty if there is no such file to read."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK) and os.path.getsize(path)):  # noqa: PTH113, PTH202 - they never raise.
        return ""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _contents_of_name(text: str) -> list[object]:
    name = parse_name(text)
    if name.kind == "model":
        file = name.path / BEST_MODEL if name.path.is_dir() else name.path
        details = {} if file.suffix.lower() == ".zip" else Model.load(file).details
        own_parts = [_contents_of_name(part) for part in details.values() if is_import_path(part)]
        return [file_digest(file), own_parts, name.search_suffix]
    if name.kind == "file":
        folder = name.path.resolve().parent
        files = _files_used([name.path.resolve()], folder, helpers_in(folder))
    elif name.kind == "module":
        sources = list(_sources(_root_of(name.source), name.source))
        if not sources:
            raise ModuleNotFoundError(name.source)
        files = _files_used(sources, Path.cwd(), set())
    else:
        return [versioned_name(text)]  # What ships never changes under its versioned name.
    return [list(map(file_digest, files)), name.attribute, name.search_suffix]


def _files_used(sources: list[Path], folder: Path, helpers: set[str]) -> list[Path]:
    """These sources, the user's own that they import, and the files that any of them names."""
    named = []
    for source in sources:  # The list grows as imports are found.
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Constant) and _is_file_name(node.value):
                places = (folder / str(node.value), source.parent / str(node.value))
                named += [path for path in places if os.path.isfile(path)][:1]  # noqa: PTH113
            elif isinstance(node, ast.Import | ast.ImportFrom):
                found = _imported_by(node, source, folder, helpers)
                sources += [path for path in dict.fromkeys(found) if path not in sources]
    return sources + named


def _imported_by(
    node: ast.Import | ast.ImportFrom, source: Path, folder: Path, helpers: set[str]
) -> Iterator[Path]:
    for alias in node.names:
        module = f"{getattr(node, 'module', None) or ''}.{alias.name}".lstrip(".")
        top = module.partition(".")[0]
        if level := getattr(node, "level", 0):
            yield from _sources(source.parents[level - 1], module)
        elif top in helpers:
            yield from _sources(folder, module)
        elif top not in sys.stdlib_module_names and top not in OUR_PACKAGES:
            root = _root_of(top)
            yield from () if top in installed_in(root) else _sources(root, module)


def _root_of(module: str) -> Path:
    """The folder that it is imported from. As for `import_module`, the current one comes last."""
    top = module.partition(".")[0]
    spec = PathFinder.find_spec(top) or getattr(sys.modules.get(top), "__spec__", None)
    places = spec and [*(spec.submodule_search_locations or ()), spec.origin]
    return Path(places[0]).parent if places and places[0] else Path.cwd()


def _sources(root: Path, module: str) -> Iterator[Path]:
    """The files that run when it is imported: its own, and its packages'."""
    for part in module.split("."):
        yield from filter(Path.is_file, (root / f"{part}.py", root / part / "__init__.py"))
        root /= part


def _is_file_name(value: object) -> bool:
    return isinstance(value, str) and bool(_FILE_NAME.fullmatch(value))


class _ContentsPickler(cloudpickle.Pickler):
    """Pickles what decides how a thing behaves, and no path or address. It is never unpickled."""

    def __init__(self, file: Any) -> None:
        super().__init__(file, protocol=4)
        self._own = {"__main__", *(module.__name__ for module in own_modules())}

    def persistent_id(self, obj: Any) -> bytes | None:
        if isinstance(obj, Path) or _is_file_name(obj):
            return file_digest(obj).encode() or None
        return None

    def reducer_override(self, obj: Any) -> Any:
        contents = self._contents(obj)
        # As an object's state, which unlike its arguments may refer back to it.
        return super().reducer_override(obj) if contents is None else (list, (), [contents])

    def _contents(self, obj: Any) -> object:
        if isinstance(obj, CodeType):
            return obj.co_code, obj.co_consts, obj.co_names
        if isinstance(obj, FunctionType) and obj.__module__ in self._own:
            used = [obj.__globals__.get(name) for name in _names_in(obj.__code__)]
            return obj.__code__, obj.__defaults__, obj.__kwdefaults__, obj.__closure__, used
        if isinstance(obj, type) and obj.__module__ in self._own:
            return obj.__bases__, _defined_in(obj)
        if isinstance(obj, ModuleType):
            return _defined_in(obj) if obj.__name__ in self._own else obj.__name__
        if isinstance(obj, _CACHED_FUNCTION):
            return (inspect.unwrap(obj),) if obj.__module__ in self._own else None
        if isinstance(obj, AdaptedAgent):
            return obj.agent
        if isinstance(obj, ScriptedBot):
            return obj.name
        if isinstance(obj, getattr(sys.modules.get("torch"), "Tensor", ())):
            return as_array("a tensor", obj)
        return None


def _defined_in(holder: type | ModuleType) -> dict[str, Any]:
    return {key: value for key, value in vars(holder).items() if not _BOOKKEEPING.fullmatch(key)}


def _names_in(code: CodeType) -> Iterable[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    names = [*code.co_names, *(name for each in inner for name in _names_in(each))]
    return [name for name in names if not _BOOKKEEPING.fullmatch(name)]


def helpers_in(folder: Path) -> set[str]:
    """What an agent's file in this folder imports from there, whatever else is on `sys.path`."""
    names = set()
    for path in folder.iterdir():
        is_code = path.suffix in (".py", ".so", ".pyd") or os.path.isfile(path / "__init__.py")  # noqa: PTH113 - it never raises.
        # As in Python, a plain folder such as `wandb/` gives way to a library of its name.
        if is_code or (os.path.isdir(path) and not any(metadata.distributions(name=path.name))):  # noqa: PTH112
            names.add(path.name.partition(".")[0])
    return set(filter(str.isidentifier, names)) - _libraries()


@functools.cache
def _libraries() -> set[str]:
    """A classmate's `queue.py` or `ray.py` must not replace what we run on ourselves."""
    ours = metadata.distributions(name="ludo-env")
    needed = (re.split(r"[^\w-]", line)[0] for each in ours for line in each.requires or ())
    return {*map(canonical, needed), *sys.stdlib_module_names, *OUR_PACKAGES, "__main__"}
