"""One position, and what comes of it: its moves, and the record of a roll.

`Position` checks every argument, since the engine's kernels check none.
"""

import functools
import re
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, make_dataclass
from types import MappingProxyType
from typing import Any, ClassVar, Literal

import numpy as np

from ludo_env.compiled.positions import (
    ILLEGAL,
    Numbers,
    check_one,
    explain_one,
    legal_in_one,
    place_in_one,
    play_one,
    refusal_in_one,
)
from ludo_env.compiled.records import STATE
from ludo_env.core.board import COLOURS, HOME, PIECES, START, YARD, bit
from ludo_env.core.engine import REFUSALS, Refusal
from ludo_env.core.flags import player_of
from ludo_env.core.state import NO_PIECE, NOBODY, STORED_COLOURS, TURN_MEMORY, State, begin_turn
from ludo_env.core.validity import SOUND, Flaw
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import choose_name, named_fields, whole_number
from ludo_env.rules import Rules, RulesLike, checked_rules, pack, teams_of
from ludo_env.words import describe_flaw, describe_moves, describe_position, summary

MAX_TEXT_LENGTH = 1000

# A position keeps its `State` as a plain tuple, with these indices.
_COLOUR, _SIXES, _LAST_MOVED, _WINNER, _TRIED = map(
    State._fields.index, ("colour", "sixes", "last_moved", "winner", "tried")
)

# Its first two numbers hold a byte for each piece, which is the piece's progress plus one.
_BOARD = struct.Struct("<2q")
_PROGRESSES = struct.Struct(f"{len(COLOURS) * PIECES}b")
_MINUS_ONE = bytes((byte - 1) % 256 for byte in range(256))
_FIRST_BYTE = {colour: PIECES * index for index, colour in enumerate(STORED_COLOURS)}

_PIECES_IN_SET = [
    tuple(piece for piece in range(PIECES) if bits >> piece & 1) for bits in range(1 << PIECES)
]


