"""A network and its optimiser as plain arrays, so that a checkpoint needs no pickle."""

from collections.abc import Mapping

import numpy as np
import torch

from ludo_env.errors import LudoError, brief


def checked_device(name: str) -> torch.device:
    try:
        return torch.zeros(1, device=name).cpu().new_zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise LudoError(
            f'ppo.device: this machine has no usable {brief(name)} ({cause}); "cpu" always works'
        ) from error


def to_arrays(network: torch.nn.Module, optimiser: torch.optim.Optimizer) -> dict[str, np.ndarray]:
    tensors = {f"network.{name}": tensor for name, tensor in network.state_dict().items()}
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser.{index}.{name}": tensor for name, tensor in moments.items()}
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def from_arrays(
    network: torch.nn.Module, optimiser: torch.optim.Optimizer, arrays: Mapping[str, np.ndarray]
) -> None:
    weights = {}
    moments: dict[int, dict[str, torch.Tensor]] = {}
    for key, array in arrays.items():
        owner, _, name = key.partition(".")
        if owner == "network":
            weights[name] = torch.tensor(array)
        elif owner == "optimiser":
            index, _, name = name.partition(".")
            moments.setdefault(int(index), {})[name] = torch.tensor(array)
    network.load_state_dict(weights)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
