"""What a picture shows at one moment of a game, and the moments that make an animation."""

import functools
import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from ludo_env.core.board import SIDE, centre_of, yard_centre
from ludo_env.position import Position, Turn
from ludo_env.render import artwork, marks
from ludo_env.render.artwork import (
    MIDDLE,
    MIST,
    PAINTS,
    WHITE,
    Drawing,
    Label,
    PieceId,
    Spot,
    Stamp,
)
from ludo_env.render.commentary import ORDINALS, describe, headline, short_names
from ludo_env.rules import Rules

# The edges of a picture, in squares: the board, a margin around it, and the caption below.
LEFT = -0.5
TOP = -0.5
WIDTH = 16
HEIGHT = 17.6

SMOOTH = 18
"""Frames between the ends of a move that make its longest walk look fluent."""

_LONGEST_NAME = 28
_LONGEST_LINE = 68
_DIE_SCALE = 1.15

_STEP_SECONDS = 0.07
_FLIGHT_SECONDS = 0.3
_JUMP_SECONDS = 0.42
_REST_SECONDS = 0.3
_REST_AFTER_EVENT_SECONDS = 0.7
_OPENING_SECONDS = 0.8
_CLOSING_SECONDS = 4.0


class _Forfeit(Protocol):
    @property
    def reason(self) -> str: ...


class GameRecord(Protocol):
    """What a picture needs of a `Game`, which imports this package to draw itself."""

    @property
    def start(self) -> Position: ...
    @property
    def turns(self) -> Sequence[Turn]: ...
    @property
    def position(self) -> Position: ...
    @property
    def players(self) -> Sequence[str]: ...
    @property
    def forfeit(self) -> _Forfeit | None: ...
    @property
    def places(self) -> Sequence[int]: ...


class Annotation(NamedTuple):
    """What an analysis adds to a picture."""

    under: Drawing = ()  # Between the board and the pieces.
    over: tuple[Stamp, ...] = ()
    sentence: str = ""  # For the caption, in place of the last turn's.
    panel_height: float = 0  # The picture grows by this much, below the caption.


@dataclass(frozen=True)
class Moment:
    """A position, the roll that waits to be played in it, and the turns that led there."""

    position: Position
    die: int | None = None
    recent: Sequence[Turn] = ()
    names: Sequence[str] | None = None
    # In an animation, the last of `recent` is still going on, and these pieces are on their way.
    in_motion: bool = False
    moving: Mapping[PieceId, Spot] = field(default_factory=dict)
    # If the mover has forfeited, the position does not tell each player's place.
    forfeit: _Forfeit | None = None
    places: Sequence[int] = ()
    annotation: Annotation = field(default_factory=Annotation)

    @classmethod
    def last_of(cls, game: GameRecord) -> "Moment":
        recent = game.turns[-1:]
        return cls(
            game.position, None, recent, game.players, forfeit=game.forfeit, places=game.places
        )

    @property
    def height(self) -> float:
        return HEIGHT + self.annotation.panel_height

    @property
    def headline(self) -> str:
        if self.forfeit:
            return f"{self.position.to_move.capitalize()} forfeits"
        return headline(self.position, self.die)

    @property
    def last_sentence(self) -> str:
        """What the caption says under the headline."""
        if self.annotation.sentence:
            return self.annotation.sentence
        if self.forfeit:
            return self.forfeit.reason
        return describe(self.recent[-1]) if self.recent else ""

    @property
    def colour(self) -> str:
        """The colour whose turn is on show. After the end, the one that won."""
        return self.recent[-1].colour if self.in_motion else self.position.to_move

    @property
    def is_over(self) -> bool:
        has_ended = self.position.winner is not None or self.forfeit is not None
        return has_ended and not self.in_motion

    def place_of(self, player: int) -> str:
        places = self.places or self.position.places
        return ORDINALS[places[player]]


@functools.lru_cache(maxsize=64)
def name_of(colour: str, rules: Rules, names: tuple[str, ...]) -> str:
    """The name of the player who moves this colour, cut to fit. With no names, the colour's."""
    if not names:
        return colour.capitalize()
    return short_names(names, _LONGEST_NAME)[rules.player_of(colour)]


def background(moment: Moment) -> tuple[Stamp, ...]:
    """The part of a picture that seldom changes: the board, the names and whose turn it is."""
    to_move = None if moment.is_over else moment.colour
    return _background(moment.position.rules, tuple(moment.names or ()), to_move)


@functools.lru_cache(maxsize=16)
def _background(rules: Rules, names: tuple[str, ...], to_move: str | None) -> tuple[Stamp, ...]:
    stamps = [Stamp(artwork.board(rules))]
    for colour in rules.colours:
        name = name_of(colour, rules, names)
        label = Label(name, (0, 0), 0.52, PAINTS[colour].ink, max_width=4.8)
        stamps.append(Stamp((label,), *artwork.name_centre(colour)))
    if to_move:
        stamps.append(Stamp(artwork.glow(), *yard_centre(to_move)))
    return tuple(stamps)


def foreground(moment: Moment) -> Iterator[Stamp]:
    """The rest of the picture, from the back to the front."""
    position = moment.position
    where = {**marks.spots_in(position), **moment.moving}
    for turn in moment.recent:
        yield from _trail(turn)
        yield from _bursts(turn, where)
    if moment.annotation.under:
        yield Stamp(moment.annotation.under)
    if moment.die is not None:
        for piece in position.legal_moves(moment.die):
            yield Stamp(artwork.halo(position.to_move), *where[position.to_move, piece])
    for who, spot in where.items():
        if who not in moment.moving:
            yield Stamp(artwork.piece(*who), *spot)
    yield from _medals(moment) if moment.is_over else _dice(moment)
    title = None if moment.in_motion else moment.headline
    yield from _caption(moment.colour, title, moment.last_sentence)
    for who, spot in moment.moving.items():
        yield Stamp(artwork.piece(*who), *spot)
    yield from moment.annotation.over