class Position:
    """The moment before a roll. It is immutable and hashable, and an impossible one is refused.

    Examples:
        >>> position = Position.start({"players": 2})
        >>> position.legal_moves(6)
        (0, 1, 2, 3)
        >>> print(position.play(6, 0))
        red:0,-1,-1,-1 yellow:-1,-1,-1,-1 to_move:red sixes:1
    """

    __slots__ = ("_flags", "_rules", "_state")
    _state: Numbers

    def __init__(
        self,
        rules: RulesLike,
        pieces: Mapping[str, Sequence[int]],
        to_move: str = "red",
        sixes: int = 0,
        last_moved: int | None = None,
        tried: int = 0,
    ) -> None:
        self._rules = rules = checked_rules(rules)
        self._flags = pack(rules)
        board = _board_of(_checked_pieces(rules, pieces))
        colour = _checked_colour(rules, to_move)
        highest = highest_memory(rules)
        sixes = whole_number("sixes", sixes, 0, highest["sixes"])
        moved = NO_PIECE
        if last_moved is not None:
            moved = whole_number("last_moved", last_moved, 0, highest["last_moved"])
        tried = whole_number("tried", tried, 0, highest["tried"])

        given = (*board, colour, sixes, moved, NOBODY, tried)
        winner, flaw = check_one(self._flags, given)
        if Flaw(*flaw).kind != SOUND:
            raise LudoError(describe_flaw(rules, State(*given), Flaw(*flaw)))
        if not remembers_last_moved(rules):
            moved = NO_PIECE
        self._state = (*board, colour, sixes, moved, winner, tried)

    @classmethod
    def start(cls, rules: RulesLike, first: str = "red") -> "Position":
        """Return the start of a game, with `first` to roll."""
        rules = checked_rules(rules)
        pieces = [START if piece < rules.pieces_out else YARD for piece in range(rules.pieces)]
        board = _board_of(dict.fromkeys(rules.colours, pieces))
        return from_state(rules, begin_turn(board, _checked_colour(rules, first)))

    @classmethod
    def parse(cls, text: str, rules: RulesLike) -> "Position":
        """Read the line that `str(position)` gives."""
        if not isinstance(text, str) or len(text) > MAX_TEXT_LENGTH:
            raise LudoError(f"a position is text of at most {MAX_TEXT_LENGTH} characters")
        rules = checked_rules(rules)
        words = [word.partition(":") for word in re.sub(r"\s*([:,])\s*", r"\1", text).split()]
        if not words or not all(value for _, _, value in words):
            example = cls.start(rules)
            raise LudoError(f"cannot read the position {brief(text)}; one looks like '{example}'")
        entries = {name: value for name, _, value in words}
        if len(entries) < len(words):
            raise LudoError(f"the position {brief(text)} gives a field twice")
        fields = named_fields(entries, [*rules.colours, "to_move", *TURN_MEMORY])
        if "to_move" not in fields:
            raise LudoError("the position needs to_move, as in 'to_move:red'")
        to_move = fields.pop("to_move")
        memory = {
            name: _parse_number(name, fields.pop(name)) for name in TURN_MEMORY if name in fields
        }
        pieces = {
            colour: [_parse_number(colour, number) for number in numbers.split(",")]
            for colour, numbers in fields.items()
        }
        return cls(rules, pieces, to_move, **memory)

    @property
    def rules(self) -> Rules:
        return self._rules

    @property
    def pieces(self) -> Mapping[str, tuple[int, ...]]:
        """Each colour's progress by piece number: -1 in the yard, up to 56 at home."""
        progress = _PROGRESSES.unpack(_BOARD.pack(*self._state[:2]).translate(_MINUS_ONE))
        count = self._rules.pieces
        pieces = {}
        for colour in self._rules.colours:
            first = _FIRST_BYTE[colour]
            pieces[colour] = progress[first : first + count]
        return MappingProxyType(pieces)

    @property
    def to_move(self) -> str:
        """The colour that rolls next. After the end, the colour that moved last."""
        return COLOURS[self._state[_COLOUR]]

    @property
    def player(self) -> int:
        """The index of the player who moves `to_move`."""
        return player_of(self._flags, self._state[_COLOUR])

    @property
    def sixes(self) -> int:
        """How many sixes in a row the mover has just rolled."""
        return self._state[_SIXES]

    @property
    def last_moved(self) -> int | None:
        """The piece that a third six would send back. Only `send_back` keeps track of it."""
        return None if self._state[_LAST_MOVED] == NO_PIECE else self._state[_LAST_MOVED]

    @property
    def tried(self) -> int:
        """How many of its three tries to get out the mover has used, from 0 to 2."""
        return self._state[_TRIED]

    @property
    def winner(self) -> int | None:
        """The player who has won, or under `teams` the lower of the two."""
        return None if self._state[_WINNER] == NOBODY else self._state[_WINNER]

    @property
    def winners(self) -> tuple[int, ...]:
        """The players who have won: one, both partners under `teams`, or none before the end."""
        teams = enumerate(teams_of(self._rules))
        return tuple(player for player, team in teams if team == self._state[_WINNER])

    @property
    def places(self) -> tuple[int, ...]:
        """Each player's place, from 1. Before the end, the order as it stands."""
        players = range(self._rules.players)
        return tuple([place_in_one(self._flags, self._state, player) for player in players])

    def legal_moves(self, die: int) -> tuple[int, ...]:
        """Return the pieces that may move with this roll, in ascending order."""
        die = whole_number("a die", die, 1, 6)
        return _PIECES_IN_SET[legal_in_one(self._flags, self._state, die)]

    def moves(self, die: int) -> tuple["Move", ...]:
        """Return what each legal move would do."""
        die = whole_number("a die", die, 1, 6)
        legal = _PIECES_IN_SET[legal_in_one(self._flags, self._state, die)]
        return tuple([self._move(die, piece) for piece in legal])

    def _move(self, die: int, piece: int) -> "Move":
        tactics, details, after = explain_one(self._flags, self._state, die, piece)
        landing, arrival, repelled_at, meets_block, first_victim, second_victim = details
        landings = (landing,) if landing == arrival else (landing, arrival)
        move = _UnfrozenMove(piece, *tactics, self._with_state(after), (), landings, None, None)
        if move.captures:
            victims = (divmod(n, PIECES) for n in (first_victim, second_victim) if n != NOBODY)
            move.victims = tuple((COLOURS[colour], number) for colour, number in victims)
        if move.repelled:
            move.repelled_at = repelled_at
            move.repelled_by = "block" if meets_block else "globe"
        move.__class__ = Move
        return move

    def why_not(self, die: int, piece: int | None = None) -> Refusal | None:
        """Return why this piece may not move, or with no piece why none may. None if it may.

        The reason is "third_six", "forced_capture", "block", "exact_roll", "entry_roll" or "home".
        """
        if self.winner is not None:
            raise LudoError(f"the game is over in '{self}'")
        legal = self.legal_moves(die)
        own = self.pieces[self.to_move]
        asked = set(range(len(own)))
        if piece is not None:
            asked = {whole_number("a piece", piece, 0, len(own) - 1)}
        if asked.intersection(legal):
            return None
        squares = sum({bit(own[number]) for number in asked})
        return REFUSALS[refusal_in_one(self._flags, self._state, int(die), squares)]

    def describe(self, die: int | None = None) -> str:
        """Return the board and each legal move in words, for a person or a language model."""
        if die is not None:
            die = whole_number("a die", die, 1, 6)
        text = describe_position(self._rules, to_state(self), self.pieces, die)
        if die is None or self.winner is not None:
            return text
        return f"{text}\n{describe_moves(self._rules, self.moves(die), self.why_not(die))}"

    def play(self, die: int, piece: int | None) -> "Position":
        """Return the position after this roll and move. `piece` is None when no move is legal."""
        if self._state[_WINNER] != NOBODY:
            raise LudoError(f"the game is over in '{self}'")
        # Searches call this millions of times, so plain integers skip the full check.
        if type(die) is not int or not 1 <= die <= 6:
            die = whole_number("a die", die, 1, 6)
        if type(piece) is not int or not 0 <= piece < PIECES:
            piece = NO_PIECE if piece is None else whole_number("a piece", piece, 0, PIECES - 1)
        state = play_one(self._flags, self._state, die, piece)
        if state == ILLEGAL:
            raise self._illegal_move(die, piece)
        return self._with_state(state)

    def _illegal_move(self, die: int, piece: int) -> LudoError:
        legal = self.legal_moves(die)
        attempt = "pass" if piece == NO_PIECE else f"move piece {piece}"
        allowed = f"the legal pieces are {list(legal)}" if legal else "no piece can move"
        return LudoError(f"{self.to_move} cannot {attempt} with a {die} in '{self}': {allowed}")

    def _with_state(self, state: Numbers) -> "Position":
        position = object.__new__(Position)
        position._rules = self._rules
        position._flags = self._flags
        position._state = state
        return position

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Position):
            return NotImplemented
        return self._state == other._state and self._rules == other._rules

    def __hash__(self) -> int:
        return hash((self._flags, self._state))

    def __str__(self) -> str:
        words = [f"{name}:{','.join(map(str, own))}" for name, own in self.pieces.items()]
        words.append(f"to_move:{self.to_move}")
        state = to_state(self)
        for name, default in TURN_MEMORY.items():
            if getattr(state, name) != default:
                words.append(f"{name}:{getattr(state, name)}")
        return " ".join(words)

    def __repr__(self) -> str:
        return f"<Position {self}>"

    def __deepcopy__(self, memo: dict[int, Any]) -> "Position":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Position.parse, (str(self), self._rules)


