"""`win_rates`: a whole population on the same deals, as a genetic algorithm needs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ludo_agents.arena.entrants import AgentLike
from ludo_agents.arena.match import MAX_GAMES, side_by_side
from ludo_agents.arena.setup import Opponents, listed, set_up
from ludo_env.files.validation import whole_number
from ludo_env.rules import RulesLike


def win_rates(
    agents: Sequence[AgentLike],
    opponent: Opponents = "hard",
    rules: RulesLike = None,
    games: int = 1000,
    seed: int | None = None,
    **options: Any,
) -> np.ndarray:
    """The win rate that `evaluate` gives each agent, over the same games. The options are its too.

    The best of many rates is too high, as part of it is luck. Measure the winner on a new seed.

    Example:
        >>> rates = win_rates(["random", "hard"], "easy", {"players": 2}, games=200, seed=0)
        >>> int(rates.argmax())
        1
    """
    games = whole_number("games", games, 1, MAX_GAMES)
    matches = set_up(listed("agents", agents), opponent, rules, seed, **options)
    wins = np.zeros(len(matches))
    for parts in side_by_side(matches, games, lambda _: None) if matches else ():
        wins += [played.outcomes["won"].sum() for played in parts]
    return wins / games
