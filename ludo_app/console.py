"""Results go to standard output and notices to standard error. Ctrl-C acts at once."""

import json
import logging
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, redirect_stdout, suppress
from types import FrameType
from typing import Any, NoReturn


def notice(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notice(record.getMessage())


def show_library_notices() -> None:
    """Print what the libraries log, such as why they pause or play games again."""
    handler = _Notices()
    for package in ("ludo_env", "ludo_agents", "ludo_training"):
        log = logging.getLogger(package)
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        log.propagate = False


def results_only() -> AbstractContextManager[Any]:
    """What users' code or Ray prints in this block is no part of the result."""
    return redirect_stdout(sys.stderr)


def print_json(result: object) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def print_result(result: Any, as_json: bool) -> None:
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], text: int = 1) -> None:
    """The first `text` columns align left and the rest right."""
    from ludo_agents.reporting import TextTable, as_text

    print(as_text(TextTable(headings, list(rows), text)))


def quoted(argument: object) -> str:
    """As this platform's shell takes it."""
    text = str(argument)
    if sys.platform != "win32" and os.name != "nt":
        return shlex.quote(text)
    plain = subprocess.list2cmdline([text])
    return f'"{text}"' if plain == text and set(text) & set("&|<>^(),;=%'") else plain


# Prompt exits after Ctrl-C, where Python alone would take seconds.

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
