"""An immutable position: the checked way into the engine."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from ludo_env.compiled.jit import kernel
from ludo_env.compiled.records import STATE
from ludo_env.core import validity
from ludo_env.core.board import COLOURS, HOME, PIECES, START, TRACK_END, YARD, bit, square_of
from ludo_env.core.engine import REFUSALS, Refusal, movable, play, refusal
from ludo_env.core.flags import player_of
from ludo_env.core.places import place_of
from ludo_env.core.state import NO_PIECE, NOBODY, TURN_MEMORY, State, pieces_of, progress_of
from ludo_env.core.view import pieces_on, survey
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import choose_name, named_fields, whole_number
from ludo_env.move import Move, moves_of
from ludo_env.rules import Rules, RulesLike, checked_rules, pack, teams_of
from ludo_env.words.position import describe_position

MAX_TEXT_LENGTH = 1000


@kernel
def _legal_pieces(flags: int, state: State, die: int) -> int:
    view = survey(flags, state, state.colour)
    return pieces_on(view.pieces, movable(flags, state, view, die))


@kernel
def _play(flags: int, state: State, die: int, piece: int) -> State:
    return play(flags, state, survey(flags, state, state.colour), die, piece)


@kernel
def _refusal(flags: int, state: State, die: int, squares: int) -> int:
    return refusal(flags, state, survey(flags, state, state.colour), die, squares)


@kernel
def _place(flags: int, state: State, player: int) -> int:
    return place_of(flags, state, player)


_PIECES_IN_SET = [
    tuple(piece for piece in range(PIECES) if bits >> piece & 1) for bits in range(1 << PIECES)
]


class Position:
    """The moment before a roll. Immutable and hashable; an impossible one raises ValueError."""

    __slots__ = ("_flags", "_rules", "_state")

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
        progress = _checked_pieces(rules, pieces)
        colour = COLOURS.index(choose_name("colour to move", to_move, rules.colours))
        red, green, yellow, blue = (_packed(progress.get(name, ())) for name in COLOURS)
        board = red | yellow << 32, green | blue << 32
        given = {"sixes": sixes, "last_moved": last_moved, "tried": tried}
        memory = {
            name: whole_number(name, value, 0, highest_memory(rules)[name])
            for name, value in given.items()
            if value is not None or name != "last_moved"
        }
        state = State(*board, colour, winner=validity.winner_of(self._flags, board), **memory)
        if (flaw := validity.flaw_of(self._flags, state)).kind != validity.SOUND:
            raise LudoError(_in_words(rules, state, flaw))
        self._state = state if remembers_last_moved(rules) else state._replace(last_moved=NO_PIECE)

    @classmethod
    def start(cls, rules: RulesLike, first: str = "red") -> "Position":
        """The start of a game, with `first` to roll."""
        rules = checked_rules(rules)
        pieces = [START if piece < rules.pieces_out else YARD for piece in range(rules.pieces)]
        return cls(rules, dict.fromkeys(rules.colours, pieces), first)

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
        numbers = range(self._rules.pieces)
        packed = {name: pieces_of(self._state, COLOURS.index(name)) for name in self._rules.colours}
        return MappingProxyType(
            {name: tuple(progress_of(own, n) for n in numbers) for name, own in packed.items()}
        )

    @property
    def to_move(self) -> str:
        """The colour that rolls next. After the end, the colour that moved last."""
        return COLOURS[self._state.colour]

    @property
    def player(self) -> int:
        """The index of the player who moves `to_move`."""
        return player_of(self._flags, self._state.colour)

    @property
    def sixes(self) -> int:
        """How many sixes in a row the mover has just rolled."""
        return self._state.sixes

    @property
    def last_moved(self) -> int | None:
        """The piece that a third six would send back. Only `send_back` keeps track of it."""
        return None if self._state.last_moved == NO_PIECE else self._state.last_moved

    @property
    def tried(self) -> int:
        """How many of its three tries to get out the mover has used, from 0 to 2."""
        return self._state.tried

    @property
    def winner(self) -> int | None:
        """The player who has won, or under `teams` the lower of the two."""
        return None if self._state.winner == NOBODY else self._state.winner

    @property
    def winners(self) -> tuple[int, ...]:
        """The players who have won: one, both partners under `teams`, or none before the end."""
        teams = enumerate(teams_of(self._rules))
        return tuple(player for player, team in teams if team == self._state.winner)

    @property
    def places(self) -> tuple[int, ...]:
        """Each player's place, from 1. Before the end, the order as it stands."""
        return tuple(_place(self._flags, self._state, n) for n in range(self._rules.players))

    def legal_moves(self, die: int) -> tuple[int, ...]:
        """The pieces that may move with this roll, in ascending order."""
        die = whole_number("a die", die, 1, 6)
        if self._state.winner != NOBODY:
            return ()
        return _PIECES_IN_SET[_legal_pieces(self._flags, self._state, die)]

    def moves(self, die: int) -> tuple[Move, ...]:
        """What each of those moves would do."""
        die, position_of = (
            whole_number("a die", die, 1, 6),
            functools.partial(from_state, self._rules),
        )
        return moves_of(self._flags, to_states([self]), die, position_of)

    def why_not(self, die: int, piece: int | None = None) -> Refusal | None:
        """Why this piece may not move, or with no piece why none may. None if it may.

        It is "third_six", "forced_capture", "block", "exact_roll", "entry_roll" or "home".
        """
        if self._state.winner != NOBODY:
            raise LudoError(f"the game is over in '{self}'")
        own, legal = self.pieces[self.to_move], self.legal_moves(die)
        asked = (
            range(len(own)) if piece is None else [whole_number("a piece", piece, 0, len(own) - 1)]
        )
        if set(asked) & set(legal):
            return None
        squares = sum({bit(own[number]) for number in asked})
        return REFUSALS[_refusal(self._flags, self._state, int(die), squares)]

    def describe(self, die: int | None = None) -> str:
        """The board and each legal move in plain words, for a person or a language model."""
        return describe_position(self, None if die is None else whole_number("a die", die, 1, 6))

    def play(self, die: int, piece: int | None) -> "Position":
        """The position after this roll and move. `piece` is None when no move is legal."""
        if self._state.winner != NOBODY:
            raise LudoError(f"the game is over in '{self}'")
        legal = self.legal_moves(die)
        number = NO_PIECE if piece is None else whole_number("a piece", piece, 0, PIECES - 1)
        if number not in (legal or (NO_PIECE,)):
            attempt = "pass" if piece is None else f"move piece {number}"
            allowed = f"the legal pieces are {list(legal)}" if legal else "no piece can move"
            raise LudoError(f"{self.to_move} cannot {attempt} with a {die} in '{self}': {allowed}")
        after = Position.__new__(Position)
        after._rules, after._flags = self._rules, self._flags
        after._state = _play(self._flags, self._state, int(die), number)
        return after

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Position):
            return NotImplemented
        return self._state == other._state and self._rules == other._rules

    def __hash__(self) -> int:
        return hash((self._flags, self._state))

    def __str__(self) -> str:
        words = [f"{name}:{','.join(map(str, own))}" for name, own in self.pieces.items()]
        words.append(f"to_move:{self.to_move}")
        memory = {name: getattr(self._state, name) for name in TURN_MEMORY}
        words += [f"{name}:{value}" for name, value in memory.items() if value != TURN_MEMORY[name]]
        return " ".join(words)

    def __repr__(self) -> str:
        return f"<Position {self}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Position.parse, (str(self), self._rules)

    def _repr_svg_(self) -> str:
        """The board, as notebooks show it."""
        from ludo_env.render.svg import position_svg  # The renderer is built on this class.

        return position_svg(self)


