"""What users' agents look like, and the one way in which every agent is asked.

`adapt` turns any agent into a `BatchAgent`, once. Its `choose_batch` takes states and dice, and
either gives a legal piece for each or raises a `FaultError`.
"""

import abc
import copy
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, cast, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from ludo_env.batch import PositionBatch, checked_dice, from_states, states_of
from ludo_env.compiled.batch_kernels import find_legal
from ludo_env.compiled.deciders import Bot
from ludo_env.core.board import PIECES
from ludo_env.errors import AgentError, IllegalMoveError, LudoError, brief, described
from ludo_env.files.validation import as_array, whole_number
from ludo_env.position import Position, from_element, to_states
from ludo_env.rules import Rules, pack


@runtime_checkable
class Agent(Protocol):
    """Anything that picks a move.

    In place of `choose`, or beside it, it may have `choose_many(positions, dice)`, which takes a
    `PositionBatch` with a legal move in every row and returns a piece for each. That is then
    always the one that is asked.

    Example:
        >>> class Lowest:
        ...     def choose(self, position, die):
        ...         return position.legal_moves(die)[0]
        >>> class LowestOfMany:
        ...     def choose_many(self, positions, dice):
        ...         return positions.legal_mask(dice).argmax(axis=1)
    """

    def choose(self, position: Position, die: int) -> int:
        """One of `position.legal_moves(die)`. It is asked only when there is one."""
        ...


class ChoosesMany(Protocol):
    """An agent that needs no `choose`."""

    def choose_many(self, positions: PositionBatch, dice: np.ndarray) -> ArrayLike: ...


AnyAgent = Agent | ChoosesMany
FaultKind = Literal["exception", "illegal_move", "dead_process", "time_out"]


@dataclass(frozen=True)
class Fault:
    """Why an agent gave no legal piece. The position and the die reproduce it."""

    kind: FaultKind
    message: str
    position: str
    die: int


class FaultError(AgentError):
    """A fault in one row of a batch."""

    fault: Fault
    answered: Sequence[int] | None  # The pieces for the rows before it. None if any row may be it.


def fault_error(
    kind: FaultKind, what: str, position: Position, die: int, answered: Sequence[int] | None
) -> FaultError:
    """`what` says who did what, and the rest of the message says where."""
    message = encodable(what)
    message += f" with die {die} in position '{position}', playing {position.to_move}"
    if kind == "illegal_move":
        message += f"; the legal pieces are {list(position.legal_moves(die))}"
    error = FaultError(message)
    error.fault, error.answered = Fault(kind, message, str(position), int(die)), answered
    return error


