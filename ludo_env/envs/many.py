"""What every environment with many games shows of them."""

from typing import Any

import numpy as np

from ludo_env.batch import PositionBatch
from ludo_env.envs.display import Display
from ludo_env.envs.resets import Seeded
from ludo_env.envs.stepper import Stepper
from ludo_env.game import Game


class ManyGames(Seeded):
    _stepper: Stepper
    _display: Display

    @property
    def positions(self) -> PositionBatch:
        """The position of each game."""
        return self._stepper.positions()

    @property
    def dice(self) -> np.ndarray:
        """The roll that waits in each game, or 0 where it is over."""
        return self._stepper.dice()

    @property
    def games(self) -> list[Game]:
        """Each episode so far, with every roll. It needs `record=True`."""
        return list(map(self._stepper.game, range(len(self._stepper.games))))

    def action_masks(self) -> np.ndarray:
        """(N, 4) booleans: which pieces may move in each game."""
        return self._stepper.masks().view(bool)

    def render(self) -> tuple[Any, ...] | None:
        """A frame for each game."""
        return self._display.render_all()
