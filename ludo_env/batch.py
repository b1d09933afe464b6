"""Many positions at once: the checked way into the engine for arrays."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike

from ludo_env.compiled.dice import KEY_LIMIT, key_from_seed, keys_from_seed
from ludo_env.compiled.positions import (
    TACTICS,
    check_all,
    draw_first_movers,
    explain_all,
    find_legal,
    list_moves,
    play_all,
)
from ludo_env.compiled.records import STATE
from ludo_env.core.board import COLOURS, HOME, PIECES, YARD
from ludo_env.core.flags import player_of
from ludo_env.core.state import NO_PIECE, NOBODY, STORED_COLOURS, TURN_MEMORY
from ludo_env.errors import LudoError, brief, located
from ludo_env.files.validation import as_array, choose_name, plain, whole_number
from ludo_env.observations.encoder import OBSERVATIONS, encoder_for
from ludo_env.observations.viewpoint import VIEWPOINT
from ludo_env.position import (
    Move,
    Position,
    from_element,
    highest_memory,
    remembers_last_moved,
    to_state,
    to_states,
)
from ludo_env.rules import Rules, RulesLike, checked_rules, pack

MAX_START = 2**26

MASKS: np.ndarray = (np.arange(1 << PIECES)[:, None] >> np.arange(PIECES) & 1).astype(np.int8)
"""The action mask for each set of legal pieces."""
MASK_LIST = list(MASKS)  # Quicker to take one from.


class PositionBatch:
    """Many positions under the same rules, with one row of every array for each.

    `pieces` is (N, colours, pieces), and `to_move` holds names or indices into `rules.colours`.
    Wherever a row takes one number, a single number stands for every row. A batch is immutable,
    and bad input raises a `LudoError` that names the first bad row.

    Examples:
        >>> batch = PositionBatch.start({"players": 2}, 3, seed=0)
        >>> batch.legal_mask([6, 1, 6]).any(axis=1).tolist()
        [True, False, True]
        >>> batch.play([6, 1, 6], [0, -1, 2]).pieces.max(axis=(1, 2)).tolist()
        [0, -1, 0]
    """

    def __init__(
        self,
        rules: RulesLike,
        pieces: ArrayLike,
        to_move: ArrayLike,
        sixes: ArrayLike | None = None,
        last_moved: ArrayLike | None = None,
        tried: ArrayLike | None = None,
    ) -> None:
        self._rules = rules = checked_rules(rules)
        progress = _integers("pieces", pieces, (None, len(rules.colours), rules.pieces))
        shape = (len(progress),)
        given = {"sixes": sixes, "last_moved": last_moved, "tried": tried}
        memory = {
            name: _integers(name, TURN_MEMORY[name] if values is None else values, shape)
            for name, values in given.items()
        }
        movers = _integers("to_move", _colour_indices(rules, to_move), shape)
        self._states = _checked_states(rules, progress, movers, memory)

    @classmethod
    def start(
        cls, rules: RulesLike, count: int, seed: int | Sequence[int] | None = None
    ) -> "PositionBatch":
        """Return the starts of independent games, the first of which is `Game(rules, seed)`'s.

        A list of seeds gives each game its own.
        """
        rules = checked_rules(rules)
        seeds = plain(seed)
        first = np.empty(whole_number("count", count, 0, MAX_START), np.int64)
        if not isinstance(seeds, list | tuple):
            keys = keys_from_seed(seeds, count)
        elif len(seeds) == count:
            keys = np.array([key_from_seed(each) for each in seeds], np.int64)
        else:
            raise LudoError(
                f"expected one seed, or one for each of {count} games, not {len(seeds)}"
            )
        draw_first_movers(keys, len(rules.colours), first)
        starts = to_states(Position.start(rules, colour) for colour in rules.colours)
        return from_states(rules, starts.take(first))

    @classmethod
    def of(cls, positions: Iterable["Position | PositionBatch"]) -> "PositionBatch":
        """Make one batch from positions, or from batches to join, in their order."""
        if isinstance(positions, PositionBatch):
            return positions
        parts = list(positions) if isinstance(positions, Iterable) else None
        if not parts:
            raise LudoError(f"expected one or more positions or batches, not {brief(positions)}")
        for row, part in enumerate(parts):
            if not isinstance(part, Position | PositionBatch):
                raise LudoError(f"row {row}: expected a Position or a batch, not {brief(part)}")
            if part.rules is not parts[0].rules and part.rules != parts[0].rules:
                raise LudoError(f"row {row} has other rules than row 0")
        singles = [part for part in parts if isinstance(part, Position)]
        if len(singles) == len(parts):
            return from_states(parts[0].rules, to_states(singles))
        arrays = [to_states([p]) if isinstance(p, Position) else p._states for p in parts]
        return from_states(parts[0].rules, np.concatenate(arrays, dtype=STATE))

    @property
    def rules(self) -> Rules:
        """The rules of every row."""
        return self._rules

    @functools.cached_property
    def pieces(self) -> np.ndarray:
        """(N, colours, pieces): progress from -1 to 56, in the order of `rules.colours`."""
        pairs = np.stack([self._states["red_yellow"], self._states["green_blue"]], axis=1)
        stored = pairs.view(np.int8).reshape(-1, len(COLOURS), PIECES)
        return _frozen(stored[:, _stored_order(self._rules), : self._rules.pieces] - 1)

    @functools.cached_property
    def to_move(self) -> np.ndarray:
        """The colour that rolls next, as an index into `rules.colours`."""
        return _frozen(np.searchsorted(_colours_of(self._rules), self._states["colour"]))

    @functools.cached_property
    def player(self) -> np.ndarray:
        """The player who moves `to_move`."""
        return _frozen(player_of(pack(self._rules), self._states["colour"]))  # type: ignore[arg-type]

    @functools.cached_property
    def sixes(self) -> np.ndarray:
        """How many sixes in a row the mover has just rolled."""
        return _frozen(self._states["sixes"])

    @functools.cached_property
    def last_moved(self) -> np.ndarray:
        """The piece that a third six would send back, or -1."""
        return _frozen(self._states["last_moved"])

    @functools.cached_property
    def tried(self) -> np.ndarray:
        """How many of its three tries to get out the mover has used."""
        return _frozen(self._states["tried"])

    @functools.cached_property
    def winner(self) -> np.ndarray:
        """The player who has won (under `teams` the lower of the two), or -1."""
        return _frozen(self._states["winner"])

    def legal_mask(self, dice: ArrayLike) -> np.ndarray:
        """Return (N, 4) booleans: the pieces that may move with each row's roll."""
        legal = np.empty(len(self), np.int8)
        find_legal(pack(self._rules), self._states, checked_dice(self, dice), legal)
        return MASKS.take(legal, axis=0).view(bool)

    def moves(self, dice: ArrayLike) -> "Moves":
        """Return what each piece's move would do with each row's roll."""
        return Moves(pack(self._rules), self._states, checked_dice(self, dice))

    def play(self, dice: ArrayLike, pieces: ArrayLike) -> "PositionBatch":
        """Return the batch after these rolls and moves, with -1 for a pass. Finished games stay."""
        dice = checked_dice(self, dice)
        pieces = checked_column("a piece", pieces, len(self), NO_PIECE, PIECES - 1)
        after = np.empty(len(self), STATE)
        row = play_all(pack(self._rules), self._states, dice, pieces, after)
        if row >= 0:
            with located(f"row {row}"):
                self[row].play(dice[row], None if pieces[row] == NO_PIECE else pieces[row])
        return from_states(self._rules, after)

    def afterstates(self, dice: ArrayLike) -> tuple["PositionBatch", np.ndarray, np.ndarray]:
        """Return every distinct move: the position after it, the row it came from, and its piece.

        Rows ascend, and each is there at least once: a pass or a finished game has piece -1.
        Of pieces that stand together, only the lowest is listed.
        """
        dice = checked_dice(self, dice)
        moves, after = list_moves(pack(self._rules), self._states, dice, by_piece=True)
        rows, pieces = (moves[name].astype(np.int64) for name in ("roll", "piece"))
        return from_states(self._rules, after), rows, pieces

    def observe(
        self,
        observation: str = "tactical",
        dice: ArrayLike | None = None,
        player: ArrayLike | None = None,
    ) -> np.ndarray:
        """Return what the environments show `player`, by default the mover. A die of 0 is none."""
        encoder = encoder_for(choose_name("observation", observation, OBSERVATIONS), self._rules)
        dice = checked_column("a die", 0 if dice is None else dice, len(self), 0, 6)
        dice = np.where(self._states["winner"] == NOBODY, dice, 0)
        if player is None:
            return encoder.for_movers(self._states, dice)
        players = checked_column("a player", player, len(self), 0, self._rules.players - 1)
        return encoder.for_players(self._states, dice, players)

    def __len__(self) -> int:
        return len(self._states)

    def __iter__(self) -> Iterator[Position]:
        return (from_element(self._rules, state) for state in self._states)

    @overload
    def __getitem__(self, rows: int | np.integer) -> Position: ...
    @overload
    def __getitem__(self, rows: slice | list[int] | list[bool] | np.ndarray) -> "PositionBatch": ...
    def __getitem__(self, rows: Any) -> "Position | PositionBatch":
        if isinstance(rows, slice):
            return from_states(self._rules, self._states[rows])
        count = len(self)
        given = as_array("rows", rows)
        if given.ndim == 0 and isinstance(rows, SupportsIndex):
            if not -count <= int(rows) < count:
                raise RowError(f"there is no row {brief(rows)} in a batch of {count}")
            return from_element(self._rules, self._states[int(rows)])
        if given.dtype == bool and given.shape != (count,):
            raise RowError(f"a mask must have the shape ({count},), not {given.shape}")
        rows = np.flatnonzero(given) if given.dtype == bool else _integers("rows", given, (None,))
        for row in rows[(rows < -count) | (rows >= count)]:
            raise RowError(f"there is no row {row} in a batch of {count}")
        return from_states(self._rules, self._states.take(rows))

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"cannot set {name}: a PositionBatch is immutable")
        super().__setattr__(name, value)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PositionBatch):
            return NotImplemented
        return self._rules == other._rules and np.array_equal(self._states, other._states)

    def __hash__(self) -> int:
        return hash((self._rules, *self._states.tolist()))

    def __repr__(self) -> str:
        return f"<PositionBatch of {len(self)} under {self._rules}>"

    def __reduce__(self) -> tuple[Any, ...]:
        memory = (getattr(self, name) for name in TURN_MEMORY)
        return PositionBatch, (self._rules, self.pieces, self.to_move, *memory)


