"""LUDOpy's pictures and videos, drawn on our board."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from ludo_env.core.board import PIECES
from ludo_env.core.state import NOBODY, State
from ludo_env.errors import LudoError
from ludo_env.files.storage import PathLike
from ludo_env.files.validation import whole_number
from ludo_env.ludopy.player import GOAL_INDEX, RULES, SEATS, board_of, checked_indices
from ludo_env.position import from_state

if TYPE_CHECKING:
    from ludo_env.render.scene import Moment

HIST_KEYS = ("pieces", "current_dice", "current_player", "round")


def make_img_of_board(
    pieces: ArrayLike, dice: int, players_dice: int, round_number: int
) -> np.ndarray:
    """Return the board as an RGB image.

    Args:
        pieces: The four seats' indices.
        dice: The roll, or -1 for none.
        players_dice: The seat that rolled it.
        round_number: It is not drawn.
    """
    from ludo_env.render.picture import picture  # Slow to import, and training needs none.

    return np.array(picture(_moment(pieces, dice, players_dice)))


def save_hist_video(
    filename: PathLike,
    hist: Iterable[Sequence[Any]] | Mapping[str, Any],
    fps: float = 8,
    frame_size: tuple[int, int] | None = None,
    fourcc: str | None = None,
) -> None:
    """Write a history as an `.mp4`, `.avi` or `.gif`.

    Args:
        hist: What `Game.get_hist` returns, or the arguments of `make_img_of_board` for each frame.
        frame_size: A width and a height.
        fourcc: It must be left out, as the file's suffix chooses the format.
    """
    from ludo_env.render.animation import save_moments

    if fourcc is not None:
        raise LudoError("leave out fourcc: the file's suffix chooses the format")
    frames: Any = hist
    if isinstance(hist, Mapping):
        frames = zip(*(hist[key] for key in HIST_KEYS), strict=True)
    moments = [_moment(pieces, die, seat) for pieces, die, seat, _ in frames]
    save_moments(moments, filename, fps, frame_size)


def make_video_from_hist_file(
    hist_file: PathLike,
    video_out: PathLike,
    fps: float = 8,
    frame_size: tuple[int, int] | None = None,
    fourcc: str | None = None,
) -> None:
    """Write a video of the `.npz` file from `Game.save_hist`."""
    with np.load(hist_file) as hist:
        save_hist_video(video_out, hist, fps, frame_size, fourcc)


def _moment(pieces: ArrayLike, die: int, seat: int) -> "Moment":
    from ludo_env.render.scene import Moment

    rows = checked_indices("pieces", pieces, (SEATS, PIECES))
    seat = whole_number("a seat", seat, 0, SEATS - 1)
    die = whole_number("dice", die, -1, 6)
    finished = np.flatnonzero((rows == GOAL_INDEX).all(axis=1)).tolist()
    winner = finished[0] if finished else NOBODY
    state = State(*board_of(rows), winner if finished else seat, winner=winner)
    return Moment(from_state(RULES, state), die if die > 0 and not finished else None)


class _NotOfferedError(LudoError, AttributeError):
    """A name that LUDOpy has and we do not."""


def __getattr__(name: str) -> NoReturn:
    raise _NotOfferedError(
        f"ludo_env.ludopy.visualizer has no {name!r}. It draws another board than LUDOpy's, so it "
        "offers only make_img_of_board, save_hist_video and make_video_from_hist_file"
    )
