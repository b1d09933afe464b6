"""Results go to standard output; progress and notices go to standard error."""

import json
import logging
import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, redirect_stdout
from typing import Any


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
