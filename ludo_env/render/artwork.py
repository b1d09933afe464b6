"""How the board, the pieces and the die look."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

from ludo_env.core.board import COLOURS, HOME, PIECES, STAR_SQUARES, START, TRACK_END, YARD
from ludo_env.core.grid import TRACK, Point, centre_of, turned, yard_centre
from ludo_env.render.commentary import partner_of
from ludo_env.render.layout import partner_centre
from ludo_env.render.shapes import Drawing, Figure, Label, Shape, around, box, disc, line, star
from ludo_env.rules import Rules


class Paints(NamedTuple):
    main: str
    dark: str
    pale: str
    ink: str  # For text on `main`.


NIGHT, DUSK, MIST = "#151a2b", "#262e47", "#aab3cc"
WHITE, TILE, STAR, GOLD = "#ffffff", "#f7f4ec", "#a9a391", "#ffd257"
BRASS, FLAME, SHADOW, SKY = "#d99a0b", "#ff8a3c", "#0a0d1655", "#6fe3ff"
VIOLET = "#c79bff"

PAINTS = {
    "red": Paints("#e0434b", "#9c2430", "#fad4d2", WHITE),
    "green": Paints("#1f9a5f", "#11613b", "#c6ebd3", WHITE),
    "yellow": Paints("#f6bb2a", "#9a6a05", "#fdecba", "#3a2800"),
    "blue": Paints("#3277e3", "#1c4796", "#cfe0fb", WHITE),
}
UNUSED = Paints("#39425f", DUSK, "#465071", MIST)

_ORIGIN: Point = (0, 0)
_TILE_SIDE, _TILE_CORNER = 0.94, 0.14

# Each colour has its own outline, for people who cannot tell the colours apart.
_OUTLINES = {
    "red": ((_ORIGIN,), 0.33),
    "green": (around(_ORIGIN, 0.31, 4, 45), 0.075),
    "yellow": (around(_ORIGIN, 0.31, 4), 0.08),
    "blue": (around((0, 0.02), 0.28, 3), 0.125),
}
_PIPS = {
    1: ((0, 0),),
    2: ((-1, 1), (1, -1)),
    3: ((-1, 1), (0, 0), (1, -1)),
    4: ((-1, -1), (-1, 1), (1, -1), (1, 1)),
    5: ((-1, -1), (-1, 1), (0, 0), (1, -1), (1, 1)),
    6: ((-1, -1), (-1, 0), (-1, 1), (1, -1), (1, 0), (1, 1)),
}


@functools.cache
def board(playing: tuple[str, ...] = COLOURS, pieces: int = PIECES) -> Drawing:
    """The empty board. The yards of colours that are not `playing` are grey."""
    shapes: list[Shape] = [box(centre, _TILE_SIDE, _TILE_CORNER, TILE) for centre in TRACK]
    shapes += [star(TRACK[square], 0.33, 0.15, 5, STAR) for square in STAR_SQUARES]
    for colour in COLOURS:
        shapes += _yard(colour, pieces if colour in playing else 0)
        shapes += _way_home(colour, PAINTS[colour] if colour in playing else UNUSED)
    return tuple(shapes)


@functools.cache
def board_for(rules: Rules) -> Drawing:
    """The empty board of a game. Under `teams`, each yard names its partner."""
    shapes = list(board(rules.colours, rules.pieces))
    for colour in rules.colours:
        if partner := partner_of(rules, colour):
            x, y = partner_centre(colour)
            ink = PAINTS[colour].ink
            shapes.append(Label(f"with {partner}", (x - 0.75, y), 0.44, ink, "start"))
            for margin, paint in ((0.09, WHITE), (0, PAINTS[partner].main)):
                points, radius, *_ = _silhouette(partner, margin, paint)
                small = tuple((x - 1.25 + 0.6 * dx, y + 0.6 * dy) for dx, dy in points)
                shapes.append(Figure(small, 0.6 * radius, paint))
    return tuple(shapes)


def _yard(colour: str, pieces: int) -> Iterator[Shape]:
    paints, centre = PAINTS[colour] if pieces else UNUSED, yard_centre(colour)
    yield box(centre, 5.88, 0.5, paints.main)
    yield box((centre[0], centre[1] + 0.07), 4.1, 0.75, paints.dark)
    yield box(centre, 4.1, 0.75, TILE if pieces else paints.pale)
    for number in range(pieces):
        yield disc(centre_of(colour, YARD, number), 0.61, paints.pale)


def _way_home(colour: str, paints: Paints) -> Iterator[Shape]:
    def own(*points: Point) -> tuple[Point, ...]:
        return tuple(turned(point, colour) for point in points)

    for progress in (START, *range(TRACK_END + 1, HOME)):
        yield box(centre_of(colour, progress), _TILE_SIDE, _TILE_CORNER, paints.main)
    # A start square is safe, so it has a star too.
    yield star(centre_of(colour, START), 0.33, 0.15, 5, WHITE)
    yield line(own((0.42, 7.3), (0.62, 7.5), (0.42, 7.7)), 0.12, paints.main)
    yield Figure(own((6.09, 6.22), (7.37, 7.5), (6.09, 8.78)), 0.06, paints.main)


def _silhouette(colour: str, margin: float, paint: str) -> Figure:
    points, radius = _OUTLINES[colour]
    return Figure(points, radius + margin, paint)


@functools.cache
def piece(colour: str, number: int | None = None) -> Drawing:
    """A piece around (0, 0). People count from 1, so piece 0 is labelled 1."""
    paints = PAINTS[colour]
    shadow = _silhouette(colour, 0.1, SHADOW)
    body = (
        shadow._replace(points=tuple((x, y + 0.06) for x, y in shadow.points)),
        _silhouette(colour, 0.095, paints.dark),
        _silhouette(colour, 0.06, WHITE),
        _silhouette(colour, 0, paints.main),
    )
    return body if number is None else (*body, Label(str(number + 1), _ORIGIN, 0.46, paints.ink))


def halo(colour: str) -> Drawing:
    """Goes behind a piece that may move."""
    return _silhouette(colour, 0.23, NIGHT), _silhouette(colour, 0.195, SKY)


@functools.cache
def die(face: int | None, colour: str) -> Drawing:
    """A die around (0, 0), in the colour that rolls it. With no face, it waits to be rolled."""
    paints = PAINTS[colour]
    cube = (
        box((0, 0.06), 1.12, 0.26, SHADOW),
        box(_ORIGIN, 1.1, 0.25, paints.dark),
        box(_ORIGIN, 1.0, 0.2, WHITE if face else paints.main),
    )
    if face is None:
        return (*cube, Label("?", _ORIGIN, 0.75, paints.ink))
    return (*cube, *(disc((0.26 * x, 0.26 * y), 0.098, paints.dark) for x, y in _PIPS[face]))


@functools.cache
def medal(place: str) -> Drawing:
    """A final place, such as "1st", around (0, 0)."""
    won = place == "1st"
    return (
        disc((0, 0.06), 0.92, SHADOW),
        star(_ORIGIN, 1.05, 0.88, 16, BRASS) if won else disc(_ORIGIN, 0.88, NIGHT),
        disc(_ORIGIN, 0.79, GOLD if won else DUSK),
        Label(place, _ORIGIN, 0.68, NIGHT if won else WHITE),
    )


BURST: Drawing = (star(_ORIGIN, 0.8, 0.54, 10, NIGHT), star(_ORIGIN, 0.72, 0.49, 10, FLAME))
