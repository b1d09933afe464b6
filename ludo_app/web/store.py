"""The open games, and who may sit at them."""

import random
import re
import secrets
import threading
import time
from collections.abc import Mapping
from typing import Any

import ludo_agents
from ludo_agents.arena.seating import seat_seed
from ludo_agents.loading.names import versioned_name
from ludo_app.web import form, views
from ludo_app.web.seats import Computer
from ludo_app.web.session import Refusal, Session
from ludo_env import Game, LudoError, Rules
from ludo_env.agent import AnyAgent
from ludo_env.errors import unknown
from ludo_env.game import restore_roll

HUMAN = "human"
LEVELS = ("easy", "normal", "hard", "champion")

MAX_OPEN_GAMES = 200
IDLE_SECONDS = 15 * 60


class SessionStore:
    """`guests` are the agents from the command line. A seed is the first game's, and fixes all."""

    def __init__(
        self, rules: Rules, guests: Mapping[str, AnyAgent] | None = None, seed: int | None = None
    ) -> None:
        guests = {name: agent for name, agent in (guests or {}).items() if name not in LEVELS}
        if HUMAN in guests:
            raise LudoError(f"'{HUMAN}' names a person's seat; call that agent ./{HUMAN}")
        self.guests = {
            name: Computer(guests[name], label)
            for name, label in zip(guests, views.labels(list(guests)), strict=True)
        }
        self._rules = rules
        self._next_seed = seed
        self._sessions: dict[str, Session] = {}
        self._lock = threading.Lock()

    def setup(self) -> views.Json:
        """Everything that the set-up form starts with."""
        agents = [{"id": level, "label": level.capitalize()} for level in LEVELS]
        agents += [{"id": name, "label": guest.label} for name, guest in self.guests.items()]
        rival, first = next(iter(self.guests), "normal"), self.form(self._rules, {})
        return form.controls() | {"agents": agents, "rival": rival, "form": first}

    def form(self, rules: Rules, changes: Mapping[str, Any]) -> views.Json:
        rules, shown = form.filled_in(rules, changes)
        reasons = {name: guest.why_unfit(rules) for name, guest in self.guests.items()}
        return shown | {"unfit": {name: why for name, why in reasons.items() if why}}

    def open(self, rules: Rules, seats: object) -> str:
        """Start a game, and return its unguessable id."""
        seats, key = self._checked_seats(seats, rules), secrets.token_urlsafe(16)
        names = [versioned_name(seat) if seat in LEVELS else seat for seat in seats]
        for name in self.guests.keys() & seats:
            self.guests[name].free_if_stuck()
        with self._lock:
            self._make_room()
            self._sessions[key] = self._seated(Game(rules, self._next_seed, players=names), seats)
        return key

    def carry_on(self, key: str, record: str, seats: object, die: int | None) -> None:
        """Take back a game that a page has kept, unless ours is as far on. Later dice are new."""
        if not re.fullmatch(r"[\w-]{22}", key, re.ASCII):
            raise LudoError("that is not a game's id")
        game = Game.from_json(record)
        views.check_length(game)
        if die is not None:
            restore_roll(game, die)
        seats = self._checked_seats(seats, game.rules)
        with self._lock:
            if (ours := self._sessions.get(key)) is None:
                self._make_room()
            theirs = self._seated(game, seats)
            self._sessions[key] = ours if ours and ours.step >= theirs.step else theirs

    def find(self, key: str) -> Session:
        if (session := self._sessions.get(key)) is None:
            raise Refusal(404, "that game is no longer open on the server")
        session.last_used = time.monotonic()
        return session

    def _checked_seats(self, seats: object, rules: Rules) -> list[str]:
        if not isinstance(seats, list) or len(seats) != rules.players:
            raise LudoError(f"seats must be a list of {rules.players} names")
        # What a request names is only ever compared with this list, never loaded.
        offered = [HUMAN, *LEVELS, *self.guests]
        for seat in seats:
            if not isinstance(seat, str) or seat not in offered:
                raise unknown("seat", seat, offered)
            if seat in self.guests and (reason := self.guests[seat].why_unfit(rules)):
                raise LudoError(f"{seat} cannot play this game: {reason}")
        return seats

    def _seated(self, game: Game, seats: list[str]) -> Session:
        """This uses up the next seed."""
        seed = self._next_seed
        computers = [
            Computer(ludo_agents.load(seat, seat_seed(seed, number)), seat)
            if seat in LEVELS
            else self.guests.get(seat)
            for number, seat in enumerate(seats)
        ]
        # With seed + 1, servers with neighbouring seeds would deal the same games.
        self._next_seed = None if seed is None else random.Random(seed).getrandbits(63)
        return Session(game, seats, computers)

    def _make_room(self) -> None:
        """At the limit, close the finished or idle game that was used longest ago."""
        if len(self._sessions) < MAX_OPEN_GAMES:
            return
        idle_since = time.monotonic() - IDLE_SECONDS
        for key, session in sorted(self._sessions.items(), key=lambda item: item[1].last_used):
            if session.game.is_over or session.last_used <= idle_since:
                del self._sessions[key]
                return
        raise Refusal(429, f"{MAX_OPEN_GAMES} games are in play, which is the limit; try later")
