"""The files that an agent reads as it plays, which its source need not name."""

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

_noting: dict[object, set[str]] = {}


@contextmanager
def noting_files(paths: set[str]) -> Iterator[None]:
    """Add to `paths` each file that this process tries to read meanwhile, found or not."""
    _listen()
    _noting[key := object()] = paths
    try:
        yield
    finally:
        del _noting[key]


@functools.cache  # Python never removes an audit hook, so there is only ever one.
def _listen() -> None:
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if _noting and event == "open":
        path, _, flags = arguments
        if not isinstance(path, int) and not flags & os.O_WRONLY:
            with suppress(OSError):  # The working directory may have been deleted.
                for paths in list(_noting.values()):
                    paths.add(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100
