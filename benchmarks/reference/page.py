"""The table and the plot of docs/benchmark.md, made from the data file."""

import re
from pathlib import Path

import numpy as np

from benchmarks.reference.measuring import FIXED_AGENTS, SEEDS
from ludo_agents.arena.statistics import mean_interval
from ludo_agents.benchmark import TASKS, reference, summarise
from ludo_agents.benchmark.tasks import (
    BUDGETS,
    DATA_FILE,
    EXACT_LOSS_VERSION,
    Result,
    read_results,
)
from ludo_agents.reporting import Panel, plot_curves, save_figure
from ludo_env.files.storage import write_atomically

PAGE = Path(__file__).parents[2] / "docs" / "benchmark.md"
PLOT = PAGE.parent / "images" / "benchmark.png"

_BETWEEN_MARKS = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)
_SOLVED = "two-pieces"

Row = dict[str, list[Result]]
"""One agent's results in each task that it can play."""


def update() -> None:
    text = _BETWEEN_MARKS.sub(lambda _: table(), PAGE.read_text(encoding="utf-8"))
    write_atomically(PAGE, text)
    _draw()


def table() -> str:
    rows = _learners() | _fixed_agents()
    headings = ["", *(f"`{task}`" for task in TASKS), "Exact loss"]
    lines = [headings, ["---", *["---:"] * (len(headings) - 1)]]
    for label, row in rows.items():
        rates = (_cell(row.get(task), "win_rate", "ci95") for task in TASKS)
        lines.append([label, *rates, _exact_loss(row.get(_SOLVED))])
    lines.append(["**Best known**", *(f"**{100 * _best(rows, task):.1f}**" for task in TASKS), ""])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _learners() -> dict[str, Row]:
    """A row for each learner and budget that has results. A cell that lacks a seed is not shown."""
    rows = {}
    for budget in BUDGETS:
        by_task = {task: reference(task, budget) for task in TASKS}
        for name in sorted({name for learners in by_task.values() for name in learners}):
            row = {task: learners.get(name, []) for task, learners in by_task.items()}
            looks_ahead = any(run["looks_ahead"] for runs in row.values() for run in runs)
            label = f"{name}{' †' if looks_ahead else ''}, {budget // 10**6}M"
            rows[label] = {task: r if len(r) == len(SEEDS) else [] for task, r in row.items()}
    return rows


def _fixed_agents() -> dict[str, Row]:
    results = read_results(DATA_FILE)
    return {
        f"`{name}`": {
            task: [r for r in results if (r["learner"], r["task"]) == (name, task)]
            for task in tasks
        }
        for name, tasks in FIXED_AGENTS.items()
    }


def _best(rows: dict[str, Row], task: str) -> float:
    cells = filter(None, (row.get(task) for row in rows.values()))
    return max(float(np.mean([run["win_rate"] for run in runs])) for runs in cells)


def _cell(runs: list[Result] | None, key: str, interval_key: str) -> str:
    if not runs:
        return "" if runs is None else "not run"
    values = np.array([run[key] for run in runs])
    low, high = mean_interval(values) or runs[0][interval_key]
    return f"{100 * values.mean():.1f}&nbsp;±&nbsp;{50 * (high - low):.1f}"


def _exact_loss(runs: list[Result] | None) -> str:
    is_old = any(run["exact_loss_version"] != EXACT_LOSS_VERSION for run in runs or ())
    return _cell(runs, "exact_loss", "exact_ci95") + ("&nbsp;‡" if is_old else "")


def _draw() -> None:
    panels = []
    for task in TASKS.values():
        learners = reference(task)
        rows = summarise(learners).rows if learners else ()
        curves = [row.mean_curve(row.name) for row in rows]
        panels.append(Panel(curves, [task.rules.par], task.versioned_name))
    title = "Means of five seeds, with 95% intervals across them"
    figure = plot_curves(panels, title, y_label="Win rate against Hard")
    for axes, task in zip(figure.axes, TASKS.values(), strict=True):
        axes.set_ylim(0, 1.8 * task.rules.par)
    save_figure(figure, PLOT)
