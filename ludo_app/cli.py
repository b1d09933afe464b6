"""The `ludo` command. Commands import the engine only when they run, so that help is instant."""

import sys
from pathlib import Path

import typer

from ludo_app.commands.analyse import analyse
from ludo_app.commands.bench import bench
from ludo_app.commands.league import league
from ludo_app.commands.play import play
from ludo_app.commands.score import score
from ludo_app.commands.soak import soak
from ludo_app.commands.solve import solve
from ludo_app.commands.sweep import sweep
from ludo_app.commands.train import train
from ludo_app.commands.watch import watch
from ludo_app.console import show_library_notices
from ludo_app.ctrl_c import INTERRUPTED, exit_at_once_if_compiling, exit_interrupted

USER_MISTAKE = 2

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (train, bench, watch, play, league, analyse, solve, score, sweep, soak):
    app.command()(command)


@app.callback(help="Train Ludo agents, measure them against fixed bots, and watch them play.")
def _find_agents_in_this_folder() -> None:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def main() -> None:
    show_library_notices()
    exit_at_once_if_compiling()
    try:
        app(prog_name="ludo")
    except SystemExit as ending:
        if ending.code == INTERRUPTED:
            exit_interrupted()
        raise
    except ValueError as error:
        from ludo_env.errors import LudoError

        if not isinstance(error, LudoError):
            raise
        print(f"ludo: {error}", file=sys.stderr)
        sys.exit(USER_MISTAKE)
