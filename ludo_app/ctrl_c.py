"""Prompt exits after Ctrl-C, where Python alone would take seconds."""

import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

INTERRUPTED = 130

_GRACE_SECONDS = 0.2
_SHOW_CURSOR = "\x1b[?25h\n"


def exit_interrupted() -> NoReturn:
    """Skip the interpreter's own tidying up, which takes over a second once torch is loaded."""
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(INTERRUPTED)


def exit_at_once_if_compiling() -> None:
    """Every file is written atomically, and a compile comes before the work, so nothing is lost."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
    threading.Thread(target=_watch, args=(reader, writer), daemon=True).start()


def _watch(reader: socket.socket, writer: socket.socket) -> None:
    with reader, writer:
        while reader.recv(1)[0] != signal.SIGINT:
            pass
        time.sleep(_GRACE_SECONDS)
        while not _is_compiling():
            time.sleep(_GRACE_SECONDS)
        if sys.stderr.isatty():
            print(_SHOW_CURSOR, end="", file=sys.stderr)
        exit_interrupted()


def _is_compiling() -> bool:
    compiler = getattr(sys.modules.get("numba.core.compiler_lock"), "global_compiler_lock", None)
    if compiler is None:
        return False
    if free := compiler._lock.acquire(timeout=_GRACE_SECONDS):
        compiler._lock.release()
    return not free
