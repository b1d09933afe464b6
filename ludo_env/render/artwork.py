"""How the board, the pieces and the die look."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

from ludo_env.core.board import COLOURS, HOME, START, TRACK_END, YARD
from ludo_env.core.grid import TRACK, Point, centre_of, turned, yard_centre
from ludo_env.render.commentary import partner_of
from ludo_env.render.layout import partner_centre, symbols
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
VIOLET, SEA = "#c79bff", "#3d7f93"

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


@functools.lru_cache(maxsize=64)
def board(rules: Rules) -> Drawing:
    """The empty board. A yard that is not in play is grey, and under `teams` names its partner."""
    shapes: list[Shape] = [box(centre, _TILE_SIDE, _TILE_CORNER, TILE) for centre in TRACK]
    printed, starts = symbols(rules), {}
    for colour in COLOURS:
        is_playing = colour in rules.colours
        shapes += _yard(colour, rules.pieces if is_playing else 0)
        paints = PAINTS[colour] if is_playing else UNUSED
        shapes += _way_home(colour, paints)
        if centre_of(colour, TRACK_END) not in printed:
            chevron = (turned(point, colour) for point in ((0.42, 7.3), (0.62, 7.5), (0.42, 7.7)))
            shapes.append(line(chevron, 0.12, paints.main))
        starts[centre_of(colour, START)] = paints.ink if is_playing else WHITE
    for centre, symbol in printed.items():
        if symbol == "globe":
            shapes += _globe(centre, starts.get(centre, SEA))
        elif symbol == "jump_star":
            shapes += star(centre, 0.39, 0.18, 5, BRASS), star(centre, 0.27, 0.12, 5, GOLD)
        else:
            shapes.append(star(centre, 0.33, 0.15, 5, WHITE if centre in starts else STAR))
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


def _globe(centre: Point, paint: str) -> Iterator[Shape]:
    x, y = centre
    rim = around((0, 0), 0.33, 36)
    for narrowed in (1, 0.45):
        yield line(((x + narrowed * dx, y + dy) for dx, dy in (*rim, rim[0])), 0.055, paint)
    for dy in (-0.115, 0.115):
        yield line(((x - 0.3, y + dy), (x + 0.3, y + dy)), 0.05, paint)


def _yard(colour: str, pieces: int) -> Iterator[Shape]:
    paints, centre = PAINTS[colour] if pieces else UNUSED, yard_centre(colour)
    yield box(centre, 5.88, 0.5, paints.main)
    yield box((centre[0], centre[1] + 0.07), 4.1, 0.75, paints.dark)
    yield box(centre, 4.1, 0.75, TILE if pieces else paints.pale)
    for number in range(pieces):
        yield disc(centre_of(colour, YARD, number), 0.61, paints.pale)


def _way_home(colour: str, paints: Paints) -> Iterator[Shape]:
    for progress in (START, *range(TRACK_END + 1, HOME)):
        yield box(centre_of(colour, progress), _TILE_SIDE, _TILE_CORNER, paints.main)
    corners = (6.09, 6.22), (7.37, 7.5), (6.09, 8.78)
    yield Figure(tuple(turned(corner, colour) for corner in corners), 0.06, paints.main)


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


FLIGHT_PAINTS = {"captured": FLAME, "third_six": FLAME, "repelled": VIOLET}
BURSTS: dict[str, Drawing] = {
    kind: (star(_ORIGIN, 0.8, 0.54, 10, NIGHT), star(_ORIGIN, 0.72, 0.49, 10, paint))
    for kind, paint in FLIGHT_PAINTS.items()
}
"""What marks the square from which a piece flew to its yard, by the kind of `layout.Leg`."""
