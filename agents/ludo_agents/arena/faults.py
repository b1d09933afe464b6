"""What can go wrong with a user's agent, and the asking that notices it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np

from ludo_env.agent import Agent, answers_many, ask, ask_all, name_of
from ludo_env.core.state import NO_PIECE
from ludo_env.errors import AgentError, LudoError, brief
from ludo_env.files.validation import choose_name
from ludo_env.position import from_element
from ludo_env.rules import Rules

FaultKind = Literal["exception", "illegal_move", "dead_process", "time_out"]
FAULT_KINDS: tuple[FaultKind, ...] = get_args(FaultKind)

MOST_FAULTS = 20

_FEWEST_SLOW_FAULTS = 5
_LONGEST_MOVE_TIME = 86_400


@dataclass(frozen=True)
class Limits:
    on_fault: str = "stop"
    move_time: float | None = None  # Seconds.

    def __post_init__(self) -> None:
        policy, seconds = (
            choose_name("on_fault", self.on_fault, ("stop", "forfeit")),
            self.move_time,
        )
        object.__setattr__(self, "on_fault", policy)
        is_number = isinstance(seconds, int | float) and not isinstance(seconds, bool)
        if seconds is not None and not (is_number and 0 < seconds <= _LONGEST_MOVE_TIME):
            raise LudoError(
                f"the move time is above 0 and at most {_LONGEST_MOVE_TIME:,} seconds, "
                f"not {brief(seconds)}"
            )

    @property
    def forfeits(self) -> bool:
        return self.on_fault == "forfeit"


@dataclass(frozen=True)
class Fault:
    kind: FaultKind
    message: str
    position: str  # With the die, what `ludo analyse --position` takes to reproduce it.
    die: int


@dataclass
class Conduct:
    """An entrant's faults, the first of each kind, and the time that it took."""

    counts: dict[FaultKind, int] = field(default_factory=dict)
    first: dict[FaultKind, Fault] = field(default_factory=dict)
    moves: int = 0
    seconds: float = 0.0

    def note(self, fault: Fault) -> None:
        self.counts[fault.kind] = self.counts.get(fault.kind, 0) + 1
        self.first.setdefault(fault.kind, fault)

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
        return self.slow_faults >= (
            _FEWEST_SLOW_FAULTS if 2 * self.slow_faults >= self.moves else MOST_FAULTS
        )

    @property
    def seconds_per_move(self) -> float | None:
        return self.seconds / self.moves if self.moves else None


def fault_at(kind: FaultKind, what: str, rules: Rules, state: Any, die: int) -> Fault:
    position = str(from_element(rules, state))
    return Fault(kind, f"{what}, with die {die} in position '{position}'", position, int(die))


def answer_until_fault(
    agent: Agent,
    rules: Rules,
    states: np.ndarray,
    dice: np.ndarray,
    pieces: np.ndarray,
    move_time: float | None,
    together: bool,
    starting: Callable[[int], None] = lambda row: None,
) -> tuple[int, Fault | None]:
    """Fill in `pieces`, and return how many rows are done, and the fault that the next one met.

    A batch that fails is asked again a row at a time, to find the game that is to blame.
    """
    if together and answers_many(agent):
        starting(NO_PIECE)
        try:
            pieces[: len(states)] = ask_all(agent, rules, states, dice)
            return len(states), None
        except AgentError as error:
            done, fault = answer_until_fault(
                agent, rules, states, dice, pieces, None, False, starting
            )
            return (done, fault) if fault else (0, _fault_of(error, rules, states[0], dice[0]))
    for row, (state, die) in enumerate(zip(states, dice.tolist(), strict=True)):
        starting(row)
        started = time.monotonic()
        try:
            pieces[row] = ask(agent, from_element(rules, state), die)
        except AgentError as error:
            return row, _fault_of(error, rules, state, die)
        if move_time and time.monotonic() - started > move_time:
            what = f"agent {name_of(agent)} took more than {move_time:g} seconds"
            return row, fault_at("time_out", what, rules, state, die)
    return len(states), None


def _fault_of(error: AgentError, rules: Rules, state: Any, die: int) -> Fault:
    kind: FaultKind = error.fault.kind  # type: ignore[attr-defined]
    return Fault(kind, str(error), str(from_element(rules, state)), int(die))
