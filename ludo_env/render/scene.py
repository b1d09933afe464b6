"""One moment of a game as a list of stamps, ready for pixels or SVG."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ludo_env.core.grid import SIDE, yard_centre
from ludo_env.position import Position
from ludo_env.render import artwork
from ludo_env.render.artwork import MIST, PAINTS, WHITE
from ludo_env.render.commentary import ORDINALS, describe, headline
from ludo_env.render.layout import MIDDLE, PieceId, Spot, name_centre, route, sent_to_yard, spots
from ludo_env.render.names import short_names
from ludo_env.render.shapes import Drawing, Label, Stamp, around, disc, line, ring
from ludo_env.turn import Turn

# The board, a margin, and two lines of text below.
LEFT, TOP, WIDTH, HEIGHT = -0.5, -0.5, 16, 17.6

_LONGEST_NAME = 28
_DIE_SCALE = 1.15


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

    @property
    def colour(self) -> str:
        """The colour whose turn is on show. After the end, the one that won."""
        return self.recent[-1].colour if self.in_motion else self.position.to_move

    @property
    def is_over(self) -> bool:
        return self.position.winner is not None and not self.in_motion

    def name_of(self, colour: str) -> str:
        if self.names is None:
            return colour.capitalize()
        return short_names(tuple(self.names), _LONGEST_NAME)[self.position.rules.player_of(colour)]


def compose(moment: Moment, under: Drawing = ()) -> list[Stamp]:
    """From the back to the front. `under` goes between the board and the pieces."""
    position, rules = moment.position, moment.position.rules
    where = spots(position.pieces)
    stamps = [Stamp(artwork.board_for(rules))]
    for colour in rules.colours:
        name = Label(moment.name_of(colour), (0, 0), 0.52, PAINTS[colour].ink, room=4.8)
        stamps.append(Stamp((name,), *name_centre(colour)))
    if not moment.is_over:
        stamps.append(Stamp(_glow(), *yard_centre(moment.colour)))
    for turn in moment.recent:
        stamps += _traces(turn, where, landed=turn.before != position)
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


def _traces(turn: Turn, where: Mapping[PieceId, Spot], landed: bool) -> Iterator[Stamp]:
    """Where a piece came from, and what it hit."""
    paints, squares = PAINTS[turn.colour], route(turn)
    if squares:
        start = (ring((0, 0), 0.22, 0.17, WHITE), ring((0, 0), 0.22, 0.09, paints.dark))
        step = (disc((0, 0), 0.15, WHITE), disc((0, 0), 0.11, paints.dark))
        yield Stamp(start, *squares[0])
        yield from (Stamp(step, *square) for square in squares[1:-1])
    if landed and (victim := sent_to_yard(turn)):
        was = spots(turn.before.pieces)[victim]
        yield Stamp(artwork.BURST, was.x, was.y)
        if where[victim] == spots(turn.after.pieces)[victim]:
            yield Stamp((ring((0, 0), 0.66, 0.1, artwork.FLAME),), *where[victim][:2])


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
            place = ORDINALS[position.places[position.rules.player_of(colour)]]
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
    lines = []
    if not moment.in_motion:
        lines.append(Label(headline(moment.position, moment.die), (0, 0), 0.58, WHITE, "start"))
    if moment.recent:
        story = describe(moment.recent[-1])
        paint = WHITE if moment.in_motion else MIST
        lines.append(Label(story, (0, 0), 0.46, paint, "start", bold=False, room=13.3))
    middle = SIDE + 1.05
    yield Stamp(artwork.piece(moment.colour), 0.65, middle, 1.25)
    for index, label in enumerate(lines):
        yield Stamp((label,), 1.6, middle + 0.72 * (index - (len(lines) - 1) / 2))
