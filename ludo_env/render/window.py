"""A desktop window, with pygame-ce."""

import os
import time
from collections.abc import Iterable

from ludo_env.errors import LudoError, require
from ludo_env.render.motion import Frame
from ludo_env.render.picture import SQUARE_PIXELS, picture
from ludo_env.render.scene import HEIGHT, WIDTH, Moment

_POLL_SECONDS = 0.02


class Window:
    """Space pauses. Once the user has closed it, or pressed Escape, it ignores what it is given."""

    def __init__(self, speed: float = 1.0) -> None:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # Else SDL swallows SIGTERM.
        self._pygame = pygame = require("pygame", "window")
        try:
            pygame.display.init()
            size = round(WIDTH * SQUARE_PIXELS), round(HEIGHT * SQUARE_PIXELS)
            pygame.display.set_mode(size, pygame.RESIZABLE)
        except pygame.error as error:
            raise LudoError(f"cannot open a window: {error}") from error
        pygame.display.set_caption("Ludo")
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
            while self.is_visible and ((left := due - time.monotonic()) > 0 or self._paused):
                time.sleep(min(left, _POLL_SECONDS) if left > 0 else _POLL_SECONDS)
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
        square = max(8, int(min(screen.get_width() / WIDTH, screen.get_height() / HEIGHT)))
        image = picture(self._moment, square)
        surface = self._pygame.image.frombytes(image.tobytes(), image.size, "RGB")
        screen.fill(image.getpixel((0, 0)))
        screen.blit(surface, surface.get_rect(center=screen.get_rect().center))
        self._pygame.display.flip()

    def _handle_events(self) -> None:
        pygame = self._pygame
        for event in pygame.event.get() if self.is_open else ():
            key = event.key if event.type == pygame.KEYDOWN else None
            if event.type == pygame.QUIT or key == pygame.K_ESCAPE:
                self.close()
            elif key == pygame.K_SPACE:
                self._paused = not self._paused
            elif event.type in (pygame.WINDOWSIZECHANGED, pygame.WINDOWEXPOSED):
                self._paint()
