"""One moment of a game as a list of stamps, ready for pixels or SVG."""

import functools
import itertools
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ludo_env.core.grid import SIDE, centre_of, yard_centre
from ludo_env.game import Forfeit, Game, places_after_forfeit
from ludo_env.position import Position
from ludo_env.render import artwork, marks
from ludo_env.render.artwork import MIST, PAINTS, WHITE
from ludo_env.render.commentary import ORDINALS, describe, headline
from ludo_env.render.layout import MIDDLE, PieceId, Spot, footprints, legs, name_centre, spots
from ludo_env.render.names import short_names
from ludo_env.render.shapes import Drawing, Label, Stamp, around, disc, line, ring
from ludo_env.turn import Turn

# The board, a margin, and the caption below.
LEFT, TOP, WIDTH, HEIGHT = -0.5, -0.5, 16, 17.6

_LONGEST_NAME = 28
_DIE_SCALE = 1.15
_LONGEST_LINE = 68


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
    forfeit: Forfeit | None = None

    @classmethod
    def last_of(cls, game: Game) -> "Moment":
        return cls(game.position, None, game.turns[-1:], game.players, forfeit=game.forfeit)

    @property
    def headline(self) -> str:
        return headline(self.position, self.die, self.forfeit)

    @property
    def stories(self) -> list[str]:
        """A line for each recent turn, and the reason for any forfeit."""
        return [*map(describe, self.recent), *([self.forfeit.reason] if self.forfeit else [])]

    @property
    def colour(self) -> str:
        """The colour whose turn is on show. After the end, the one that won."""
        return self.recent[-1].colour if self.in_motion else self.position.to_move

    @property
    def is_over(self) -> bool:
        return bool(self.position.winners or self.forfeit) and not self.in_motion

    def place_of(self, player: int) -> str:
        places = places_after_forfeit(self.position) if self.forfeit else self.position.places
        return ORDINALS[places[player]]

    def name_of(self, colour: str) -> str:
        if self.names is None:
            return colour.capitalize()
        return short_names(tuple(self.names), _LONGEST_NAME)[self.position.rules.player_of(colour)]


def compose(moment: Moment, under: Drawing = ()) -> list[Stamp]:
    """From the back to the front. `under` goes between the board and the pieces."""
    position, rules = moment.position, moment.position.rules
    where = spots(position.pieces) | dict(moment.moving)
    stamps = [Stamp(artwork.board(rules))]
    for colour in rules.colours:
        name = Label(moment.name_of(colour), (0, 0), 0.52, PAINTS[colour].ink, room=4.8)
        stamps.append(Stamp((name,), *name_centre(colour)))
    if not moment.is_over:
        stamps.append(Stamp(_glow(), *yard_centre(moment.colour)))
    for turn in moment.recent:
        stamps += _traces(turn, where)
    if under:
        stamps.append(Stamp(under))
    if moment.die is not None:
        halo = artwork.halo(position.to_move)
        legal = position.legal_moves(moment.die)
        stamps += [Stamp(halo, *where[position.to_move, piece]) for piece in legal]
    resting = {who: spot for who, spot in where.items() if who not in moment.moving}
    stamps += [Stamp(artwork.piece(*who), *spot) for who, spot in resting.items()]
    stamps += [*_dice_or_places(moment), *_caption(moment)]
    stamps += [Stamp(artwork.piece(*who), *spot) for who, spot in moment.moving.items()]
    return stamps


def _traces(turn: Turn, where: Mapping[PieceId, Spot]) -> Iterator[Stamp]:
    """The way that a piece came, and where any was sent to its yard, if it is still there."""
    colour, move, dark = turn.colour, turn.move, PAINTS[turn.colour].dark
    if move:
        first, *squares = footprints(colour, move)
        yield Stamp((ring((0, 0), 0.22, 0.17, WHITE), ring((0, 0), 0.22, 0.09, dark)), *first)
        step = (disc((0, 0), 0.15, WHITE), disc((0, 0), 0.11, dark))
        yield from (Stamp(step, *square) for square in squares)
        if detour := marks.detour(colour, move, WHITE):
            yield Stamp(detour)
    for kind, who, (start, *_, end) in legs(turn):
        if kind in artwork.BURSTS and where[who] == end:
            if kind == "repelled" and move and move.repelled_at is not None:
                start = Spot(*centre_of(colour, move.repelled_at))
            yield Stamp(artwork.BURSTS[kind], start.x, start.y)
            yield Stamp((ring((0, 0), 0.66, 0.1, artwork.FLIGHT_PAINTS[kind]),), end.x, end.y)


@functools.cache
def _glow() -> Drawing:
    corners = around((0, 0), 2.44 * 2**0.5, 4, 45)
    arcs = (around(corner, 0.5, 24, 90 * index)[:7] for index, corner in enumerate(corners))
    outline = tuple(itertools.chain.from_iterable(arcs))
    return (line((*outline, outline[0]), 0.13, WHITE),)


def _dice_or_places(moment: Moment) -> Iterator[Stamp]:
    position = moment.position
    if moment.is_over:
        for colour in position.rules.colours:
            place = moment.place_of(position.rules.player_of(colour))
            yield Stamp(artwork.medal(place), *yard_centre(colour))
        return
    if moment.die is not None:
        yield Stamp(artwork.die(moment.die, moment.colour), *MIDDLE, _DIE_SCALE)
        return
    if moment.recent:
        last = moment.recent[-1]
        yield Stamp(artwork.die(last.die, last.colour), *MIDDLE, _DIE_SCALE)
    if not moment.in_motion:
        yield Stamp(artwork.die(None, moment.colour), *yard_centre(moment.colour), _DIE_SCALE)


def _caption(moment: Moment) -> Iterator[Stamp]:
    # No line may start with a piece's number. The font has no no-break space, so it goes again.
    joined = "".join(moment.stories[-1:]).replace("piece ", "piece\xa0")
    wrapped = textwrap.wrap(joined, _LONGEST_LINE, max_lines=2)
    story = [text.replace("\xa0", " ") for text in wrapped]
    size, paint = 0.46 if len(story) == 1 else 0.41, WHITE if moment.in_motion else MIST
    lines = [Label(text, (0, 0), size, paint, "start", bold=False, room=13.3) for text in story]
    if not moment.in_motion:
        lines.insert(0, Label(moment.headline, (0, 0), 0.58, WHITE, "start"))
    middle, spacing = SIDE + 1.05, 0.58 if len(story) > 1 else 0.72
    yield Stamp(artwork.piece(moment.colour), 0.65, middle, 1.25)
    for index, label in enumerate(lines):
        yield Stamp((label,), 1.6, middle + spacing * (index - (len(lines) - 1) / 2))
