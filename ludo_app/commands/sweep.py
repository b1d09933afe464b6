"""`ludo sweep`: a grid of training settings over several seeds."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ludo_app.commands import options
from ludo_app.commands.arena_options import Ray
from ludo_app.console import notice, print_json, print_table, results_only

if TYPE_CHECKING:
    from ludo_training.sweep.summary import Summary


def sweep(
    config: Annotated[Path, typer.Argument(help="A TOML file with seeds, [base] and [grid].")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Default: the config's name, under runs/."),
    ] = None,
    workers: options.Workers = None,
    ray: Ray = None,
    json: options.Json = False,
) -> None:
    """Train a grid of settings over several seeds. The same command carries on after a stop."""
    from ludo_agents.display.showing import progress_bar
    from ludo_env.errors import located, require
    from ludo_training.sweep.curves import draw_curves
    from ludo_training.sweep.driver import run_sweep
    from ludo_training.sweep.plan import Plan
    from ludo_training.sweep.remote import named_in

    plan = Plan.load(config)
    require("matplotlib", "train")
    with located(config), results_only():
        for setting in plan.settings:  # A slip in the last must not wait for the others to train.
            named_in(setting.pinned)
    folder = out.expanduser() if out else Path("runs", config.stem)
    notice(f"The runs go in {folder}")
    try:
        with progress_bar("Sweep") as report, results_only():
            summary = run_sweep(plan, folder, workers, ray, report)
    except KeyboardInterrupt:
        notice("Stopped. The same command carries on.")
        raise
    if json:
        print_json(summary.to_dict())
    else:
        _print_summary(summary)
    draw_curves(summary, folder / "curves.png")
    notice(f"The results and the learning curves are in {folder}")


def _print_summary(summary: "Summary") -> None:
    from ludo_agents.display.showing import percent_range

    axes, seeds = summary.plan.axes, summary.plan.seeds
    print(
        f"Against {summary.opponent} on fresh games, over the seeds {', '.join(map(str, seeds))}\n"
    )
    rows = [
        [
            *row.setting.values,
            f"{row.win_rate:.2%}",
            percent_range(row.ci95),
            f"{row.setting.config.final_games:,}",
            f"{row.mean_steps:,}",
        ]
        for row in summary.ranking
    ]
    headings = [*axes, "Win rate", "95% across seeds", "Games a seed", "Steps"]
    print_table(headings, rows, text=len(axes))
