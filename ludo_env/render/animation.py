"""A game as a file: a GIF or an MP4 of all of it, or a PNG of its end."""

import base64
import html
import itertools
import math
import numbers
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO

from PIL import Image

from ludo_env.errors import LudoError, brief, require
from ludo_env.files.storage import PathLike, check_writable, replacing
from ludo_env.game import Game
from ludo_env.render.gif import write_gif
from ludo_env.render.motion import game_frames
from ludo_env.render.picture import SQUARE_PIXELS, picture
from ludo_env.render.scene import Moment

SUFFIXES = (".gif", ".mp4", ".png")

MAX_GIF_BYTES = 5_000_000

# From the finest down: the frames within a move, and the pixels to a square.
_GIF_DETAILS = ((4, 40), (2, 40), (2, 35), (2, 30), (1, 30), (1, 25), (0, 25), (0, 20), (0, 15))
_VIDEO_SUFFIXES = (".mp4", ".avi")
_VIDEO_DETAIL = (8, SQUARE_PIXELS)
_VIDEO_FRAMES_PER_SECOND = 25
_PNG_SQUARE_PIXELS = 2 * SQUARE_PIXELS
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
    game: Game, path: PathLike, speed: float = 1.0, report: Callable[[float], None] | None = None
) -> None:
    """Write the format that the suffix names. `report` gets the fraction done."""
    _check_above_zero("speed", speed)
    check_output(path)

    def pictures(between: int, square: int) -> Iterator[tuple[Image.Image, float]]:
        frames = list(game_frames(game, between))
        for done, (moment, seconds) in enumerate(frames, start=1):
            # The result stays up long enough to read, however fast the moves go by.
            yield picture(moment, square), seconds if done == len(frames) else seconds / speed
            if report:
                report(done / len(frames))

    with replacing(path) as scratch:
        match scratch.suffix.lower():
            case ".png":
                picture(Moment.last_of(game), _PNG_SQUARE_PIXELS).save(scratch, "PNG")
            case ".gif":
                for detail in _gif_details(len(game.turns)):
                    with scratch.open("wb") as file:
                        write_gif(file, pictures(*detail))
                    if scratch.stat().st_size < MAX_GIF_BYTES:
                        break
            case _:
                _write_video(scratch, pictures(*_VIDEO_DETAIL), _VIDEO_FRAMES_PER_SECOND)


def save_moments(
    moments: Sequence[Moment], path: PathLike, fps: float = 8, size: tuple[int, int] | None = None
) -> None:
    """Write one frame for each moment, as a video or a GIF. `size` is a width and a height."""
    _check_above_zero("fps", fps)
    if not moments:
        raise LudoError(f"cannot write {path}: there is nothing to show yet")
    check_output(path, (".gif", *_VIDEO_SUFFIXES))
    images = map(picture, moments)
    frames = ((image.resize(size) if size else image, 1 / fps) for image in images)
    with replacing(path) as scratch:
        if scratch.suffix.lower() in _VIDEO_SUFFIXES:
            _write_video(scratch, frames, fps)
        else:
            with scratch.open("wb") as file:
                write_gif(file, frames)


def animation_html(game: Game) -> str:
    """An image tag with the GIF inside it, which notebooks show without running any script."""
    with tempfile.TemporaryDirectory() as folder:
        save_animation(game, path := Path(folder, "game.gif"))
        data = base64.b64encode(path.read_bytes()).decode()
    return (
        f'<img alt="{html.escape(repr(game))}" style="max-width: 100%; height: auto" '
        f'src="data:image/gif;base64,{data}">'
    )


def _check_above_zero(name: str, value: float) -> None:
    if not isinstance(value, numbers.Real) or not 0 < value < math.inf:
        raise LudoError(f"{name} must be a number above 0, not {brief(value)}")


def _gif_details(rolls: int) -> list[tuple[int, int]]:
    """Those likely to fit, by a line fitted to the bytes that real games take."""
    fitting = [
        (between, square)
        for between, square in _GIF_DETAILS
        if rolls * square * (190 + 25 * between) < 0.9 * MAX_GIF_BYTES
    ]
    return fitting or [_GIF_DETAILS[-1]]


def _write_video(path: Path, frames: Iterator[tuple[Image.Image, float]], fps: float) -> None:
    # imageio-ffmpeg's own writer ignores the exit status, and so would pass off half a file.
    try:
        program = require("imageio_ffmpeg", "video").get_ffmpeg_exe()
    except RuntimeError as error:
        raise LudoError(f"cannot find ffmpeg: {error}") from error
    first = next(frames)
    source = f"-f rawvideo -pix_fmt rgb24 -s {first[0].width}x{first[0].height} -r {fps} -i -"
    source += " -vf pad=ceil(iw/2)*2:ceil(ih/2)*2"  # H.264 takes only even sizes.
    encoding = "-c:v libx264 -pix_fmt yuv420p -preset veryfast -crf 24 -movflags +faststart"
    command = [program, "-v", "error", *source.split(), *encoding.split(), str(path.absolute())]
    ffmpeg = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    assert ffmpeg.stdin is not None and ffmpeg.stderr is not None
    with ffmpeg.stderr, ThreadPoolExecutor(1) as reader:
        messages = reader.submit(ffmpeg.stderr.read)  # Left unread, a full pipe would stall it.
        try:
            _feed(ffmpeg.stdin, itertools.chain([first], frames), fps)
        except BaseException:
            ffmpeg.kill()
            raise
        finally:
            with suppress(OSError):
                ffmpeg.stdin.close()
            ffmpeg.wait()
    if ffmpeg.returncode:
        said = " ".join(messages.result().decode(errors="replace").split())[:_LONGEST_MESSAGE]
        raise OSError(f"ffmpeg failed with status {ffmpeg.returncode}: {said or 'no message'}")


def _feed(pipe: IO[bytes], frames: Iterable[tuple[Image.Image, float]], fps: float) -> None:
    """Repeat each picture for as long as it is on show."""
    owed = 0.5  # Rounds to the nearest frame.
    for image, seconds in frames:
        repeats, owed = divmod(owed + seconds * fps, 1)
        try:
            pipe.writelines(itertools.repeat(image.tobytes(), int(repeats)))
        except OSError:  # A broken pipe, or EINVAL on Windows: ffmpeg has stopped, and says why.
            return
