"""The value networks that come with the package."""

import functools
from pathlib import Path

from ludo_agents.models.model_file import Model
from ludo_agents.models.network import Network
from ludo_env.errors import located


def shipped_path(name: str) -> Path:
    return Path(__file__).parents[1] / "weights" / f"{name}.safetensors"


@functools.cache
def shipped_network(name: str) -> Network:
    model = Model.load(shipped_path(name))
    with located(shipped_path(name)):
        return Network(model)
