"""Antialiased pixels, with Pillow and the font inside it."""

import functools
import itertools
import math
import unicodedata

from PIL import Image, ImageDraw, ImageFont

from ludo_env.render.artwork import NIGHT
from ludo_env.render.scene import HEIGHT, LEFT, TOP, WIDTH, Moment, compose
from ludo_env.render.shapes import Drawing, Figure, Label, Shape

SQUARE_PIXELS = 40

_OVERSAMPLING = 4
_CAP_HEIGHT = 0.7
_BOLD_STROKE = 0.016


def picture(moment: Moment, square: int = SQUARE_PIXELS) -> Image.Image:
    """An RGB image, with `square` pixels to a square of the board."""
    board, *stamps = compose(moment)
    image = _background(board.drawing, square).copy()
    for drawing, x, y, scale in stamps:
        sprite, left, top = _sprite(drawing, round(scale * square))
        corner = round((x - LEFT) * square) + left, round((y - TOP) * square) + top
        image.paste(sprite, corner, sprite)
    return image


@functools.lru_cache(maxsize=4)
def _background(board: Drawing, square: int) -> Image.Image:
    image = Image.new("RGB", (round(WIDTH * square), round(HEIGHT * square)), NIGHT)
    sprite, left, top = _sprite.__wrapped__(board, square)
    image.paste(sprite, (left - round(LEFT * square), top - round(TOP * square)), sprite)
    return image


@functools.lru_cache(maxsize=512)
def _sprite(drawing: Drawing, square: int) -> tuple[Image.Image, int, int]:
    """The drawing on a clear ground, and the offset of its top left corner."""
    zoom = square * _OVERSAMPLING
    lefts, tops, rights, bottoms = zip(*(_bounds(shape, zoom) for shape in drawing), strict=True)
    left, top = math.floor(min(lefts) * square), math.floor(min(tops) * square)
    width, height = math.ceil(max(rights) * square) - left, math.ceil(max(bottoms) * square) - top
    image = Image.new("RGBA", ((width + 1) * _OVERSAMPLING, (height + 1) * _OVERSAMPLING))
    pen, origin = ImageDraw.Draw(image), (-left * _OVERSAMPLING, -top * _OVERSAMPLING)
    for shape in drawing:
        if isinstance(shape, Figure):
            _draw_figure(pen, shape, origin, zoom)
        else:
            _draw_label(pen, shape, origin, zoom)
    return image.reduce(_OVERSAMPLING), left, top


def _bounds(shape: Shape, zoom: int) -> tuple[float, float, float, float]:
    if isinstance(shape, Figure):
        (xs, ys), margin = zip(*shape.points, strict=True), shape.radius
        return min(xs) - margin, min(ys) - margin, max(xs) + margin, max(ys) + margin
    text, font = _typeset(shape, zoom)
    (x, y), width, margin = shape.at, font.getlength(text) / zoom, 0.7 * shape.size
    left = x - width / 2 if shape.align == "middle" else x
    return left - margin, y - margin, left + width + margin, y + margin


def _draw_figure(
    pen: ImageDraw.ImageDraw, figure: Figure, origin: tuple[int, int], zoom: int
) -> None:
    points = [(origin[0] + round(x * zoom), origin[1] + round(y * zoom)) for x, y in figure.points]
    radius = round(figure.radius * zoom)
    if figure.filled and len(points) > 2:
        pen.polygon(points, figure.paint)
        points.append(points[0])
    for x, y in points:
        pen.circle((x, y), radius, figure.paint)
    for (x0, y0), (x1, y1) in itertools.pairwise(points):
        # Pillow rounds the width of a line, which would leave a step where it meets the discs.
        stretch = radius / (math.hypot(x1 - x0, y1 - y0) or 1)
        dx, dy = (y1 - y0) * stretch, (x0 - x1) * stretch
        edge = [(x0 + dx, y0 + dy), (x1 + dx, y1 + dy), (x1 - dx, y1 - dy), (x0 - dx, y0 - dy)]
        pen.polygon([(round(x), round(y)) for x, y in edge], figure.paint)


def _draw_label(pen: ImageDraw.ImageDraw, label: Label, origin: tuple[int, int], zoom: int) -> None:
    text, font = _typeset(label, zoom)
    x, y = origin[0] + label.at[0] * zoom, origin[1] + label.at[1] * zoom
    pen.text(
        (x, y + _CAP_HEIGHT * font.size / 2),
        text,
        label.paint,
        font,
        anchor="ms" if label.align == "middle" else "ls",
        stroke_width=round(_BOLD_STROKE * font.size) if label.bold else 0,
    )


def _typeset(label: Label, zoom: int) -> tuple[str, ImageFont.FreeTypeFont]:
    # Pillow's own font is the same on every machine, but it has only ASCII.
    letters = (c for c in unicodedata.normalize("NFKD", label.text) if not unicodedata.combining(c))
    text = "".join(letters).encode("ascii", "replace").decode()
    size = label.size * zoom
    excess = _font(round(size)).getlength(text) / (label.room * zoom)
    return text, _font(round(size / max(1, excess)))


@functools.lru_cache(maxsize=64)
def _font(size: int) -> ImageFont.FreeTypeFont:
    font = ImageFont.load_default(max(1, size))
    assert isinstance(font, ImageFont.FreeTypeFont), "Pillow was built without FreeType"
    return font
