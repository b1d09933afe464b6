"""A sweep's learning curves: a line for each value of the last axis, in a panel for the others."""

import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np

from ludo_agents.arena.intervals import mean_interval
from ludo_env.errors import require
from ludo_env.files.storage import derived_file, replacing
from ludo_training.sweep.summary import Row, Summary

MAX_PANELS = 36

_COLUMNS = 3


def draw_curves(summary: Summary, path: Path) -> None:
    """With too many panels to show, those that hold the best settings are kept."""
    figures, ticker = (require(f"matplotlib.{name}", "train") for name in ("figure", "ticker"))
    groups = itertools.groupby(summary.rows, lambda row: row.setting.values[:-1])
    panels = {values: list(rows) for values, rows in groups}
    best = sorted(panels, key=lambda values: -max(row.win_rate for row in panels[values]))
    shown = [values for values in panels if values in best[:MAX_PANELS]]
    columns = min(len(shown), _COLUMNS)
    lines = math.ceil(len(shown) / columns)
    figure = figures.Figure(figsize=(2.4 + 3.4 * columns, 0.8 + 3 * lines), layout="constrained")
    timed = all(row.setting.config.minutes for row in summary.rows)
    grid = figure.subplots(lines, columns, sharex=timed, sharey=True, squeeze=False).ravel()
    names = [axis.rpartition(".")[2] for axis in summary.plan.axes]
    for axes, values in zip(grid, shown, strict=False):
        for row in panels[values]:
            _draw_row(axes, row, "seconds" if timed else "steps")
        for par in {row.setting.config.rules.par for row in panels[values]}:
            axes.axhline(par, color="grey", linestyle="--", linewidth=1)
        title = "\n".join(f"{name}: {value}" for name, value in zip(names, values, strict=False))
        axes.set_title(title, size=10, parse_math=False)
        axes.set_xlabel("Seconds of training" if timed else "Training steps")
        axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1.0))
        axes.tick_params(labelbottom=True)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    for axes in grid[::columns]:
        axes.set_ylabel(f"Win rate against {summary.opponent}", parse_math=False)
    for axes in grid[len(shown) :]:
        axes.remove()
    if names:
        labels = [row.setting.values[-1].replace("$", r"\$") for row in panels[shown[0]]]
        handles = grid[0].lines[: len(labels)]
        figure.legend(handles, labels, title=names[-1], loc="outside right center", frameon=False)
    seeds = len(summary.plan.seeds)
    what = f"Mean of {seeds} seeds, with 95% intervals across them" if seeds > 1 else "One seed"
    figure.suptitle(f"{what}; the dashed line is par", size=10)
    with derived_file(), replacing(path) as scratch:
        figure.savefig(scratch, dpi=120)


def _draw_row(axes: Any, row: Row, unit: str) -> None:
    """Seeds are evaluated at different moments, so each curve is interpolated to common ones."""
    curves = [[(getattr(p, unit), p.win_rate) for p in result.curve] for result in row.results]
    moments = np.linspace(0, min(curve[-1][0] for curve in curves), max(map(len, curves)))
    rates = np.array([np.interp(moments, *np.transpose(curve)) for curve in curves])
    (line,) = axes.plot(moments, rates.mean(axis=0))
    if len(curves) > 1:
        low, high = np.transpose([mean_interval(sample) or (0, 1) for sample in rates.T])
        axes.fill_between(moments, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
