"""The render modes of the environments, and the desktop window that "human" opens."""

import os
import time
import warnings
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ludo_env.errors import LudoError, require, unknown
from ludo_env.files.saved_game import checked_names
from ludo_env.position import Position, Turn
from ludo_env.render.picture import SQUARE_PIXELS, picture
from ludo_env.render.scene import HEIGHT, WIDTH, Frame, Moment, turn_frames
from ludo_env.render.text import board_text
from ludo_env.rules import Rules

MODES = ("ansi", "rgb_array", "human")

_TURNS_REMEMBERED = 8
_POLL_SECONDS = 0.02
_NO_DISPLAY = (
    'there is no display, so render_mode="human" draws nothing; '
    'use "rgb_array" for pictures or "ansi" for text'
)


class Window:
    """A window of pygame-ce. Space pauses, and Escape closes it. Once closed, it ignores frames."""

    def __init__(self, speed: float = 1.0, height: float = HEIGHT) -> None:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # Else SDL swallows SIGTERM.
        pygame = require("pygame", "window")
        try:
            pygame.display.init()
            size = round(WIDTH * SQUARE_PIXELS), round(height * SQUARE_PIXELS)
            pygame.display.set_mode(size, pygame.RESIZABLE)
        except pygame.error as error:
            raise LudoError(f"cannot open a window: {error}") from error
        pygame.display.set_caption("Ludo")
        self._pygame = pygame
        self._speed = speed
        self._paused = False
        self._closed = False
        self._moment: Moment | None = None

    @property
    def is_open(self) -> bool:
        return not self._closed and self._pygame.display.get_init()

    @property
    def is_visible(self) -> bool:
        """False where there is no display, and SDL only pretends to have a window."""
        return self.is_open and self._pygame.display.get_driver() not in ("dummy", "offscreen")

    def show(self, moment: Moment) -> None:
        self._moment = moment
        self._paint()
        self._handle_events()

    def play(self, frames: Iterable[Frame]) -> None:
        for moment, seconds in frames:
            if not self.is_open:
                return
            due = time.monotonic() + seconds / self._speed
            self.show(moment)
            while self.is_visible and (self._paused or time.monotonic() < due):
                wait = _POLL_SECONDS if self._paused else due - time.monotonic()
                time.sleep(min(max(wait, 0), _POLL_SECONDS))
                self._handle_events()

    def wait_until_closed(self) -> None:
        while self.is_visible:
            time.sleep(_POLL_SECONDS)
            self._handle_events()

    def close(self) -> None:
        if self.is_open:
            self._pygame.display.quit()
        self._closed = True

    def _paint(self) -> None:
        if not self.is_open or self._moment is None:
            return
        screen = self._pygame.display.get_surface()
        square = min(screen.get_width() / WIDTH, screen.get_height() / self._moment.height)
        image = picture(self._moment, max(8, int(square)))
        surface = self._pygame.image.frombytes(image.tobytes(), image.size, "RGB")
        screen.fill(image.getpixel((0, 0)))
        screen.blit(surface, surface.get_rect(center=screen.get_rect().center))
        self._pygame.display.flip()

    def _handle_events(self) -> None:
        if not self.is_open:
            return
        pygame = self._pygame
        for event in pygame.event.get():
            key = event.key if event.type == pygame.KEYDOWN else None
            if event.type == pygame.QUIT or key == pygame.K_ESCAPE:
                self.close()
            elif key == pygame.K_SPACE:
                self._paused = not self._paused
            elif event.type in (pygame.WINDOWSIZECHANGED, pygame.WINDOWEXPOSED):
                self._paint()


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
            return board_text(moment)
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
