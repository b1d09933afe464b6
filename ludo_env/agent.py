"""What the games need from an agent, and the checked way to ask one."""

import abc
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from ludo_env.batch import PositionBatch, checked_dice, from_states, states_of
from ludo_env.core.board import PIECES
from ludo_env.errors import AgentError, IllegalMoveError, LudoError, brief, described, located
from ludo_env.files.validation import whole_number
from ludo_env.position import Position, from_element, to_states
from ludo_env.rules import Rules


@runtime_checkable
class Agent(Protocol):
    """Anything that picks a move.

    It may also have `choose_many(positions, dice)`, which takes a `PositionBatch` with a legal
    move in every row and returns a piece for each. That is then always asked instead.

    Example:
        >>> class Lowest:
        ...     def choose(self, position, die):
        ...         return position.legal_moves(die)[0]
        ...
        ...     def choose_many(self, positions, dice):
        ...         return positions.legal_mask(dice).argmax(axis=1)
    """

    def choose(self, position: Position, die: int) -> int:
        """One of `position.legal_moves(die)`. It is asked only when there is one."""
        ...


class BatchAgent(abc.ABC):
    """An agent of ours that answers for many games in one call, from any thread.

    It keeps no memory between calls, so an answer never depends on how games were grouped.
    """

    is_thread_safe = True  # False for one that calls a user's function, of which nothing is known.

    @abc.abstractmethod
    def choose_batch(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        """A piece for each element of a STATE array, each of which has a legal move."""

    def choose(self, position: Position, die: int) -> int:
        require_move(position, die)
        dice = np.array([die], dtype=np.int8)
        return int(self.choose_batch(position.rules, to_states([position]), dice)[0])

    def choose_many(self, positions: PositionBatch, dice: ArrayLike) -> np.ndarray:
        """A piece for each row, each of which must have a legal move."""
        rules, states, dice = require_moves(positions, dice)
        pieces = self.choose_batch(rules, states, dice) if len(states) else np.empty(0)
        return np.asarray(pieces, np.int64)


class CompiledAgent(abc.ABC):
    """An agent of ours that kernels call directly; `lanes.answering` shows how."""

    @property
    @abc.abstractmethod
    def address(self) -> int:
        """From `jit.address_of`. It holds for this process only, so never store it."""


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


def name_of(agent: object) -> str:
    name = getattr(agent, "name", None)
    return name if isinstance(name, str) else type(agent).__name__


def illegal_choice(agent: object, position: Position, die: int, piece: object) -> AgentError:
    return IllegalMoveError(
        f"agent {name_of(agent)} chose piece {brief(piece)} with die {die} in position "
        f"'{position}', but the legal pieces are {list(position.legal_moves(die))}"
    )


def answers_many(agent: object) -> bool:
    """Whether it has `choose_many`. One that `__getattr__` borrows would bypass its `choose`."""
    holder = agent if "choose_many" in getattr(agent, "__dict__", ()) else type(agent)
    return callable(getattr(holder, "choose_many", None))


def _has_own_choose_many(agent: object) -> bool:
    """Ours only check the question and then answer as `choose` does, so they can be skipped."""
    inherited = getattr(type(agent), "choose_many", None) is BatchAgent.choose_many
    return not inherited and not isinstance(agent, CompiledAgent) and answers_many(agent)


def is_thread_safe(agent: object) -> bool:
    """Whether it is one of ours, which many threads may ask at once."""
    if isinstance(agent, BatchAgent):
        return agent.is_thread_safe and not _has_own_choose_many(agent)
    return isinstance(agent, CompiledAgent)


def ask(agent: Agent, position: Position, die: int) -> int:
    """The agent's move. If it raises or breaks the rules, report the position and the die."""
    if _has_own_choose_many(agent):
        return int(_ask_many(agent, PositionBatch.of([position]), np.array([die]))[0])
    try:
        choice: Any = agent.choose(position, die)
    except (Exception, SystemExit) as error:
        raise _failure(agent, error, f"with die {die} in position '{position}'") from error
    try:
        piece = whole_number("a piece", choice, 0, PIECES - 1)
    except LudoError:
        raise illegal_choice(agent, position, die, choice) from None
    if piece not in position.legal_moves(die):
        raise illegal_choice(agent, position, die, piece)
    return piece


def ask_all(agent: Agent, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
    """The agent's moves for a STATE array, in one call if it can answer that way."""
    if isinstance(agent, BatchAgent) and is_thread_safe(agent):
        return agent.choose_batch(rules, states, dice)
    if len(states) and answers_many(agent):
        return _ask_many(agent, from_states(rules, states.copy()), dice)
    questions = zip(states, dice.tolist(), strict=True)
    return np.array([ask(agent, from_element(rules, state), die) for state, die in questions], int)


def _ask_many(agent: Any, positions: PositionBatch, dice: np.ndarray) -> np.ndarray:
    count = len(positions)
    try:
        pieces = np.asarray(agent.choose_many(positions, dice.astype(np.int64)))
    except (Exception, SystemExit) as error:
        first = f"with die {dice[0]} in position '{positions[0]}'"
        raise _failure(
            agent, error, f"in choose_many for {count} rows, the first {first}"
        ) from error
    if pieces.shape != (count,) or pieces.dtype.kind not in "iu":
        raise IllegalMoveError(
            f"agent {name_of(agent)} must return whole numbers in the shape ({count},) from "
            f"choose_many, not {pieces.dtype} in the shape {pieces.shape}"
        )
    legal = positions.legal_mask(dice)[np.arange(count), pieces % PIECES]
    for row in np.flatnonzero(~legal | (pieces < 0) | (pieces >= PIECES)):
        with located(f"row {row}"):
            raise illegal_choice(agent, positions[row], int(dice[row]), int(pieces[row]))
    return pieces.astype(np.int64)


def _failure(agent: object, error: BaseException, where: str) -> AgentError:
    return AgentError(f"agent {name_of(agent)} raised {described(error)}, {where}")
