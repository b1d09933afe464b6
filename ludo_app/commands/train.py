"""`ludo train`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ludo_app.commands import options
from ludo_app.console import notice, quoted, results_only

if TYPE_CHECKING:
    from ludo_training import Run

RUNS = Path("runs")


def train(
    config: Annotated[
        Path | None, typer.Argument(help="A TOML file. Default: the built-in settings.")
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
        str | None, typer.Option(metavar="RUN", help="Start from this run's or model's weights.")
    ] = None,
    players: options.Players = None,
    rules: options.RulesChoice = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    trust_code: options.TrustCode = False,
) -> None:
    """Train an agent, and measure it."""
    import ludo_training
    from ludo_training.algorithms import ALGORITHMS
    from ludo_training.config import Config
    from ludo_training.runs.folder import RunFolder
    from ludo_training.training import configured

    changes = {"algo": algo, "seed": seed, "workers": workers, "minutes": minutes, "steps": steps}
    changes |= {"opponent": opponent, "init_from": init_from, "trust_code": trust_code or None}
    folder = RunFolder(out) if out else RunFolder.latest_under(RUNS) if resume else None
    game = options.chosen_rules(rules)
    settings = configured(config, folder if resume else None, game, players, changes)
    folder = folder or RunFolder.new_under(RUNS, f"{settings.algo}-{settings.rules.players}p")
    for unused in ALGORITHMS.keys() - {settings.algo}:
        if opponent:
            if unused == "ppo":
                notice("TD learns from self-play alone, so the opponent only measures it.")
        elif getattr(settings, unused) != getattr(Config(), unused):
            notice(f"The algorithm is {settings.algo}, so the config's [{unused}] is not used.")
    try:
        with results_only():
            run = ludo_training.train(settings, folder.path, resume=resume, progress=True)
    except KeyboardInterrupt:
        if folder.holds_run():
            where = quoted(folder.path)
            notice(f"Stopped and saved. Carry on with: ludo train --resume --out {where}")
        raise
    finally:
        if not out and not folder.holds_run():  # It could not start, so give the name back.
            with suppress(OSError):
                (folder.path / ".lock").unlink(missing_ok=True)
                folder.path.rmdir()
    _print_result(run)
    print(f"Run folder: {folder.path}")
    print(f"Learning curve: {folder.curve_picture}")


def _print_result(run: "Run") -> None:
    result, (low, high) = run.result, run.result.ci95
    rival = "Hard" if result.opponents[0] == "hard" else result.opponents[0]
    print(f"Trained for {run.steps:,} steps in {run.seconds / 60:.1f} minutes.")
    print(
        f"Win rate against {rival}: {result.win_rate:.1%} (95% interval {low:.1%} to {high:.1%}, "
        f"{result.games:,} fresh games; par is {result.rules.par:.1%})"
    )
