"""Plays games to their end, asks the agents, and counts their faults.

Under `forfeit`, a fault loses only its own game.
"""

import functools
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np

from ludo_agents.arena.entrants import MatchOptions, plays_one_game_at_a_time
from ludo_agents.workers.hosted import HostedAgent, thinking_clock, too_slow
from ludo_agents.workers.jobs import check_stop
from ludo_env.agent import BatchAgent, CheckedAgent, Fault, FaultError, FaultKind, fault_at
from ludo_env.envs.driver import Driver, Observer
from ludo_env.errors import AgentError
from ludo_env.position import from_element
from ludo_env.rules import Rules, teams_of

FAULT_KINDS: tuple[FaultKind, ...] = get_args(FaultKind)
MOST_FAULTS = 20

_SLOW_KINDS: tuple[FaultKind, ...] = ("time_out", "dead_process")  # Everyone waits for these.
_FEWEST_SLOW_FAULTS = 5
_STILL_IN = -1


@dataclass
class Conduct:
    """A user's agent's faults, the first of each kind, and the time that it took."""

    counts: dict[FaultKind, int] = field(default_factory=dict)
    first: dict[FaultKind, Fault] = field(default_factory=dict)
    moves: int = 0
    seconds: float = 0.0

    def __add__(self, later: "Conduct") -> "Conduct":
        kinds = [kind for kind in FAULT_KINDS if kind in self.counts or kind in later.counts]
        return Conduct(
            counts={kind: self.counts.get(kind, 0) + later.counts.get(kind, 0) for kind in kinds},
            first=later.first | self.first,
            moves=self.moves + later.moves,
            seconds=self.seconds + later.seconds,
        )

    @property
    def faults(self) -> int:
        return sum(self.counts.values())

    @property
    def slow_faults(self) -> int:
        return sum(self.counts.get(kind, 0) for kind in _SLOW_KINDS)

    @property
    def is_hopeless(self) -> bool:
        """Whether one batch of games has waited long enough for it."""
        is_mostly_slow = 2 * self.slow_faults >= self.moves
        return self.slow_faults >= (_FEWEST_SLOW_FAULTS if is_mostly_slow else MOST_FAULTS)

    def to_dict(self) -> dict[str, Any]:
        counts = {str(kind): self.counts.get(kind, 0) for kind in FAULT_KINDS}
        first = {kind: vars(fault).copy() for kind, fault in self.first.items()}
        return {"total": self.faults, **counts, "first": first}


class GaveUpError(AgentError):
    """An agent has held up one batch of games too often for it to be worth finishing."""


def play_out(
    rules: Rules,
    games: np.ndarray,
    agents: Sequence[BatchAgent],
    options: MatchOptions,
    observer: Observer | None = None,
) -> None:
    """Play each game of a LIVE_GAME array to its end, when no one needs to know of forfeits."""
    Referee(rules, agents, games, options, [Conduct() for _ in agents]).play(observer)


