"""One moment of a game as a list of stamps, ready for pixels or SVG."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ludo_env.position import Position
from ludo_env.render import artwork
from ludo_env.render.artwork import MIST, PAINTS, WHITE
from ludo_env.render.commentary import ORDINALS, describe, headline
from ludo_env.render.layout import (
    MIDDLE,
    SIDE,
    PieceId,
    Spot,
    name_centre,
    route,
    sent_to_yard,
    spots,
    yard_centre,
)
from ludo_env.render.shapes import Drawing, Label, Stamp, around, disc, line, ring
from ludo_env.turn import Turn

# The board, a margin, and two lines of text below.
LEFT, TOP, WIDTH, HEIGHT = -0.5, -0.5, 16, 17.6

_LONGEST_NAME = 28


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

    def name_of(self, colour: str) -> str:
        if self.names is None:
            return colour.capitalize()
        name = " ".join(self.names[self.position.rules.player_of(colour)].split())
        # The end of a path says more than its start.
        return name if len(name) <= _LONGEST_NAME else f"...{name[3 - _LONGEST_NAME :]}"


def compose(moment: Moment) -> list[Stamp]:
    position, rules = moment.position, moment.position.rules
    where = spots(position.pieces)
    stamps = [Stamp(artwork.board(rules.colours, rules.pieces))]
    for colour in rules.colours:
        name = Label(moment.name_of(colour), (0, 0), 0.52, PAINTS[colour].ink, room=4.8)
        stamps.append(Stamp((name,), *name_centre(colour)))
    for turn in moment.recent:
        stamps += _traces(turn, where, landed=turn.before != position)
    if moment.die is not None:
        halo = artwork.halo(position.to_move)
        legal = position.legal_moves(moment.die)
        stamps += [Stamp(halo, *where[position.to_move, piece]) for piece in legal]
    resting = {who: spot for who, spot in where.items() if who not in moment.moving}
    stamps += [Stamp(artwork.piece(*who), *spot) for who, spot in resting.items()]
    stamps += _turn_and_places(moment)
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
            yield Stamp((ring((0, 0), 0.68, 0.12, artwork.FLAME),), *where[victim][:2])


@functools.cache
def _glow() -> Drawing:
    corners = around((0, 0), 2.44 * 2**0.5, 4, 45)
    arcs = (around(corner, 0.5, 24, 90 * index)[:7] for index, corner in enumerate(corners))
    outline = tuple(itertools.chain.from_iterable(arcs))
    return (line((*outline, outline[0]), 0.13, WHITE),)


def _turn_and_places(moment: Moment) -> Iterator[Stamp]:
    position, last = moment.position, moment.recent[-1] if moment.recent else None
    colour, title = position.to_move, headline(position, moment.die)
    if last and moment.in_motion:
        colour, title = last.colour, f"{last.colour.capitalize()}'s turn"
    if position.winner is None or moment.in_motion:
        yield Stamp(_glow(), *yard_centre(colour))
        if moment.die is not None:
            yield Stamp(artwork.die(moment.die, colour), *MIDDLE, 1.15)
        elif last:
            yield Stamp(artwork.die(last.die, last.colour), *MIDDLE, 1.15)
        if moment.die is None and not moment.in_motion:
            yield Stamp(artwork.die(None, colour), *yard_centre(colour), 1.15)
    else:
        for each in position.rules.colours:
            player = position.rules.player_of(each)
            yield Stamp(artwork.medal(ORDINALS[position.places[player]]), *yard_centre(each))
            colour = each if player == position.winner else colour
    yield Stamp(artwork.piece(colour), 0.65, SIDE + 1.05, 1.25)
    yield Stamp((Label(title, (0, 0), 0.58, WHITE, "start"),), 1.6, SIDE + (0.7 if last else 1.05))
    if last:
        caption = Label(describe(last), (0, 0), 0.46, MIST, "start", bold=False, room=13.3)
        yield Stamp((caption,), 1.6, SIDE + 1.42)
