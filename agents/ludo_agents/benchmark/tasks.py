"""The tasks. A released task never changes: any change to one is a new version."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import gymnasium

from ludo_env.files.validation import choose_name
from ludo_env.rules import Rules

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
    """One of `TASKS`. A task that was altered is refused, as its score would pass for ours."""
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
