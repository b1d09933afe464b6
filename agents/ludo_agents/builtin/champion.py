"""The strongest agent that ships: one value network for each size of game, with search.

A released version never changes, so that published results can be repeated.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ludo_agents.builtin.shipped import shipped_network, shipped_path
from ludo_agents.search.expectimax import Search, SearchAgent
from ludo_env.files.validation import choose_name
from ludo_env.rules import Rules

VERSIONS = ("champion-v1", "champion-v2")
FIRST, NEWEST = VERSIONS[0], VERSIONS[-1]
NAMES = ("champion", *VERSIONS)

DEFAULT_DEPTH = 2


def versioned(name: str) -> str:
    """The member of `VERSIONS` that one of `NAMES` stands for."""
    name = choose_name("agent", name, NAMES)
    return name if name in VERSIONS else NEWEST


def _network_name(rules: Rules, version: str) -> str:
    size = "two-sides" if rules.two_colours or rules.teams else f"{rules.players}p"
    return f"{version}-{size}"


def weights_path(rules: Rules, version: str = NEWEST) -> Path:
    return shipped_path(_network_name(rules, version))


@dataclass(frozen=True)
class ShippedNetworks:
    """An evaluator for any rules."""

    version: str = NEWEST

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        return shipped_network(_network_name(rules, self.version)).chances(rules, states)


def champion(name: str = "champion") -> SearchAgent:
    """The champion of one of `NAMES`. Its own `name` always tells the version."""
    version = versioned(name)
    return SearchAgent(version, Search(ShippedNetworks(version), DEFAULT_DEPTH))
