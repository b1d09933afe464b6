"""Measure whatever a data file lacks, on one core. The file is saved after every run."""

import itertools
import json
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.reference.learners import LEARNERS
from ludo_agents.benchmark import TASKS, Task, TaskScore, score
from ludo_agents.benchmark.tasks import EXACT_LOSS_VERSION, FORMAT_VERSION, Result, read_results
from ludo_env.files.storage import write_atomically

SEEDS = (1, 2, 3, 4, 5)
_SHIPPED_PPO = "ppo-TASK-v1"
FIXED_AGENTS: dict[str, Collection[str]] = {
    **dict.fromkeys(("random", "easy", "normal", "hard", _SHIPPED_PPO, "champion-v3:0"), TASKS),
    "champion-v4:0": ("duel", "duel-raw", "four", "teams"),  # It plays the rest as version 3 does.
    "exploiter-v1": ("duel", "duel-raw", "four"),
    "exploiter-v2": ("duel", "duel-raw", "four"),
    "perfect": ("two-pieces",),
}
"""The agents that need no training, each with the tasks that it plays."""

_KEPT = ("task", "task_version", "ludo_env_version", "games", "wins", "win_rate", "ci95")


class Job(NamedTuple):
    name: str  # Of a learner, or of an agent that needs no training.
    task: Task
    budget: int | None = None
    seed: int | None = None

    def is_answered_by(self, result: Result) -> bool:
        found = (result.get(key) for key in ("learner", "task", "task_version", "budget", "seed"))
        return tuple(found) == (self.name, self.task.name, self.task.version, *self[2:])

    def is_current(self, result: Result) -> bool:
        """Whether the result was measured as it would be today."""
        has_old_loss = self.task.is_solved and result["exact_loss_version"] != EXACT_LOSS_VERSION
        return result.get("settings") == self.settings and not has_old_loss

    @property
    def settings(self) -> Any:
        settings = LEARNERS[self.name].settings(self.task, self.budget) if self.budget else None
        return json.loads(json.dumps(settings))


def jobs(
    names: Collection[str], tasks: Collection[Task], budgets: Collection[int]
) -> Iterator[Job]:
    """The smaller budget first, and cell by cell, so that a stop leaves whole cells."""
    for task in tasks:
        yield from (Job(name, task) for name in names if task.name in FIXED_AGENTS.get(name, ()))
    learners = [LEARNERS[name] for name in names if name in LEARNERS]
    for budget, task, learner, seed in itertools.product(budgets, tasks, learners, SEEDS):
        if budget in learner.budgets:
            yield Job(learner.name, task, budget, seed)


def measure(job: Job, data: Path, models: Path) -> None:
    results = read_results(data) if data.exists() else []
    if any(job.is_answered_by(r) and job.is_current(r) for r in results):
        return
    result = _same_game(job, results) or _played(job, models)
    print(job.name, job.task.name, job.budget or "", job.seed or "", f"{result['win_rate']:.2%}")
    save([*(each for each in results if not job.is_answered_by(each)), result], data)


def save(results: list[Result], data: Path) -> None:
    lines = ",\n".join(map(json.dumps, results))
    write_atomically(data, f'{{"version": {FORMAT_VERSION}, "results": [\n{lines}\n]}}\n')


def _same_game(job: Job, results: list[Result]) -> Result | None:
    """What ignores the observation gives one result in all the tasks that share their rules."""
    if job.name == _SHIPPED_PPO or (job.budget and LEARNERS[job.name].observes):
        return None
    twins = [job._replace(task=task) for task in TASKS.values() if task.rules == job.task.rules]
    for result in results:
        if any(twin.is_answered_by(result) for twin in twins) and job.is_current(result):
            return result | {"task": job.task.name}
    return None


def _played(job: Job, models: Path) -> Result:
    if job.budget is None or job.seed is None:
        agent = job.name.replace("TASK", job.task.name)
        return {"learner": job.name} | _figures(score(agent, job.task, workers=1))
    started = time.process_time()
    run = LEARNERS[job.name].train(job.task, job.budget, job.seed)
    if run.model:
        name = f"{job.name.lower()}-{job.task.name}-{job.budget}-seed-{job.seed}.safetensors"
        write_atomically(models / name, run.model)
    return {
        "learner": job.name,
        "budget": job.budget,
        "seed": job.seed,
        "steps": run.steps,
        "looks_ahead": job.settings.get("lookahead", LEARNERS[job.name].looks_ahead),
        **_figures(run.score),
        "cpu_seconds": round(time.process_time() - started, 1),
        "curve": [{"steps": steps, "win_rate": round(rate, 4)} for steps, rate in run.curve],
        "settings": job.settings,
    }


def _figures(result: TaskScore) -> Result:
    figures = {key: value for key, value in result.to_dict().items() if key in _KEPT}
    if result.exact:
        figures["exact_loss"] = result.exact.given_away
        figures["exact_ci95"] = list(result.exact.ci95)
        figures["exact_loss_version"] = EXACT_LOSS_VERSION
    return figures
