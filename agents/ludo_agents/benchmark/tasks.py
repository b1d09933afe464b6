"""The benchmark's tasks, an agent's score in one, and the reference results.

A released task never changes: any change to one is a new version.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from types import MappingProxyType
from typing import Any, Unpack

import gymnasium

from ludo_agents.analysis.losses import Score, score_match
from ludo_agents.arena.entrants import AgentLike, MatchKeywords, MatchOptions
from ludo_agents.arena.evaluation import Evaluation, evaluate_on
from ludo_agents.arena.match import set_up
from ludo_agents.reporting import percent_range
from ludo_env import __version__
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import check_version, choose_name
from ludo_env.rules import Rules

EXACT_LOSS_VERSION = 2
"""Which deals the exact loss is played on. Version 1 had those of an ordinary seed."""

BUDGETS = (1_000_000, 10_000_000)


@dataclass(frozen=True)
class Task:
    """A game to learn, what the learner sees of it, and how the learner is scored."""

    name: str
    rules: Rules
    observation: str
    version: int = 1
    opponent: str = "hard"
    """The bot in every rival seat."""
    budgets: tuple[int, ...] = BUDGETS
    """The numbers of training steps at which results are reported."""
    games: int = 20_000
    """How many test games there are."""
    is_solved: bool = False
    """Whether a score also has the exact loss against perfect play."""

    @property
    def versioned_name(self) -> str:
        """The name to publish, such as `duel-v1`."""
        return f"{self.name}-v{self.version}"

    @property
    def env_id(self) -> str:
        """For `gymnasium.make` and `make_vec`, in any process: it names the module to import."""
        return f"{__package__}:Ludo-{self.versioned_name}"

    @property
    def env_options(self) -> dict[str, Any]:
        """The keywords that make this task in `ludo_training.make_vec_env`."""
        return {"rules": self.rules, "opponents": self.opponent, "observation": self.observation}


TASKS: Mapping[str, Task] = MappingProxyType(
    {
        task.name: task
        for task in (
            Task("duel", Rules(players=2), "tactical"),
            Task("duel-raw", Rules(players=2), "onehot"),
            Task("four", Rules(players=4), "tactical"),
            Task("teams", Rules(teams=True), "tactical"),
            Task("danish", Rules.preset("danish"), "tactical"),
            Task("two-pieces", Rules(players=2, pieces=2), "onehot", is_solved=True),
        )
    }
)
"""Each task by its name."""


def task_named(task: str | Task) -> Task:
    """One of `TASKS`. An altered task is refused, as its score would pass for the real one."""
    for known in TASKS.values():
        if task in (known, known.versioned_name):
            return known
    return TASKS[choose_name("task", task, TASKS)]


def _register(task: Task) -> None:
    base = gymnasium.spec("Ludo-v0")
    gymnasium.register(
        task.env_id.partition(":")[2],
        entry_point=base.entry_point,
        vector_entry_point=base.vector_entry_point,
        order_enforce=base.order_enforce,
        disable_env_checker=base.disable_env_checker,
        kwargs=task.env_options,
    )


for _task in TASKS.values():
    _register(_task)


@dataclass(frozen=True, repr=False, kw_only=True)
class TaskScore(Evaluation):
    """An `Evaluation` over a task's test games."""

    task: Task
    exact: Score | None
    """In a solved task, the agent's moves compared with perfect play."""
    ludo_env_version: str = __version__

    def to_dict(self) -> dict[str, Any]:
        """Return what `ludo bench --task NAME --json` prints."""
        result = {
            "task": self.task.name,
            "task_version": self.task.version,
            "ludo_env_version": self.ludo_env_version,
            **super().to_dict(),
        }
        if self.exact:
            result |= {"exact": self.exact.to_dict(), "exact_loss_version": EXACT_LOSS_VERSION}
        return result

    def _title(self) -> str:
        versions = f"Task {self.task.versioned_name}, with ludo-env {self.ludo_env_version}"
        return f"{versions}\n{super()._title()}"

    def _notes(self) -> list[str]:
        if not self.exact:
            return super()._notes()
        loss = f"{self.exact.given_away:.2%} ({percent_range(self.exact.ci95)})"
        exact = f"Exact loss v{EXACT_LOSS_VERSION}: {loss} of a win in each game against perfect."
        return [*super()._notes(), exact]


def score(
    agent: AgentLike,
    task: str | Task,
    *,
    luck_adjusted: bool = False,
    **keywords: Unpack[MatchKeywords],
) -> TaskScore:
    """Play a task's fixed test games, as `ludo bench --task` does. The keywords are `evaluate`'s.

    No seed of an environment, a training run or `evaluate` deals these games.

    Examples:
        >>> result = score("easy", "duel")
        >>> result.games, result.task.version
        (20000, 1)
    """
    options = MatchOptions.of(keywords)
    return score_task(agent, task_named(task), options, luck_adjusted=luck_adjusted)


def score_task(
    agent: AgentLike, task: Task, options: MatchOptions, *, luck_adjusted: bool = False
) -> TaskScore:
    """What `score` does, for callers that have their options in one object."""
    result = evaluate_on(
        "task",
        agent,
        task.opponent,
        task.rules,
        task.games,
        task.version,  # As the seed.
        options,
        luck_adjusted=luck_adjusted,
    )
    exact = None
    if task.is_solved:
        (match,) = set_up(
            [agent], "perfect", task.rules, EXACT_LOSS_VERSION, options, purpose="task_loss"
        )
        exact = score_match(match, task.games)
    evaluation = {field.name: getattr(result, field.name) for field in fields(result)}
    return TaskScore(**evaluation, task=task, exact=exact)


DATA_FILE = Path(__file__).with_name("reference.json")  # `python -m benchmarks.reference` makes it.
FORMAT_VERSION = 2

Result = dict[str, Any]


def read_results(path: Path) -> list[Result]:
    data = json.loads(path.read_text(encoding="utf-8"))
    if check_version(data, FORMAT_VERSION, required=True) == 1:
        return list(map(_from_version_1, data["results"]))
    return list(data["results"])


def _from_version_1(result: Result) -> Result:
    """It did not record who looks ahead, nor the version of an exact loss."""
    if "budget" in result:
        always_does = result["learner"] in ("Q-learning", "TD")
        result["looks_ahead"] = result["settings"].get("lookahead", always_does)
    if "exact_loss" in result:
        result["exact_loss_version"] = 1
    return result


def reference(task: str | Task, steps: int = 1_000_000) -> dict[str, list[Result]]:
    """Return each learner's published runs at one of a task's budgets, as `summarise` takes them.

    Examples:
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
            conditions = {
                "rules": task.rules.to_dict(),
                "opponents": [task.opponent],
                "training_seed": result["seed"],
            }
            learners.setdefault(result["learner"], []).append(result | conditions)
    return learners
