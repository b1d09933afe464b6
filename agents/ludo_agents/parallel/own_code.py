"""Tells a user's own modules from libraries, and pickles them for processes that lack them."""

import functools
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from types import ModuleType

import cloudpickle

from ludo_env.errors import OUR_PACKAGES


def pickled_with_code(value: object) -> bytes:
    """For `pickle.loads` in a process that may be unable to import the user's modules."""
    with own_modules_by_value():
        return cloudpickle.dumps(value)


def own_modules() -> list[ModuleType]:
    """The modules in use that may be missing on a worker: plain Python that no installer wrote."""
    packages: dict[str, list[ModuleType]] = {}
    for name, module in list(sys.modules.items()):
        if getattr(module, "__dict__", {}).get("__name__") == name and _file_of(module):
            packages.setdefault(name.partition(".")[0], []).append(module)
    return [
        module
        for top, modules in packages.items()
        if top not in (*OUR_PACKAGES, "__main__") and top not in sys.stdlib_module_names
        if all(_file_of(each).endswith(".py") for each in modules)
        if not _is_installed(top, modules[0])
        for module in modules
    ]


def _file_of(module: ModuleType) -> str:
    file = vars(module).get("__file__")
    return file if isinstance(file, str) else ""


def _is_installed(top: str, module: ModuleType) -> bool:
    folders = Path(_file_of(module)).parents
    depth = module.__name__.count(".") + ("__path__" in vars(module))
    return depth < len(folders) and top in installed_in(folders[depth])


@functools.cache
def installed_in(folder: Path) -> set[str]:
    """The top-level names in the file lists that installers have left in this folder."""
    names = set()
    for package in metadata.distributions(path=[str(folder)]):
        if not package.read_text("SOURCES.txt"):  # That marks a project's own checkout.
            listed = package.read_text("RECORD") or package.read_text("top_level.txt") or ""
            names |= {re.split(r"[/.,]", line, maxsplit=1)[0] for line in listed.splitlines()}
    return names


@contextmanager
def own_modules_by_value() -> Iterator[None]:
    already = cloudpickle.list_registry_pickle_by_value()
    own = [module for module in own_modules() if module.__name__ not in already]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
