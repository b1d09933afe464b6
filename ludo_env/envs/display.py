"""Drawing for the environments. Nothing is imported or built until a frame is wanted."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from ludo_env.position import Position, from_state
from ludo_env.reading import choose_name
from ludo_env.rules import Rules
from ludo_env.state import NO_PIECE, State
from ludo_env.tables import Observer
from ludo_env.turn import Turn

if TYPE_CHECKING:
    from ludo_env.render.renderer import Renderer

FRAMES_PER_SECOND = 4
EVERY_ROLL = "rgb_array_list"


class Display:
    """Keeps the rolls of one table that have not been drawn yet."""

    def __init__(self, mode: str | None, modes: Sequence[str], rules: Rules) -> None:
        self.mode = None if mode is None else choose_name("render_mode", mode, modes)
        self._rules = rules
        self._unseen: list[Turn] = []
        self._renderer: Renderer | None = None

    @property
    def observer(self) -> Observer | None:
        return self._note if self.mode else None

    def _note(self, before: np.ndarray, after: np.ndarray) -> None:
        start, end = (from_state(self._rules, State(*t["state"].item(0))) for t in (before, after))
        piece = after["last_piece"].item(0)
        die = before["die"].item(0)
        self._unseen.append(Turn(start, die, None if piece == NO_PIECE else piece, end))

    def begin_game(self, rolls_played: int) -> None:
        """After a reset: forget the games before, those that were dealt again included."""
        del self._unseen[: len(self._unseen) - rolls_played]
        if self._renderer:
            self._renderer.reset()

    def render(self, position: Position, die: int | None) -> Any:
        if self.mode is None:
            gymnasium.logger.warn("render() draws nothing unless a render_mode was given")
            return None
        if self._renderer is None:
            from ludo_env.render.renderer import Renderer

            self._renderer = Renderer(self.mode.removesuffix("_list"), self._rules)
        renderer, turns, self._unseen = self._renderer, self._unseen, []
        if self.mode == EVERY_ROLL:
            frames = []
            for turn in turns:
                renderer.show(turn)
                frames.append(renderer.render(turn.after))
            return frames
        for turn in turns:
            renderer.show(turn)
        return renderer.render(position, die)

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()
        self._renderer = None
