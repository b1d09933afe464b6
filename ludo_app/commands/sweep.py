"""`ludo sweep`: a grid of training settings over several seeds."""

from pathlib import Path
from typing import Annotated

import typer

from ludo_app.commands import options
from ludo_app.commands.arena_options import Ray
from ludo_app.console import notice, print_result, results_only


def sweep(
    config: Annotated[Path, typer.Argument(help="A TOML file with seeds, [base] and [grid].")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Default: the config's name, under runs/."),
    ] = None,
    reuse: Annotated[
        bool,
        typer.Option(
            "--reuse",
            help="Keep or carry on stored runs that use your own code too, if the files that the "
            "config names are unchanged. By default they are trained again.",
        ),
    ] = False,
    workers: options.Workers = None,
    ray: Ray = None,
    json: options.Json = False,
) -> None:
    """Train a grid of settings over several seeds. The same command carries on after a stop."""
    import ludo_training

    folder = out or Path("runs", config.stem)
    try:
        with results_only():
            result = ludo_training.sweep(
                config, folder, reuse=reuse, workers=workers, ray=ray, progress=True
            )
    except KeyboardInterrupt:
        notice("Stopped. The same command carries on: add --reuse if it uses your own code.")
        raise
    print_result(result, json)
    notice(f"The runs, the results and the learning curves are in {folder}")
