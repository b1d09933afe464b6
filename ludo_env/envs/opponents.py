"""Who sits in the seats that are not the learner's."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from ludo_env.agent import AnyAgent, BatchAgent, CompiledAgent, adapt, is_agent
from ludo_env.envs.episodes import ODDS_TOTAL
from ludo_env.errors import LudoError, brief, located
from ludo_env.files.storage import PathLike
from ludo_env.files.validation import as_array, convert, plain
from ludo_env.rules import Rules

_Opponent = AnyAgent | PathLike
Opponents = _Opponent | Sequence[_Opponent] | Mapping[Any, float]
"""One for every rival seat, one for each seat clockwise from the learner, or a weighted mix."""

_Loader = Callable[[PathLike], AnyAgent]
_MAX_MIX = 1024


class Seating(NamedTuple):
    """The agents that each deal draws from. A game's `lineup` holds indices into `agents`."""

    agents: list[BatchAgent | None]  # None is the caller, who always comes first.
    odds: np.ndarray  # For each seat clockwise from the learner, running totals over `agents[1:]`.

    def take_over(self, old: "Seating", lineups: np.ndarray) -> "Seating":
        """Renumber the lineups of the games in progress, which keep their agents to the end."""
        agents, indices = list(self.agents), np.zeros(len(old.agents), lineups.dtype)
        for index in np.unique(lineups[lineups > 0]):
            if not any(agent is old.agents[index] for agent in agents):
                agents.append(old.agents[index])
            indices[index] = [agent is old.agents[index] for agent in agents].index(True)
        lineups[:] = indices[lineups]
        return Seating(agents, self.odds)


CALLER_ALONE = Seating([None], np.zeros((1, 0), np.int64))


def weighted_seating(
    rules: Rules, agents: Sequence[AnyAgent | None], weights: ArrayLike
) -> Seating:
    """`weights` has a row for each seat clockwise from the learner, and a column for each agent."""
    if not 1 <= len(agents) <= _MAX_MIX:
        raise LudoError(f"a mix has from 1 to {_MAX_MIX} opponents, not {len(agents)}")
    table, shape = as_array("a mix's weights", weights), (rules.players - 1, len(agents))
    if table.shape != shape:
        raise LudoError(f"a mix's weights must have the shape {shape}, not {table.shape}")
    totals = np.cumsum(table, axis=1, dtype=float)
    for row in table[(table < 0).any(axis=1) | ~np.isfinite(totals[:, -1]) | (totals[:, -1] == 0)]:
        raise LudoError(f"a mix's weights are finite numbers from 0 up, not all 0, but got {row}")
    odds = np.rint(totals / totals[:, -1:] * ODDS_TOTAL).astype(np.int64, order="C")
    adapted = [None if agent is None else adapt(agent) for agent in agents]
    for agent in filter(None, adapted):
        if not (isinstance(agent, CompiledAgent) and agent.bot_for(rules)):
            agent.check_rules(rules)  # Now, and not in the middle of a step.
    return Seating([None, *adapted], odds)


def seating_of(
    rules: Rules, opponents: Opponents, partner: Opponents | None, load: _Loader
) -> Seating:
    """For the values of the `opponents` and `partner` options."""
    if not rules.teams:
        if partner is not None:
            raise LudoError("a partner needs rules with teams = true")
        return weighted_seating(rules, *_fill(opponents, rules.players - 1, load))
    rivals, rival_weights = _fill(opponents, 2, load)
    with located("partner"):
        partners, partner_weights = _fill("hard" if partner is None else partner, 1, load)
    weights = np.zeros((3, len(rivals) + len(partners)))
    weights[::2, : len(rivals)], weights[1, len(rivals) :] = rival_weights, partner_weights
    return weighted_seating(rules, rivals + partners, weights)


def _fill(opponents: Any, seats: int, load: _Loader) -> tuple[list[AnyAgent], np.ndarray]:
    """The agents, and each seat's weight for each of them."""
    if is_agent(opponents) or not isinstance(opponents := plain(opponents), dict | list | tuple):
        given, weights = [opponents], np.ones((seats, 1))
    elif isinstance(opponents, dict):
        shares = [convert("a mix's weights", share, float) for share in opponents.values()]
        given, weights = list(opponents), np.tile(shares, (seats, 1))
    elif len(opponents) == seats:
        given, weights = list(opponents), np.eye(seats)
    else:
        raise LudoError(
            f"opponents must be one agent, or one for each of the {seats} rival seats, "
            f"not {len(opponents)}"
        )
    return [_agent(opponent, load) for opponent in given], weights


def _agent(opponent: object, load: _Loader) -> AnyAgent:
    if isinstance(opponent, str | os.PathLike):
        return load(opponent)
    if not is_agent(opponent):
        raise LudoError(
            "an opponent is a name, or an object with choose(position, die) or "
            f"choose_many(positions, dice), not {brief(opponent)}"
        )
    return cast(AnyAgent, opponent)