@dataclass(frozen=True)
class Move:
    """One legal move, from `Position.moves`.

    Examples:
        >>> position = Position({"players": 2}, {"red": (-1, -1, 27, 56), "yellow": (0, 6, 0, 0)})
        >>> print(*position.moves(5))
        piece 2 from 27 to 32, capturing yellow's piece 1
    """

    FEATURES: ClassVar[tuple[str, ...]] = (
        *("captures", "enters", "reaches_safety", "reaches_column", "reaches_home"),
        *("forms_block", "breaks_block", "jumps", "repelled", "rolls_again"),
        *("danger_before", "danger_after", "progress"),
    )
    """The attributes that are the columns of `Moves.features`. Each is from 0 to 1."""

    piece: int
    start: int
    """Its progress before the move."""
    end: int
    """Its progress after any jump or bounce, which is -1 if it is repelled."""
    captures: bool
    enters: bool
    """It leaves the yard, and is not repelled."""
    reaches_safety: bool
    """It ends protected on the track."""
    reaches_column: bool
    """It leaves the track, for its column or straight for home."""
    reaches_home: bool
    forms_block: bool
    """It joins one other piece of its side, on a square where two are a block."""
    breaks_block: bool
    """It leaves one other piece of its side alone on such a square."""
    jumps: bool
    bounces: bool
    repelled: bool
    """It goes to its own yard, which is no capture."""
    rolls_again: bool
    danger_before: float
    """The chance that one roll by each rival colour would capture it where it stands.

    That is `1 - product(1 - n/6)` over those colours, where `n` faces give one a legal capture.
    """
    danger_after: float
    """The same where it ends, in the position after the move."""
    after: Position = field(repr=False)
    victims: tuple[tuple[str, int], ...]
    """The colour and number of each piece that it captures. A jump can capture two."""
    landings: tuple[int, ...]
    """The progress of each square that it lands on: two for a jump, even if it is repelled."""
    repelled_at: int | None
    """The first of those that repels it."""
    repelled_by: Literal["block", "globe"] | None

    @property
    def progress(self) -> float:
        """The share of its way from the yard to home that the piece has come, after the move."""
        return (self.end - YARD) / (HOME - YARD)

    def words(self, first_number: int = 0) -> str:
        """Return the text of `str(move)`, with pieces numbered from here. Pictures start at 1."""
        return summary(self, first_number)

    def __str__(self) -> str:
        return self.words()


