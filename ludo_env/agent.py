"""What a user's agent looks like, and the one way in which every agent is asked.

`adapt` turns any agent into a `BatchAgent`. Its `choose_batch` takes states and dice, and either
gives a legal piece for each or raises a `FaultError`.
"""

import abc
import copy
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, cast, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from ludo_env.batch import PositionBatch, checked_dice, from_states, states_of
from ludo_env.compiled.loop import Bot
from ludo_env.compiled.positions import find_legal
from ludo_env.core.board import PIECES
from ludo_env.errors import AgentError, IllegalMoveError, LudoError, brief, described
from ludo_env.files.validation import as_array, whole_number
from ludo_env.position import Position, from_element, to_states
from ludo_env.rules import Rules, pack


@runtime_checkable
class Agent(Protocol):
    """Anything that picks a move.

    An agent that has only `choose` plays the games of a match one at a time, in order. It may have
    two more methods:

    - `new_game(position, player)` is called before each game, once for each seat that the agent
      plays. An agent with memory resets it there. Such an agent is refused where games have to
      interleave, as in a vector environment.
    - `choose_many(positions, dice)` takes a `PositionBatch` from many games, with a legal move in
      every row, and returns a piece for each. It is asked in place of `choose`, and is faster.

    Examples:
        >>> class Lowest:
        ...     def choose(self, position, die):
        ...         return position.legal_moves(die)[0]
        >>> class LowestOfMany:
        ...     def choose_many(self, positions, dice):
        ...         return positions.legal_mask(dice).argmax(axis=1)
    """

    def choose(self, position: Position, die: int) -> int:
        """Return one of `position.legal_moves(die)`. There is always at least one."""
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
    die: int  # 0 if the fault was in `new_game`.

    def as_error(self) -> "FaultError":
        error = FaultError(self.message)
        error.fault = self
        return error


class FaultError(AgentError):
    """A fault, raised. It stops a match unless the match lets agents forfeit games."""

    fault: Fault


def fault_at(kind: FaultKind, what: str, position: Position, die: int) -> Fault:
    """`what` says who did what, and the rest of the message says where."""
    if die:
        where = f"with die {die} in position '{position}', playing {position.to_move}"
    else:
        where = f"in new_game, at position '{position}'"
    if die and kind == "illegal_move":
        where += f"; the legal pieces are {list(position.legal_moves(die))}"
    return Fault(kind, f"{encodable(what)} {where}", str(position), int(die))


