"""The solved table of the two-piece game: where each state sits in it, and how it is read.

The table's three indices are the run of sixes, the mover's side and the rival's. A side is a
colour's pair of pieces.

Red and yellow see the same board, and a colour's pieces are interchangeable, so one entry serves up
to eight positions. Pairs are numbered from home backwards, by their leading piece and then by the
other, so that moving forward always lowers a pair's number.

With three tries, the two pairs that have no piece in play make three sides each: one for each
count of `tried`.
"""

import dataclasses
import functools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ludo_agents.models.model_file import Model
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.records import load
from ludo_env.core.arithmetic import inline
from ludo_env.core.board import HOME, OPPOSITE, PIECES, TRACK_END, YARD
from ludo_env.core.flags import SEND_BACK, THREE_TRIES, player_of
from ludo_env.core.state import (
    ALL_HOME,
    NO_PIECE,
    NOBODY,
    TURN_MEMORY,
    State,
    count_at,
    pieces_of,
    progress_of,
)
from ludo_env.errors import LudoError, located
from ludo_env.files.validation import convert
from ludo_env.position import Position, from_element, to_states
from ludo_env.rules import Rules, pack

VERSION = 1

CERTAIN = 2**31 - 1
"""A win, in the table's fixed point. Integers give the same table on every machine."""

FINISHED = 0  # The side with both pieces home.

_NUMBERED = ("sixes", "last_moved", "tried")  # What an entry keeps of the turn so far.
_PLACES = HOME - YARD + 1
_HOME_AND_YARD = _PLACES - 1  # The number of that pair.
_LATER_TRIES = 2
_REMEMBERED = 3  # What a third six would send back: nothing, the rear piece or the leading one.


class Sides(NamedTuple):
    """Arrays with an element for each side, in the order of their numbers."""

    rear: np.ndarray
    lead: np.ndarray
    tried: np.ndarray
    stage: np.ndarray  # It rises only when a piece is sent to its yard.


@functools.cache
def sides_of(rules: Rules) -> Sides:
    rear, lead, tried = np.array(
        [
            (rear, lead, tried)
            for lead in range(HOME, YARD - 1, -1)
            for rear in range(lead, YARD - 1, -1)
            for tried in range(rules.tries if rear == YARD and lead in (YARD, HOME) else 1)
        ]
    ).T
    # Pieces that bounce go to and fro in the home column, so all its squares are one stage.
    places = np.array([rear, lead])
    places[(places > TRACK_END) & (places < HOME) & rules.bounce] = TRACK_END + 1
    return Sides(rear, lead, tried, np.asarray(_pair_number(*places)))


def run_count(rules: Rules) -> int:
    """How many runs of sixes the mover can be in, no sixes included."""
    per_six = {"ignore": 0, "forfeit": 1, "send_back": 1 + rules.pieces}[rules.three_sixes]
    return 1 + 2 * per_six if rules.six_bonus else 1


def state_count(rules: Rules) -> int:
    """About how many entries a table of this kind would need, for any game."""
    colours = len(rules.colours)
    viewpoints = 3 if colours == 3 else 1  # Three colours do not sit symmetrically.
    placements = math.comb(_PLACES + rules.pieces - 1, rules.pieces)
    return int(placements**colours) * viewpoints * run_count(rules)


def states_at(rules: Rules, runs: np.ndarray, own: np.ndarray, rival: np.ndarray) -> np.ndarray:
    """A STATE for each entry, with red to move. The three indices are broadcast together."""
    sides = sides_of(rules)
    shape = np.broadcast_shapes(runs.shape, own.shape, rival.shape)
    packed = (ALL_HOME & ~0xFFFF) | (sides.rear + 1) | (sides.lead + 1) << 8
    states = to_states([Position.start(rules)]).repeat(math.prod(shape)).reshape(shape)
    states["red_yellow"] = packed[own] | packed[rival] << 32
    states["tried"] = sides.tried[own]
    if rules.three_sixes == "send_back":
        states["sixes"] = (runs + _REMEMBERED - 1) // _REMEMBERED
        states["last_moved"] = np.where(runs, (runs - 1) % _REMEMBERED - 1, NO_PIECE)
    else:
        states["sixes"] = runs
    return states


def require_numbered(states: np.ndarray) -> None:
    """Refuse states that remember more than an entry does, as they would share wrong values."""
    for name, unset in TURN_MEMORY.items():
        if name not in _NUMBERED and (states[name] != unset).any():
            raise LudoError(f"these rules cannot be solved: the table has no place for {name!r}")


@inline
def _rearmost_two(pieces: int) -> tuple[int, int]:
    a, b = progress_of(pieces, 0), progress_of(pieces, 1)
    c, d = progress_of(pieces, 2), progress_of(pieces, 3)
    return min(a, b, c, d), min(max(min(a, b), min(c, d)), max(a, b), max(c, d))


@inline
def _pair_number(rear: int, lead: int) -> int:
    to_go = HOME - lead
    return to_go * _PLACES - to_go * (to_go - 1) // 2 + lead - rear


@inline
def side_of(flags: int, pieces: int) -> int:
    """The number of a colour's side before any try. Any pieces beyond two must be home."""
    rear, lead = _rearmost_two(pieces)
    pair = _pair_number(rear, lead)
    return pair + (_LATER_TRIES if flags & THREE_TRIES and pair > _HOME_AND_YARD else 0)


@inline
def _run_of(flags: int, state: State, pieces: int) -> int:
    if not flags & SEND_BACK or state.sixes == 0:
        return state.sixes
    remembered = 0
    if state.last_moved != NO_PIECE:
        rear, lead = _rearmost_two(pieces)
        progress = progress_of(pieces, state.last_moved)
        remembered = 1 if progress == rear else 2 if progress == lead else 0
    return 1 + _REMEMBERED * (state.sixes - 1) + remembered


@inline
def entry_of(flags: int, state: State, sides: int) -> int:
    """The flat index of the mover's chance to win, in a table with this many sides."""
    own, rival = pieces_of(state, state.colour), pieces_of(state, state.colour + OPPOSITE)
    row = _run_of(flags, state, own) * sides + side_of(flags, own) + state.tried
    return row * sides + side_of(flags, rival)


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
def _is_in_table(flags: int, pieces: int, sides: int) -> bool:
    return count_at(pieces, HOME) >= PIECES - 2 and side_of(flags, pieces) < sides


@kernel
def _mark_covered(flags: int, states: np.ndarray, sides: int, covered: np.ndarray) -> None:
    for index in range(len(states)):
        state = load(states[index])
        red, yellow = pieces_of(state, 0), pieces_of(state, OPPOSITE)
        covered[index] = _is_in_table(flags, red, sides) and _is_in_table(flags, yellow, sides)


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
    values: np.ndarray  # Each entry is the mover's chance to win, as a share of `CERTAIN`.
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