def _trail(turn: Turn) -> Iterator[Stamp]:
    """The way that the piece came."""
    if turn.move is None:
        return
    first, *crossed = marks.footprints(turn.colour, turn.move)
    yield Stamp(artwork.trail_start(turn.colour), *first)
    for square in crossed:
        yield Stamp(artwork.trail_step(turn.colour), *square)
    if arrow := marks.detour(turn.colour, turn.move, WHITE):
        yield Stamp(arrow)


def _bursts(turn: Turn, where: Mapping[PieceId, Spot]) -> Iterator[Stamp]:
    """The marks for each piece that the turn sent to its yard, if it is still there."""
    if not (turn.victims or turn.repelled or turn.sent_back is not None):
        return
    for kind, who, (start, *_, end) in marks.legs(turn):
        if kind in artwork.BURSTS and where[who] == end:
            if kind == "repelled" and turn.move and turn.move.repelled_at is not None:
                start = Spot(*centre_of(turn.colour, turn.move.repelled_at))
            yield Stamp(artwork.BURSTS[kind], start.x, start.y)
            yield Stamp(artwork.YARD_RINGS[kind], end.x, end.y)


def _medals(moment: Moment) -> Iterator[Stamp]:
    rules = moment.position.rules
    for colour in rules.colours:
        place = moment.place_of(rules.player_of(colour))
        yield Stamp(artwork.medal(place), *yard_centre(colour))


def _dice(moment: Moment) -> Iterator[Stamp]:
    """The roll that waits, or else the last roll and a die for the next player."""
    if moment.die is not None:
        yield Stamp(artwork.die(moment.die, moment.colour), *MIDDLE, _DIE_SCALE)
        return
    if moment.recent:
        last = moment.recent[-1]
        yield Stamp(artwork.die(last.die, last.colour), *MIDDLE, _DIE_SCALE)
    if not moment.in_motion:
        yield Stamp(artwork.die(None, moment.colour), *yard_centre(moment.colour), _DIE_SCALE)


@functools.lru_cache(maxsize=16)
def _caption(colour: str, title: str | None, sentence: str) -> tuple[Stamp, ...]:
    # No line may start with a piece's number. The font has no no-break space, so it is put back.
    wrapped = textwrap.wrap(sentence.replace("piece ", "piece\xa0"), _LONGEST_LINE, max_lines=2)
    lines = [text.replace("\xa0", " ") for text in wrapped]
    size, spacing = (0.41, 0.58) if len(lines) > 1 else (0.46, 0.72)
    paint = MIST if title else WHITE
    labels = [Label(text, (0, 0), size, paint, "start", False, 13.3) for text in lines]
    if title:
        labels.insert(0, Label(title, (0, 0), 0.58, WHITE, "start"))
    middle = SIDE + 1.05
    stamps = [Stamp(artwork.piece(colour), 0.65, middle, 1.25)]
    for index, label in enumerate(labels):
        stamps.append(Stamp((label,), 1.6, middle + spacing * (index - (len(labels) - 1) / 2)))
    return tuple(stamps)


class Frame(NamedTuple):
    """A moment of an animation, and how long it stays on show."""

    moment: Moment
    seconds: float


def game_frames(game: GameRecord, between: int = SMOOTH) -> Iterator[Frame]:
    """The start, every roll, and the result."""
    yield opening_frame(game)
    for turn in game.turns:
        yield from turn_frames(turn, game.players, between)
    yield closing_frame(game)


def opening_frame(game: GameRecord) -> Frame:
    return Frame(Moment(game.start, names=game.players), _OPENING_SECONDS)


def closing_frame(game: GameRecord) -> Frame:
    return Frame(Moment.last_of(game), _CLOSING_SECONDS)


def turn_frames(turn: Turn, names: Sequence[str] | None, between: int = SMOOTH) -> Iterator[Frame]:
    """Each leg of the turn, in at most `between` frames, and then the outcome."""
    moved: dict[PieceId, Spot] = {}
    rest = _REST_SECONDS
    for kind, who, path in marks.legs(turn):
        if kind == "walk":
            seconds = _STEP_SECONDS * max(2, len(path) - 1)
        else:
            seconds = _JUMP_SECONDS if kind == "jump" else _FLIGHT_SECONDS
            rest = _REST_AFTER_EVENT_SECONDS
        count = min(between, math.ceil(SMOOTH * seconds / (6 * _STEP_SECONDS)))
        for index in range(count):
            moving = moved | {who: _along(path, (index + 1) / (count + 1))}
            moment = Moment(turn.before, None, (turn,), names, in_motion=True, moving=moving)
            yield Frame(moment, seconds / count)
        moved[who] = path[-1]
    yield Frame(Moment(turn.after, None, (turn,), names, in_motion=True), rest)


def _along(path: Sequence[Spot], fraction: float) -> Spot:
    index, part = divmod(fraction * (len(path) - 1), 1)
    start, end = path[int(index)], path[int(index) + 1]
    return Spot(start.x + part * (end.x - start.x), start.y + part * (end.y - start.y), 1.15)
