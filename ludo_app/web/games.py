"""The server's open games."""

import functools
import random
import re
import secrets
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import ludo_agents
from ludo_agents.arena.seating import seat_seed
from ludo_agents.loading.names import versioned_name
from ludo_app.web import views
from ludo_app.web.computers import Computer, LoadAgent, Question
from ludo_app.web.views import Json
from ludo_env import Game, LudoError, Rules
from ludo_env.errors import unknown
from ludo_env.files.validation import whole_number
from ludo_env.game import restore_roll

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
