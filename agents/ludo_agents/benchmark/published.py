"""The reference results, which `python -m benchmarks.reference` measures."""

import json
from pathlib import Path
from typing import Any

from ludo_agents.benchmark.tasks import Task, task_named
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import check_version

DATA_FILE = Path(__file__).with_name("reference.json")
FORMAT_VERSION = 1

Result = dict[str, Any]


def read_results(path: Path) -> list[Result]:
    data = json.loads(path.read_text(encoding="utf-8"))
    check_version(data, FORMAT_VERSION, required=True)
    return list(data["results"])


def reference(task: str | Task, steps: int = 1_000_000) -> dict[str, list[Result]]:
    """The published runs of each learner at one of a task's budgets, as `summarise` takes them.

    Example:
        >>> len(reference("duel")["MaskablePPO"])
        5
    """
    task = task_named(task)
    if steps not in task.budgets:
        budgets = " or ".join(f"{budget:,}" for budget in task.budgets)
        raise LudoError(f"steps must be {budgets}, not {brief(steps)}")
    learners: dict[str, list[Result]] = {}
    for result in read_results(DATA_FILE):
        cell = result["task"], result["task_version"], result.get("budget")
        if cell == (task.name, task.version, steps):
            learners.setdefault(result["learner"], []).append(result)
    return learners
