"""A game as a file: a GIF or an MP4 of all of it, or a PNG of its end."""

import base64
import functools
import html
import itertools
import math
import numbers
import struct
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import IO

import numpy as np
from PIL import GifImagePlugin, Image, ImageColor

from ludo_env.errors import LudoError, brief, require
from ludo_env.files.storage import PathLike, check_writable, replacing
from ludo_env.render import artwork
from ludo_env.render.picture import SQUARE_PIXELS, Patch, patches, picture
from ludo_env.render.scene import Annotation, Frame, GameRecord, Moment, game_frames

SUFFIXES = (".gif", ".mp4", ".png")

MAX_GIF_BYTES = 5_000_000

Report = Callable[[float], None]
"""Is told the fraction of the work that is done."""

_Draw = Callable[[Sequence[Moment]], Iterator[Patch]]  # As `picture.patches` does.

_PNG_SQUARE_PIXELS = 2 * SQUARE_PIXELS

# From the finest down: the frames within a move, and the pixels to a square.
_GIF_DETAILS = ((4, 40), (2, 40), (2, 35), (2, 30), (1, 30), (1, 25), (0, 25), (0, 20), (0, 15))
_UNCHANGED = 255  # The transparent index, through which the frame before shows.
_LEAVE_IN_PLACE = 1
_SHORTEST_MS = 20  # Browsers slow a shorter frame down to 100 ms.
_LONGEST_MS = 600_000

_VIDEO_SUFFIXES = (".mp4", ".avi")
_VIDEO_FRAMES_IN_A_MOVE = 8
_VIDEO_FRAMES_PER_SECOND = 25
_FFMPEG_OPTIONS = (
    "-v error -f ivf -c:v rawvideo -i - "
    "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 "  # H.264 takes only even sizes.
    "-c:v libx264 -pix_fmt yuv420p -movflags +faststart "
    # A board has no fades or cuts and little motion, so the search for them is turned off.
    "-preset veryfast -qp 28 -bf 0 -x264-params weightp=0:scenecut=0"
)
_LONGEST_MESSAGE = 500


def check_output(path: PathLike, suffixes: Sequence[str] = SUFFIXES) -> None:
    """Fail now if `save_animation` could not write this file."""
    suffix = Path(path).suffix.lower()
    if suffix not in suffixes:
        raise LudoError(f"cannot write {path}: its name must end in one of {', '.join(suffixes)}")
    if suffix in _VIDEO_SUFFIXES:
        require("imageio_ffmpeg", "video")
    check_writable(path)


def save_animation(
    game: GameRecord,
    path: PathLike,
    speed: float = 1.0,
    report: Report = lambda fraction: None,
    frames_of: Callable[[int], Iterable[Frame]] | None = None,
) -> None:
    """Write the format that the suffix names.

    `frames_of` stands in for `game_frames`. It takes the most frames that a move may have.
    """
    _check_above_zero("speed", speed)
    check_output(path)
    frames_of = frames_of or functools.partial(game_frames, game)

    def frames(between: int) -> list[Frame]:
        *moves, result = frames_of(between)
        # The result stays up long enough to read, however fast the moves go by.
        return [*(Frame(moment, seconds / speed) for moment, seconds in moves), result]

    def draw(square: int, moments: Sequence[Moment]) -> Iterator[Patch]:
        for done, patch in enumerate(patches(moments, square), start=1):
            report(done / len(moments))
            yield patch

    with replacing(path) as scratch:
        match scratch.suffix.lower():
            case ".png":
                picture(frames(0)[-1].moment, _PNG_SQUARE_PIXELS).save(scratch, "PNG")
            case ".gif":
                for between, square in _gif_details(len(game.turns)):
                    write_gif(scratch, frames(between), functools.partial(draw, square))
                    if scratch.stat().st_size < MAX_GIF_BYTES:
                        break
            case _:
                video = frames(_VIDEO_FRAMES_IN_A_MOVE)
                draw_video = functools.partial(draw, SQUARE_PIXELS)
                _write_video(scratch, video, draw_video, _VIDEO_FRAMES_PER_SECOND)


