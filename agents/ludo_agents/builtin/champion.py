"""The strongest agent that ships: one value network for each size of game, with search.

A released version never changes, so that published results can be repeated.
"""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ludo_agents.builtin.shipped import shipped_network, shipped_path, version_of
from ludo_agents.models.known_rules import knows
from ludo_agents.models.network import Network
from ludo_agents.search.expectimax import Search, SearchAgent
from ludo_env.compiled.deciders import Bot
from ludo_env.rules import Rules

VERSIONS = ("champion-v1", "champion-v2", "champion-v3")
FIRST, NEWEST = VERSIONS[0], VERSIONS[-1]
NAMES = ("champion", *VERSIONS)

_DEFAULT_DEPTH = 2


def _network_name(rules: Rules, version: str) -> str:
    """Under the rules that version 2 knows, version 3 has its own network only for three."""
    size = "two-sides" if rules.two_colours or rules.teams else f"{rules.players}p"
    if version == "champion-v3" and knows(2, rules):
        return "champion-v3-3p-older-rules" if size == "3p" else f"champion-v2-{size}"
    return f"{version}-{size}"


def weights_path(rules: Rules, version: str = NEWEST) -> Path:
    return shipped_path(_network_name(rules, version))


@functools.lru_cache(1024)
def _network_for(rules: Rules, version: str) -> Network:
    network = shipped_network(_network_name(rules, version))
    network.check_rules(rules, version)
    return network


@dataclass(frozen=True)
class ShippedNetworks:
    """An evaluator for any rules."""

    version: str = NEWEST

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        return _network_for(rules, self.version).chances(rules, states)

    def bot_for(self, rules: Rules) -> Bot | None:
        return _network_for(rules, self.version).bot_for(rules)


def champion(name: str = "champion") -> SearchAgent:
    """The champion of one of `NAMES`. Its own `name` always tells the version."""
    version = version_of(name, NAMES)
    return SearchAgent(version, Search(ShippedNetworks(version), _DEFAULT_DEPTH))