class Moves:
    """The moves of a batch, from `PositionBatch.moves`, with a row a position and a column a piece.

    It has `legal`, and each number and each yes or no of a `Move`, as an (N, 4) array that is 0
    where `legal` is false.
    """

    legal: np.ndarray

    def __init__(self, flags: int, states: np.ndarray, dice: np.ndarray) -> None:
        self._tactics = np.zeros((len(states), PIECES), TACTICS)
        explain_all(flags, states, dice, self._tactics)

    def __getattr__(self, name: str) -> Any:
        if name not in (TACTICS.names or ()):
            raise AttributeError(f"the moves of a batch have no {name!r}")
        column = self._tactics[name]
        vars(self)[name] = column.astype(np.int64 if column.dtype == np.int8 else column.dtype)
        return vars(self)[name]

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *(TACTICS.names or ())})

    def __len__(self) -> int:
        return len(self._tactics)

    @property
    def piece(self) -> np.ndarray:
        return self.legal * np.arange(PIECES)

    @property
    def progress(self) -> np.ndarray:
        return self.legal * (self.end - YARD) / (HOME - YARD)

    @functools.cached_property
    def features(self) -> np.ndarray:
        """(N, 4, F) float32, with the columns named in `Move.FEATURES`."""
        features = np.empty((len(self), PIECES, len(Move.FEATURES)), np.float32)
        *stored, _ = Move.FEATURES
        columns = [(name, np.float32) for name in Move.FEATURES]
        features.view(columns)[:, :, 0][stored] = self._tactics[stored]
        features[:, :, -1] = self.progress
        return features