def save_moments(
    moments: Sequence[Moment], path: PathLike, fps: float = 8, size: tuple[int, int] | None = None
) -> None:
    """Write one frame for each moment, as a video or a GIF. `size` is a width and a height."""
    _check_above_zero("fps", fps)
    if not moments:
        raise LudoError(f"cannot write {path}: there is nothing to show yet")
    check_output(path, (".gif", *_VIDEO_SUFFIXES))
    frames = [Frame(moment, 1 / fps) for moment in moments]

    def draw(shown: Sequence[Moment]) -> Iterator[Patch]:
        return (Patch(image.resize(size) if size else image) for image in map(picture, shown))

    with replacing(path) as scratch:
        if scratch.suffix.lower() in _VIDEO_SUFFIXES:
            _write_video(scratch, frames, draw, fps)
        else:
            write_gif(scratch, frames, draw)


def animation_html(game: GameRecord) -> str:
    """An image tag with the GIF inside it, which notebooks show without running any script."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "game.gif")
        save_animation(game, path)
        data = base64.b64encode(path.read_bytes()).decode()
    return (
        f'<img alt="{html.escape(repr(game))}" style="max-width: 100%; height: auto" '
        f'src="data:image/gif;base64,{data}">'
    )


def _check_above_zero(name: str, value: float) -> None:
    if not isinstance(value, numbers.Real) or not 0 < value < math.inf:
        raise LudoError(f"{name} must be a number above 0, not {brief(value)}")


def _area(patch: Patch) -> tuple[slice, slice]:
    """The rows and columns that a patch covers."""
    width, height = patch.image.size
    return slice(patch.top, patch.top + height), slice(patch.left, patch.left + width)


# GIF


def _gif_details(rolls: int) -> list[tuple[int, int]]:
    """Those likely to fit, by a line fitted to the bytes that real games take."""
    fitting = [
        (between, square)
        for between, square in _GIF_DETAILS
        if rolls * square * (190 + 25 * between) < 0.9 * MAX_GIF_BYTES
    ]
    return fitting or [_GIF_DETAILS[-1]]


def write_gif(path: Path, frames: Sequence[Frame], draw: _Draw) -> None:
    """Write a frame at a time. Pillow's own writer would keep every frame in memory."""
    palette = _palette(is_annotated=frames[0].moment.annotation != Annotation())
    shown = None
    with path.open("wb") as file:
        for frame, patch in zip(frames, draw([frame.moment for frame in frames]), strict=True):
            indexed = patch.image.quantize(palette=palette, dither=Image.Dither.NONE)
            pixels = np.asarray(indexed)
            if shown is None:
                header, _ = GifImagePlugin.getheader(indexed, info={"loop": 0, "optimize": False})
                file.writelines(header)
                shown = np.full_like(pixels, _UNCHANGED)
            change = _difference(shown[_area(patch)], pixels)
            shown[_area(patch)] = pixels
            milliseconds = round(frame.seconds * 100) * 10
            chunks = GifImagePlugin.getdata(
                change.image,
                (patch.left + change.left, patch.top + change.top),
                duration=min(max(_SHORTEST_MS, milliseconds), _LONGEST_MS),
                transparency=_UNCHANGED,
                disposal=_LEAVE_IN_PLACE,
            )
            file.writelines(chunks)
            chunks.clear()  # Pillow leaves the list in a reference cycle.
        file.write(b";")


def _difference(old: np.ndarray, new: np.ndarray) -> Patch:
    """The smallest patch that turns `old` into `new`. It is transparent where they agree."""
    changed = old != new
    if not changed.any():
        changed[0, 0] = True  # A frame cannot be empty.
    rows, columns = np.flatnonzero(changed.any(axis=1)), np.flatnonzero(changed.any(axis=0))
    area = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    pixels = np.where(changed[area], new[area], np.uint8(_UNCHANGED))
    return Patch(Image.fromarray(pixels), int(columns[0]), int(rows[0]))


