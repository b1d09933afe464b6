"""The agents that come with the package: scripted bots, champions, exploiters and PPO policies.

A released version never changes, so that published results can be repeated.
"""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ludo_agents.models.features import knows
from ludo_agents.models.model_file import Model
from ludo_agents.models.value_network import ValueNetwork
from ludo_agents.search import BestResponse, Evaluator, LookaheadAgent, Search, SearchAgent
from ludo_env.agent import BatchAgent, CompiledAgent
from ludo_env.compiled.bots import BOTS, choose_all
from ludo_env.compiled.dice import key_from_seed
from ludo_env.compiled.jit import address_of
from ludo_env.compiled.loop import LANES, Bot
from ludo_env.core.state import NO_PIECE
from ludo_env.errors import LudoError, located
from ludo_env.files.validation import choose_name
from ludo_env.rules import Rules, pack

CHAMPIONS = ("champion-v1", "champion-v2", "champion-v3", "champion-v4")
FIRST_CHAMPION = CHAMPIONS[0]
NEWEST_CHAMPION = CHAMPIONS[-1]
EXPLOITERS = ("exploiter-v1", "exploiter-v2")
POLICIES = (
    "ppo-duel-v1",
    "ppo-duel-raw-v1",
    "ppo-four-v1",
    "ppo-teams-v1",
    "ppo-danish-v1",
    "ppo-two-pieces-v1",
)

SHIPPED_NAMES = {
    name: version
    for version in (*CHAMPIONS, *EXPLOITERS, *POLICIES)
    for name in (version.rpartition("-v")[0], version)
}
"""The version that each name stands for. A name with no version stands for the newest."""

_DEFAULT_DEPTH = 2

# Version 4 has networks for these games alone, and plays any other as version 3 does.
_CHAMPION_V4_NETWORKS = {
    Rules(players=2): "champion-v4-2p",
    Rules(players=4): "champion-v4-4p",
    Rules(teams=True): "champion-v4-teams",
}
_EXPLOITERS_RULES = (Rules(players=2), Rules(players=4))

# How often a bot picks a legal piece at random, and the bot that it plays as otherwise.
_RANDOMISED_BOTS = {"random": (1.0, "normal"), "easy": (0.5, "normal")}


