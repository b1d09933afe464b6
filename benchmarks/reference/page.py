"""The table and the plot of docs/benchmark.md, made from the data file."""

import re
from pathlib import Path

import numpy as np

from benchmarks.reference.learners import LEARNERS
from benchmarks.reference.measuring import FIXED_AGENTS, SEEDS
from ludo_agents.arena.intervals import mean_interval
from ludo_agents.benchmark import TASKS, reference, summarise
from ludo_agents.benchmark.published import DATA_FILE, Result, read_results
from ludo_agents.benchmark.seeds import style_curves
from ludo_agents.benchmark.tasks import BUDGETS
from ludo_agents.display.showing import new_figure, save_figure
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
        lines.append([label, *rates, _cell(row.get(_SOLVED), "exact_loss", "exact_ci95")])
    lines.append(["**Best known**", *(f"**{100 * _best(rows, task):.1f}**" for task in TASKS), ""])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _learners() -> dict[str, Row]:
    """A cell that lacks a seed is left empty."""
    rows = {}
    for budget in BUDGETS:
        results = {task: reference(task, budget) for task in TASKS}
        for name, learner in LEARNERS.items():
            if budget in learner.budgets:
                row = {task: results[task].get(name, []) for task in TASKS}
                label = f"{name}{' †' * learner.looks_ahead}, {budget // 10**6}M"
                rows[label] = {task: runs * (len(runs) == len(SEEDS)) for task, runs in row.items()}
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


def _draw() -> None:
    figure, lines = new_figure(figsize=(10, 6), layout="constrained"), {}
    for axes, task in zip(figure.subplots(2, 3).ravel(), TASKS.values(), strict=True):
        learners = reference(task)
        for row in summarise(learners).rows if learners else ():
            lines[row.name] = row.draw(axes, color=f"C{list(LEARNERS).index(row.name)}")
        style_curves(axes, task.rules.par)
        axes.set_title(task.name, size=11)
        axes.set_ylim(0, 1.6 * task.rules.par)
        axes.yaxis.set_major_formatter("{x:.0%}")
    figure.supxlabel("Training steps", size=10)
    figure.supylabel("Win rate against Hard", size=10)
    names = [name for name in LEARNERS if name in lines]
    handles = [lines[name] for name in names]
    figure.legend(handles, names, loc="outside upper center", ncols=len(names), frameon=False)
    save_figure(figure, PLOT)
