"""`quiz`: an agent's score on a few hundred fixed decisions, for agents that are costly to ask."""

import functools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np

from ludo_agents.arena.entrants import (
    AgentLike,
    LoadKeywords,
    MatchOptions,
    entrant_of,
    plays_one_game_at_a_time,
)
from ludo_agents.arena.referee import Conduct, GaveUpError
from ludo_agents.arena.statistics import DealSums, Interval, mean_interval, win_interval
from ludo_agents.reporting import Shown, TextTable, printable, progress_bar
from ludo_env import __version__
from ludo_env.agent import BatchAgent, CheckedAgent, Fault, FaultError
from ludo_env.errors import LudoError, brief
from ludo_env.position import Position, to_states
from ludo_env.rules import Rules

QUIZ = "quiz-v1"
"""A released quiz never changes. `python -m benchmarks.quiz` made its file."""

QUIZ_FILE = Path(__file__).with_name(f"{QUIZ}.json")
PLAYERS = (2, 4)


class Question(NamedTuple):
    position: Position
    die: int
    kind: str  # Of the mistake that the second-best move would be.
    losses: dict[int, float]  # The win chance that each legal piece gives away. The best's is 0.


@functools.cache
def questions() -> tuple[Question, ...]:
    text = QUIZ_FILE.read_text(encoding="utf-8")
    found = []
    for entry in json.loads(text)["questions"]:
        position = Position.parse(entry["position"], Rules(players=entry["players"]))
        best = max(entry["chances"].values())
        losses = {int(piece): best - chance for piece, chance in entry["chances"].items()}
        found.append(Question(position, entry["die"], entry["kind"], losses))
    return tuple(found)


@dataclass(frozen=True)
class _Figures:
    questions: int
    unanswered: int
    accuracy: float | None
    ci95: Interval | None
    loss: float | None
    loss_ci95: Interval | None
    guessing_accuracy: float
    guessing_loss: float

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as JSON holds them."""
        figures = {field.name: getattr(self, field.name) for field in fields(_Figures)}
        return figures | {
            "ci95": self.ci95 and list(self.ci95),
            "loss_ci95": self.loss_ci95 and list(self.loss_ci95),
        }

    def _row(self, label: str) -> list[str]:
        return [
            label,
            str(self.questions - self.unanswered),
            *_with_interval(self.accuracy, self.ci95, digits=0),
            *_with_interval(self.loss, self.loss_ci95, digits=1),
        ]


def _with_interval(share: float | None, ci95: Interval | None, digits: int) -> tuple[str, str]:
    mean = "n/a" if share is None else f"{share:.1%}"
    return mean, "n/a" if ci95 is None else f"{100 * ci95[0]:.{digits}f}-{ci95[1]:.{digits}%}"


@dataclass(frozen=True)
class QuizKind(_Figures):
    """The figures of `QuizResult`, over the questions that invite one kind of mistake.

    Attributes:
        name: The kind of mistake that the second-best move is, such as "missed capture".
    """

    name: str

    def to_dict(self) -> dict[str, Any]:
        """Return the kind's name and its figures."""
        return {"name": self.name} | super().to_dict()


@dataclass(frozen=True, repr=False)
class QuizResult(Shown, _Figures):
    """What `quiz` found. The accuracy and the loss are None if no question was answered.

    Attributes:
        questions: How many were asked.
        unanswered: How many of those got no legal piece. They count in no other figure.
        accuracy: The share of the answers that were the best move.
        ci95: The 95% interval of the accuracy.
        loss: The win chance that an answer gave away, on average.
        loss_ci95: The 95% interval of the loss.
        guessing_accuracy: The accuracy to expect from a random legal piece, over all the questions.
        guessing_loss: The loss to expect from that.
        quiz: The quiz and its version, such as `quiz-v1`.
        players: The numbers of players that the questions had.
        kinds: The figures by kind of mistake, with the costliest first.
        faults: Why questions went unanswered: a count of each kind of fault, and the first of each.
    """

    agent: str
    quiz: str
    players: tuple[int, ...]
    kinds: tuple[QuizKind, ...]
    faults: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """Return what `ludo quiz --json` prints."""
        return {
            "quiz": self.quiz,
            "ludo_env_version": __version__,
            "agent": self.agent,
            "players": list(self.players),
            **super().to_dict(),
            "kinds": [kind.to_dict() for kind in self.kinds],
            "faults": self.faults,
        }

    def _title(self) -> str:
        players = " or ".join(map(str, self.players))
        asked = f"{self.questions} questions, {players} players, Classic rules"
        return printable(f"{self.agent} in {self.quiz}: {asked}")

    def _tables(self) -> list[TextTable]:
        headings = ["Kind of mistake", "Answered", "Accuracy", "95%", "Lost", "95%"]
        rows = [self._row("All"), *(kind._row(kind.name) for kind in self.kinds)]
        return [TextTable(headings, rows)]

    def _notes(self) -> list[str]:
        guessing = f"{self.guessing_accuracy:.1%} and loses {self.guessing_loss:.1%}"
        notes = [
            "Lost: the win chance that an answer gives away, on average.",
            f"Guessing scores {guessing}.",
        ]
        if self.unanswered:
            notes.append(f"Unanswered, and left out of the figures: {self.unanswered}.")
        for kind, fault in self.faults["first"].items():
            notes.append(printable(f"First {kind.replace('_', ' ')}: {fault['message']}"))
        return notes


