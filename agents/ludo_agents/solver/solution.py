"""A solved table, and the positions that it answers for."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ludo_agents.models.model_file import Model
from ludo_agents.solver.numbering import (
    CERTAIN,
    VERSION,
    entry_of,
    pair_of,
    run_count,
    state_count,
)
from ludo_env.compiled.jit import inline, kernel
from ludo_env.core.board import HOME, OPPOSITE, PIECES
from ludo_env.core.state import NOBODY, count_at, load, pieces_of, player_of
from ludo_env.errors import LudoError, located
from ludo_env.files.validation import convert
from ludo_env.position import from_element
from ludo_env.rules import Rules, pack

TWO_PIECES = Rules(players=2, pieces=2)

_KIND = "solution"


def has_solved_endgame(rules: Rules) -> bool:
    return rules.players == 2 and not rules.two_colours


def endgame_of(rules: Rules) -> Rules:
    """The two-piece game under the same house rules."""
    return dataclasses.replace(rules, players=2, pieces=2, two_colours=False)


def require_solvable(rules: Rules) -> None:
    if rules != endgame_of(rules):
        each = "two colours of " if rules.two_colours else ""
        raise LudoError(
            f"{rules.players} players with {each}{rules.pieces} pieces each is too large to "
            f"solve: it has {state_count(rules):.1e} states. The limit is 2 players with 2 "
            f"pieces each ({state_count(endgame_of(rules)) / 1e6:.1f} million states)"
        )


@inline
def _fits(pieces: int, pairs: int) -> bool:
    return count_at(pieces, HOME) >= PIECES - 2 and pair_of(pieces) < pairs


@kernel
def _mark_covered(states: np.ndarray, pairs: int, covered: np.ndarray) -> None:
    for index in range(len(states)):
        state = load(states[index])
        red, yellow = pieces_of(state, 0), pieces_of(state, OPPOSITE)
        covered[index] = _fits(red, pairs) and _fits(yellow, pairs)


def in_endgame(rules: Rules, states: np.ndarray, pairs: int = 2**31) -> np.ndarray:
    """For each element of a STATE array, whether neither side has over two pieces left."""
    covered = np.zeros(len(states), dtype=np.bool_)
    if has_solved_endgame(rules):
        _mark_covered(np.ascontiguousarray(states), pairs, covered)
    return covered


@kernel
def _look_up(
    flags: int, states: np.ndarray, values: np.ndarray, pairs: int, chances: np.ndarray
) -> None:
    for index in range(len(states)):
        state = load(states[index])
        player, chance = state.winner, 1.0
        if state.winner == NOBODY:
            player = player_of(flags, state.colour)
            chance = values[entry_of(flags, state, pairs)] / CERTAIN
        chances[index, player], chances[index, 1 - player] = chance, 1 - chance


@dataclass(frozen=True, eq=False)
class Solution:
    """The evaluator that gives the chances under perfect play by both sides."""

    rules: Rules
    values: np.ndarray  # As `numbering` lays them out.
    sweeps: int  # Passes over the table, under the name that stored tables and the JSON give them.
    residual: float  # The most that one more step of value iteration would change any state.

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        if endgame_of(rules) != self.rules:
            raise LudoError("the table was solved under other house rules")
        pairs = self.values.shape[1]
        covered = in_endgame(rules, states, pairs)
        if not covered.all():
            position = from_element(rules, states[covered.argmin()])
            raise LudoError(f"the table does not hold the position '{position}'")
        chances = np.empty((len(states), 2), dtype=np.float32)
        _look_up(pack(rules), np.ascontiguousarray(states), self.values.ravel(), pairs, chances)
        return chances

    def save(self, path: Path) -> None:
        details = {"sweeps": self.sweeps, "residual": self.residual}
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
        return cls(model.rules, values, sweeps, residual)
