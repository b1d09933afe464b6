"""Drawing for the environments. Nothing is imported or built until a frame is wanted."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from ludo_env.core.state import NO_PIECE
from ludo_env.envs.stepper import Batch
from ludo_env.files.validation import choose_name
from ludo_env.position import from_element
from ludo_env.turn import Turn

if TYPE_CHECKING:
    from ludo_env.render.renderer import Renderer

FRAMES_PER_SECOND = 4
EVERY_ROLL = "rgb_array_list"


class Display:
    """Draws a batch's games. In a single environment, it follows the rolls to show moves."""

    def __init__(
        self, mode: str | None, modes: Sequence[str], batch: Batch, follows: bool = True
    ) -> None:
        self.mode = None if mode is None else choose_name("render_mode", mode, modes)
        self._batch, self._follows = batch, follows
        self._unseen: list[Turn] = []
        self._renderer: Renderer | None = None
        # Stable-Baselines3 asks every environment for "rgb_array", mostly to draw nothing, so
        # that mode pays for following the rolls only from its first frame on.
        if self.mode not in (None, "rgb_array"):
            self._follow_rolls()

    def _follow_rolls(self) -> None:
        if self._follows:
            self._batch.set_observer(self._note)

    def _note(self, before: np.ndarray, after: np.ndarray) -> None:
        start, end = (from_element(self._batch.rules, each["state"][0]) for each in (before, after))
        if before["rolls"].item(0) == 0:
            self._forget()
        die, piece = before["die"].item(0), after["last_piece"].item(0)
        self._unseen.append(Turn(start, die, None if piece == NO_PIECE else piece, end))

    def _forget(self) -> None:
        self._unseen.clear()
        if self._renderer:
            self._renderer.reset()

    def after_reset(self) -> None:
        if self._batch.games["rolls"].item(0) == 0:
            self._forget()
        if self.mode == "human":
            self.render()

    def render(self, index: int = 0) -> Any:
        position, die = self._batch.position(index), self._batch.die(index)
        if self.mode is None:
            gymnasium.logger.warn("render() draws nothing unless a render_mode was given")
            return None
        if self._renderer is None:
            from ludo_env.render.renderer import Renderer

            self._renderer = Renderer(self.mode.removesuffix("_list"), self._batch.rules)
            self._follow_rolls()
        turns, self._unseen, frames = self._unseen, [], []
        for turn in turns:
            self._renderer.show(turn)
            if self.mode == EVERY_ROLL:
                frames.append(self._renderer.render(turn.after))
        return frames if self.mode == EVERY_ROLL else self._renderer.render(position, die)

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()
        self._renderer = None