class RowError(LudoError, IndexError):
    """A batch has no such row."""


def observe(position: Position, die: int, observation: str = "tactical") -> np.ndarray:
    """Return what the environments show the player to move, as a trained network takes it.

    Examples:
        >>> observe(Position.start("classic"), 6, "board").ndim
        3
    """
    die = whole_number("a die", die, 1, 6)
    encoder = encoder_for(choose_name("observation", observation, OBSERVATIONS), position.rules)
    state = to_state(position)
    viewpoint = tuple(state), die if position.winner is None else 0, state.colour
    return encoder.one(np.array([viewpoint], VIEWPOINT))


def from_states(rules: Rules, states: np.ndarray) -> PositionBatch:
    """Wrap a STATE array from the engine, unchecked. Nothing may write to it afterwards."""
    batch = PositionBatch.__new__(PositionBatch)
    vars(batch).update(_rules=rules, _states=np.ascontiguousarray(states))
    return batch


def states_of(batch: PositionBatch) -> np.ndarray:
    """The batch's own STATE array, for reading only."""
    return batch._states


def checked_dice(batch: PositionBatch, dice: ArrayLike) -> np.ndarray:
    """A roll for each row. A finished game may have 0, as the environments give it."""
    dice = _integers("dice", dice, (len(batch),))
    if len(dice) and (dice.min() < 1 or dice.max() > 6):
        for row in np.flatnonzero((dice < (batch.winner == NOBODY)) | (dice > 6)):
            with located(f"row {row}"):
                whole_number("a die", int(dice[row]), 1, 6)
    return dice


