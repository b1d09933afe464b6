"""How the board, the pieces and the die look, and where they stand.

Every drawing is made of two kinds of shape, `Figure` and `Label`, so that pixels and SVG show the
same board. Lengths are in squares of the board, from its top left corner. A *colour* is a
player's, such as "red". A *paint* is an RGB value, such as "#e0434b".
"""

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from ludo_env.core.board import (
    COLOURS,
    HOME,
    JUMP_SQUARES,
    SIDE,
    START,
    TRACK_CENTRES,
    TRACK_END,
    YARD,
    Point,
    centre_of,
    holds,
    turned,
    yard_centre,
)
from ludo_env.core.engine import protected_squares
from ludo_env.render.commentary import partner_of
from ludo_env.rules import Rules, pack

# Shapes


class Figure(NamedTuple):
    """Everything within `radius` of a polygon: one point makes a disc, four a rounded box.

    If it is not `filled`, it is only the line through the points. Paint is #rrggbb, or #rrggbbaa
    for the first shape of a drawing.
    """

    points: tuple[Point, ...]
    radius: float
    paint: str
    filled: bool = True


class Label(NamedTuple):
    """One line of text, centred on the height of its capitals, and shrunk to fit `max_width`."""

    text: str
    at: Point
    size: float
    paint: str
    align: Literal["start", "middle"] = "middle"
    bold: bool = True
    max_width: float = math.inf


Shape = Figure | Label
Drawing = tuple[Shape, ...]


class Stamp(NamedTuple):
    """A drawing, put somewhere. Drawings that repeat are turned into pixels only once."""

    drawing: Drawing
    x: float = 0
    y: float = 0
    scale: float = 1


def disc(centre: Point, radius: float, paint: str) -> Figure:
    return Figure((centre,), radius, paint)


def box(centre: Point, side: float, corner: float, paint: str) -> Figure:
    """A square with rounded corners."""
    return Figure(around(centre, (side / 2 - corner) * math.sqrt(2), 4, 45), corner, paint)


def line(points: Iterable[Point], width: float, paint: str) -> Figure:
    return Figure(tuple(points), width / 2, paint, filled=False)


def ring(centre: Point, radius: float, width: float, paint: str) -> Figure:
    points = around(centre, radius, 36)
    return line((*points, points[0]), width, paint)


def star(centre: Point, outer: float, inner: float, tips: int, paint: str) -> Figure:
    pairs = zip(around(centre, outer, tips), around(centre, inner, tips, 180 / tips), strict=True)
    return Figure(tuple(point for pair in pairs for point in pair), 0.03, paint)


def around(centre: Point, radius: float, count: int, degrees: float = 0) -> tuple[Point, ...]:
    """Evenly spaced points of a circle, the first of them `degrees` clockwise from the top."""
    angles = (math.radians(degrees + 360 * index / count) for index in range(count))
    return tuple(
        (centre[0] + radius * math.sin(angle), centre[1] - radius * math.cos(angle))
        for angle in angles
    )


# Places on the board

PieceId = tuple[str, int]
"""A piece's colour and number."""

MIDDLE: Point = (SIDE / 2, SIDE / 2)

_YARD_SCALE = 1.25
_HOME_SCALE = 0.58


class Spot(NamedTuple):
    """Where a piece is drawn, and how large: 1 fills a square."""

    x: float
    y: float
    scale: float = 1.0


def symbols(rules: Rules) -> dict[Point, Literal["safe_star", "jump_star", "globe"]]:
    """What is printed on the track. Where stars jump, safe squares must look different."""
    protected = protected_squares(pack(rules))
    has_globes = rules.star_jumps or rules.safe_squares == "globes"
    printed: dict[Point, Literal["safe_star", "jump_star", "globe"]] = {}
    for colour in COLOURS:
        for progress in range(TRACK_END + 1):
            if rules.star_jumps and progress in JUMP_SQUARES:
                printed[centre_of(colour, progress)] = "jump_star"
            elif holds(protected, progress):
                printed[centre_of(colour, progress)] = "globe" if has_globes else "safe_star"
    return printed


def name_centre(colour: str) -> Point:
    """The strip of a yard, at the board's top or bottom edge, that holds the player's name."""
    x, y = yard_centre(colour)
    return x, y + math.copysign(2.48, y - MIDDLE[1])


def partner_centre(colour: str) -> Point:
    """The strip of a yard across from the name, which tells the player's partner."""
    x, y = yard_centre(colour)
    return x, y - math.copysign(2.48, y - MIDDLE[1])


def spots(pieces: Mapping[str, Sequence[int]]) -> dict[PieceId, Spot]:
    """Every piece's spot. Those that share a square shrink, so that each stays in view."""
    found: dict[PieceId, Spot] = {}
    squares: dict[Point, list[PieceId]] = defaultdict(list)
    for colour, own in pieces.items():
        for piece, progress in enumerate(own):
            centre = centre_of(colour, progress, piece)
            if progress == YARD:
                found[colour, piece] = Spot(*centre, _YARD_SCALE)
            elif progress == HOME:
                found[colour, piece] = Spot(*centre, _HOME_SCALE)
            else:
                squares[centre].append((colour, piece))
    for (x, y), standing in squares.items():
        for who, offset in zip(standing, _sharing_a_square(len(standing)), strict=True):
            found[who] = Spot(x + offset.x, y + offset.y, offset.scale)
    return found


