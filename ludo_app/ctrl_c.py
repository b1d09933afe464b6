"""Prompt exits after Ctrl-C, where Python alone would take seconds."""

import os
import signal
import sys
from contextlib import suppress
from types import FrameType
from typing import NoReturn

INTERRUPTED = 130

_SHOW_CURSOR = "\x1b[?25h\n"


def exit_interrupted() -> NoReturn:
    """Skip the interpreter's own tidying up, which takes over a second once torch is loaded."""
    with suppress(OSError, RuntimeError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(INTERRUPTED)


def exit_at_once_if_compiling() -> None:
    """Make Ctrl-C end the process while a kernel compiles, since nothing can stop that thread.

    Nothing is lost: every file is written atomically, and compiling comes before the work.
    """
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)


def _interrupt(number: int, frame: FrameType | None) -> None:
    if not _is_compiling():
        raise KeyboardInterrupt
    if sys.stderr.isatty():
        os.write(2, _SHOW_CURSOR.encode())
    exit_interrupted()


def _is_compiling() -> bool:
    """The engine is not imported for this: if it is not loaded yet, it is not compiling."""
    is_compiling = getattr(sys.modules.get("ludo_env.compiled.jit"), "is_compiling", None)
    return is_compiling is not None and is_compiling()