class BatchAgent(abc.ABC):
    """An agent as environments, matches and the browser ask it."""

    name: str
    rules: Rules | None = None  # What it was trained for, if that is one game only.
    is_thread_safe = True  # False if it runs a user's code, of which nothing is known.
    raises_faults = False  # True if it checks a user's code, and needs no adapter itself.
    answers_many = True  # False if a batch costs as much as its rows do one by one.

    @abc.abstractmethod
    def choose_batch(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        """A legal piece for each element of a STATE array, each of which has a legal move."""

    def choose(self, position: Position, die: int) -> int:
        """One of `position.legal_moves(die)`."""
        require_move(position, die)
        dice = np.array([die], dtype=np.int8)
        return int(self.choose_batch(position.rules, to_states([position]), dice)[0])

    def choose_many(self, positions: PositionBatch, dice: ArrayLike) -> np.ndarray:
        """A piece for each row, each of which must have a legal move."""
        rules, states, dice = require_moves(positions, dice)
        pieces = self.choose_batch(rules, states, dice) if len(states) else np.empty(0)
        return np.asarray(pieces, np.int64)

    def check_rules(self, rules: Rules) -> None:
        """Raise a `LudoError` if it is known that it cannot play these. No user's code runs."""
        if self.is_thread_safe:
            copy.copy(self).choose(Position.start(rules), 6)


class CompiledAgent(BatchAgent):
    """An agent of ours that the compiled loop asks directly."""

    is_scripted = False  # True if it answers far sooner than a network does.

    @abc.abstractmethod
    def bot_for(self, rules: Rules) -> Bot | None:
        """How the loop calls it under these rules, or None if it must be asked from Python."""


class AdaptedAgent(BatchAgent):
    """A user's agent, asked by one thread at a time and with every answer checked.

    Attributes that it lacks are those of `agent`, the user's own object.
    """

    agent: Any
    surroundings: Callable[[], AbstractContextManager[object]]  # Entered for each question.
    is_thread_safe, raises_faults = False, True

    def __init__(
        self,
        agent: Any,
        name: str,
        surroundings: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        if isinstance(agent, AdaptedAgent):
            agent, surroundings = agent.agent, agent.surroundings
        rules = getattr(agent, "rules", None)
        vars(self).update(
            agent=agent,
            name=name,
            rules=rules if isinstance(rules, Rules) else None,
            answers_many=_has_choose_many(agent),
            surroundings=surroundings,
            _lock=threading.RLock(),
        )

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # Copying and pickling must see the adapter itself.
            raise AttributeError(attribute)
        return getattr(self.agent, attribute)

    def __setattr__(self, attribute: str, value: object) -> None:
        if attribute in ("name", "rules"):
            vars(self)[attribute] = value
        setattr(self.agent, attribute, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return AdaptedAgent, (self.agent, self.name, self.surroundings)

    def check_rules(self, rules: Rules) -> None:
        if isinstance(self.agent, BatchAgent):  # It checks the rules before it looks at any row.
            self.agent.choose_batch(rules, to_states([]), np.empty(0, np.int8))

    def choose_batch(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        with self._lock, self.surroundings():
            if self.answers_many and len(states):
                return self._ask_together(rules, states, dice)
            pieces: list[int] = []
            for state, die in zip(states, dice.tolist(), strict=True):
                pieces.append(self._ask(from_element(rules, state), die, pieces))
            return np.array(pieces, np.int64)

    def _ask(self, position: Position, die: int, answered: list[int]) -> int:
        try:
            choice = self.agent.choose(position, die)
        except (Exception, SystemExit) as error:
            raise self._raised(error, "", position, die, answered) from error
        try:
            if (piece := whole_number("a piece", choice, 0, PIECES)) in position.legal_moves(die):
                return piece
        except LudoError:
            pass
        what = f"agent {self.name} chose piece {brief(choice)}"
        raise fault_error("illegal_move", what, position, die, answered)

    def _ask_together(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        agent, count, positions = self.agent, len(states), from_states(rules, states)
        try:
            if isinstance(agent, BatchAgent) and "choose_many" not in vars(agent):
                return agent.choose_batch(rules, states, dice)  # Ours, round a user's network.
            answer = agent.choose_many(from_states(rules, states.copy()), dice.astype(np.int64))
            pieces = as_array("its answer", answer)
        except (Exception, SystemExit) as error:
            where = f" in choose_many for {count} rows, the first" * (count > 1)
            raise self._raised(error, where, positions[0], dice[0], None) from error
        if pieces.shape != (count,) or pieces.dtype.kind not in "iu":
            what = (
                f"agent {self.name} must return whole numbers in the shape ({count},) from "
                f"choose_many, not {pieces.dtype} in the shape {pieces.shape}, starting"
            )
            raise fault_error("illegal_move", what, positions[0], dice[0], None)
        chosen, legal = pieces.astype(np.int64), np.empty(count, np.int8)
        find_legal(pack(rules), states_of(positions), dice.astype(np.int64), legal)
        is_legal = legal >> chosen & 1  # A shift by what is no piece's number gives 0.
        if not is_legal[row := is_legal.argmin()]:
            what = f"row {row}: " * (count > 1) + f"agent {self.name} chose piece {pieces[row]}"
            answered = chosen[:row].tolist()
            raise fault_error("illegal_move", what, positions[row], dice[row], answered)
        return chosen

    def _raised(
        self,
        error: BaseException,
        where: str,
        position: Position,
        die: int,
        answered: list[int] | None,
    ) -> FaultError:
        kind: FaultKind = "illegal_move" if isinstance(error, IllegalMoveError) else "exception"
        what = f"agent {self.name} raised {described(error)},{where}"
        return fault_error(kind, what, position, die, answered)


def adapt(agent: object, name: str | None = None) -> BatchAgent:
    """Any agent as a `BatchAgent`. Ours come back as they are, as do those adapted already.

    `name` is what the faults of a user's agent call it.
    """
    if not is_agent(agent):
        raise AgentError(
            f"{brief(agent)} is no agent: it has neither choose(position, die) "
            "nor choose_many(positions, dice)"
        )
    is_patched = {"choose", "choose_many"} & getattr(agent, "__dict__", {}).keys()
    is_ready = isinstance(agent, BatchAgent) and (agent.is_thread_safe or agent.raises_faults)
    if is_ready and not is_patched and not (name and isinstance(agent, AdaptedAgent)):
        return cast(BatchAgent, agent)
    return AdaptedAgent(agent, name or name_of(agent))


def is_agent(thing: object) -> bool:
    """Whether it is an object with `choose` or `choose_many`, and not the class of one."""
    has_choose = callable(getattr(thing, "choose", None))
    return not isinstance(thing, type | np.ndarray) and (has_choose or _has_choose_many(thing))


def _has_choose_many(agent: object) -> bool:
    """One that `__getattr__` borrows from another agent would bypass this one's `choose`."""
    own = getattr(agent, "__dict__", ())
    holder = agent if "choose_many" in own else type(agent)
    return callable(getattr(holder, "choose_many", None))


def name_of(agent: object) -> str:
    """Its `name`, or else its class's. A class that is just called `Agent` goes by its file."""
    name, kind = getattr(agent, "name", None), type(agent)
    if isinstance(name, str):
        return name
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return Path(file).name if file and kind.__name__ == "Agent" else kind.__name__


def encodable(text: str) -> str:
    """With escapes for what UTF-8 cannot hold, such as the bytes of a Latin-1 file name."""
    return text.encode(errors="backslashreplace").decode()


def require_move(position: Position, die: int) -> None:
    if not position.legal_moves(die):
        raise LudoError(f"there is no legal move with a {die} in '{position}'")


def require_moves(
    positions: PositionBatch, dice: ArrayLike
) -> tuple[Rules, np.ndarray, np.ndarray]:
    """The arguments of `choose_many`, checked, as `choose_batch` takes them."""
    positions = PositionBatch.of(positions)
    dice = checked_dice(positions, dice)
    for row in np.flatnonzero(~positions.legal_mask(dice).any(axis=1)):
        raise LudoError(
            f"row {row}: there is no legal move with a {dice[row]} in '{positions[row]}'"
        )
    return positions.rules, states_of(positions), dice.astype(np.int8)
