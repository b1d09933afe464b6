"""One writer to a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ludo_env.errors import LudoError, require
from ludo_env.files.storage import check_writable, remove_partial_files


@contextmanager
def only_writer(folder: Path) -> Iterator[None]:
    """The system drops the lock when the process ends, however it ends."""
    filelock = require("filelock", "train")
    check_writable(folder / ".lock")
    lock = filelock.FileLock(folder / ".lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise LudoError(f"another process is writing to {folder}") from None
    try:
        remove_partial_files(folder)
        yield
    finally:
        lock.release()