class ScriptedBot(CompiledAgent):
    """Random, Easy, Normal or Hard as an agent. `ludo_env.core.bots` has their formulas.

    The seed drives `choose`. In an environment or a match, the game's seed does.
    """

    is_scripted = True

    def __init__(self, name: str, seed: int | None = None) -> None:
        self.name = name
        self._key = key_from_seed(seed)
        self._choices = 0

    def bot_for(self, rules: Rules) -> Bot:
        return Bot(address_of(BOTS[self.name], LANES))

    def choose_batch(self, rules: Rules, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        pieces = np.empty(len(states), np.int64)
        choose_all(
            *self.bot_for(rules), pack(rules), states, dice, self._key, self._choices, pieces
        )
        self._choices += len(states)
        return pieces


@dataclass(frozen=True)
class BotReplies:
    """The probability that a scripted bot makes each move, as `search.Replies`."""

    bot: str

    def __call__(
        self, rules: Rules, states: np.ndarray, dice: np.ndarray, moves: np.ndarray
    ) -> np.ndarray:
        random_share, deterministic_bot = _RANDOMISED_BOTS.get(self.bot, (0.0, self.bot))
        rolls = moves["roll"]
        is_pass = moves["piece"] == NO_PIECE

        # A bit for each piece. Where a roll has only one move, any piece makes it.
        chosen = np.full(len(states), 0b1111)
        asked = np.flatnonzero(np.bincount(rolls) > 1)
        bot = ScriptedBot(deterministic_bot, 0)
        chosen[asked] = 1 << bot.choose_batch(rules, states.take(asked), dice[asked])
        probabilities = (is_pass | (moves["twins"] & chosen[rolls] != 0)).astype(np.float32)

        if random_share:
            ways_to_make = np.bitwise_count(moves["twins"]) + is_pass
            uniform = ways_to_make / np.bincount(rolls, ways_to_make)[rolls]
            probabilities += random_share * (uniform - probabilities)
        return probabilities


def names_beside(champion: str) -> dict[str, str]:
    """`SHIPPED_NAMES` as they were while this champion was the newest. Stored work keeps them."""
    exploiter = "exploiter-v1" if champion in CHAMPIONS[:3] else "exploiter-v2"
    return SHIPPED_NAMES | {"champion": champion, "exploiter": exploiter}


def value_agent(model: Model, name: str) -> LookaheadAgent:
    """The agent of a value model, with no search: a best response if it trained against a bot."""
    network = ValueNetwork(model)
    if network.opponent is None:
        return SearchAgent(name, Search(network, 0), network.rules)
    bot = choose_name("opponent", network.opponent, BOTS)
    return BestResponse(name, network, BotReplies(bot), 0, network.rules)


def shipped_path(name: str) -> Path:
    return Path(__file__).parent / "weights" / f"{name}.safetensors"


_networks: dict[str, ValueNetwork] = {}


def shipped_network(name: str) -> ValueNetwork:
    """A network that is never freed, since the compiled loop holds only its weights' addresses.

    `functools.cache` would give racing threads a network each, and keep just one of them alive.
    """
    if name not in _networks:
        model = Model.load(shipped_path(name))
        with located(shipped_path(name)):
            _networks.setdefault(name, ValueNetwork(model))
    return _networks[name]


def _champion_network_name(rules: Rules, version: str) -> str:
    if version == "champion-v4":
        return _CHAMPION_V4_NETWORKS.get(rules) or _champion_network_name(rules, "champion-v3")
    size = "two-sides" if rules.two_colours or rules.teams else f"{rules.players}p"
    # Under the rules that version 2 knows, version 3 has its own network only for three.
    if version == "champion-v3" and knows(2, rules):
        return "champion-v3-3p-older-rules" if size == "3p" else f"champion-v2-{size}"
    return f"{version}-{size}"


@functools.lru_cache(1024)
def _champion_network(rules: Rules, version: str) -> ValueNetwork:
    network = shipped_network(_champion_network_name(rules, version))
    network.check_rules(rules, version)
    return network


@dataclass(frozen=True)
class ShippedNetworks:
    """A champion's evaluator. It picks the network that fits the rules."""

    version: str = NEWEST_CHAMPION

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        return _champion_network(rules, self.version).chances(rules, states)

    def bot_for(self, rules: Rules) -> Bot | None:
        return _champion_network(rules, self.version).bot_for(rules)


@dataclass(frozen=True)
class _ExploiterNetworks:
    """An exploiter's evaluator, for games in which Hard plays every team but `team`."""

    version: str
    team: int = 0

    def for_team(self, team: int) -> Evaluator:
        return _ExploiterNetworks(self.version, team)

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        return self._network(rules).chances(rules, states, self.team)

    def bot_for(self, rules: Rules) -> Bot | None:
        return self._network(rules).bot_for(rules)

    def _network(self, rules: Rules) -> ValueNetwork:
        if rules not in _EXPLOITERS_RULES:
            raise LudoError(
                f"{self.version} was fitted to Hard under the classic rules with 2 or 4 players, "
                "and plays no other game. Use champion, or fit your own with "
                "`ludo train --algo td --opponent hard`"
            )
        return shipped_network(f"{self.version}-{rules.players}p")


def shipped_agent(name: str) -> BatchAgent:
    """The agent for one of `SHIPPED_NAMES`. Its own `name` always includes the version."""
    version = SHIPPED_NAMES[choose_name("agent", name, SHIPPED_NAMES)]
    if version in CHAMPIONS:
        return SearchAgent(version, Search(ShippedNetworks(version), _DEFAULT_DEPTH))
    if version in EXPLOITERS:
        networks = _ExploiterNetworks(version)
        return BestResponse(version, networks, BotReplies("hard"), _DEFAULT_DEPTH, None)

    from ludo_agents.models.policy import PolicyAgent  # Late, as most programs need no policy.

    return PolicyAgent(Model.load(shipped_path(version)), version)
