"""The options that the measuring functions share, made ready for a match."""

import dataclasses
import operator
from collections.abc import Iterable
from typing import Any

from ludo_agents.arena.deals import fresh_seed
from ludo_env.compiled.dice import key_from_seed
from ludo_env.rules import Rules, RulesLike, checked_rules

DEFAULT_GAMES = 10_000


def rules_for(rules: RulesLike, players: Any, agents: Iterable[object] = ()) -> Rules:
    """Those given, or else the first agent's own, with the number of players if that is given."""
    if rules is None:
        own = (getattr(agent, "rules", None) for agent in agents)
        rules = next((found for found in own if isinstance(found, Rules)), None)
    rules = checked_rules(rules)
    return rules if players is None else dataclasses.replace(rules, players=players)


def seed_or_fresh(seed: int | None) -> int:
    key_from_seed(seed)  # Refuses what is no seed.
    return fresh_seed() if seed is None else operator.index(seed)


def plays_apart(workers: int | None, ray: str | None) -> bool:
    """Whether an agent that is given as an object has to be copied to other processes."""
    return workers not in (None, 1) or ray is not None
