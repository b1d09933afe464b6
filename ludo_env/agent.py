"""What the games need from an agent, and the checked way to ask one."""

import abc
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ludo_env.core.board import PIECES
from ludo_env.errors import AgentError, LudoError, brief
from ludo_env.files.validation import whole_number
from ludo_env.position import Position, from_element, to_states
from ludo_env.rules import Rules


@runtime_checkable
class Agent(Protocol):
    """Anything that picks a move."""

    def choose(self, position: Position, die: int) -> int:
        """One of `position.legal_moves(die)`. It is asked only when there is one."""
        ...


class BatchAgent(abc.ABC):
    """An agent of ours that answers for many games in one call, from any thread.

    It keeps no memory between calls, so an answer never depends on how games were grouped.
    """

    @abc.abstractmethod
    def choose_batch(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        """A piece for each element of a STATE array, each of which has a legal move."""

    def choose(self, position: Position, die: int) -> int:
        require_move(position, die)
        dice = np.array([die], dtype=np.int8)
        return int(self.choose_batch(position.rules, to_states([position]), dice)[0])


class CompiledAgent(abc.ABC):
    """An agent of ours that kernels call directly; `tables.compiled_choice` shows how."""

    @property
    @abc.abstractmethod
    def address(self) -> int:
        """From `jit.address_of`. It holds for this process only, so never store it."""


def require_move(position: Position, die: int) -> None:
    if not position.legal_moves(die):
        raise LudoError(f"there is no legal move with a {die} in '{position}'")


def name_of(agent: object) -> str:
    name = getattr(agent, "name", None)
    return name if isinstance(name, str) else type(agent).__name__


def illegal_choice(agent: object, position: Position, die: int, piece: object) -> AgentError:
    return AgentError(
        f"agent {name_of(agent)} chose piece {brief(piece)} with die {die} in position "
        f"'{position}', but the legal pieces are {list(position.legal_moves(die))}"
    )


def ask(agent: Agent, position: Position, die: int) -> int:
    """The agent's move. If it raises or breaks the rules, report the position and the die."""
    try:
        choice: Any = agent.choose(position, die)
    except (Exception, SystemExit) as error:
        raise AgentError(
            f"agent {name_of(agent)} raised {type(error).__name__}: {error}, "
            f"with die {die} in position '{position}'"
        ) from error
    try:
        piece = whole_number("a piece", choice, 0, PIECES - 1)
    except LudoError:
        raise illegal_choice(agent, position, die, choice) from None
    if piece not in position.legal_moves(die):
        raise illegal_choice(agent, position, die, piece)
    return piece


def ask_all(agent: Agent, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
    """The agent's moves for a STATE array, in one call if it can answer that way."""
    if isinstance(agent, BatchAgent):
        return agent.choose_batch(rules, states, dice)
    questions = zip(states, dice.tolist(), strict=True)
    return np.array([ask(agent, from_element(rules, state), die) for state, die in questions])
