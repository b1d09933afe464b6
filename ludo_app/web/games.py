"""The server's open games, and the agents in them, which think on threads and can be stopped.

A game that waits for a busy agent loads another instance of it, up to `MAX_INSTANCES`. An agent
with `new_game` has an instance for each game, and gives no hints. After a stop, a crash or a
restart, or with more such games than instances, `new_game` is called again in mid-game, and the
page says so.
"""

import functools
import random
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import ludo_agents
from ludo_agents.analysis.decisions import move_chances_of
from ludo_agents.arena.match import seat_seed
from ludo_agents.loading.names import versioned_name
from ludo_agents.workers.hosted import HostedAgent
from ludo_app.web import views
from ludo_app.web.views import Json
from ludo_env import Game, LudoError, Position, Rules
from ludo_env.agent import AnyAgent, BatchAgent, FaultError, adapt
from ludo_env.errors import described, unknown
from ludo_env.files.validation import whole_number
from ludo_env.game import restore_roll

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


# The games.

HUMAN = "human"
LEVELS = ("easy", "normal", "hard", "champion")

MAX_OPEN_GAMES = 200
IDLE_SECONDS = 15 * 60

# The answer to a roll waits this long for a computer's move. After that, the page asks for news.
QUICK_MOVE_SECONDS = 0.5


class Refusal(LudoError):
    """A request that is well formed but cannot be met, with its HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Session:
    """One open game. Every action names the `step` that it answers, so a stale one is refused."""

    def __init__(
        self, game: Game, seats: Sequence[str], computers: Sequence[Computer | None]
    ) -> None:
        self.game = game
        self.last_used = time.monotonic()
        self._seats = seats
        self._computers = computers  # None for a person.
        self._question: Question | None = None  # The computer's move, until it has been played.
        self._notes: dict[Computer, str] = {}
        self._lock = threading.Lock()  # Never held while an agent thinks.

    @property
    def step(self) -> int:
        """It follows from the game alone, so that copies kept across a restart can be compared."""
        rolls = len(self.game.turns)
        return 2 * rolls if self._persons_die is None else 2 * rolls + 1

    @property
    def _computer(self) -> Computer | None:
        """The computer that is to move, if it is no person."""
        return self._computers[self.game.position.player]

    @property
    def _persons_die(self) -> int | None:
        return None if self._computer else self.game.die

    def view(self) -> Json:
        """The whole game as the page shows it."""
        with self._lock:
            state = self._state(first_frame=0)
            table = views.table(self.game)
            return state | {"table": table, "seats": self._seats, "record": self.game.to_json()}

    def news(self, rolls: int) -> Json:
        """As `view`, for a page that has the table and this many rolls."""
        with self._lock:
            return self._state(first_frame=rolls + 1)

    def act(self, step: object, piece: object) -> Json:
        """Move `piece`, or with None roll the die. The answer holds only the new frames."""
        with self._lock:
            self._check_step(step)
            if self.game.is_over:
                raise Refusal(409, "the game is over")
            rolls = len(self.game.turns)
            if piece is None:
                self._roll()
            elif self._persons_die is None:
                raise Refusal(409, "no move is waiting to be chosen")
            else:
                self.game.play(whole_number("piece", piece, 0, self.game.rules.pieces - 1))
            question = self._question
        if question:
            question.done.wait(QUICK_MOVE_SECONDS)
        return self.news(rolls)

    def hint(self, step: int, policies: Iterable[Computer]) -> Json:
        """The champion's value of each move, and what each policy has said so far."""
        with self._lock:
            self._check_step(step)
            position = self.game.position
            die = self._persons_die
        if die is None:
            raise Refusal(409, "no move is waiting to be chosen")
        opinions = [policy.opinion_for_page(position, die) for policy in policies]
        return views.hint(position, die) | {"policies": [each for each in opinions if each]}

    def stop(self, step: object, policies: Iterable[Computer]) -> None:
        """Stop the computer that thinks about its move, or the policies that think about a hint."""
        with self._lock:
            self._check_step(step)
            if self._computer and self._question:
                self._computer.stop(self._question)
            elif die := self._persons_die:
                for policy in policies:
                    policy.stop_opinion(self.game.position, die)

    def _check_step(self, step: object) -> None:
        self._play_computers_answer()
        if whole_number("step", step, 0, 2**31) != self.step:
            raise Refusal(409, "the game has moved on since that request was made")

    def _roll(self) -> None:
        """After a computer's fault, this asks it about the same roll again."""
        is_thinking = self._question is not None and not self._question.has_failed
        if self._persons_die or is_thinking:
            raise Refusal(409, "the die has been rolled already")
        die = self.game.roll()
        if not self.game.position.legal_moves(die):
            self.game.play(None)
        elif computer := self._computer:
            players = [player for player, each in enumerate(self._computers) if each is computer]
            self._question = computer.ask_move(self.game, die, players)

    def _play_computers_answer(self) -> None:
        question, computer = self._question, self._computer
        if computer and question and question.answer is not None:
            if question.lost_memory:
                self._notes[computer] = (
                    f"{computer.label} started again at roll {len(self.game.turns) + 1}, "
                    "with no memory of the rolls before."
                )
            self.game.play(question.answer)
            self._question = None

    def _state(self, first_frame: int) -> Json:
        self._play_computers_answer()
        failed = self._question if self._question and self._question.has_failed else None
        waiting = None if failed else self._question
        return views.choices(self.game.position, self._persons_die) | {
            "step": self.step,
            "frames": views.frames(self.game, first_frame),
            "agentDie": self.game.die if self._computer else None,
            "thinking": waiting and waiting.seconds,
            "isSlow": bool(waiting and waiting.is_slow),
            "fault": failed and failed.error,
            "isStopped": bool(failed and failed.is_stopped),
            "notes": list(self._notes.values()),
        }