def _sharing_a_square(count: int) -> list[Spot]:
    """Spots for this many pieces on one square, from the square's centre."""
    if count == 1:
        return [Spot(0, 0)]
    if count == 2:
        return [Spot(-0.2, -0.2, 0.72), Spot(0.2, 0.2, 0.72)]
    columns = math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    gap = 1.02 / columns
    found = []
    for index in range(count):
        row, column = divmod(index, columns)
        in_row = min(columns, count - row * columns)
        x = column - (in_row - 1) / 2
        y = row - (rows - 1) / 2
        found.append(Spot(x * gap, y * gap, 1.2 * gap))
    return found


# Drawings


class Paints(NamedTuple):
    main: str
    dark: str
    pale: str
    ink: str  # For text on `main`.


NIGHT = "#151a2b"
DUSK = "#262e47"
MIST = "#aab3cc"
WHITE = "#ffffff"
TILE = "#f7f4ec"
STAR = "#a9a391"
GOLD = "#ffd257"
BRASS = "#d99a0b"
FLAME = "#ff8a3c"
SHADOW = "#0a0d1655"
SKY = "#6fe3ff"
VIOLET = "#c79bff"
SEA = "#3d7f93"

PAINTS = {
    "red": Paints("#e0434b", "#9c2430", "#fad4d2", WHITE),
    "green": Paints("#1f9a5f", "#11613b", "#c6ebd3", WHITE),
    "yellow": Paints("#f6bb2a", "#9a6a05", "#fdecba", "#3a2800"),
    "blue": Paints("#3277e3", "#1c4796", "#cfe0fb", WHITE),
}
UNUSED = Paints("#39425f", DUSK, "#465071", MIST)

_ORIGIN: Point = (0, 0)
_TILE_SIDE = 0.94
_TILE_CORNER = 0.14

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
    shapes: list[Shape] = [box(centre, _TILE_SIDE, _TILE_CORNER, TILE) for centre in TRACK_CENTRES]
    printed = symbols(rules)
    starts = {}  # The paint for a symbol on each start square.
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
            shapes += _partner_sign(colour, partner)
    return tuple(shapes)


def _partner_sign(colour: str, partner: str) -> Iterator[Shape]:
    """The partner's name beside a small copy of its piece."""
    x, y = partner_centre(colour)
    yield Label(f"with {partner}", (x - 0.75, y), 0.44, PAINTS[colour].ink, "start")
    for margin, paint in ((0.09, WHITE), (0, PAINTS[partner].main)):
        outline = _silhouette(partner, margin, paint)
        small = tuple((x - 1.25 + 0.6 * dx, y + 0.6 * dy) for dx, dy in outline.points)
        yield Figure(small, 0.6 * outline.radius, paint)


def _globe(centre: Point, paint: str) -> Iterator[Shape]:
    x, y = centre
    rim = around((0, 0), 0.33, 36)
    for narrowed in (1, 0.45):
        yield line(((x + narrowed * dx, y + dy) for dx, dy in (*rim, rim[0])), 0.055, paint)
    for dy in (-0.115, 0.115):
        yield line(((x - 0.3, y + dy), (x + 0.3, y + dy)), 0.05, paint)


def _yard(colour: str, pieces: int) -> Iterator[Shape]:
    paints = PAINTS[colour] if pieces else UNUSED
    centre = yard_centre(colour)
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


@functools.cache
def halo(colour: str) -> Drawing:
    """Goes behind a piece that may move."""
    return _silhouette(colour, 0.23, NIGHT), _silhouette(colour, 0.195, SKY)


@functools.cache
def glow() -> Drawing:
    """The white edge around the yard of the colour to move."""
    outline: list[Point] = []
    for index, corner in enumerate(around(_ORIGIN, 2.44 * 2**0.5, 4, 45)):
        outline += around(corner, 0.5, 24, 90 * index)[:7]
    return (line((*outline, outline[0]), 0.13, WHITE),)


@functools.cache
def trail_start(colour: str) -> Drawing:
    """Marks the square where a move began."""
    return ring(_ORIGIN, 0.22, 0.17, WHITE), ring(_ORIGIN, 0.22, 0.09, PAINTS[colour].dark)


@functools.cache
def trail_step(colour: str) -> Drawing:
    """Marks a square that a move crossed."""
    return disc(_ORIGIN, 0.15, WHITE), disc(_ORIGIN, 0.11, PAINTS[colour].dark)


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


_FLIGHT_PAINTS = {"captured": FLAME, "third_six": FLAME, "repelled": VIOLET}
BURSTS: dict[str, Drawing] = {
    kind: (star(_ORIGIN, 0.8, 0.54, 10, NIGHT), star(_ORIGIN, 0.72, 0.49, 10, paint))
    for kind, paint in _FLIGHT_PAINTS.items()
}
"""What marks the square from which a piece flew to its yard, by the kind of `marks.Leg`."""

YARD_RINGS: dict[str, Drawing] = {
    kind: (ring(_ORIGIN, 0.66, 0.1, paint),) for kind, paint in _FLIGHT_PAINTS.items()
}
"""What marks that piece in its yard."""
