"""Named tasks with fixed test games, and statistics across training seeds."""

from ludo_agents.benchmark.published import reference
from ludo_agents.benchmark.scoring import TaskScore, score
from ludo_agents.benchmark.seeds import Advantage, Seeds
from ludo_agents.benchmark.summary import Summary, summarise
from ludo_agents.benchmark.tasks import TASKS, Task

__all__ = [
    "TASKS",
    "Advantage",
    "Seeds",
    "Summary",
    "Task",
    "TaskScore",
    "reference",
    "score",
    "summarise",
]
