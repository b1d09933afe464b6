"""The render modes of the environments."""

import warnings
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from ludo_env.errors import unknown
from ludo_env.files.saved_game import checked_names
from ludo_env.position import Position
from ludo_env.render.motion import turn_frames
from ludo_env.render.picture import picture
from ludo_env.render.scene import Moment
from ludo_env.render.text import board_text, for_standard_output
from ludo_env.render.window import Window
from ludo_env.rules import Rules
from ludo_env.turn import Turn

MODES = ("ansi", "rgb_array", "human")

_TURNS_REMEMBERED = 8
_NO_DISPLAY = (
    'there is no display, so render_mode="human" draws nothing; '
    'use "rgb_array" for pictures or "ansi" for text'
)


class Renderer:
    """Call `show` for every roll, and `render` for a frame.

    One step of an environment can hold several rolls, so a frame marks all those since the last.
    """

    def __init__(self, mode: str, rules: Rules, names: Sequence[str] | None = None) -> None:
        if mode not in MODES:
            raise unknown("render mode", mode, MODES)
        self._mode = mode
        self._names = None if names is None else checked_names(names, rules.players)
        self._recent: deque[Turn] = deque(maxlen=_TURNS_REMEMBERED)
        self._rendered = False
        self._window: Window | None = None

    def reset(self) -> None:
        self._recent.clear()

    def show(self, turn: Turn) -> None:
        if self._rendered or self._mode == "human":
            self._recent.clear()
        self._recent.append(turn)
        self._rendered = False
        if self._mode == "human":
            self._open_window().play(turn_frames(turn, self._names))

    def render(self, position: Position, die: int | None = None) -> str | np.ndarray | None:
        self._rendered = True
        moment = Moment(position, die or None, tuple(self._recent), self._names)
        if self._mode == "ansi":
            return for_standard_output(board_text(moment))
        if self._mode == "rgb_array":
            return np.array(picture(moment))
        self._open_window().show(moment)
        return None

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
        self._window = None

    def _open_window(self) -> Window:
        if self._window is None:
            self._window = Window()
            if not self._window.is_visible:
                self._window.close()  # A closed window ignores frames, and so costs no time.
                warnings.warn(_NO_DISPLAY, stacklevel=2)
        return self._window

    def __getstate__(self) -> dict[str, Any]:
        """A copy opens its own window when it needs one."""
        return self.__dict__ | {"_window": None}
