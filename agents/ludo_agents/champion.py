"""The strongest agent that ships: one value network for each size of game, with search."""

import functools
from pathlib import Path

import numpy as np

from ludo_agents.models.model_file import Model
from ludo_agents.models.network import Network
from ludo_agents.search.expectimax import Search, SearchAgent
from ludo_env.errors import located
from ludo_env.rules import Rules

DEFAULT_DEPTH = 2


def weights_path(rules: Rules) -> Path:
    size = "two-colours" if rules.two_colours else f"{rules.players}p"
    return Path(__file__).parent / "weights" / f"champion-{size}.safetensors"


@functools.cache
def _network_for(rules: Rules) -> Network:
    return _network_at(weights_path(rules))


@functools.cache
def _network_at(path: Path) -> Network:
    model = Model.load(path)
    with located(path):
        return Network(model)


class ShippedNetworks:
    """An evaluator for any rules."""

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        return _network_for(rules).chances(rules, states)


def champion() -> SearchAgent:
    return SearchAgent("champion", Search(ShippedNetworks(), DEFAULT_DEPTH))
