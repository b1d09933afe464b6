"""What torch keeps: the process's settings, and a network's state as arrays without pickle."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch

from ludo_env.errors import LudoError, brief

_lock = threading.Lock()
_callers_threads: list[int] = []  # An entry for each run in progress.


@contextmanager
def set_for_training(threads: int) -> Iterator[None]:
    """Gradients on and autocasting off, whatever the caller set, and all put back afterwards."""
    with _lock:  # A run that starts during another would mistake its threads for the caller's.
        own = torch.get_num_threads()  # Asking first makes the next line hold for this thread.
        _callers_threads.append(_callers_threads[0] if _callers_threads else own)
        torch.set_num_threads(threads)
    try:
        with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
            yield
    finally:
        with _lock:
            torch.set_num_threads(_callers_threads.pop())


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
