"""The value networks that come with the package."""

from pathlib import Path

from ludo_agents.models.model_file import Model
from ludo_agents.models.network import Network
from ludo_env.errors import located
from ludo_env.files.validation import choose_name

_networks: dict[str, Network] = {}


def version_of(name: str, names: tuple[str, ...]) -> str:
    """The version that a name stands for. `names` has the plain name, and then each version."""
    name = choose_name("agent", name, names)
    return names[-1] if name == names[0] else name


def shipped_path(name: str) -> Path:
    return Path(__file__).parents[1] / "weights" / f"{name}.safetensors"


def shipped_network(name: str) -> Network:
    """It is never freed, since the compiled loop holds only the address of its weights.

    `functools.cache` would give racing threads a network each, and keep just one of them alive.
    """
    if name not in _networks:
        model = Model.load(shipped_path(name))
        with located(shipped_path(name)):
            _networks.setdefault(name, Network(model))
    return _networks[name]
