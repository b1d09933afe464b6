"""Where files go, and how they are written so that a crash never leaves half of one.

A file is called `.partial-*` until it is complete. On Windows, a write waits 1.5 seconds for a file
that is in use. Only one process at a time writes to a run, a sweep or a league. On a disk without
`flock` it renews a `.lease` file, and another host can take over after 30 seconds without a
renewal.
"""

import csv
import functools
import io
import logging
import os
import platform
import re
import secrets
import tempfile
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from ludo_env.errors import LudoError, brief

if TYPE_CHECKING:
    from filelock import BaseFileLock

PathLike = str | os.PathLike[str]

_PARTIAL = ".partial-"
_PARTIAL_ON_THIS_HOST = f"{_PARTIAL}{zlib.crc32(os.fsencode(platform.node())):08x}-"
_ABANDONED_AFTER_SECONDS = 3600
_LEASE_SECONDS = 30.0
_RETRY_SECONDS = (0.01, 0.05, 0.1, 0.2, 0.4, 0.8)
_log = logging.getLogger(__name__)


class WriteError(LudoError):
    """A file could not be written."""


def as_path(path: object) -> Path:
    """A path that a user gave, with `~` read as a shell reads it."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise LudoError(f"expected a file's path, not {brief(path)}")
    expanded = Path(os.path.expanduser(path))  # noqa: PTH111 - pathlib's raises at "~draft.json".
    if expanded.parts[:1] == ("~",):
        raise LudoError(f"there is no home folder for the ~ in {path}")
    return expanded


def cache_folder() -> Path:
    """The folder for what can be rebuilt: compiled kernels and solved tables."""
    try:
        return as_path(os.environ.get("LUDO_CACHE_DIR") or platformdirs.user_cache_dir("ludo-env"))
    except (RuntimeError, LudoError):  # There is no home folder, as in some containers.
        return Path(_temporary_cache().name)


@functools.cache
def _temporary_cache() -> tempfile.TemporaryDirectory[str]:
    """A private folder. In one with a known name, another user could plant machine code."""
    _log.warning("With no home folder, nothing is cached for later runs: set LUDO_CACHE_DIR")
    return tempfile.TemporaryDirectory(prefix="ludo-env-", ignore_cleanup_errors=True)


def _is_abandoned(partial: Path) -> bool:
    """Whether a half-written file's writer is gone. On another host, only its age can tell."""
    writer = re.match(rf"{_PARTIAL_ON_THIS_HOST}(\d{{1,9}})-", partial.name)
    if writer and os.name == "posix":  # On Windows, signal 0 would be Ctrl-C.
        try:
            os.kill(int(writer[1]), 0)
        except ProcessLookupError:
            return True
    return time.time() - partial.stat().st_mtime > _ABANDONED_AFTER_SECONDS


@functools.lru_cache(maxsize=256)  # Once, or saving many games would list them all each time.
def _remove_abandoned(folder: Path) -> None:
    for partial in folder.glob(f"{_PARTIAL}*"):
        with suppress(OSError):
            if _is_abandoned(partial):
                partial.unlink()


@contextmanager
def _scratch_beside(target: Path) -> Iterator[Path]:
    # The suffix is kept because encoders choose their format by it.
    name = f"{_PARTIAL_ON_THIS_HOST}{os.getpid()}-{secrets.token_hex(4)}{target.suffix}"
    scratch = target.parent / name
    try:
        if target.is_dir():
            raise WriteError(f"cannot write {target}: it is a folder")
        if target.exists() and not target.is_file():
            raise WriteError(f"cannot write {target}: it is not a regular file")
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(target.parent.absolute())
        yield scratch
    except OSError as error:
        raise WriteError(f"cannot write {target}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded."""
    target = as_path(path)
    with _scratch_beside(target) as scratch:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        for pause in _RETRY_SECONDS:  # On Windows, a scanner or a sync client may hold the file.
            with suppress(PermissionError):
                return os.replace(scratch, target)  # noqa: PTH105
            time.sleep(pause)
        os.replace(scratch, target)  # noqa: PTH105


@contextmanager
def derived_file() -> Iterator[None]:
    """Turn a failed write into a warning, so that long work survives a table that Excel has open.

    Use it only for a file that the same work writes again later. The last write must not be in
    this block, or a stale file would pass for the result: see `write_all`.
    """
    try:
        yield
    except WriteError as error:
        _log.warning("Carrying on, but %s", error)


def write_all(writers: Iterable[Callable[[], object]], advice: str = "") -> None:
    """Call every writer, even after one fails. Then raise one error for all that failed."""
    failures = []
    for write in writers:
        try:
            write()
        except WriteError as error:
            failures.append(str(error))
    if failures:
        raise WriteError(f"{'; '.join(failures)}. {advice}".strip())


def write_atomically(path: PathLike, content: str | bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def check_writable(path: PathLike, suffixes: Collection[str] = ()) -> None:
    """Fail now, before long work, if `path` could not be written afterwards.

    With `suffixes`, its name must end in one, so that no file of another kind is replaced.
    """
    target = as_path(path)
    if suffixes and target.suffix.lower() not in suffixes:
        raise LudoError(f"cannot write {path}: its name must end in {' or '.join(suffixes)}")
    with _scratch_beside(target) as scratch:
        scratch.write_bytes(bytes(4096))


@contextmanager
def only_writer(folder: Path | None) -> Iterator[None]:
    """Be the one writer to a folder. The lock does not outlast the process, however that ends."""
    if folder is None:
        yield
        return
    import filelock  # Slow to import, and only a folder of results needs it.

    check_writable(folder / ".lock")
    try:
        lock = _lock(folder)
    except filelock.Timeout:
        raise LudoError(f"another process is writing to {folder}") from None
    except OSError as error:
        raise WriteError(f"cannot lock {folder}: {error.strerror or error}") from error
    try:
        for partial in folder.glob(f"{_PARTIAL}*"):  # With the lock held, none has a writer.
            with suppress(OSError):
                partial.unlink()
        yield
    finally:
        lock.release()


def _lock(folder: Path) -> "BaseFileLock":
    """The system's lock, or on a disk that has none, a file that its holder keeps fresh.

    filelock's own fallback would never let go of a job that was killed on another host.
    """
    import filelock

    lock: BaseFileLock = filelock.FileLock(folder / ".lock", fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise
    except OSError:
        lock = filelock.SoftFileLease(folder / ".lease", lease_duration=_LEASE_SECONDS)
        if (folder / ".lease").exists():
            _log.info("Waiting to see whether another process still writes to %s...", folder)
        lock.acquire(timeout=1.5 * _LEASE_SECONDS)
    return lock


Cell = str | int | float | None


def _as_text(cell: Cell) -> Cell:
    """An apostrophe stops a name from being read as a formula, a number, a date or a boolean."""
    if isinstance(cell, str) and (not cell[:1].isalpha() or cell.lower() in ("true", "false")):
        return f"'{cell}"
    return cell


def write_csv(path: Path, rows: Iterable[Sequence[Cell]]) -> None:
    """Write a CSV file that a spreadsheet opens as it was written."""
    text = io.StringIO()
    # Quoting all text keeps a name whole where the separator is a semicolon or a tab.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_as_text, row) for row in rows)
    content = text.getvalue()
    # Excel needs a byte-order mark to read accents, but other readers are better off without.
    write_atomically(path, content.encode("ascii" if content.isascii() else "utf-8-sig"))