@functools.cache
def _palette(is_annotated: bool) -> Image.Image:
    """The artwork's paints, and the blends that antialiasing makes where two of them meet."""
    night, white, tile = artwork.NIGHT, artwork.WHITE, artwork.TILE
    edges = [(night, paint) for paint in (white, tile, artwork.MIST, artwork.FLAME, artwork.GOLD)]
    edges += [(tile, artwork.STAR), (tile, artwork.FLAME), (artwork.GOLD, artwork.BRASS)]
    for main, dark, pale, ink in (*artwork.PAINTS.values(), artwork.UNUSED):
        edges += [(main, other) for other in (dark, ink, white, night)]
        edges += [(dark, other) for other in (white, pale, night)] + [(pale, tile), (pale, night)]
    if is_annotated:
        edges += [(night, artwork.VIOLET), (night, artwork.SKY)]
    ends = [tuple(np.array(ImageColor.getrgb(paint)) for paint in edge) for edge in edges]
    blends = (a + (b - a) * part for a, b in ends for part in (0.25, 0.5, 0.75))
    paints = itertools.chain(*ends, blends)
    distinct = list(dict.fromkeys(tuple(int(value) for value in paint) for paint in paints))
    assert len(distinct) <= _UNCHANGED
    palette = Image.new("P", (1, 1))
    palette.putpalette([value for paint in distinct for value in paint])
    return palette


# Video


def _write_video(path: Path, frames: Sequence[Frame], draw: _Draw, fps: float) -> None:
    # imageio-ffmpeg's own writer ignores the exit status, and so would pass off half a file.
    try:
        program = require("imageio_ffmpeg", "video").get_ffmpeg_exe()
    except RuntimeError as error:
        raise LudoError(f"cannot find ffmpeg: {error}") from error
    command = [program, *_FFMPEG_OPTIONS.split(), str(path.absolute())]
    ffmpeg = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    assert ffmpeg.stdin is not None and ffmpeg.stderr is not None
    with ffmpeg.stderr, ThreadPoolExecutor(1) as reader:
        messages = reader.submit(ffmpeg.stderr.read)  # Left unread, a full pipe would stall it.
        try:
            took_all = _feed(ffmpeg.stdin, _timed_pictures(frames, draw, fps))
        except BaseException:
            ffmpeg.kill()
            raise
        finally:
            with suppress(OSError):
                ffmpeg.stdin.close()
            ffmpeg.wait()
    if ffmpeg.returncode or not took_all:
        said = " ".join(messages.result().decode(errors="replace").split())[:_LONGEST_MESSAGE]
        raise OSError(f"ffmpeg failed with status {ffmpeg.returncode}: {said or 'no message'}")


def _feed(pipe: IO[bytes], parts: Iterable[list[bytes | memoryview]]) -> bool:
    """Return whether the reader took them all."""
    for part in parts:
        try:
            pipe.writelines(part)
        except OSError:  # A broken pipe, or EINVAL on Windows: ffmpeg has stopped, and says why.
            return False
    return True


def _timed_pictures(
    frames: Sequence[Frame], draw: _Draw, fps: float
) -> Iterator[list[bytes | memoryview]]:
    """Raw RGB pictures in IVF, the simplest container that gives each one a time.

    A picture that stays on show is then encoded once, and not `fps` times a second.
    """
    moment_at = {}  # By the tick at which it appears. One that lasts less than a tick may be lost.
    clock = 0.5  # Rounds to the nearest tick.
    for moment, seconds in frames:
        moment_at[int(clock)] = moment
        clock += seconds * fps
    moment_at[int(clock) - 1] = frames[-1].moment  # A video ends one tick after its last picture.
    shown = None
    for tick, patch in zip(moment_at, draw(list(moment_at.values())), strict=True):
        if shown is None:
            shown = np.array(patch.image)
            rate = Fraction(float(fps)).limit_denominator(1000)
            header = (b"DKIF", 0, 32, b"RGB\x18", *patch.image.size, *rate.as_integer_ratio(), 0)
            yield [struct.pack("<4sHH4sHHIIQ", *header)]
        shown[_area(patch)] = patch.image
        yield [struct.pack("<IQ", shown.nbytes, tick), shown.data]