def checked_column(what: str, values: ArrayLike, count: int, low: int, high: int) -> np.ndarray:
    """A whole number within bounds for each row."""
    column = _integers(what, values, (count,))
    if count and (column.min() < low or column.max() > high):
        row = np.argmax((column < low) | (column > high))
        with located(f"row {row}"):
            whole_number(what, int(column[row]), low, high)
    return column


def _integers(what: str, values: ArrayLike, shape: tuple[int | None, ...]) -> np.ndarray:
    """`values` as kernels take them. None in `shape` is any length."""
    array = as_array(what, values)
    if array.dtype.kind not in "iu" and array.size:
        raise LudoError(f"{what}: expected whole numbers, not {array.dtype}: {brief(values)}")
    if array.dtype == np.uint64:
        array = np.minimum(array, np.uint64(KEY_LIMIT - 1))  # Or it would wrap round to -1.
    if array.ndim == 0 and shape[0] is not None:
        return np.full(shape[0], array, np.int64)
    if array.ndim == 0 or array.shape != (len(array) if shape[0] is None else shape[0], *shape[1:]):
        wanted = str(shape).replace("None", "N")
        raise LudoError(f"{what}: expected the shape {wanted}, not {array.shape}")
    ready = array.flags.carray and array.dtype == np.int64
    return array if ready else array.astype(np.int64, order="C")


def _frozen(values: Any) -> np.ndarray:
    array: np.ndarray = values.astype(np.int64, order="C")
    array.flags.writeable = False
    return array


def _colours_of(rules: Rules) -> np.ndarray:
    return np.array([COLOURS.index(colour) for colour in rules.colours])


def _stored_order(rules: Rules) -> list[int]:
    return [STORED_COLOURS.index(colour) for colour in rules.colours]


def _colour_indices(rules: Rules, to_move: Any) -> Any:
    if isinstance(to_move, str):
        return rules.colours.index(choose_name("colour to move", to_move, rules.colours))
    is_numbers = isinstance(to_move, np.ndarray) and to_move.dtype.kind != "U"
    names = () if is_numbers else plain(to_move)
    if not (isinstance(names, list | tuple) and any(isinstance(name, str) for name in names)):
        return to_move
    indices: dict[str, int] = {}
    for row, name in enumerate(map(str, names)):
        if name not in indices:
            with located(f"row {row}"):
                indices[name] = _colour_indices(rules, name)
    return [indices[name] for name in names]


def _checked_states(
    rules: Rules, progress: np.ndarray, movers: np.ndarray, memory: dict[str, np.ndarray]
) -> np.ndarray:
    """The STATE array. Arrays find the first bad row, and `Position` says what is wrong there."""
    count = len(progress)
    last_colour = len(rules.colours) - 1
    stored = np.full((count, len(COLOURS), PIECES), HOME + 1, np.int8)
    stored[:, _stored_order(rules), : rules.pieces] = progress.clip(YARD, HOME) + 1
    states = np.zeros(count, STATE)
    states["red_yellow"], states["green_blue"] = stored.reshape(count, 2, 8).view(np.int64).T[0]
    states["colour"] = _colours_of(rules)[movers.clip(0, last_colour)]
    bad = ((progress < YARD) | (progress > HOME)).any(axis=(1, 2))
    bad |= (movers < 0) | (movers > last_colour)
    for name, values in memory.items():
        states[name] = values.clip(TURN_MEMORY[name], highest_memory(rules)[name])
        bad |= states[name] != values
    check_all(pack(rules), states, bad)
    for row in np.flatnonzero(bad):
        with located(f"row {row}"):
            Position(
                rules,
                dict(zip(rules.colours, progress[row].tolist(), strict=True)),
                rules.colours[whole_number("to_move", int(movers[row]), 0, last_colour)],
                **{
                    name: int(at[row])
                    for name, at in memory.items()
                    if at[row] != TURN_MEMORY[name]
                },
            )
    if not remembers_last_moved(rules):
        states["last_moved"] = NO_PIECE
    return states
