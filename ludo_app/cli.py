"""The `ludo` command. Commands import the engine only when they run, so that help is instant."""

import errno
import io
import os
import re
import sys
from pathlib import Path
from typing import NoReturn

import typer

from ludo_app.commands.analysis import analyse, diagnose, score, solve
from ludo_app.commands.bench import bench, compare, league, quiz
from ludo_app.commands.compile import compile_kernels
from ludo_app.commands.options import Command
from ludo_app.commands.rules import rules
from ludo_app.commands.train import sweep, train
from ludo_app.commands.watch import play, watch
from ludo_app.console import (
    INTERRUPTED,
    exit_at_once_if_compiling,
    exit_interrupted,
    show_library_notices,
)

USER_MISTAKE = 2

# The library's errors name its keywords, which are flags here.
_SWITCH = re.compile(r"\b(allow_pickle|trust_code|resume|reuse)=True")

app = typer.Typer(
    help="Train Ludo agents, measure them against fixed bots, and watch them play.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    train,
    bench,
    quiz,
    diagnose,
    compare,
    watch,
    play,
    league,
    analyse,
    solve,
    score,
    sweep,
    rules,
):
    app.command(cls=Command)(command)
app.command("compile", cls=Command)(compile_kernels)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A name may not fit its encoding.
    sys.path.append(str(Path.cwd()))  # Users' functions may import a neighbour when called.
    show_library_notices()
    exit_at_once_if_compiling()
    try:
        try:
            app(prog_name="ludo")
        finally:
            sys.stdout.flush()
    except SystemExit as ending:
        if ending.code == INTERRUPTED:
            exit_interrupted()
        raise
    except MemoryError as error:
        _fail(f"out of memory: {error}".rstrip(": "))
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or Python would flush again as it exits.
        if error.errno in (errno.EPIPE, errno.EINVAL) and not error.filename:
            sys.exit(1)  # The reader of a pipe has left.
        _fail(
            str(error) if error.filename else f"cannot write the output: {error.strerror or error}"
        )
    except ValueError as error:
        from ludo_env.errors import LudoError

        if not isinstance(error, LudoError):
            raise
        _fail(_SWITCH.sub(lambda found: f"--{found[1].replace('_', '-')}", str(error)))


def _fail(message: str) -> NoReturn:
    print(f"ludo: {message}", file=sys.stderr)
    sys.exit(USER_MISTAKE)
