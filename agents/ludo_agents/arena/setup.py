"""TRANSITION"""

from typing import Any

from ludo_agents.arena import match
from ludo_agents.arena.match import DEFAULT_GAMES, Opponents, listed, rules_for, seed_or_fresh  # noqa # FORWARDER
from ludo_agents.arena.options import MatchOptions


def plays_apart(workers: Any, ray: Any) -> bool:
    return False


def set_up(
    agents: Any, opponent: Any = "hard", rules: Any = None, seed: Any = None, **old: Any
) -> Any:
    own = {key: old.pop(key) for key in ("partner", "players", "purpose") if key in old}
    return match.set_up(agents, opponent, rules, seed, MatchOptions(**old), **own)
