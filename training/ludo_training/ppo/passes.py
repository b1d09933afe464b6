"""A network's passes over stored decisions: compiled for ours on the CPU, and else by torch."""

import copy
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Protocol

import numpy as np
import torch

from ludo_agents.models.policy import seeded_torch
from ludo_training.ppo.backprop import CompiledPasses
from ludo_training.ppo.network import MoveScorer, OwnNetwork
from ludo_training.ppo.objective import FIGURES, Objective, find_slopes
from ludo_training.ppo.settings import PpoSettings


class Passes(Protocol):
    def judge(self, heads: int, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores, (N, 4), and the values, (N,). Only those of `heads` mean anything."""
        ...

    def backward(
        self,
        inputs: Mapping[int, np.ndarray],
        rows: np.ndarray,
        decisions: np.ndarray,
        objective: Objective,
        seed: int,
    ) -> np.ndarray:
        """Give the network's parameters the gradient of these rows' loss. Return `FIGURES`.

        `inputs` are by the heads that read them. The seed is for what a user's network draws, as
        in dropout.
        """
        ...


def passes(network: MoveScorer | OwnNetwork, settings: PpoSettings, frozen: bool = False) -> Passes:
    """`frozen` ones keep the weights as they are now, to play with while the network learns."""
    on_one_core = torch.device(settings.device).type == "cpu" and settings.torch_threads == 1
    if isinstance(network, MoveScorer) and on_one_core:
        return CompiledPasses(network)
    return TorchPasses(copy.deepcopy(network).eval() if frozen else network, settings.device)


class TorchPasses:
    def __init__(self, network: MoveScorer | OwnNetwork, device: str) -> None:
        self._network, self._device = network, device

    def _forward(self, inputs: np.ndarray) -> list[torch.Tensor]:
        # A copy, as a user's network may work in place.
        tensor = torch.tensor(inputs, dtype=torch.float32, device=self._device)
        return [output.float().contiguous() for output in self._network(tensor)]

    @torch.no_grad()
    def judge(self, heads: int, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores, values = self._forward(inputs)
        return scores.numpy(force=True), values.numpy(force=True)

    def backward(
        self,
        inputs: Mapping[int, np.ndarray],
        rows: np.ndarray,
        decisions: np.ndarray,
        objective: Objective,
        seed: int,
    ) -> np.ndarray:
        figures, is_own = np.zeros(len(FIGURES)), isinstance(self._network, OwnNetwork)
        for heads, table in inputs.items():
            with seeded_torch(seed + heads, self._device) if is_own else nullcontext():
                outputs = self._forward(table[rows])
            scores, values = (each.numpy(force=True).copy() for each in outputs)
            slopes = np.zeros_like(scores), np.zeros_like(values)
            find_slopes(objective, heads, decisions[rows], scores, values, *slopes, figures)
            # Unlike `autograd.backward`, this allows an output that depends on no parameter.
            pairs = zip(outputs, map(torch.from_numpy, slopes), strict=True)
            torch.stack([(out * slope.to(out)).sum() for out, slope in pairs]).sum().backward()
        return figures
