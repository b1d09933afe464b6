"""Where files go, and how they are written so that a crash never leaves half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from ludo_env.errors import LudoError

PathLike = str | os.PathLike[str]

_PARTIAL = ".partial-"


def cache_folder() -> Path:
    """The folder for what can be rebuilt: compiled kernels and solved tables."""
    return Path(os.environ.get("LUDO_CACHE_DIR") or platformdirs.user_cache_dir("ludo-env"))


@contextmanager
def _scratch_beside(target: Path) -> Iterator[Path]:
    # The suffix is kept because encoders choose their format by it.
    scratch = target.parent / f"{_PARTIAL}{secrets.token_hex(6)}{target.suffix}"
    try:
        if target.is_dir():
            raise LudoError(f"cannot write {target}: it is a folder")
        if target.exists() and not target.is_file():
            raise LudoError(f"cannot write {target}: it is not a regular file")
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
    except OSError as error:
        raise LudoError(f"cannot write {target}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded."""
    with _scratch_beside(Path(path)) as scratch:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)


def write_atomically(path: PathLike, content: str | bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def check_writable(path: PathLike) -> None:
    """Fail now, before long work, if `path` could not be written afterwards."""
    with _scratch_beside(Path(path)) as scratch:
        scratch.write_bytes(bytes(4096))


def remove_partial_files(folder: Path) -> None:
    """Clear away what a killed writer left. Call it only while holding the folder's lock."""
    for file in folder.glob(f"{_PARTIAL}*"):
        with suppress(OSError):
            file.unlink()
