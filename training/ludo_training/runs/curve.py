"""The learning curve: the win rate through a run."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ludo_agents.benchmark.seeds import style_curves
from ludo_agents.display.showing import new_figure, rules_line, shortened
from ludo_env.files.storage import write_atomically
from ludo_training.config import Config

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Point:
    """One evaluation during a run, on games that are used to pick its best model."""

    steps: int
    seconds: float
    games: int
    win_rate: float
    low: float  # The ends of the 95% interval.
    high: float


def write_table(curve: Sequence[Point], path: Path) -> None:
    rows = [[field.name for field in dataclasses.fields(Point)]]
    rows += [[str(round(value, 5)) for value in dataclasses.astuple(point)] for point in curve]
    write_atomically(path, "".join(",".join(row) + "\n" for row in rows))


def draw(curve: Sequence[Point], config: Config) -> "Figure":
    figure = new_figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    steps = [point.steps for point in curve]
    low, high = [point.low for point in curve], [point.high for point in curve]
    axes.plot(steps, [point.win_rate for point in curve], "o-", markersize=4, label="Win rate")
    band = f"95% interval, {curve[-1].games:,} games"
    axes.fill_between(steps, low, high, alpha=0.2, linewidth=0, label=band)
    style_curves(axes, config.rules.par)
    axes.set_title(f"{config.algo.upper()}, {rules_line(config.rules)}", size=10)
    axes.set_xlabel("Training steps")
    axes.set_ylabel(f"Win rate against {shortened(config.opponent_name, 30)}", parse_math=False)
    axes.legend(loc="lower right", frameon=False)
    return figure
