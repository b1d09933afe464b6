"""The value networks that come with the package."""

import functools
from pathlib import Path

from ludo_agents.models.model_file import Model
from ludo_agents.models.network import Network
from ludo_env.errors import located
from ludo_env.files.validation import choose_name


def version_of(name: str, names: tuple[str, ...]) -> str:
    """The version that a name stands for. `names` has the plain name, and then each version."""
    name = choose_name("agent", name, names)
    return names[-1] if name == names[0] else name


def shipped_path(name: str) -> Path:
    return Path(__file__).parents[1] / "weights" / f"{name}.safetensors"


@functools.cache
def shipped_network(name: str) -> Network:
    model = Model.load(shipped_path(name))
    with located(shipped_path(name)):
        return Network(model)