# A frozen dataclass takes seven times as long to fill, so a move is made as this and then frozen.
_UnfrozenMove = make_dataclass("_UnfrozenMove", Move.__match_args__, repr=False, eq=False)


@dataclass(frozen=True)
class Turn:
    """A roll of `die` in `before`, with the piece that moved (None if none could)."""

    before: Position
    die: int
    piece: int | None
    after: Position

    @property
    def colour(self) -> str:
        return self.before.to_move

    @functools.cached_property
    def move(self) -> Move | None:
        """What the move did, if there was one."""
        if self.piece is None or self.piece not in self.before.legal_moves(self.die):
            return None
        return self.before._move(int(self.die), int(self.piece))

    @property
    def victims(self) -> tuple[tuple[str, int], ...]:
        """The colour and number of each rival piece that it captured."""
        return self.move.victims if self.move else ()

    @property
    def captured(self) -> tuple[str, int] | None:
        """The first of the `victims`. Only a star jump can have a second."""
        return self.victims[0] if self.victims else None

    @property
    def repelled(self) -> bool:
        """Whether the piece that moved went to its own yard."""
        return self.move is not None and self.move.repelled

    @property
    def sent_back(self) -> int | None:
        """The mover's piece that a third six sent to the yard."""
        piece = self.before.last_moved
        if piece is None or self.piece is not None:
            return None
        was_out = self.before.pieces[self.colour][piece] != YARD
        is_in_yard = self.after.pieces[self.colour][piece] == YARD
        return piece if was_out and is_in_yard else None

    @property
    def tries_again(self) -> bool:
        """Whether the colour has another of its three tries to get out."""
        return self.after.tried > self.before.tried

    @property
    def rolls_again(self) -> bool:
        """Whether it earned a bonus roll, which another try is not."""
        keeps_turn = self.after.to_move == self.colour and self.after.winner is None
        return keeps_turn and not self.tries_again

    @property
    def pass_reason(self) -> Refusal | None:
        """Why no piece moved: "third_six", "block", "exact_roll" or "entry_roll"."""
        return self.before.why_not(self.die) if self.piece is None else None


def from_state(rules: Rules, state: Numbers) -> Position:
    """Wrap a `State` that came from the engine, without checking it."""
    position = object.__new__(Position)
    position._rules = rules
    position._flags = pack(rules)
    position._state = tuple(state)
    return position


def from_element(rules: Rules, element: np.void) -> Position:
    """Wrap one element of a STATE array."""
    numbers: Any = element.item()
    return from_state(rules, numbers)


def to_state(position: Position) -> State:
    return State(*position._state)


def to_states(positions: Iterable[Position]) -> np.ndarray:
    """A STATE array."""
    return np.array([position._state for position in positions], dtype=STATE)


def highest_memory(rules: Rules) -> dict[str, int]:
    """The highest value of each field of TURN_MEMORY."""
    return {"sixes": 2, "last_moved": rules.pieces - 1, "tried": 2}


def remembers_last_moved(rules: Rules) -> bool:
    return rules.three_sixes == "send_back"


def _parse_number(field: str, text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise LudoError(f"{field}: {brief(text)} is not a whole number") from None


def _checked_colour(rules: Rules, name: object) -> int:
    return COLOURS.index(choose_name("colour to move", name, rules.colours))


def _checked_pieces(rules: Rules, pieces: object) -> dict[str, list[int]]:
    given = named_fields(pieces, rules.colours)
    progress = {}
    for colour in rules.colours:
        if colour not in given:
            raise LudoError(f"the pieces of {colour} are missing")
        own = tuple(given[colour]) if isinstance(given[colour], Iterable) else ()
        if len(own) != rules.pieces:
            raise LudoError(f"{colour} needs {rules.pieces} pieces, not {brief(given[colour])}")
        what = f"{colour}'s progress"
        progress[colour] = [whole_number(what, value, YARD, HOME) for value in own]
    return progress


def _board_of(pieces: Mapping[str, Sequence[int]]) -> Numbers:
    """The first two numbers of a `State`. Pieces that are not in the game stand at home."""
    stored = bytearray([HOME + 1]) * _BOARD.size
    for colour, own in pieces.items():
        for byte, progress in enumerate(own, _FIRST_BYTE[colour]):
            stored[byte] = progress + 1
    return _BOARD.unpack(stored)
