"""Drawing for the environments. Nothing is imported or built until a frame is wanted."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import gymnasium

from ludo_env.envs.stepper import Stepper
from ludo_env.files.validation import choose_name
from ludo_env.turn import Turn

if TYPE_CHECKING:
    from ludo_env.render.renderer import Renderer

FRAMES_PER_SECOND = 4
EVERY_ROLL = "rgb_array_list"


class Display:
    """Draws a stepper's games. To show the moves of its first game, it has the rolls logged."""

    def __init__(
        self, mode: str | None, modes: Sequence[str], stepper: Stepper, *, shows_moves: bool
    ) -> None:
        self.mode = None if mode is None else choose_name("render_mode", mode, modes)
        self._stepper, self._shows_moves = stepper, shows_moves
        self._turns: list[Turn] = []  # The log's list for the deal that was last drawn.
        self._shown = 0
        self._renderer: Renderer | None = None
        # Stable-Baselines3 asks every environment for "rgb_array", mostly to draw nothing, so
        # that mode pays for following the rolls only from its first frame on.
        if shows_moves and self.mode not in (None, "rgb_array"):
            stepper.follow_rolls()

    def render(self, index: int = 0) -> Any:
        position, die = self._stepper.position(index), self._stepper.die(index)
        if self.mode is None:
            gymnasium.logger.warn("render() draws nothing unless a render_mode was given")
            return None
        if self._renderer is None:
            from ludo_env.render.renderer import Renderer

            self._renderer = Renderer(self.mode.removesuffix("_list"), self._stepper.rules)
        renderer, frames = self._renderer, []
        turns = self._stepper.follow_rolls().current[0].turns if self._shows_moves else self._turns
        is_new_deal = turns is not self._turns
        if is_new_deal:
            renderer.reset()
            self._turns, self._shown = turns, 0
        for turn in turns[self._shown :]:
            renderer.show(turn)
            if self.mode == EVERY_ROLL:
                frames.append(renderer.render(turn.after))
        self._shown = len(turns)
        if self.mode == EVERY_ROLL:
            return frames or [renderer.render(position, die)]  # Wrappers need a frame each time.
        return renderer.render(position, die)

    def render_all(self) -> tuple[Any, ...] | None:
        if self.mode is None:
            return self.render()
        return tuple(map(self.render, range(len(self._stepper.games))))

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()
        self._renderer = None
