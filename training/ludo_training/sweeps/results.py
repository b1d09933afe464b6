"""What a sweep found: its table, its plot and their files."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ludo_agents.benchmark.summary import LOOKS_AHEAD, Seeds, Summary
from ludo_agents.reporting import (
    Panel,
    TextTable,
    percent_range,
    plot_curves,
    rules_line,
    save_figure,
)
from ludo_env.errors import LudoError
from ludo_env.files.storage import Cell, PathLike, write_all, write_atomically, write_csv
from ludo_training.config import Config
from ludo_training.runs.folder import RunFolder
from ludo_training.sweeps.plan import Plan, Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Value = TypeVar("Value")

RESULT_FILES = ("sweep.json", "sweep.csv", "curves.png")

_FORMAT_VERSION = 1
_MAX_PANELS = 36


@dataclass(frozen=True, kw_only=True)
class Setting(Seeds):
    """One combination of the grid over all the seeds. Its name is its values, joined by commas."""

    values: tuple[str, ...]
    folder_name: str
    mean_steps: int
    config: Config
    releases: tuple[str, ...]
    """The versions of ludo-env that began its runs."""


@dataclass(frozen=True, repr=False)
class Sweep(Summary):
    """A `Summary` with a row for each setting, in the order of the grid."""

    rows: tuple[Setting, ...]
    axes: tuple[str, ...]
    seeds: tuple[int, ...]
    folder: Path | None

    @classmethod
    def of(cls, plan: Plan, by_cell: Sequence[Sequence[Trial]], folder: Path | None) -> "Sweep":
        configs = [cell.config for cell in plan.cells]
        unit = "seconds" if all(config.minutes for config in configs) else "steps"
        rows = tuple(
            _setting(cell.values, trials, unit)
            for cell, trials in zip(plan.cells, by_cell, strict=True)
        )
        task = _the_only({config.task for config in configs})
        rules = _the_only({config.rules for config in configs})
        opponent = _the_only({config.opponent_name for config in configs})
        opponents = (opponent,) if opponent else ()
        return cls(rows, task, rules, plan.axes, plan.seeds, folder, opponents=opponents)

    @property
    def ranking(self) -> list[Setting]:
        """The rows, best first."""
        return sorted(self.rows, key=lambda row: -row.win_rate)

    def to_dict(self) -> dict[str, Any]:
        """Return what `ludo sweep --json` prints, with the best setting first."""
        settings = [
            {
                "values": dict(zip(self.axes, row.values, strict=True)),
                "folder": row.folder_name,
                **row.to_dict(),
                "games_per_seed": row.config.final_games,
                "mean_steps": row.mean_steps,
                "budget": row.budget,
                "minutes": row.minutes,
                "looks_ahead": row.looks_ahead,
                "task": row.config.task,
                "opponent": row.config.opponent_name,
                "rules": row.config.rules.to_dict(),
                "ludo_env_versions": list(row.releases),
            }
            for row in self.ranking
        ]
        return {
            "version": _FORMAT_VERSION,
            "task": self.task,
            "seeds": list(self.seeds),
            "settings": settings,
        }

    def save(self) -> None:
        """Write the table and the plot into the sweep's folder, as `sweep` itself does."""
        if self.folder is None:
            raise LudoError("this sweep has no folder to save in, as it was given no out")
        json_file, csv_file, picture = (self.folder / name for name in RESULT_FILES)
        headings = [*self.axes, "win_rate", "ci95_low", "ci95_high", "mean_steps", "folder"]
        writers = [
            lambda: write_atomically(json_file, json.dumps(self.to_dict(), indent=2) + "\n"),
            lambda: write_csv(csv_file, [headings, *map(_csv_cells, self.ranking)]),
            lambda: self.plot(picture),
        ]
        write_all(writers, "The runs are saved: sweep again with reuse=True to write the rest")

    def plot(self, path: PathLike | None = None) -> "Figure":
        """Return the learning curves as a matplotlib figure, and save it if a path is given.

        It has a line for each value of the last axis, in a panel for each combination of the
        others. With too many panels to show, those that hold the best settings are kept.
        """
        grouped = itertools.groupby(self.rows, lambda row: row.values[:-1])
        groups = [list(rows) for _, rows in grouped]
        best = sorted(groups, key=lambda rows: -max(row.win_rate for row in rows))[:_MAX_PANELS]
        names = [axis.rpartition(".")[2] for axis in self.axes]
        panels = [_panel(rows, names) for rows in groups if rows in best]
        seeds = len(self.seeds)
        what = f"Mean of {seeds} seeds, with 95% intervals across them" if seeds > 1 else "One seed"
        is_timed = all(row.minutes for row in self.rows)
        figure = plot_curves(
            panels,
            "\n".join([what, *self._conditions(), *self._notes()]),
            x_label="Seconds of training" if is_timed else "Training steps",
            y_label=f"Win rate against {self._opponent()}",
            legend_title=names[-1] if names else None,
        )
        return save_figure(figure, path)

    def _opponent(self) -> str:
        return self.opponents[0] if self.opponents else "each run's opponent"

    def _conditions(self) -> list[str]:
        """The lines that say what all the rows share."""
        budgets = {_budget_text(row.config) for row in self.rows}
        budget = f"Budget: {_the_only(budgets) or 'each setting has its own'}"
        rules = rules_line(self.rules) if self.rules else "Rules: each setting has its own"
        return [f"Task {self.task}. {budget}" if self.task else budget, rules]

    def _title(self) -> str:
        seeds = ", ".join(map(str, self.seeds))
        first_line = f"Against {self._opponent()} on fresh games, over the seeds {seeds}"
        return "\n".join([first_line, *self._conditions()])

    def _tables(self) -> list[TextTable]:
        rows = [
            (
                *_marked_values(row),
                f"{row.win_rate:.2%}",
                percent_range(row.ci95),
                f"{row.config.final_games:,}",
                f"{row.mean_steps:,}",
            )
            for row in self.ranking
        ]
        names = self.axes or ("Learner",)
        headings = [*names, "Win rate", "95% across seeds", "Games a seed", "Steps"]
        return [TextTable(headings, rows, len(names))]

    def _notes(self) -> list[str]:
        notes = super()._notes()
        releases = sorted({release for row in self.rows for release in row.releases})
        if len(releases) > 1:
            notes.append(
                f"These runs come from ludo-env {' and '.join(releases)}, whose learners may "
                "differ. A new folder trains them all alike."
            )
        return notes


