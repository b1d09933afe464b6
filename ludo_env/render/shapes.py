"""The two things that every drawing is made of, so that pixels and SVG show the same board."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

from ludo_env.core.grid import Point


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
    """One line of text, centred on the height of its capitals, and shrunk to fit `room`."""

    text: str
    at: Point
    size: float
    paint: str
    align: Literal["start", "middle"] = "middle"
    bold: bool = True
    room: float = math.inf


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
