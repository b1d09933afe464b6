"""Where files go, and how they are written so that a crash never leaves half of one."""

import logging
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from ludo_env.errors import LudoError

PathLike = str | os.PathLike[str]

_PARTIAL = ".partial-"
_RETRY_SECONDS = (0.01, 0.05, 0.1, 0.2, 0.4, 0.8)
_log = logging.getLogger(__name__)


class WriteError(LudoError):
    """The system refused to write a file."""


def cache_folder() -> Path:
    """The folder for what can be rebuilt: compiled kernels and solved tables."""
    return Path(os.environ.get("LUDO_CACHE_DIR") or platformdirs.user_cache_dir("ludo-env"))


@contextmanager
def _scratch_beside(target: Path) -> Iterator[Path]:
    # The suffix is kept because encoders choose their format by it.
    scratch = target.parent / f"{_PARTIAL}{secrets.token_hex(6)}{target.suffix}"
    try:
        if target.is_dir():
            raise WriteError(f"cannot write {target}: it is a folder")
        if target.exists() and not target.is_file():
            raise WriteError(f"cannot write {target}: it is not a regular file")
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
    except OSError as error:
        raise WriteError(f"cannot write {target}: {error.strerror or error}") from error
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
        for pause in _RETRY_SECONDS:  # On Windows, a scanner or a sync client may hold the file.
            with suppress(PermissionError):
                return os.replace(scratch, path)  # noqa: PTH105
            time.sleep(pause)
        os.replace(scratch, path)  # noqa: PTH105


@contextmanager
def derived_file() -> Iterator[None]:
    """Around the writing of what can be made again, such as a table that Excel has open."""
    try:
        yield
    except WriteError as error:
        _log.warning("Carrying on, but %s", error)


def write_atomically(path: PathLike, content: str | bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def check_writable(path: PathLike) -> None:
    """Fail now, before long work, if `path` could not be written afterwards."""
    with _scratch_beside(Path(path)) as scratch:
        scratch.write_bytes(bytes(4096))


@contextmanager
def only_writer(folder: Path | None) -> Iterator[None]:
    """Be the one writer to a folder. The system drops the lock however the process ends."""
    if folder is None:
        yield
        return
    import filelock  # Slow to import, and only a folder of results needs it.

    check_writable(folder / ".lock")
    lock = filelock.FileLock(folder / ".lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise LudoError(f"another process is writing to {folder}") from None
    try:
        for file in folder.glob(f"{_PARTIAL}*"):  # What a killed writer left.
            with suppress(OSError):
                file.unlink()
        yield
    finally:
        lock.release()