def _the_only(values: set[Value]) -> Value | None:
    return values.pop() if len(values) == 1 else None


def _setting(values: tuple[str, ...], trials: Sequence[Trial], unit: str) -> Setting:
    config = trials[0].config
    results = [trial.result() for trial in trials]
    runs = [RunFolder(trial.folder) for trial in trials]
    versions = (run.read_description().versions for run in runs)
    return Setting(
        name=", ".join(values),
        win_rates=tuple(result.wins / result.games for result in results),
        curves=tuple([(getattr(p, unit), p.win_rate) for p in result.curve] for result in results),
        budget=config.steps,
        minutes=config.minutes,
        looks_ahead=config.looks_ahead or any(run.used_lookahead() for run in runs),
        values=values,
        folder_name=trials[0].folder.parent.name,
        mean_steps=round(sum(result.curve[-1].steps for result in results) / len(results)),
        config=config,
        releases=tuple(sorted({each["ludo-env"] for each in versions if "ludo-env" in each})),
    )


def _marked_values(row: Setting) -> tuple[str, ...]:
    """Its values, with a dagger after the last if its learner looks ahead."""
    *others, last = row.values or (row.config.algo.upper(),)
    return (*others, f"{last} {LOOKS_AHEAD}" if row.looks_ahead else last)


def _budget_text(config: Config) -> str:
    return f"{config.steps:,} steps" if config.steps else f"{config.minutes:g} minutes"


def _panel(rows: Sequence[Setting], axis_names: Sequence[str]) -> Panel:
    shared = zip(axis_names, rows[0].values[:-1], strict=False)
    return Panel(
        [row.mean_curve(_marked_values(row)[-1]) for row in rows],
        {row.config.rules.par for row in rows},
        "\n".join(f"{name}: {value}" for name, value in shared),
    )


def _csv_cells(row: Setting) -> list[Cell]:
    low, high = (round(end, 5) for end in row.ci95) if row.ci95 else (None, None)
    return [*row.values, round(row.win_rate, 5), low, high, row.mean_steps, row.folder_name]
