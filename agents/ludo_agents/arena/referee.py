"""Asks a match's agents, and counts their faults. Under `forfeit`, a fault loses only its game."""

import numbers
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np

from ludo_agents.hosting.hosted import HostedAgent
from ludo_agents.parallel.jobs import check_stop
from ludo_env.agent import BatchAgent, Fault, FaultError, FaultKind
from ludo_env.batch import from_states
from ludo_env.errors import AgentError, LudoError, brief
from ludo_env.files.validation import choose_name
from ludo_env.position import from_element
from ludo_env.rules import Rules, teams_of

FAULT_KINDS: tuple[FaultKind, ...] = get_args(FaultKind)
MOST_FAULTS = 20
PATIENCE_SECONDS = 60

_FEWEST_SLOW_FAULTS = 5
_LONGEST_MOVE_TIME = 86_400


@dataclass(frozen=True)
class Limits:
    on_fault: str = "stop"
    move_time: float | None = None  # Seconds.

    def __post_init__(self) -> None:
        on_fault = choose_name("on_fault", self.on_fault, ("stop", "forfeit"))
        object.__setattr__(self, "on_fault", on_fault)
        if (seconds := self.move_time) is not None:
            is_number = isinstance(seconds, numbers.Real) and not isinstance(seconds, bool)
            if not (is_number and 0 < seconds <= _LONGEST_MOVE_TIME):
                raise LudoError(
                    f"the move time is above 0 and at most {_LONGEST_MOVE_TIME:,} seconds, "
                    f"not {brief(seconds)}"
                )
            object.__setattr__(self, "move_time", float(seconds))

    @property
    def forfeits(self) -> bool:
        return self.on_fault == "forfeit"

    @property
    def patience(self) -> float | None:
        """How long a hosted agent may take over whatever `move_time` does not limit."""
        return PATIENCE_SECONDS if self.forfeits or self.move_time else None


@dataclass
class Conduct:
    """A user's agent's faults, the first of each kind, and the time that it took."""

    counts: dict[FaultKind, int] = field(default_factory=dict)
    first: dict[FaultKind, Fault] = field(default_factory=dict)
    moves: int = 0
    seconds: float = 0.0

    def __add__(self, later: "Conduct") -> "Conduct":
        kinds = [kind for kind in FAULT_KINDS if kind in self.counts or kind in later.counts]
        counts = {kind: self.counts.get(kind, 0) + later.counts.get(kind, 0) for kind in kinds}
        totals = self.moves + later.moves, self.seconds + later.seconds
        return Conduct(counts, later.first | self.first, *totals)

    @property
    def faults(self) -> int:
        return sum(self.counts.values())

    @property
    def slow_faults(self) -> int:
        """Those that everyone else has to wait for."""
        return self.counts.get("time_out", 0) + self.counts.get("dead_process", 0)

    @property
    def is_hopeless(self) -> bool:
        """Whether one batch of games has waited long enough for it."""
        mostly_slow = 2 * self.slow_faults >= self.moves
        return self.slow_faults >= (_FEWEST_SLOW_FAULTS if mostly_slow else MOST_FAULTS)

    def to_dict(self) -> dict[str, Any]:
        counts = {str(kind): self.counts.get(kind, 0) for kind in FAULT_KINDS}
        first = {kind: vars(fault).copy() for kind, fault in self.first.items()}
        return {"total": self.faults, **counts, "first": first}


class GaveUpError(AgentError):
    """An agent has held up one batch of games too often for it to be worth finishing."""


class Referee:
    """An asker for `play_on`. Once an agent has forfeited, its lowest legal piece is moved."""

    def __init__(
        self,
        rules: Rules,
        agents: Sequence[BatchAgent],
        games: np.ndarray,
        limits: Limits,
        conduct: list[Conduct],
    ) -> None:
        self._rules, self._agents, self._games = rules, agents, games
        self._forfeits, self._conduct = limits.forfeits, conduct
        self._is_out = np.zeros((len(games), len(agents)), dtype=bool)
        # With this many agents out, a game is decided. A team is out with either partner.
        self._deciding = 1 if rules.teams else len(agents) - 1

    def __call__(
        self, index: int, rows: np.ndarray, states: np.ndarray, dice: np.ndarray
    ) -> np.ndarray:
        check_stop()
        if self._agents[index].is_thread_safe:
            return self._agents[index].choose_batch(self._rules, states, dice)
        if not self._forfeits:
            return self._timed(index, states, dice)
        pieces = from_states(self._rules, states).legal_mask(dice).argmax(axis=1)

        def ask(left: np.ndarray) -> None:
            conduct = self._conduct[index]
            while len(left):
                try:
                    pieces[left] = self._timed(index, states[left], dice[left])
                    return
                except FaultError as error:
                    answered, fault, known = error.answered, error.fault, conduct.faults
                if answered is None:  # Halve the batch to find the games that are to blame.
                    for half in np.array_split(left, 2) if len(left) > 1 else ():
                        ask(half)
                    if conduct.faults == known:  # It fails on a whole batch alone.
                        self._forfeit(index, rows[left[0]], fault)
                    return
                pieces[left[: len(answered)]] = answered
                conduct.moves += len(answered)
                self._forfeit(index, rows[left[len(answered)]], fault)
                left = left[len(answered) + 1 :]

        is_out = self._is_out[rows]
        ask(np.flatnonzero(~is_out[:, index] & (is_out.sum(axis=1) < self._deciding)))
        return pieces

    def _timed(self, index: int, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        agent, conduct, started = self._agents[index], self._conduct[index], self._clock(index)
        try:
            pieces = agent.choose_batch(self._rules, states, dice)
        finally:
            conduct.seconds += self._clock(index) - started
        conduct.moves += len(pieces)
        return pieces

    def _clock(self, index: int) -> float:
        """A hosted agent has a clock of its own, which stands while it starts."""
        agent = self._agents[index]
        return agent.seconds if isinstance(agent, HostedAgent) else time.perf_counter()

    def _forfeit(self, index: int, row: int, fault: Fault) -> None:
        self._is_out[row, index], conduct = True, self._conduct[index]
        conduct.moves += 1
        conduct.counts[fault.kind] = conduct.counts.get(fault.kind, 0) + 1
        conduct.first.setdefault(fault.kind, fault)
        if conduct.is_hopeless:
            raise GaveUpError(
                f"after {conduct.slow_faults} time-outs and dead processes in one batch of games, "
                f"the match is given up: {fault.message}"
            )

    def settled(self, outcomes: np.ndarray) -> np.ndarray:
        """Place the offenders' sides last. The best placed of the rest has won."""
        teams = teams_of(self._rules)
        for row in np.flatnonzero(self._is_out.any(axis=1)):
            lineup, seat = self._games["lineup"][row], outcomes["seat"][row]
            places = from_element(self._rules, self._games["state"][row]).places
            out = {team for n, team in enumerate(teams) if self._is_out[row, lineup[n]]}
            order = sorted(set(teams), key=lambda n: (n in out, places[n], (seat - n - 1) % 4))
            place = 1 + order.index(teams[seat])
            outcomes["winner"][row], outcomes["place"][row] = lineup[order[0]], place
            outcomes["won"][row] = place == 1
        return outcomes
