"""What a sweep found."""

import itertools
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ludo_agents.benchmark.seeds import Seeds, style_curves
from ludo_agents.benchmark.summary import Summary
from ludo_agents.display.showing import (
    TextTable,
    new_figure,
    percent_range,
    rules_line,
    save_figure,
)
from ludo_env.files.spreadsheet import Cell, write_csv
from ludo_env.files.storage import PathLike, derived_file, write_atomically
from ludo_training.config import Config
from ludo_training.sweeps.plan import Plan
from ludo_training.sweeps.trial import Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Value = TypeVar("Value")

_FORMAT_VERSION = 1
_MAX_PANELS, _COLUMNS = 36, 3


@dataclass(frozen=True, kw_only=True)
class Setting(Seeds):
    """One combination of the grid over all the seeds. Its name is its values, joined by commas."""

    values: tuple[str, ...]
    folder_name: str
    mean_steps: int
    config: Config


@dataclass(frozen=True, repr=False)
class Sweep(Summary):
    """A `Summary` with a row for each setting, in the order of the grid."""

    rows: tuple[Setting, ...]
    axes: tuple[str, ...]
    seeds: tuple[int, ...]
    folder: Path | None
    _is_timed: bool  # Its curves are over seconds, and not steps.

    @classmethod
    def of(cls, plan: Plan, by_cell: Sequence[Sequence[Trial]], folder: Path | None) -> "Sweep":
        configs = [trials[0].config for trials in by_cell]
        is_timed = all(config.minutes for config in configs)
        rows = tuple(
            _setting(cell.values, trials, "seconds" if is_timed else "steps")
            for cell, trials in zip(plan.cells, by_cell, strict=True)
        )
        task = _the_only({config.task for config in configs})
        rules = _the_only({config.rules for config in configs})
        return cls(rows, task, rules, plan.axes, plan.seeds, folder, is_timed)

    @property
    def ranking(self) -> list[Setting]:
        """The rows, best first."""
        return sorted(self.rows, key=lambda row: -row.win_rate)

    def to_dict(self) -> dict[str, Any]:
        """As `ludo sweep --json` prints it, with the best setting first."""
        settings = [
            {"values": dict(zip(self.axes, row.values, strict=True)), "folder": row.folder_name}
            | row.to_dict()
            | {"games_per_seed": row.config.final_games, "mean_steps": row.mean_steps}
            | {"opponent": row.config.opponent_name, "rules": row.config.rules.to_dict()}
            for row in self.ranking
        ]
        setup = {"version": _FORMAT_VERSION, "task": self.task, "seeds": list(self.seeds)}
        return setup | {"settings": settings}

    def save(self) -> None:
        if self.folder is None:
            return
        with derived_file():
            text = json.dumps(self.to_dict(), indent=2)
            write_atomically(self.folder / "sweep.json", text + "\n")
        headings = [*self.axes, "win_rate", "ci95_low", "ci95_high", "mean_steps", "folder"]
        with derived_file():
            write_csv(self.folder / "sweep.csv", [headings, *map(_csv_cells, self.ranking)])
        with derived_file():
            self.plot(self.folder / "curves.png")

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The learning curves: a line for each value of the last axis, in a panel for the others.

        With too many panels to show, those that hold the best settings are kept.
        """
        groups = itertools.groupby(self.rows, lambda row: row.values[:-1])
        panels = {values: list(rows) for values, rows in groups}
        best = sorted(panels, key=lambda values: -max(row.win_rate for row in panels[values]))
        shown = [values for values in panels if values in best[:_MAX_PANELS]]
        columns = min(len(shown), _COLUMNS)
        lines = math.ceil(len(shown) / columns)
        figure = new_figure(figsize=(2.4 + 3.4 * columns, 0.8 + 3 * lines), layout="constrained")
        grid = figure.subplots(lines, columns, sharex=self._is_timed, sharey=True, squeeze=False)
        grid, names = grid.ravel(), [axis.rpartition(".")[2] for axis in self.axes]
        for axes, values in zip(grid, shown, strict=False):
            for row in panels[values]:
                row.draw(axes)
            for par in {row.config.rules.par for row in panels[values]}:
                style_curves(axes, par)
            fixed = (f"{name}: {value}" for name, value in zip(names, values, strict=False))
            axes.set_title("\n".join(fixed), size=10, parse_math=False)
            axes.set_xlabel("Seconds of training" if self._is_timed else "Training steps")
            axes.tick_params(labelbottom=True)
        for axes in grid[::columns]:
            axes.set_ylabel(f"Win rate against {self._opponent()}", parse_math=False)
        for axes in grid[len(shown) :]:
            axes.remove()
        if names:
            labels = [row.values[-1].replace("$", r"\$") for row in panels[shown[0]]]
            curves, title = grid[0].lines[: len(labels)], names[-1]
            figure.legend(curves, labels, title=title, loc="outside right center", frameon=False)
        seeds = len(self.seeds)
        what = f"Mean of {seeds} seeds, with 95% intervals across them" if seeds > 1 else "One seed"
        figure.suptitle(f"{what}; the dashed line is par", size=10)
        return save_figure(figure, path)

    def _opponent(self) -> str:
        return _the_only({row.config.opponent_name for row in self.rows}) or "each run's opponent"

    def _title(self) -> str:
        rules = rules_line(self.rules) if self.rules else "Rules: each setting's own"
        seeds = ", ".join(map(str, self.seeds))
        task = f"Task {self.task}. " if self.task else ""
        return f"{task}Against {self._opponent()} on fresh games, over the seeds {seeds}\n{rules}"

    def _tables(self) -> list[TextTable]:
        rows = [
            (
                *row.values,
                *(f"{row.win_rate:.2%}", percent_range(row.ci95)),
                *(f"{row.config.final_games:,}", f"{row.mean_steps:,}"),
            )
            for row in self.ranking
        ]
        headings = [*self.axes, "Win rate", "95% across seeds", "Games a seed", "Steps"]
        return [TextTable(headings, rows, len(self.axes))]


def _the_only(values: set[Value]) -> Value | None:
    return values.pop() if len(values) == 1 else None


def _setting(values: tuple[str, ...], trials: Sequence[Trial], unit: str) -> Setting:
    results = [trial.result() for trial in trials]
    return Setting(
        ", ".join(values),
        tuple(result.wins / result.games for result in results),
        tuple([(getattr(p, unit), p.win_rate) for p in result.curve] for result in results),
        values=values,
        folder_name=trials[0].folder.parent.name,
        mean_steps=round(sum(result.curve[-1].steps for result in results) / len(results)),
        config=trials[0].config,
    )


def _csv_cells(row: Setting) -> list[Cell]:
    low, high = (round(end, 5) for end in row.ci95) if row.ci95 else (None, None)
    return [*row.values, round(row.win_rate, 5), low, high, row.mean_steps, row.folder_name]
