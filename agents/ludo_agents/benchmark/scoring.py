"""`score`: an agent over a task's test games."""

from dataclasses import dataclass, fields
from typing import Any

from ludo_agents.analysis import perfect_play
from ludo_agents.arena.entrants import AgentLike
from ludo_agents.arena.evaluation import Evaluation, evaluate
from ludo_agents.benchmark.tasks import Task, task_named
from ludo_agents.display.showing import percent_range
from ludo_env import __version__


@dataclass(frozen=True, repr=False, kw_only=True)
class TaskScore(Evaluation):
    """An `Evaluation` over a task's test games."""

    task: Task
    exact: perfect_play.Score | None
    """In a solved task, the agent's moves held against perfect play."""
    ludo_env_version: str = __version__

    def to_dict(self) -> dict[str, Any]:
        """What `ludo bench --task NAME --json` prints."""
        setup = {"task": self.task.name, "task_version": self.task.version}
        setup |= {"ludo_env_version": self.ludo_env_version}
        return setup | super().to_dict() | ({"exact": self.exact.to_dict()} if self.exact else {})

    def _title(self) -> str:
        versions = f"Task {self.task.versioned_name}, with ludo-env {self.ludo_env_version}"
        return f"{versions}\n{super()._title()}"

    def _notes(self) -> list[str]:
        if not self.exact:
            return super()._notes()
        loss = f"{self.exact.given_away:.2%} ({percent_range(self.exact.ci95)})"
        return [*super()._notes(), f"Exact loss: {loss} of a win in each game against perfect."]


def score(
    agent: AgentLike,
    task: str | Task,
    *,
    luck_adjusted: bool = False,
    on_fault: str = "stop",
    move_time: float | None = None,
    workers: int | None = None,
    ray: str | None = None,
    allow_pickle: bool = False,
    trust_code: bool = False,
    progress: bool = False,
) -> TaskScore:
    """Play a task's fixed test games, as `ludo bench --task` does. The keywords are `evaluate`'s.

    No seed of an environment, a training run or `evaluate` deals these games.

    Example:
        >>> result = score("easy", "duel")
        >>> result.games, result.task.version
        (20000, 1)
    """
    task = task_named(task)
    options: dict[str, Any] = {"workers": workers, "progress": progress}
    options |= {"allow_pickle": allow_pickle, "trust_code": trust_code}
    games = task.rules, task.games, task.version
    result = evaluate(
        agent,
        task.opponent,
        *games,
        purpose="task",
        luck_adjusted=luck_adjusted,
        on_fault=on_fault,
        move_time=move_time,
        ray=ray,
        **options,
    )
    exact = perfect_play.score(agent, *games, **options) if task.is_solved else None
    known = {field.name: getattr(result, field.name) for field in fields(result)}
    return TaskScore(**known, task=task, exact=exact)
