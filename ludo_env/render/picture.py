"""A moment as pixels, drawn with Pillow.

Each drawing is turned into a small antialiased image once, and kept. A picture is then a
background with those sprites pasted on it.
"""

import functools
import io
import itertools
import math
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from ludo_env.render.artwork import NIGHT, Drawing, Figure, Label, Shape, Stamp
from ludo_env.render.scene import LEFT, TOP, WIDTH, Moment, background, foreground

SQUARE_PIXELS = 40

_OVERSAMPLING = 4  # Shapes are drawn this many times too large, and then shrunk.
_CAP_HEIGHT = 0.7
_BOLD_STROKE = 0.016

_Box = tuple[int, int, int, int]  # Left, top, right and bottom.


@dataclass(frozen=True, eq=False)
class _Sprite:
    """A drawing as pixels, and the offset of its top left corner. It equals only itself."""

    image: Image.Image
    left: int = 0
    top: int = 0


class _Layer(NamedTuple):
    """A sprite with its top left corner at one pixel of a picture."""

    sprite: _Sprite
    left: int
    top: int

    @property
    def box(self) -> _Box:
        width, height = self.sprite.image.size
        return self.left, self.top, self.left + width, self.top + height


class Patch(NamedTuple):
    """A rectangle of a picture."""

    image: Image.Image
    left: int = 0
    top: int = 0


def picture(moment: Moment, square: int = SQUARE_PIXELS) -> Image.Image:
    """An RGB image, with `square` pixels to a square of the board."""
    layers = _layers_of(moment, square)
    return _painted(layers, layers[0].box)


def patches(moments: Iterable[Moment], square: int) -> Iterator[Patch]:
    """The whole picture of the first moment, and for each later one only the part that changed."""
    shown: set[_Layer] = set()
    for moment in moments:
        layers = _layers_of(moment, square)
        changed = [layer.box for layer in shown.symmetric_difference(layers)]
        lefts, tops, rights, bottoms = zip(*changed or [(0, 0, 1, 1)], strict=True)
        width, height = layers[0].sprite.image.size
        left, top = max(min(lefts), 0), max(min(tops), 0)
        right, bottom = min(max(rights), width), min(max(bottoms), height)
        yield Patch(_painted(layers, (left, top, right, bottom)), left, top)
        shown = set(layers)


def _layers_of(moment: Moment, square: int) -> list[_Layer]:
    """From the back to the front. The first covers the whole picture."""
    back = _background(background(moment), moment.height, square)
    return [_Layer(back, 0, 0), *_placed(foreground(moment), square)]


def _placed(stamps: Iterable[Stamp], square: int) -> Iterator[_Layer]:
    for drawing, x, y, scale in stamps:
        column, row = round((x - LEFT) * square), round((y - TOP) * square)
        for sprite in _sprites(drawing, round(scale * square)):
            yield _Layer(sprite, column + sprite.left, row + sprite.top)


def _painted(layers: Sequence[_Layer], box: _Box) -> Image.Image:
    """The part of a picture that is inside `box`."""
    left, top, right, bottom = box
    image = layers[0].sprite.image.crop(box)
    for sprite, x, y in layers[1:]:
        width, height = sprite.image.size
        if left - width < x < right and top - height < y < bottom:
            image.paste(sprite.image, (x - left, y - top), sprite.image)
    return image


@functools.lru_cache(maxsize=8)
def _background(stamps: tuple[Stamp, ...], height: float, square: int) -> _Sprite:
    board, *others = stamps
    empty = _empty_board(board.drawing, height, square)
    layers = [_Layer(empty, 0, 0), *_placed(others, square)]
    return _Sprite(_painted(layers, layers[0].box))


@functools.lru_cache(maxsize=4)
def _empty_board(board: Drawing, height: float, square: int) -> _Sprite:
    image = Image.new("RGB", (round(WIDTH * square), round(height * square)), NIGHT)
    sprite = _rasterise(board, square)
    corner = sprite.left - round(LEFT * square), sprite.top - round(TOP * square)
    image.paste(sprite.image, corner, sprite.image)
    return _Sprite(image)


