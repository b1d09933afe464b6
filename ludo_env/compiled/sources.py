"""A hash of all the source that a kernel's machine code can depend on."""

import ast
import functools
import hashlib
import sys
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

_OUR_PACKAGES = "ludo_"


@functools.cache
def fingerprint(module: str) -> str:
    """Covers the module, and every module of ours that it imports, directly or through others."""
    sources, waiting = {}, [module]
    while waiting:
        name = waiting.pop()
        if name not in sources:
            sources[name], imported = _read(name)
            waiting += imported
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()


@functools.cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """A module's source and what it imports from us. A name that is no module has neither."""
    root, *inner = module.split(".")
    for folder in getattr(sys.modules.get(root), "__path__", ()):
        path = Path(folder, *inner)
        for file, package in (
            (path / "__init__.py", module),
            (path.with_suffix(".py"), module.rpartition(".")[0]),
        ):
            if file.is_file():
                source = file.read_bytes()
                names = _imports(ast.parse(source), package)
                return source, [name for name in names if name.startswith(_OUR_PACKAGES)]
    return b"", []


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    """What is imported outside functions, since a kernel sees only its module's globals."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            parts = alias.name.split(".")
            yield from (".".join(parts[: end + 1]) for end in range(len(parts)))
    elif isinstance(node, ast.ImportFrom):
        origin = resolve_name("." * node.level + (node.module or ""), package)
        yield from (origin, *(f"{origin}.{alias.name}" for alias in node.names))
    elif not isinstance(node, ast.FunctionDef | ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from _imports(child, package)
