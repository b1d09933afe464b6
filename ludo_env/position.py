"""An immutable position: the checked way into the engine."""

import re
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from ludo_env.compiled.jit import kernel
from ludo_env.core.board import (
    COLOURS,
    HOME,
    PIECES,
    SAFE_SQUARES,
    START,
    TRACK_END,
    YARD,
    square_of,
)
from ludo_env.core.engine import movable, pieces_on, place_of, play, survey
from ludo_env.core.state import NO_PIECE, NOBODY, STATE, State, pieces_of, player_of, progress_of
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import choose_name, named_fields, whole_number
from ludo_env.rules import Rules, RulesLike, checked_rules, pack, teams_of

MAX_TEXT_LENGTH = 1000


@kernel
def _legal_pieces(flags: int, state: State, die: int) -> int:
    view = survey(flags, state, state.colour)
    return pieces_on(view.pieces, movable(flags, state, view, die))


@kernel
def _play(flags: int, state: State, die: int, piece: int) -> State:
    return play(flags, state, survey(flags, state, state.colour), die, piece)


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
    ) -> None:
        self._rules = rules = checked_rules(rules)
        self._flags = pack(rules)
        progress = _checked_pieces(rules, pieces)
        to_move = choose_name("colour to move", to_move, rules.colours)
        winner = _winner(rules, progress)
        if winner == NOBODY and min(progress[to_move]) == HOME:
            raise LudoError(f"{to_move} is all home, so it cannot be to move")
        sixes, remembered = _checked_run(rules, progress[to_move], sixes, last_moved)
        red, green, yellow, blue = (_packed(progress.get(colour, ())) for colour in COLOURS)
        self._state = State(
            red | yellow << 32,
            green | blue << 32,
            COLOURS.index(to_move),
            sixes,
            remembered,
            winner,
        )

    @classmethod
    def start(cls, rules: RulesLike, first: str = "red") -> "Position":
        """Every piece in its yard, with `first` to roll."""
        rules = checked_rules(rules)
        return cls(rules, dict.fromkeys(rules.colours, (YARD,) * rules.pieces), first)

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
        fields = named_fields(entries, [*rules.colours, "to_move", "sixes", "last_moved"])
        if "to_move" not in fields:
            raise LudoError("the position needs to_move, as in 'to_move:red'")
        to_move = fields.pop("to_move")
        run = {
            name: _parse_number(name, fields.pop(name))
            for name in ("sixes", "last_moved")
            if name in fields
        }
        pieces = {
            colour: [_parse_number(colour, number) for number in numbers.split(",")]
            for colour, numbers in fields.items()
        }
        return cls(rules, pieces, to_move, **run)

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
        return from_state(self._rules, _play(self._flags, self._state, int(die), number))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Position):
            return NotImplemented
        return self._state == other._state and self._rules == other._rules

    def __hash__(self) -> int:
        return hash((self._flags, self._state))

    def __str__(self) -> str:
        words = [f"{name}:{','.join(map(str, own))}" for name, own in self.pieces.items()]
        words.append(f"to_move:{self.to_move}")
        if self.sixes:
            words.append(f"sixes:{self.sixes}")
        if self.last_moved is not None:
            words.append(f"last_moved:{self.last_moved}")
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
    _check_sharing(rules, progress)
    return progress


def _team(rules: Rules, colour: str) -> int:
    return teams_of(rules)[rules.player_of(colour)]


def _side(rules: Rules) -> str:
    return "team" if rules.teams else "player"


def _check_sharing(rules: Rules, progress: Mapping[str, Sequence[int]]) -> None:
    standing: dict[str, list[str]] = {}
    for colour, own in progress.items():
        for value in (value for value in own if START <= value < HOME):
            on_track = value <= TRACK_END
            square = square_of(COLOURS.index(colour), value)
            where = f"square {square}" if on_track else f"{colour}'s column square {value}"
            for other in standing.setdefault(where, []):
                if _team(rules, other) != _team(rules, colour):
                    if square not in SAFE_SQUARES and rules.blocks != "shelter":
                        raise LudoError(f"{other} and {colour} share {where}, which is not safe")
                elif rules.blocks == "forbidden":
                    raise LudoError(
                        f"one {_side(rules)} has two pieces on {where}, but blocks are forbidden"
                    )
            standing[where].append(colour)


def _winner(rules: Rules, progress: Mapping[str, Sequence[int]]) -> int:
    playing = {_team(rules, colour) for colour, own in progress.items() if min(own) < HOME}
    finished = set(teams_of(rules)) - playing
    if len(finished) > 1:
        raise LudoError(f"more than one {_side(rules)} has every piece home")
    return finished.pop() if finished else NOBODY


def _checked_run(
    rules: Rules, own: Sequence[int], sixes: int, last_moved: int | None
) -> tuple[int, int]:
    sixes = whole_number("sixes", sixes, 0, 2)
    if sixes and rules.three_sixes == "ignore":
        raise LudoError("sixes must be 0 when three_sixes is 'ignore'")
    if last_moved is None:
        return sixes, NO_PIECE
    piece = whole_number("last_moved", last_moved, 0, rules.pieces - 1)
    if not sixes:
        raise LudoError("last_moved belongs to a run of sixes, but sixes is 0")
    if own[piece] == YARD:
        raise LudoError(f"last_moved is piece {piece}, which is still in the yard")
    return sixes, piece if rules.three_sixes == "send_back" else NO_PIECE
