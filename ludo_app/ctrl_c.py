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
    """Every file is written atomically, and a compile comes before the work, so nothing is lost."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)


def _interrupt(number: int, frame: FrameType | None) -> None:
    if not any(map(_is_compiling, sys._current_frames().values())):
        raise KeyboardInterrupt
    if sys.stderr.isatty():
        os.write(2, _SHOW_CURSOR.encode())
    exit_interrupted()


def _is_compiling(frame: FrameType | None) -> bool:
    """Nothing can stop a thread that compiles, and the main thread would wait for it."""
    while frame and not str(frame.f_globals.get("__name__")).startswith("numba.core.compiler"):
        frame = frame.f_back
    return frame is not None
