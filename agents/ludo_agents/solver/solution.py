"""A solved table, and the positions that it answers for."""

import dataclasses
import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ludo_agents.models.model_file import Model
from ludo_agents.solver.numbering import (
    CERTAIN,
    VERSION,
    entry_of,
    run_count,
    side_of,
    state_count,
)
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.records import load
from ludo_env.core.arithmetic import inline
from ludo_env.core.board import HOME, OPPOSITE, PIECES
from ludo_env.core.flags import player_of
from ludo_env.core.state import NOBODY, count_at, pieces_of
from ludo_env.errors import LudoError, located
from ludo_env.files.validation import convert
from ludo_env.position import from_element
from ludo_env.rules import Rules, pack

TWO_PIECES = Rules(players=2, pieces=2)

_KIND = "solution"


def has_solved_endgame(rules: Rules) -> bool:
    return rules.players == 2 and not rules.two_colours


@functools.cache
def endgame_of(rules: Rules) -> Rules:
    """The rules of the table for these house rules. Where the pieces begin changes no value."""
    return dataclasses.replace(
        rules, players=2, pieces=2, pieces_out=0, two_colours=False, teams=False
    )


def is_solvable(rules: Rules) -> bool:
    return has_solved_endgame(rules) and rules.pieces == 2


def require_solvable(rules: Rules) -> None:
    if not is_solvable(rules):
        each = "two colours of " if rules.two_colours else ""
        raise LudoError(
            f"{rules.players} players with {each}{rules.pieces} pieces each is too large to "
            f"solve: it has {state_count(rules):.1e} states. The limit is 2 players with 2 "
            f"pieces each ({state_count(endgame_of(rules)) / 1e6:.1f} million states)"
        )


@inline
def _fits(flags: int, pieces: int, sides: int) -> bool:
    return count_at(pieces, HOME) >= PIECES - 2 and side_of(flags, pieces) < sides


@kernel
def _mark_covered(flags: int, states: np.ndarray, sides: int, covered: np.ndarray) -> None:
    for index in range(len(states)):
        state = load(states[index])
        red, yellow = pieces_of(state, 0), pieces_of(state, OPPOSITE)
        covered[index] = _fits(flags, red, sides) and _fits(flags, yellow, sides)


def in_endgame(rules: Rules, states: np.ndarray, sides: int = 2**31) -> np.ndarray:
    """For each element of a STATE array, whether neither side has over two pieces left."""
    covered = np.zeros(len(states), dtype=np.bool_)
    if has_solved_endgame(rules):
        _mark_covered(pack(rules), np.ascontiguousarray(states), sides, covered)
    return covered


@kernel
def _look_up(
    flags: int, states: np.ndarray, values: np.ndarray, sides: int, chances: np.ndarray
) -> None:
    for index in range(len(states)):
        state = load(states[index])
        player, chance = state.winner, 1.0
        if state.winner == NOBODY:
            player = player_of(flags, state.colour)
            chance = values[entry_of(flags, state, sides)] / CERTAIN
        chances[index, player], chances[index, 1 - player] = chance, 1 - chance


@dataclass(frozen=True, eq=False)
class Solution:
    """The evaluator that gives the chances under perfect play by both sides."""

    rules: Rules
    values: np.ndarray  # As `numbering` lays them out.
    sweeps: int  # Passes over the table.
    residual: float  # The most that one more step of value iteration would change any state.
    sources: str  # The `solver_sources` that the residual was measured with. Empty if unknown.

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        if endgame_of(rules) != self.rules:
            raise LudoError("the table was solved under other house rules")
        sides = self.values.shape[1]
        covered = in_endgame(rules, states, sides)
        if not covered.all():
            position = from_element(rules, states[covered.argmin()])
            raise LudoError(f"the table does not hold the position '{position}'")
        chances = np.empty((len(states), 2), dtype=np.float32)
        _look_up(pack(rules), np.ascontiguousarray(states), self.values.ravel(), sides, chances)
        return chances

    def save(self, path: Path) -> None:
        details = {"sweeps": self.sweeps, "residual": self.residual, "sources": self.sources}
        Model(_KIND, self.rules, VERSION, {"values": self.values}, details).save(path)

    @classmethod
    def load(cls, path: Path) -> "Solution":
        model = Model.load(path)
        with located(path):
            values = model.tensors.get("values")
            if model.kind != _KIND or values is None:
                raise LudoError("not a solved table")
            model.require_features(VERSION)
            square = (run_count(model.rules), *values.shape[-1:] * 2)
            if values.dtype != np.int32 or values.shape != square:
                raise LudoError(f"the table holds {values.dtype} in the shape {values.shape}")
            sweeps = convert("sweeps", model.details.get("sweeps"), int)
            residual = convert("residual", model.details.get("residual"), float)
            sources = convert("sources", model.details.get("sources", ""), str)
        return cls(model.rules, values, sweeps, residual, sources)