class BatchAgent(abc.ABC):
    """An agent as environments, matches and the browser ask it."""

    name: str
    rules: Rules | None = None  # What it was trained for, if that is one game only.
    runs_user_code = False  # If not, its answers need no check, and threads may share it.
    answers_many = True  # False if a batch costs as much as its rows do one by one.
    has_new_game = False  # If so, it has memory, and must play one game at a time.

    @abc.abstractmethod
    def choose_batch(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        """Return a legal piece for each element of a STATE array. Each has a legal move."""

    def choose(self, position: Position, die: int) -> int:
        """Return one of `position.legal_moves(die)`."""
        require_move(position, die)
        dice = np.array([die], dtype=np.int8)
        return int(self.choose_batch(position.rules, to_states([position]), dice)[0])

    def choose_many(self, positions: PositionBatch, dice: ArrayLike) -> np.ndarray:
        """Return a piece for each row. Each row must have a legal move."""
        rules, states, dice = require_moves(positions, dice)
        pieces = self.choose_batch(rules, states, dice) if len(states) else np.empty(0)
        return np.asarray(pieces, np.int64)

    def new_game(self, position: Position, player: int) -> None:  # noqa: B027 - it is optional.
        """Tell the agent that it is about to play this seat, from this position."""

    def check_rules(self, rules: Rules) -> None:
        """Raise a `LudoError` if it is known that it cannot play these. No user's code runs."""
        if not self.runs_user_code:
            copy.copy(self).choose(Position.start(rules), 6)


class CompiledAgent(BatchAgent):
    """A built-in agent that the compiled loop asks directly."""

    is_scripted = False  # True if it answers far sooner than a network does.

    @abc.abstractmethod
    def bot_for(self, rules: Rules) -> Bot | None:
        """How the loop calls it under these rules, or None if it must be asked from Python."""


class CheckedAgent(BatchAgent):
    """An agent that runs a user's code, and checks what that code answers."""

    runs_user_code = True

    @abc.abstractmethod
    def answers(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> list[int | Fault]:
        """Return a legal piece or a fault for each row.

        Raise a `FaultError` if the call fails as a whole, and so answers no row.
        """

    def choose_batch(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        answers = self.answers(rules, states, dice)
        for answer in answers:
            if isinstance(answer, Fault):
                raise answer.as_error()
        return np.array(answers, np.int64)


class AdaptedAgent(CheckedAgent):
    """A user's object, asked by one thread at a time.

    Attributes that it lacks are those of `agent`, the object itself.
    """

    agent: Any

    def __init__(self, agent: Any, name: str) -> None:
        if isinstance(agent, AdaptedAgent):
            agent = agent.agent
        rules = getattr(agent, "rules", None)
        vars(self).update(
            agent=agent,
            name=name,
            rules=rules if isinstance(rules, Rules) else None,
            answers_many=_has_choose_many(agent),
            has_new_game=_has_new_game(agent),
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
        return AdaptedAgent, (self.agent, self.name)

    def check_rules(self, rules: Rules) -> None:
        if isinstance(self.agent, BatchAgent):  # It checks the rules before it looks at any row.
            self.agent.choose_batch(rules, to_states([]), np.empty(0, np.int8))

    def new_game(self, position: Position, player: int) -> None:
        if self.has_new_game:
            with self._lock:
                try:
                    self.agent.new_game(position, player)
                except (Exception, SystemExit) as error:
                    raise self._raised(error, position, 0) from error

    def answers(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> list[int | Fault]:
        with self._lock:
            if self.answers_many and len(states):
                return self._ask_many(rules, states, dice)
            rolls = enumerate(dice.tolist())
            return [self._ask(from_element(rules, states[row]), die) for row, die in rolls]

    def _ask(self, position: Position, die: int) -> int | Fault:
        try:
            choice = self.agent.choose(position, die)
        except (Exception, SystemExit) as error:
            raise self._raised(error, position, die) from error
        try:
            piece = whole_number("a piece", choice, 0, PIECES)
        except LudoError:
            return self._illegal(choice, position, die)
        return piece if piece in position.legal_moves(die) else self._illegal(choice, position, die)

    def _ask_many(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> list[int | Fault]:
        agent = self.agent
        count = len(states)
        positions = from_states(rules, states)
        try:
            if isinstance(agent, BatchAgent) and not _is_patched(agent):
                # A built-in agent that asks a user's network picks only legal pieces.
                return agent.choose_batch(rules, states, dice).tolist()
            answer = agent.choose_many(from_states(rules, states.copy()), dice.astype(np.int64))
            pieces = as_array("its answer", answer)
        except (Exception, SystemExit) as error:
            where = f" in choose_many for {count} rows, the first" if count > 1 else ""
            raise self._raised(error, positions[0], dice[0], where) from error
        if pieces.shape != (count,) or pieces.dtype.kind not in "iu":
            what = (
                f"agent {self.name} must return whole numbers in the shape ({count},) from "
                f"choose_many, not {pieces.dtype} in the shape {pieces.shape}, starting"
            )
            raise fault_at("illegal_move", what, positions[0], dice[0]).as_error()
        legal_bits = np.empty(count, np.int8)
        find_legal(pack(rules), states_of(positions), dice.astype(np.int64), legal_bits)
        # A shift by what is no piece's number gives 0.
        is_legal = legal_bits >> pieces.astype(np.int64) & 1
        answers = pieces.tolist()
        for row in np.flatnonzero(is_legal == 0):
            which = f"row {row}: " if count > 1 else ""
            answers[row] = self._illegal(answers[row], positions[row], dice[row], which)
        return answers

    def _illegal(self, choice: object, position: Position, die: int, which: str = "") -> Fault:
        what = f"{which}agent {self.name} chose piece {brief(choice)}"
        return fault_at("illegal_move", what, position, die)

    def _raised(
        self, error: BaseException, position: Position, die: int, where: str = ""
    ) -> FaultError:
        kind: FaultKind = "illegal_move" if isinstance(error, IllegalMoveError) else "exception"
        what = f"agent {self.name} raised {described(error)},{where}"
        return fault_at(kind, what, position, die).as_error()


def adapt(agent: object, name: str | None = None) -> BatchAgent:
    """Return any agent as a `BatchAgent`. One that needs no checks comes back as it is.

    `name` is what the faults of a user's object call it.
    """
    if not is_agent(agent):
        raise AgentError(
            f"{brief(agent)} is no agent: it has neither choose(position, die) "
            "nor choose_many(positions, dice)"
        )
    is_built_in = isinstance(agent, BatchAgent) and not agent.runs_user_code
    is_ready = (is_built_in or isinstance(agent, CheckedAgent)) and not _is_patched(agent)
    is_renamed = name is not None and isinstance(agent, AdaptedAgent)
    if is_ready and not is_renamed:
        return cast(BatchAgent, agent)
    return AdaptedAgent(agent, name or name_of(agent))


def is_agent(thing: object) -> bool:
    """Whether it is an object with `choose` or `choose_many`, and not the class of one."""
    has_choose = callable(getattr(thing, "choose", None))
    return not isinstance(thing, type | np.ndarray) and (has_choose or _has_choose_many(thing))


def _is_patched(agent: object) -> bool:
    """Whether someone has assigned functions of their own to the object's methods."""
    return bool({"choose", "choose_many", "new_game"} & getattr(agent, "__dict__", {}).keys())


def _has_choose_many(agent: object) -> bool:
    """One that `__getattr__` borrows from another agent would bypass this one's `choose`."""
    own = getattr(agent, "__dict__", ())
    if "choose_many" in own:
        return callable(agent.choose_many)  # type: ignore[attr-defined]
    if "choose" in own and isinstance(agent, BatchAgent):  # So would a built-in agent's.
        return False
    return callable(getattr(type(agent), "choose_many", None))


def _has_new_game(agent: object) -> bool:
    """Every `BatchAgent` has the method, and a wrapper may borrow it, but most ignore the call."""
    method = getattr(agent, "new_game", None)
    owner = getattr(method, "__self__", None)
    return owner.has_new_game if isinstance(owner, BatchAgent) else callable(method)


def start_game(agents: Sequence[BatchAgent | None], position: Position) -> None:
    """Call `new_game` on the agent in each player's seat. None is a seat without an agent."""
    for player, agent in enumerate(agents):
        if agent is not None:
            agent.new_game(position, player)


def refuse_memory(agent: BatchAgent, role: str) -> None:
    """Raise if the agent has `new_game`. `role` is a use in which games interleave."""
    if agent.has_new_game:
        raise LudoError(
            f"{agent.name} has new_game, so it must play one game at a time, but {role} is asked "
            "about many games in turn: use an agent without memory"
        )


def name_of(agent: object) -> str:
    """Its `name`, or else its class's. A class that is just called `Agent` goes by its file."""
    name = getattr(agent, "name", None)
    if isinstance(name, str):
        return name
    kind = type(agent)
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
    can_move = positions.legal_mask(dice).any(axis=1)
    if not can_move.all():
        row = can_move.argmin()
        raise LudoError(
            f"row {row}: there is no legal move with a {dice[row]} in '{positions[row]}'"
        )
    return positions.rules, states_of(positions), dice.astype(np.int8)
