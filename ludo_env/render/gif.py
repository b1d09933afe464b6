"""GIF, written a frame at a time. Pillow's own writer would keep every frame in memory."""

import functools
import itertools
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image, ImageColor

from ludo_env.render import artwork

_UNCHANGED = 255  # The transparent index, through which the frame before shows.
_LEAVE_IN_PLACE = 1
_SHORTEST_MS, _LONGEST_MS = 20, 600_000  # Browsers slow a shorter frame down to 100 ms.
_BLENDS = (0.25, 0.5, 0.75)


def write_gif(file: BinaryIO, frames: Iterable[tuple[Image.Image, float]]) -> None:
    """`frames` are RGB images of one size, each with its seconds on show."""
    previous = None
    for image, seconds in frames:
        indexed = image.quantize(palette=_palette(), dither=Image.Dither.NONE)
        pixels = np.asarray(indexed)
        if previous is None:
            header, _ = GifImagePlugin.getheader(indexed, info={"loop": 0, "optimize": False})
            file.writelines(header)
            patch, corner = indexed, (0, 0)
        else:
            patch, corner = _difference(previous, pixels)
        duration = min(max(_SHORTEST_MS, round(seconds * 100) * 10), _LONGEST_MS)
        chunks = GifImagePlugin.getdata(
            patch, corner, duration=duration, transparency=_UNCHANGED, disposal=_LEAVE_IN_PLACE
        )
        file.writelines(chunks)
        chunks.clear()  # Pillow leaves the list in a reference cycle.
        previous = pixels
    file.write(b";")


def _difference(old: np.ndarray, new: np.ndarray) -> tuple[Image.Image, tuple[int, int]]:
    changed = old != new
    changed[0, 0] = not changed.any()  # A frame cannot be empty.
    rows, columns = np.flatnonzero(changed.any(axis=1)), np.flatnonzero(changed.any(axis=0))
    area = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    patch = np.where(changed[area], new[area], np.uint8(_UNCHANGED))
    return Image.fromarray(patch), (int(columns[0]), int(rows[0]))


@functools.cache
def _palette() -> Image.Image:
    """The artwork's paints, and the blends that antialiasing makes where two of them meet."""
    night, white, tile = artwork.NIGHT, artwork.WHITE, artwork.TILE
    edges = [(night, paint) for paint in (white, tile, artwork.MIST, artwork.FLAME, artwork.GOLD)]
    edges += [(tile, artwork.STAR), (tile, artwork.FLAME), (artwork.GOLD, artwork.BRASS)]
    for main, dark, pale, ink in (*artwork.PAINTS.values(), artwork.UNUSED):
        edges += [(main, other) for other in (dark, ink, white, night)]
        edges += [(dark, other) for other in (white, pale, night)] + [(pale, tile), (pale, night)]
    ends = [tuple(np.array(ImageColor.getrgb(paint)) for paint in edge) for edge in edges]
    blends = (a + (b - a) * part for a, b in ends for part in _BLENDS)
    paints = itertools.chain(*ends, blends)
    distinct = list(dict.fromkeys(tuple(int(value) for value in paint) for paint in paints))
    assert len(distinct) <= _UNCHANGED
    palette = Image.new("P", (1, 1))
    palette.putpalette([value for paint in distinct for value in paint])
    return palette