def guests_of(loaders: Mapping[str, LoadAgent]) -> dict[str, Computer]:
    """Load the agents that the command line names, to offer beside the built-in levels."""
    if HUMAN in loaders:
        raise LudoError(f"'{HUMAN}' names a person's seat; call that agent ./{HUMAN}")
    names = [name for name in loaders if name not in LEVELS]
    labels = views.labels(names)
    return {name: Computer(loaders[name], label) for name, label in zip(names, labels, strict=True)}


class SessionStore:
    """The open games. The set-up starts with `rules`, and `seed` fixes every game's dice."""

    def __init__(
        self, rules: Rules, guests: Mapping[str, Computer] | None = None, seed: int | None = None
    ) -> None:
        self.guests = dict(guests or {})
        self._rules = rules
        self._next_seed = seed
        self._sessions: dict[str, Session] = {}
        self._lock = threading.Lock()

    def setup(self) -> Json:
        """Everything that the set-up form starts with."""
        agents = [{"id": level, "label": level.capitalize()} for level in LEVELS]
        agents += [{"id": name, "label": guest.label} for name, guest in self.guests.items()]
        return views.form_controls() | {
            "agents": agents,
            "rival": next(iter(self.guests), "normal"),
            "form": self.form(self._rules, {}),
        }

    def form(self, rules: Rules, changes: Mapping[str, Any]) -> Json:
        """The set-up form after a change, with the guests that cannot play its rules."""
        rules, shown = views.changed_form(rules, changes)
        reasons = {name: guest.why_unfit(rules) for name, guest in self.guests.items()}
        return shown | {"unfit": {name: why for name, why in reasons.items() if why}}

    def open(self, rules: Rules, seats: object) -> str:
        """Start a game, and return its unguessable id."""
        seats = self._checked_seats(seats, rules)
        names = [versioned_name(seat) if seat in LEVELS else seat for seat in seats]
        key = secrets.token_urlsafe(16)
        with self._lock:
            self._close_one_if_full()
            game = Game(rules, self._next_seed, players=names)
            self._sessions[key] = self._new_session(game, seats)
        return key

    def carry_on(self, key: str, record: str, seats: object, die: int | None) -> None:
        """Open a game that a page has kept, unless the server's copy is as far on."""
        if not re.fullmatch(r"[\w-]{22}", key, re.ASCII):
            raise LudoError("that is not a game's id")
        game = Game.from_json(record)
        views.check_length(game)
        if die is not None:
            restore_roll(game, die)
        self._check_guests_are_offered(seats)
        seats = self._checked_seats(seats, game.rules)
        with self._lock:
            existing = self._sessions.get(key)
            if existing is None:
                self._close_one_if_full()
            restored = self._new_session(game, seats)
            if existing is None or restored.step > existing.step:
                self._sessions[key] = restored

    def find(self, key: str) -> Session:
        session = self._sessions.get(key)
        if session is None:
            raise Refusal(404, "that game is no longer open on the server")
        session.last_used = time.monotonic()
        return session

    @property
    def _offered(self) -> list[str]:
        """A name in a request is only ever compared with these. It is never loaded."""
        return [HUMAN, *LEVELS, *self.guests]

    def _check_guests_are_offered(self, seats: object) -> None:
        names = [seat for seat in seats if isinstance(seat, str)] if isinstance(seats, list) else []
        if missing := [name for name in dict.fromkeys(names) if name not in self._offered]:
            typed = [f'"{name}"' if " " in name else name for name in missing]
            flags = " ".join(f"--agent {name}" for name in typed)
            raise LudoError(f"this game needs its agent: start ludo play again with {flags}")

    def _checked_seats(self, seats: object, rules: Rules) -> list[str]:
        if not isinstance(seats, list) or len(seats) != rules.players:
            raise LudoError(f"seats must be a list of {rules.players} names")
        for seat in seats:
            if not isinstance(seat, str) or seat not in self._offered:
                raise unknown("seat", seat, self._offered)
            if seat in self.guests and (reason := self.guests[seat].why_unfit(rules)):
                raise LudoError(f"{seat} cannot play this game: {reason}")
        return seats

    def _new_session(self, game: Game, seats: list[str]) -> Session:
        """This uses up the next seed."""
        seed = self._next_seed
        computers: list[Computer | None] = []
        for player, seat in enumerate(seats):
            if seat in LEVELS:
                load = functools.partial(ludo_agents.load, seat, seat_seed(seed, player))
                computers.append(Computer(load, seat))
            else:
                computers.append(self.guests.get(seat))
        # With seed + 1, servers with neighbouring seeds would play the same games.
        self._next_seed = None if seed is None else random.Random(seed).getrandbits(63)
        return Session(game, seats, computers)

    def _close_one_if_full(self) -> None:
        """At the limit, close the finished or idle game that was used longest ago."""
        if len(self._sessions) < MAX_OPEN_GAMES:
            return
        idle_since = time.monotonic() - IDLE_SECONDS
        for key, session in sorted(self._sessions.items(), key=lambda item: item[1].last_used):
            if session.game.is_over or session.last_used <= idle_since:
                del self._sessions[key]
                return
        raise Refusal(429, f"{MAX_OPEN_GAMES} games are in play, which is the limit; try later")
