"""`ludo train` trains one agent, and `ludo sweep` a grid of settings over several seeds."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from ludo_app.commands import options
from ludo_app.commands.options import Ray
from ludo_app.console import notice, print_result, quoted, results_only

_RUNS = Path("runs")


def train(
    config: Annotated[
        Path | None, typer.Argument(help="A TOML file. Default: the built-in settings.")
    ] = None,
    task: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A task of the benchmark, such as duel, to train for."),
    ] = None,
    algo: Annotated[str | None, typer.Option(metavar="ppo|td", help="Default: ppo.")] = None,
    minutes: Annotated[
        float | None,
        typer.Option(metavar="M", help="Default: 2 with two players, otherwise 5."),
    ] = None,
    steps: Annotated[int | None, options.count_option("Train for this many steps instead.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: a new folder under runs/.")
    ] = None,
    resume: Annotated[
        bool,
        typer.Option(
            "--resume",
            help="Carry on the run in --out, or the latest under runs/: to its own budget, "
            "or for --minutes or --steps more.",
        ),
    ] = False,
    opponent: Annotated[
        str | None,
        typer.Option(metavar="AGENT", help="Train and measure against this agent. Default: hard."),
    ] = None,
    init_from: Annotated[
        str | None,
        typer.Option(metavar="RUN", help="Start from the weights of a run, a model or a .zip."),
    ] = None,
    players: options.Players = None,
    rules: options.RulesChoice = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    trust_code: options.TrustCode = False,
    json: options.Json = False,
) -> None:
    """Train an agent, and measure it."""
    from ludo_agents.benchmark.tasks import task_named
    from ludo_training.runs.folder import RunFolder
    from ludo_training.runs.parts import code_in
    from ludo_training.training import read_config, run_config

    folder = RunFolder(out) if out else None
    if resume and folder is None:
        folder = RunFolder.latest_under(_RUNS)
    checked = read_config(
        config,
        folder if resume else None,
        task=task,
        algo=algo,
        minutes=minutes,
        steps=steps,
        opponent=opponent,
        init_from=init_from,
        rules=rules,
        players=players,
        seed=seed,
        workers=workers,
        trust_code=trust_code or None,
    )
    if folder is None:
        game = task_named(checked.task).name if checked.task else f"{checked.rules.players}p"
        folder = RunFolder.new_under(_RUNS, f"{checked.algo}-{game}")
    try:
        with results_only():
            run = run_config(checked, folder, resume=resume, progress=True)
    except KeyboardInterrupt:
        if folder.holds_run():
            trust = " --trust-code" if checked.trust_code or code_in(checked.to_dict()) else ""
            where = quoted(folder.path)
            notice(f"Stopped and saved. Carry on with: ludo train --resume --out {where}{trust}")
        raise
    finally:
        if not out and not folder.holds_run():  # It could not start, so give the name back.
            with suppress(OSError):
                (folder.path / ".lock").unlink(missing_ok=True)
                folder.path.rmdir()
    print_result(run, json)
    replay = f"ludo watch --replay {quoted(folder.path)} --out learning.html"
    notice(f"The learning curve is {folder.curve_picture}. To see it learn: {replay}")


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
