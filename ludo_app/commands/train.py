"""`ludo train`."""

import dataclasses
import itertools
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ludo_app.commands.options import (
    Players,
    RulesChoice,
    Seed,
    Workers,
    count_option,
    resolve_rules,
)
from ludo_app.console import notice, progress_bar

if TYPE_CHECKING:
    from ludo_training.config import Config
    from ludo_training.runs.folder import RunFolder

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
    steps: Annotated[int | None, count_option("Train for this many steps instead.")] = None,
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
    players: Players = None,
    rules: RulesChoice = None,
    seed: Seed = None,
    workers: Workers = None,
) -> None:
    """Train an agent, and measure it against Hard."""
    from ludo_env.files.validation import typed_fields
    from ludo_training import loop
    from ludo_training.config import Config
    from ludo_training.runs.folder import RunFolder

    flags = {"algo": algo, "seed": seed, "workers": workers, "minutes": minutes, "steps": steps}
    changes = typed_fields(Config, {name: v for name, v in flags.items() if v is not None})
    folder = RunFolder(out or _latest_run()) if resume else None
    settings = Config.load(config) if config else folder.read_config() if folder else Config()
    if minutes is not None or steps is not None:
        changes = {"minutes": None, "steps": None} | changes
        if folder and (saved := folder.read_checkpoint()):
            spent = {"minutes": saved[1].seconds / 60, "steps": saved[1].steps}
            changes |= {name: changes[name] + spent[name] for name in spent if changes[name]}
    game = resolve_rules(rules, players, default=settings.rules)
    settings = dataclasses.replace(settings, rules=game, **changes)
    folder = folder or RunFolder(out or _new_folder(settings))
    unused = "td" if settings.algo == "ppo" else "ppo"
    if getattr(settings, unused) != getattr(Config(), unused):
        notice(f"The algorithm is {settings.algo}, so the config's [{unused}] table is not used.")

    try:
        with progress_bar(f"Training {settings.algo.upper()}") as report:
            history = loop.train(settings, folder.path, resume, report)
    except KeyboardInterrupt:
        if folder.holds_run():
            where = shlex.quote(str(folder.path))
            notice(f"Stopped and saved. Carry on with: ludo train --resume --out {where}")
        raise
    print(f"Trained for {history.steps:,} steps in {history.seconds / 60:.1f} minutes.")
    _print_result(folder)


def _print_result(folder: "RunFolder") -> None:
    import ludo_agents
    from ludo_agents.arena.match import play_match

    config = folder.read_config()
    with progress_bar("Measuring") as report:
        result = play_match(
            ludo_agents.load(folder.best_model),
            ludo_agents.load("hard"),
            config.rules,
            config.final_games,
            config.seed or 0,
            config.workers,
            report=report,
        )
    low, high = result.ci95
    print(
        f"Win rate against Hard: {result.win_rate:.1%} (95% interval {low:.1%} to {high:.1%}, "
        f"{result.games:,} fresh games; par is {1 / config.rules.players:.1%})"
    )
    print(f"Run folder: {folder.path}")
    print(f"Learning curve: {folder.curve_picture}")


def _new_folder(config: "Config") -> Path:
    names = (RUNS / f"{config.algo}-{config.rules.players}p-{n}" for n in itertools.count(1))
    return next(path for path in names if not path.exists())


def _latest_run() -> Path:
    from ludo_env import LudoError
    from ludo_training.runs.folder import RunFolder

    runs = [path for path in RUNS.glob("*") if RunFolder(path).holds_run()]
    if not runs:
        raise LudoError(f"there is no run to resume under {RUNS}/: name its folder with --out")
    return max(runs, key=lambda path: path.stat().st_mtime)