def quiz(
    agent: AgentLike,
    *,
    players: int | None = None,
    **keywords: Unpack[LoadKeywords],
) -> QuizResult:
    """Ask an agent about 500 fixed decisions under the classic rules, as `ludo quiz` does.

    A question that gets an illegal piece, an unreadable reply or an exception is unanswered, and
    the quiz goes on. An agent with `choose_many`, or from `from_text` with `concurrency`, is asked
    many questions at once. An agent with `new_game` gets a new game for each question.

    Args:
        agent: An agent, or any name that `load` takes.
        players: Ask only the questions with 2 or with 4 players. By default all are asked, unless
            the agent was trained for one of those numbers.
        **keywords: `allow_pickle`, `trust_code` and `progress`, as for `evaluate`.

    Examples:
        >>> result = quiz("hard")
        >>> result.questions, result.unanswered, result.accuracy > result.guessing_accuracy
        (500, 0, True)
    """
    if players is not None and players not in PLAYERS:
        raise LudoError(f"the quiz has questions with 2 or 4 players, not {brief(players)}")
    options = MatchOptions.of(keywords, LoadKeywords)
    entrant = entrant_of(agent, options)
    if players is None and entrant.rules and entrant.rules.players in PLAYERS:
        players = entrant.rules.players
    sizes = PLAYERS if players is None else (int(players),)
    for size in sizes:
        entrant.agent.check_rules(Rules(players=size))
    parts = [[q for q in questions() if q.position.rules.players == size] for size in sizes]
    total = sum(map(len, parts))

    answered: list[tuple[Question, int | None]] = []
    conduct = Conduct()
    with entrant.playing(0) as player, progress_bar("Quiz", options.progress) as report:
        for part in parts:
            for question, answer in zip(part, _answers(player, part), strict=True):
                conduct.moves += 1
                if isinstance(answer, Fault):
                    _count_fault(conduct, answer)
                answered.append((question, None if isinstance(answer, Fault) else answer))
                report(len(answered) / total)

    kinds = [
        QuizKind(name=name, **vars(_scored([pair for pair in answered if pair[0].kind == name])))
        for name in sorted({question.kind for question, _ in answered})
    ]
    return QuizResult(
        **vars(_scored(answered)),
        agent=entrant.name,
        quiz=QUIZ,
        players=sizes,
        kinds=tuple(sorted(kinds, key=lambda kind: -(kind.loss or 0))),
        faults=conduct.to_dict(),
    )


def _answers(agent: BatchAgent, asked: Sequence[Question]) -> Iterator[int | Fault]:
    """A legal piece or a fault for each of some questions that have the same rules."""
    if not plays_one_game_at_a_time(agent):
        try:
            yield from _ask_together(agent, asked)
            return
        except FaultError:
            pass  # The call failed as a whole. Asking one at a time finds the questions to blame.
    for question in asked:
        try:
            agent.new_game(question.position, question.position.player)
            yield from _ask_together(agent, [question])
        except FaultError as error:
            yield error.fault


def _ask_together(agent: BatchAgent, asked: Sequence[Question]) -> list[int | Fault]:
    rules = asked[0].position.rules
    states = to_states([question.position for question in asked])
    dice = np.array([question.die for question in asked], np.int8)
    if isinstance(agent, CheckedAgent):
        return agent.answers(rules, states, dice)
    return agent.choose_batch(rules, states, dice).tolist()


def _count_fault(conduct: Conduct, fault: Fault) -> None:
    conduct.counts[fault.kind] = conduct.counts.get(fault.kind, 0) + 1
    conduct.first.setdefault(fault.kind, fault)
    if conduct.is_hopeless:
        raise GaveUpError(
            f"after {conduct.slow_faults} dead processes, the quiz is given up: {fault.message}"
        )


def _scored(answered: Sequence[tuple[Question, int | None]]) -> _Figures:
    """The questions come from different games, so they count as independent samples."""
    guesses = [np.array(list(question.losses.values())) for question, _ in answered]
    guessing_accuracy = float(np.mean([np.mean(each == 0) for each in guesses]))
    guessing_loss = float(np.mean([each.mean() for each in guesses]))
    losses = np.array([q.losses[piece] for q, piece in answered if piece is not None])
    accuracy = ci95 = loss = loss_ci95 = None
    if len(losses):
        correct = DealSums.of((losses == 0).astype(np.int64), deal_size=1)
        accuracy = correct.mean
        ci95 = win_interval(correct)
        loss = float(losses.mean())
        loss_ci95 = mean_interval(losses)
        if not losses.any():  # No spread to go by: allow for the mistakes that `ci95` allows.
            typical_mistake = guessing_loss / (1 - guessing_accuracy)
            loss_ci95 = 0.0, (1 - ci95[0]) * typical_mistake
    return _Figures(
        questions=len(answered),
        unanswered=len(answered) - len(losses),
        accuracy=accuracy,
        ci95=ci95,
        loss=loss,
        loss_ci95=loss_ci95,
        guessing_accuracy=guessing_accuracy,
        guessing_loss=guessing_loss,
    )