def from_state(rules: Rules, state: State) -> Position:
    """Wrap a state that came from the engine, without checking it."""
    position = Position.__new__(Position)
    position._rules, position._flags, position._state = rules, pack(rules), state
    return position


def from_element(rules: Rules, element: np.void) -> Position:
    """Wrap one element of a STATE array."""
    return from_state(rules, State(*element.item()))


def to_state(position: Position) -> State:
    return position._state


def to_states(positions: Iterable[Position]) -> np.ndarray:
    """A STATE array."""
    return np.array([tuple(position._state) for position in positions], dtype=STATE)


def _parse_number(field: str, text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise LudoError(f"{field}: {brief(text)} is not a whole number") from None


def _packed(progress: Sequence[int]) -> int:
    padded = [*progress, *[HOME] * (PIECES - len(progress))]
    return int.from_bytes(bytes(value + 1 for value in padded), "little")


def _checked_pieces(rules: Rules, pieces: object) -> dict[str, tuple[int, ...]]:
    given = named_fields(pieces, rules.colours)
    progress = {}
    for colour in rules.colours:
        if colour not in given:
            raise LudoError(f"the pieces of {colour} are missing")
        own = tuple(given[colour]) if isinstance(given[colour], Iterable) else ()
        if len(own) != rules.pieces:
            raise LudoError(f"{colour} needs {rules.pieces} pieces, not {brief(given[colour])}")
        progress[colour] = tuple(whole_number(f"{colour}'s progress", p, YARD, HOME) for p in own)
    return progress


def highest_memory(rules: Rules) -> dict[str, int]:
    """The highest value of each field of TURN_MEMORY."""
    return {"sixes": 2, "last_moved": rules.pieces - 1, "tried": 2}


def remembers_last_moved(rules: Rules) -> bool:
    return rules.three_sixes == "send_back"


def _in_words(rules: Rules, state: State, flaw: validity.Flaw) -> str:
    colour, other, side = (
        COLOURS[flaw.colour],
        COLOURS[flaw.other],
        "team" if rules.teams else "player",
    )
    square = square_of(flaw.colour, flaw.progress)
    where = (
        f"square {square}"
        if flaw.progress <= TRACK_END
        else f"{colour}'s column square {flaw.progress}"
    )
    unshared = "which is not safe" if rules.safe_squares == "shared" else "as rivals cannot"
    uncounted = "three_sixes is 'ignore'" if rules.six_bonus else "six_bonus is off"
    return {
        validity.RIVALS_SHARE: f"{colour} and {other} share {where}, {unshared}",
        validity.FRIENDS_STACK: f"one {side} has two pieces on {where}, but blocks are forbidden",
        validity.TWO_WINNERS: f"more than one {side} has every piece home",
        validity.MOVER_IS_HOME: f"{colour} is all home, so it cannot be to move",
        validity.SIXES_UNCOUNTED: f"sixes must be 0 when {uncounted}",
        validity.MOVED_WITHOUT_SIXES: "last_moved belongs to a run of sixes, but sixes is 0",
        validity.MOVED_IS_IN_YARD: f"last_moved is piece {state.last_moved}, still in the yard",
        validity.TRIED_WITHOUT_TRIES: "tried must be 0 when tries is 1",
        validity.TRIED_WITH_A_PIECE_OUT: f"tried must be 0, since {colour} has a piece out",
    }[flaw.kind]
