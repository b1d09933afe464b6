"""Named tasks with fixed test games, a quiz, and statistics across training seeds."""

from ludo_agents.benchmark.questions import QuizKind, QuizResult, quiz
from ludo_agents.benchmark.summary import Advantage, Seeds, Summary, summarise
from ludo_agents.benchmark.tasks import TASKS, Task, TaskScore, reference, score

__all__ = [
    "TASKS",
    "Advantage",
    "QuizKind",
    "QuizResult",
    "Seeds",
    "Summary",
    "Task",
    "TaskScore",
    "quiz",
    "reference",
    "score",
    "summarise",
]
