"""SOAP (Vyas and others, 2024): Adam along the principal axes of each matrix's gradients.

Adam scales each weight by itself, so it learns slowly from inputs that move together, as a piece's
features before and after a move do.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_COVARIANCE_DECAY = 0.98
_STEPS_PER_ROTATION = 32  # Finding the axes takes as long as several steps.
_LONGEST_SIDE = 512  # Larger matrices get plain Adam, as do vectors and convolutions.


class Soap(torch.optim.Adam):
    """Its state is Adam's and more, so it carries on from Adam's checkpoints."""

    def __init__(self, parameters: Iterable[Tensor], eps: float) -> None:
        super().__init__(parameters, betas=(0.9, 0.99), eps=eps, fused=True)
        self._matrices = [
            each
            for each in self.param_groups[0]["params"]
            if each.ndim == 2 and 1 < min(each.shape) <= max(each.shape) <= _LONGEST_SIDE
        ]

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        rotated = []
        for weight in self._matrices:
            state = self.state[weight]
            if state and weight.grad is not None:  # Adam's first step makes the state.
                _update_axes(state, weight.grad)
                weight.grad.copy_(state["left_axes"].T @ weight.grad @ state["right_axes"])
                rotated.append((weight, weight.clone(), state))
                weight.zero_()  # So that Adam leaves just its change there.
        super().step()
        for weight, before, state in rotated:
            torch.addmm(before, state["left_axes"] @ weight, state["right_axes"].T, out=weight)


def _update_axes(state: dict[str, Tensor], gradient: Tensor) -> None:
    """Update the covariance of the gradient's rows and columns, and now and then find its axes."""
    is_new = "left" not in state
    rotates = is_new or int(state["step"]) % _STEPS_PER_ROTATION == 0
    for side, rows, momentum in (
        ("left", gradient, state["exp_avg"]),
        ("right", gradient.T, state["exp_avg"].T),
    ):
        if is_new:
            state[side] = rows.new_zeros(len(rows), len(rows))
            state[f"{side}_axes"] = torch.eye(len(rows)).to(rows)
        state[side].addmm_(rows, rows.T, beta=_COVARIANCE_DECAY, alpha=1 - _COVARIANCE_DECAY)
        if rotates:
            # In single precision it can fail to converge on the zeros that dead units leave.
            axes = torch.linalg.eigh(state[side].cpu().double()).eigenvectors.to(rows).contiguous()
            momentum.copy_(axes.T @ state[f"{side}_axes"] @ momentum)
            state[f"{side}_axes"] = axes
    if rotates:
        # The mean squares are still those of the old axes. Where one is near zero, the rotated
        # momentum would make a step large enough to wreck a trained network.
        state["exp_avg_sq"].clamp_(min=state["exp_avg"].square())
