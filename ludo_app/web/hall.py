"""The open games, and the agents that may sit at them."""

import secrets
import threading
import time
from collections.abc import Mapping

import ludo_agents
from ludo_agents.arena.seating import seat_seed
from ludo_app.web import house_rules, views
from ludo_app.web.session import Refusal, Session
from ludo_env import Game, LudoError, Position, Rules
from ludo_env.agent import Agent, ask, name_of
from ludo_env.errors import located, unknown

HUMAN = "human"
LEVELS = ("easy", "normal", "hard", "champion")

MAX_OPEN_GAMES = 200
IDLE_SECONDS = 15 * 60


class _OneAtATime:
    """A user's agent may sit at many games, but need not be safe across threads."""

    def __init__(self, agent: Agent) -> None:
        self.name = name_of(agent)
        self._agent = agent
        self._lock = threading.Lock()

    def choose(self, position: Position, die: int) -> int:
        with self._lock:
            return self._agent.choose(position, die)


class Hall:
    """`guests` are the agents from the command line. With a seed, game n uses seed + n."""

    def __init__(
        self, rules: Rules, guests: Mapping[str, Agent] | None = None, seed: int | None = None
    ) -> None:
        guests = {name: agent for name, agent in (guests or {}).items() if name not in LEVELS}
        if HUMAN in guests:
            raise LudoError(f"'{HUMAN}' names a person's seat; call that agent ./{HUMAN}")
        self._rules = rules
        self._guests = {name: _OneAtATime(agent) for name, agent in guests.items()}
        self._next_seed = seed
        self._sessions: dict[str, Session] = {}
        self._last_used: dict[str, float] = {}
        self._lock = threading.Lock()

    def setup(self) -> views.View:
        agents = [{"id": level, "label": level.capitalize()} for level in LEVELS]
        agents += [{"id": name, "label": name} for name in self._guests]
        rival = next(iter(self._guests), "normal")
        return house_rules.form(self._rules) | {"agents": agents, "rival": rival}

    def open(self, rules: Rules, seats: object) -> str:
        """Start a game, and return its unguessable id."""
        if not isinstance(seats, list) or len(seats) != rules.players:
            raise LudoError(f"seats must be a list of {rules.players} names")
        for seat in seats:
            self._check_seat(seat, rules)
        with self._lock:
            seed = self._next_seed
            agents = [self._agent(seat, seat_seed(seed, n)) for n, seat in enumerate(seats)]
            session = Session(Game(rules, seed, players=seats), seats, agents)
            self._make_room()
            self._next_seed = None if seed is None else seed + 1
            key = secrets.token_urlsafe(16)
            self._sessions[key], self._last_used[key] = session, time.monotonic()
        return key

    def find(self, key: str) -> Session:
        with self._lock:
            if key not in self._sessions:
                raise Refusal(404, "that game is no longer open on the server")
            self._last_used[key] = time.monotonic()
            return self._sessions[key]

    def _check_seat(self, seat: object, rules: Rules) -> None:
        # What a request names is only ever compared with this list, never loaded.
        offered = [HUMAN, *LEVELS, *self._guests]
        if not isinstance(seat, str) or seat not in offered:
            raise unknown("seat", seat, offered)
        if seat in self._guests:
            with located(f"{seat} cannot play this game"):
                ask(self._guests[seat], Position.start(rules), 6)

    def _agent(self, seat: str, seed: int | None) -> Agent | None:
        if seat == "champion":
            return views.champion()
        return ludo_agents.load(seat, seed) if seat in LEVELS else self._guests.get(seat)

    def _make_room(self) -> None:
        """At the limit, close the finished or idle game that was used longest ago."""
        if len(self._sessions) < MAX_OPEN_GAMES:
            return
        idle_since = time.monotonic() - IDLE_SECONDS
        for key in sorted(self._sessions, key=self._last_used.__getitem__):
            if self._sessions[key].finished or self._last_used[key] <= idle_since:
                del self._sessions[key], self._last_used[key]
                return
        raise Refusal(429, f"{MAX_OPEN_GAMES} games are in play, which is the limit; try later")
