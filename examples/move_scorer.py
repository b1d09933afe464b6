"""A network for the `tactical` observation that learns from very few games."""

from typing import Any

import torch
from torch import Tensor, nn

import ludo_env

MOVE_SIZE = ludo_env.observation_layout("tactical").move_size


class MoveScorer(nn.Module):
    """The observation ends with a block for each move. One small network scores them all."""

    def __init__(self) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.Linear(MOVE_SIZE, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, observations: Any) -> Tensor:
        moves = torch.as_tensor(observations)[..., -4 * MOVE_SIZE :]
        return self.score(moves.unflatten(-1, (4, MOVE_SIZE))).squeeze(-1)