class Referee:
    """For one batch of games. Once an agent has forfeited, its lowest legal piece is moved.

    An agent is known by its index in `agents`, and a game by its row in `games`. What each agent
    does is added to its `conduct`.
    """

    def __init__(
        self,
        rules: Rules,
        agents: Sequence[BatchAgent],
        games: np.ndarray,
        options: MatchOptions,
        conduct: list[Conduct],
    ) -> None:
        self._rules = rules
        self._agents = agents
        self._games = games
        self._options = options
        self._conduct = conduct
        self._driver = Driver(rules, agents)
        self._forfeit_rolls = np.full((len(games), len(agents)), _STILL_IN)
        self._has_forfeits = False
        # A time limit is for one move. A crash, too, names its game only if it is asked alone.
        self._is_asked_singly = [options.move_time is not None] * len(agents)

    def play(self, observer: Observer | None = None) -> None:
        """The observer is shown each roll of the whole batch, however the games are played."""
        if not any(map(plays_one_game_at_a_time, self._agents)):
            self._driver.play_on(self._games, observer, self._pieces)
            return
        starts = self._games.copy()
        pieces = [self._play_alone(row) for row in range(len(self._games))]

        def repeat(agent: int, rows: np.ndarray, *question: np.ndarray) -> np.ndarray:
            return np.array([pieces[row].popleft() for row in rows])

        if observer:  # The dice and the bots are seeded, so the same answers give the same games.
            self._driver.play_on(starts, observer, repeat)

    def _play_alone(self, row: int) -> deque[int]:
        """Play one game, and return the pieces that were asked for in it."""
        self._start_game(row)
        chosen: deque[int] = deque()
        rows = np.array([row])

        def ask(agent: int, _: np.ndarray, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
            pieces = self._pieces(agent, rows, states, dice)
            chosen.append(pieces[0])
            return pieces

        self._driver.play_on(self._games[row : row + 1], None, ask)
        return chosen

    def _start_game(self, row: int) -> None:
        position = from_element(self._rules, self._games["state"][row])
        for player in range(self._rules.players):
            agent = self._games["lineup"][row, player]
            if self._forfeit_rolls[row, agent] == _STILL_IN:
                try:
                    self._agents[agent].new_game(position, player)
                except FaultError as error:
                    self._conduct[agent].moves += 1
                    self._forfeit(agent, row, error.fault, error)

    def _pieces(
        self, agent: int, rows: np.ndarray, states: np.ndarray, dice: np.ndarray
    ) -> np.ndarray:
        """A legal piece for each of the games that wait for this agent."""
        check_stop()
        if not self._agents[agent].runs_user_code:
            return self._agents[agent].choose_batch(self._rules, states, dice)
        if not self._has_forfeits:
            return np.array(self._ask(agent, rows, states, dice))
        is_out = self._forfeit_rolls[rows] != _STILL_IN
        # With this many agents out, a game is decided. A team is out with either partner.
        deciding = 1 if self._rules.teams else len(self._agents) - 1
        is_asked = ~is_out[:, agent] & (is_out.sum(axis=1) < deciding)
        pieces = np.array([self._lowest_legal(row) for row in rows])
        if is_asked.any():
            pieces[is_asked] = self._ask(agent, rows[is_asked], states[is_asked], dice[is_asked])
        return pieces

    def _ask(self, agent: int, rows: np.ndarray, states: np.ndarray, dice: np.ndarray) -> list[int]:
        ask_in_parts = functools.partial(self._ask_in_parts, agent, rows, states, dice)
        if len(rows) > 1 and self._is_asked_singly[agent]:
            return ask_in_parts(1)
        conduct = self._conduct[agent]
        try:
            answers = self._timed_answers(agent, states, dice)
        except FaultError as error:
            if len(rows) > 1 and error.fault.kind in _SLOW_KINDS:
                self._is_asked_singly[agent] = True
                return ask_in_parts(1)
            if len(rows) == 1 or not self._options.forfeits:
                conduct.moves += 1
                return [self._forfeit(agent, rows[0], error.fault, error)]
            # Halve the batch to find the games that are to blame.
            known_faults = conduct.faults
            pieces = ask_in_parts((len(rows) + 1) // 2)
            if conduct.faults == known_faults:  # Only the whole batch fails.
                self._forfeit(agent, rows[0], error.fault)
            return pieces
        conduct.moves += len(rows)
        return [
            self._forfeit(agent, rows[index], answer) if isinstance(answer, Fault) else answer
            for index, answer in enumerate(answers)
        ]

    def _ask_in_parts(
        self, agent: int, rows: np.ndarray, states: np.ndarray, dice: np.ndarray, size: int
    ) -> list[int]:
        pieces = []
        for first in range(0, len(rows), size):
            check_stop()
            part = slice(first, first + size)
            pieces += self._ask(agent, rows[part], states[part], dice[part])
        return pieces

    def _timed_answers(self, index: int, states: np.ndarray, dice: np.ndarray) -> list[int | Fault]:
        agent = self._agents[index]
        assert isinstance(agent, CheckedAgent)
        limit = self._options.move_time
        started = _clock_of(agent)
        try:
            if isinstance(agent, HostedAgent):
                return agent.answers(self._rules, states, dice, limit)
            answers = agent.answers(self._rules, states, dice)
        finally:
            seconds = _clock_of(agent) - started
            self._conduct[index].seconds += seconds
        # Nothing can stop an object in this process, so its answer is judged when it comes.
        if limit and seconds > limit:
            what = f"agent {agent.name} failed: {too_slow(limit)},"
            return [fault_at("time_out", what, from_element(self._rules, states[0]), dice[0])]
        return answers

    def _forfeit(self, agent: int, row: int, fault: Fault, error: FaultError | None = None) -> int:
        """Count a fault or raise it, as the options say. Return the piece to move instead."""
        if not self._options.forfeits:
            raise error or fault.as_error()
        self._forfeit_rolls[row, agent] = self._games["rolls"][row]
        self._has_forfeits = True
        conduct = self._conduct[agent]
        conduct.counts[fault.kind] = conduct.counts.get(fault.kind, 0) + 1
        conduct.first.setdefault(fault.kind, fault)
        if conduct.is_hopeless:
            raise GaveUpError(
                f"after {conduct.slow_faults} time-outs and dead processes in one batch of games, "
                f"the match is given up: {fault.message}"
            )
        return self._lowest_legal(row)

    def _lowest_legal(self, row: int) -> int:
        legal_bits = int(self._games["legal"][row])
        return (legal_bits & -legal_bits).bit_length() - 1

    def settled(self, outcomes: np.ndarray) -> np.ndarray:
        """Place the offenders' sides last. The best placed of the rest has won."""
        outcomes["forfeit_roll"] = self._forfeit_rolls[:, 0]
        is_out = self._forfeit_rolls != _STILL_IN
        teams = teams_of(self._rules)
        for row in np.flatnonzero(is_out.any(axis=1)):
            lineup = self._games["lineup"][row]
            seat = outcomes["seat"][row]
            places = from_element(self._rules, self._games["state"][row]).places
            teams_out = {team for player, team in enumerate(teams) if is_out[row, lineup[player]]}
            # A tie goes to the side that plays last before the first agent.
            order = sorted(
                set(teams),
                key=lambda team: (team in teams_out, places[team], (seat - team - 1) % 4),
            )
            place = 1 + order.index(teams[seat])
            outcomes["winner"][row] = lineup[order[0]]
            outcomes["place"][row] = place
            outcomes["won"][row] = place == 1
        return outcomes


def _clock_of(agent: BatchAgent) -> float:
    """A hosted agent has a clock of its own, which stands while its process starts."""
    return agent.seconds if isinstance(agent, HostedAgent) else thinking_clock()
