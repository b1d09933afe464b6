"""What a sweep found. Seeds are the samples: two runs differ by more than their games' noise."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ludo_agents.arena.intervals import Interval, mean_interval
from ludo_env.files.spreadsheet import Cell, write_csv
from ludo_env.files.storage import derived_file, write_atomically
from ludo_training.sweep.plan import Plan, Setting
from ludo_training.sweep.trial import TrialResult

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Row:
    setting: Setting
    results: tuple[TrialResult, ...]  # One for each seed.

    @property
    def win_rates(self) -> np.ndarray:
        return np.array([result.win_rate for result in self.results])

    @property
    def win_rate(self) -> float:
        return float(self.win_rates.mean())

    @property
    def ci95(self) -> Interval | None:
        return mean_interval(self.win_rates)

    @property
    def mean_steps(self) -> int:
        return round(np.mean([result.curve[-1].steps for result in self.results]))


@dataclass(frozen=True)
class Summary:
    plan: Plan
    rows: tuple[Row, ...]  # In the order of the grid.

    @property
    def opponent(self) -> str:
        """Whom the win rates are against."""
        names = {row.setting.pinned.measured_against for row in self.rows}
        return (
            "each run's opponent" if len(names) > 1 else "Hard" if "hard" in names else names.pop()
        )

    @property
    def ranking(self) -> list[Row]:
        return sorted(self.rows, key=lambda row: -row.win_rate)

    def to_dict(self) -> dict[str, Any]:
        """As `ludo sweep --json` prints it, with the best setting first."""
        settings = [
            {
                "values": dict(zip(self.plan.axes, row.setting.values, strict=True)),
                "folder": row.setting.folder_name,
                "win_rate": row.win_rate,
                "ci95": row.ci95,
                "win_rate_by_seed": row.win_rates.tolist(),
                "games_per_seed": row.setting.config.final_games,
                "mean_steps": row.mean_steps,
            }
            for row in self.ranking
        ]
        return {"version": FORMAT_VERSION, "seeds": self.plan.seeds, "settings": settings}

    def save(self, folder: Path) -> None:
        with derived_file():
            write_atomically(folder / "sweep.json", json.dumps(self.to_dict(), indent=2) + "\n")
        headings = [*self.plan.axes, "win_rate", "ci95_low", "ci95_high", "mean_steps", "folder"]
        with derived_file():
            write_csv(folder / "sweep.csv", [headings, *map(_cells, self.ranking)])


def _cells(row: Row) -> list[Cell]:
    low, high = (round(end, 5) for end in row.ci95) if row.ci95 else (None, None)
    figures = [round(row.win_rate, 5), low, high, row.mean_steps]
    return [*row.setting.values, *figures, row.setting.folder_name]
