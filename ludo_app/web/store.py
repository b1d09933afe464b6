"""The open games, and the agents that may sit at them."""

import dataclasses
import functools
import secrets
import threading
import time
from collections.abc import Callable, Mapping

import ludo_agents
from ludo_agents.arena.seating import seat_seed
from ludo_agents.loading.names import versioned_name
from ludo_app.web import house_rules, views
from ludo_app.web.session import Refusal, Session
from ludo_env import Game, LudoError, Position, Rules
from ludo_env.agent import Agent, ask, is_thread_safe, name_of
from ludo_env.errors import AgentError, unknown
from ludo_env.game import restore_roll
from ludo_env.render.names import short_names
from ludo_env.rules import CHOICES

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


def _why_unfit(agent: Agent, rules: Rules) -> str | None:
    """In one line, and with no position in it."""
    try:
        ask(agent, Position.start(rules), 6)
    except AgentError as error:
        cause = error.__cause__
        if isinstance(cause, LudoError):
            return str(cause).replace(name_of(agent), "it", 1).split(", not in '")[0].split(": ")[0]
        return (
            f"it raised {type(cause).__name__}: {cause}"[:120]
            if cause
            else "it made an illegal move"
        )
    return None


class SessionStore:
    """`guests` are the agents from the command line. With a seed, game n uses seed + n."""

    def __init__(
        self, rules: Rules, guests: Mapping[str, Agent] | None = None, seed: int | None = None
    ) -> None:
        guests = {name: agent for name, agent in (guests or {}).items() if name not in LEVELS}
        if HUMAN in guests:
            raise LudoError(f"'{HUMAN}' names a person's seat; call that agent ./{HUMAN}")
        self._rules = rules
        self._guests = {
            name: agent if is_thread_safe(agent) else _OneAtATime(agent)
            for name, agent in guests.items()
        }
        self._next_seed = seed
        self._sessions: dict[str, Session] = {}
        self._last_used: dict[str, float] = {}
        self._lock = threading.Lock()

    def setup(self) -> views.Json:
        agents = [{"id": level, "label": level.capitalize()} for level in LEVELS]
        labels = short_names(tuple(self._guests), views.LONGEST_NAME)
        for name, label in zip(self._guests, labels, strict=True):
            agents.append({"id": name, "label": label, "unfit": self._unfit[name]})  # type: ignore[dict-item]
        rival = next(iter(self._guests), "normal")
        return house_rules.form(self._rules) | {"agents": agents, "rival": rival}

    @functools.cached_property
    def _unfit(self) -> dict[str, list[views.Json]]:
        """The sizes of game that each guest cannot play. Only ours are quick enough to ask."""
        sizes = [size | {"pieces": n} for size in house_rules.SIZES for n in CHOICES["pieces"]]
        return {
            name: [
                {"rules": size, "reason": reason}
                for size in (sizes if is_thread_safe(agent) else ())
                if (reason := _why_unfit(agent, dataclasses.replace(self._rules, **size)))
            ]
            for name, agent in self._guests.items()
        }

    def open(self, rules: Rules, seats: object) -> str:
        """Start a game, and return its unguessable id."""
        seats = self._checked_seats(seats, rules)
        names = [versioned_name(seat) if seat in LEVELS else seat for seat in seats]
        return self._add(lambda seed: Game(rules, seed, players=names), seats)

    def carry_on(self, record: str, seats: object, die: int | None) -> str:
        """Open a game that a page has kept, with any roll that was waiting. Later dice are new."""
        game = Game.from_json(record)
        if len(game.turns) > views.MAX_REPLAY_ROLLS:
            raise LudoError(f"the page shows at most {views.MAX_REPLAY_ROLLS:,} rolls of a game")
        if die is not None:
            restore_roll(game, die)
        return self._add(lambda seed: game, self._checked_seats(seats, game.rules))

    def _add(self, deal: Callable[[int | None], Game], seats: list[str]) -> str:
        with self._lock:
            seed = self._next_seed
            agents = [self._agent(seat, seat_seed(seed, n)) for n, seat in enumerate(seats)]
            session = Session(deal(seed), seats, agents)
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

    def _checked_seats(self, seats: object, rules: Rules) -> list[str]:
        if not isinstance(seats, list) or len(seats) != rules.players:
            raise LudoError(f"seats must be a list of {rules.players} names")
        # What a request names is only ever compared with this list, never loaded.
        offered = [HUMAN, *LEVELS, *self._guests]
        for seat in seats:
            if not isinstance(seat, str) or seat not in offered:
                raise unknown("seat", seat, offered)
        for seat in (seat for seat in self._guests if seat in seats):
            if reason := _why_unfit(self._guests[seat], rules):
                raise LudoError(f"{seat} cannot play this game: {reason}")
        return seats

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
