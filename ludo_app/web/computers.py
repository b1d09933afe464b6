"""The agents that play in the browser. They think on threads, and can be stopped."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ludo_agents.analysis.decisions import move_chances_of
from ludo_agents.workers.hosted import HostedAgent
from ludo_app.web.views import Json
from ludo_env import Game, LudoError, Position, Rules
from ludo_env.agent import AnyAgent, BatchAgent, FaultError, adapt
from ludo_env.errors import described

MAX_INSTANCES = 4  # Of one agent. Each may be a process that holds a large model.
BUSY_SECONDS = 2.0  # A game waits this long for a busy agent, and then loads another instance.
SLOW_SECONDS = 5.0  # After this long, the page offers to stop the agent.
QUICK_HINT_SECONDS = 0.1  # The champion's hint waits this long for a policy's probabilities.

LoadAgent = Callable[[], AnyAgent]


class Question:
    """One call to an agent. It runs on a thread of its own, so that no request waits for it.

    Once `done` is set, it has an `answer`, or an `error`, or it `is_stopped`.
    """

    def __init__(self) -> None:
        self.asked_at = time.monotonic()
        self.done = threading.Event()
        self.answer: Any = None
        self.error: str | None = None
        self.is_stopped = False
        self.lost_memory = False  # True if the agent had to start again in the middle of a game.

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.asked_at

    @property
    def has_failed(self) -> bool:
        return self.is_stopped or self.error is not None

    @property
    def is_slow(self) -> bool:
        return not self.done.is_set() and self.seconds >= SLOW_SECONDS


@dataclass(eq=False)
class _Instance:
    agent: BatchAgent | None = None  # None until it has loaded.
    question: Question | None = None  # What it is busy with.
    game: Game | None = None  # For an agent with memory, the game that it remembers.


class Computer:
    """An agent that the open games share.

    Each instance of it answers one question at a time. Another is loaded when a game has to wait
    for a slow answer in another game. An agent with memory gets an instance for each game.
    """

    def __init__(self, load: LoadAgent, label: str) -> None:
        self.label = label
        self._load = load
        self.agent = adapt(load())  # The first instance. It tells what they all can do.
        self._instances = [_Instance(self.agent)]  # The one that was used longest ago is first.
        self._changed = threading.Condition()
        self._opinion: Question | None = None
        self._opinion_about: tuple[Position, int] | None = None

    def why_unfit(self, rules: Rules) -> str | None:
        """Why it cannot play under these rules, where that is known without asking it to move."""
        try:
            self.agent.check_rules(rules)
        except LudoError as error:
            return str(error).replace(self.agent.name, "it", 1).partition(", not in '")[0]
        return None

    def ask_move(self, game: Game, die: int, players: Sequence[int]) -> Question:
        """Ask which piece it moves. `players` are all its seats in this game."""
        question = Question()
        position = game.position
        has_moved = any(turn.move and turn.before.player in players for turn in game.turns)

        def choose(agent: BatchAgent, instance: _Instance) -> int:
            if agent.has_new_game and instance.game is not game:
                # If it has moved before, a restart, a stop or a crash has taken its memory.
                question.lost_memory = has_moved
                instance.game = None
                for player in players:
                    agent.new_game(position if has_moved else game.start, player)
                instance.game = game
            return agent.choose(position, die)

        self._start(question, choose, game)
        return question

    def _ask_opinion(self, position: Position, die: int) -> Question | None:
        """Ask a policy for its probability of each move. Other agents give None.

        While an earlier such question is open, that is returned, so slow ones cannot pile up.
        """
        # A question about a game that it does not play would spoil an agent's memory.
        has_opinions = hasattr(self.agent, "move_chances") and not self.agent.has_new_game
        if not has_opinions or self.why_unfit(position.rules):
            return None

        def probabilities(agent: BatchAgent, _: _Instance) -> dict[int, float] | None:
            chances = move_chances_of(agent, position, die)
            if chances and not all(0 <= chance <= 1 for chance in chances.values()):
                raise LudoError(f"{chances} are no probabilities")
            return chances

        with self._changed:
            is_busy = self._opinion is not None and not self._opinion.done.is_set()
            if not is_busy and self._opinion_about != (position, die):
                self._opinion = Question()
                self._opinion_about = position, die
                self._start(self._opinion, probabilities, None)
            return self._opinion

    def opinion_for_page(self, position: Position, die: int) -> Json | None:
        """How its answer to `_ask_opinion` stands, after a short wait."""
        question = self._ask_opinion(position, die)
        if question is None:
            return None
        question.done.wait(QUICK_HINT_SECONDS)
        with self._changed:
            if not question.done.is_set() or question is not self._ask_opinion(position, die):
                return {"label": self.label, "isThinking": True, "isSlow": question.is_slow}
        if question.is_stopped:
            return {"label": self.label, "isStopped": True}
        if question.error:
            return {"label": self.label, "error": question.error}
        return {"label": self.label, "chances": question.answer}

    def stop_opinion(self, position: Position, die: int) -> None:
        """Stop any open question for a hint, and do not ask about this roll again."""
        with self._changed:
            if self._opinion and not self._opinion.done.is_set():
                self._opinion_about = position, die
                self.stop(self._opinion)

    def stop(self, question: Question) -> None:
        """Give up a question, and end the instance that holds it up."""
        with self._changed:
            if question.done.is_set():
                return
            question.is_stopped = True
            question.done.set()
            busy = {each.question: each for each in self._instances if each.question}
            if question in busy:
                self._discard(busy[question])
            elif len(busy) == MAX_INSTANCES:  # It was waiting for other games.
                self.stop(min(busy, key=lambda other: other.asked_at))
            self._changed.notify_all()

    def _discard(self, instance: _Instance) -> None:
        if instance in self._instances:
            self._instances.remove(instance)
        if isinstance(instance.agent, HostedAgent):
            instance.agent.stop()

    def _start(
        self, question: Question, call: Callable[[BatchAgent, _Instance], Any], game: Game | None
    ) -> None:
        threading.Thread(target=self._answer, args=(question, call, game), daemon=True).start()

    def _answer(
        self, question: Question, call: Callable[[BatchAgent, _Instance], Any], game: Game | None
    ) -> None:
        instance = self._reserve(question, game)
        if instance is None:
            return
        answer = message = None
        is_broken = False
        try:
            if instance.agent is None:
                instance.agent = adapt(self._load())
            if not question.is_stopped:
                answer = call(instance.agent, instance)
        except BaseException as error:  # Whatever ends this thread must reach the page.
            message = str(error) if isinstance(error, LudoError) else described(error)
            message = message.encode(errors="replace").decode()
            if isinstance(error, FaultError):
                is_broken = error.fault.kind == "dead_process"
            else:  # Such as a process that ended between two moves, and took the memory along.
                is_broken = self.agent.has_new_game
        with self._changed:
            instance.question = None
            if is_broken or question.is_stopped or instance.agent is None:
                self._discard(instance)
            if not question.is_stopped:
                question.answer = answer
                question.error = message
                question.done.set()
            self._changed.notify_all()

    def _reserve(self, question: Question, game: Game | None) -> _Instance | None:
        """Wait for an instance to answer the question. None if it is stopped meanwhile."""
        with self._changed:
            while not question.is_stopped:
                if instance := self._instance_for(question, game):
                    instance.question = question
                    others = [each for each in self._instances if each is not instance]
                    self._instances = [*others, instance]
                    return instance
                self._changed.wait(BUSY_SECONDS)
        return None

    def _instance_for(self, question: Question, game: Game | None) -> _Instance | None:
        idle = [each for each in self._instances if each.question is None]
        playing_this_game = [each for each in idle if each.game is game]
        without_game = [each for each in idle if each.game is None or each.game.is_over]
        if suitable := playing_this_game + without_game:
            return suitable[0]
        if len(self._instances) == MAX_INSTANCES:
            return idle[0] if idle else None  # The game that was left longest ago is forgotten.
        is_worth_waiting = self._instances and not self.agent.has_new_game
        if is_worth_waiting and question.seconds < BUSY_SECONDS:
            return None
        return _Instance()