@functools.lru_cache(maxsize=512)
def _sprites(drawing: Drawing, square: int) -> tuple[_Sprite, ...]:
    """One sprite for most drawings. Captions seldom repeat, but their words do: one for each."""
    match drawing:
        case (Label(at=(0, 0), align="start", bold=False) as caption,) if caption.text.isascii():
            return tuple(_words(caption, square))
    return (_rasterise(drawing, square),)


def _words(caption: Label, square: int) -> Iterator[_Sprite]:
    zoom = square * _OVERSAMPLING
    _, font = _typeset(caption, zoom)
    advance = 0
    for word in caption.text.split(" "):
        pixels, remainder = divmod(advance, _OVERSAMPLING)
        label = Label(word, (remainder / zoom, 0), font.size / zoom, caption.paint, "start", False)
        sprite = _rasterise_word(label, square)
        yield _Sprite(sprite.image, sprite.left + pixels, sprite.top)
        advance += _text_width(f"{word} ", font)


@functools.lru_cache(maxsize=2048)
def _rasterise_word(word: Label, square: int) -> _Sprite:
    return _rasterise((word,), square)


def _rasterise(drawing: Drawing, square: int) -> _Sprite:
    """The drawing on a transparent ground."""
    zoom = square * _OVERSAMPLING
    lefts, tops, rights, bottoms = zip(*(_bounds(shape, zoom) for shape in drawing), strict=True)
    left, top = math.floor(min(lefts) * square), math.floor(min(tops) * square)
    width = math.ceil(max(rights) * square) - left + 1
    height = math.ceil(max(bottoms) * square) - top + 1
    image = Image.new("RGBA", (width * _OVERSAMPLING, height * _OVERSAMPLING))
    pen = ImageDraw.Draw(image)
    origin = -left * _OVERSAMPLING, -top * _OVERSAMPLING
    for shape in drawing:
        if isinstance(shape, Figure):
            _draw_figure(pen, shape, origin, zoom)
        else:
            _draw_label(pen, shape, origin, zoom)
    image = image.reduce(_OVERSAMPLING)
    inked = image.getbbox() or (0, 0, 1, 1)
    return _Sprite(image.crop(inked), left + inked[0], top + inked[1])


def _bounds(shape: Shape, zoom: int) -> tuple[float, float, float, float]:
    if isinstance(shape, Figure):
        xs, ys = zip(*shape.points, strict=True)
        margin = shape.radius
        return min(xs) - margin, min(ys) - margin, max(xs) + margin, max(ys) + margin
    x, y = shape.at
    width = _text_width(*_typeset(shape, zoom)) / zoom
    margin = 0.7 * shape.size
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
    """The label's text, and a font in which it fits."""
    text = unicodedata.normalize("NFC", label.text)  # macOS writes é as an e and an accent.
    font_of = _ascii_font if text.isascii() else _accented_font
    size = label.size * zoom
    excess = _text_width(text, font_of(round(size))) / (label.max_width * zoom)
    return text, font_of(max(1, round(size / max(1, excess))))


def _text_width(text: str, font: ImageFont.FreeTypeFont) -> int:
    """In pixels. Pillow is slow to measure text, and neither font has kerning."""
    return sum(_letter_width(letter, font) for letter in text)


@functools.lru_cache(maxsize=4096)
def _letter_width(letter: str, font: ImageFont.FreeTypeFont) -> int:
    return round(font.getlength(letter))


@functools.lru_cache(maxsize=64)
def _ascii_font(size: int) -> ImageFont.FreeTypeFont:
    """The font inside Pillow, which has no accents."""
    font = ImageFont.load_default(size)
    assert isinstance(font, ImageFont.FreeTypeFont), "Pillow was built without FreeType"
    return font


@functools.lru_cache(maxsize=16)
def _accented_font(size: int) -> ImageFont.FreeTypeFont:
    """Latin, Greek and Cyrillic letters. Its origin and licence are in FONT-LICENSE.txt."""
    data = files(__package__).joinpath("DejaVuSansCondensed-subset.ttf").read_bytes()
    return ImageFont.truetype(io.BytesIO(data), size, layout_engine=ImageFont.Layout.BASIC)
