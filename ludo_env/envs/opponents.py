"""Who sits in the seats that are not the learner's."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ludo_env.agent import Agent
from ludo_env.envs.episodes import ODDS_TOTAL
from ludo_env.errors import LudoError, brief, located
from ludo_env.files.storage import PathLike
from ludo_env.rules import Rules

Opponent = Agent | PathLike
Opponents = Opponent | Sequence[Opponent] | Mapping[Any, float]
"""One for every rival seat, one for each seat clockwise from the learner, or a weighted mix."""

Loader = Callable[[PathLike], Agent]

MAX_MIX = 1024


def refuse_names(name: PathLike) -> Agent:
    raise LudoError(
        f"this class takes agent objects, not the name {brief(name)}: pass "
        f'ludo_agents.load({brief(name)}), or use gymnasium.make("ludo_env:Ludo-v0")'
    )


class OneLearner:
    """What the environments share in which agents fill the other seats."""

    load_agent = staticmethod(refuse_names)
    rules: Rules
    _stepper: Any
    _partner: Opponents | None = None

    def set_opponents(self, opponents: Opponents, partner: Opponents | None = None) -> None:
        """Seat these from each game's next deal on. The partner stays unless one is given."""
        partner = self._partner if partner is None else partner
        self._stepper.set_opponents(*seat_others(self.rules, opponents, partner, self.load_agent))
        self._partner = partner


def seat_others(
    rules: Rules, opponents: Opponents, partner: Opponents | None, load: Loader
) -> tuple[list[Agent], np.ndarray]:
    """The agents, and for each seat clockwise from the learner its weight for each of them."""
    if not rules.teams:
        if partner is not None:
            raise LudoError("a partner needs rules with teams = true")
        return _seat(opponents, rules.players - 1, load)
    rivals, rival_weights = _seat(opponents, 2, load)
    with located("partner"):
        partners, partner_weights = _seat("hard" if partner is None else partner, 1, load)
    weights = np.zeros((3, len(rivals) + len(partners)))
    weights[::2, : len(rivals)], weights[1, len(rivals) :] = rival_weights, partner_weights
    return rivals + partners, weights


def _seat(opponents: Opponents, rivals: int, load: Loader) -> tuple[list[Agent], np.ndarray]:
    given: list[object]
    if isinstance(opponents, Mapping):
        given, weights = list(opponents), np.tile(_checked_weights(opponents), (rivals, 1))
    elif isinstance(opponents, Sequence) and not isinstance(opponents, str | Agent):
        if len(opponents) != rivals:
            raise LudoError(
                f"opponents must be one agent, or one for each of the {rivals} rival seats, "
                f"not {len(opponents)}"
            )
        given, weights = list(opponents), np.eye(rivals)
    else:
        given, weights = [opponents], np.ones((rivals, 1))
    return [_agent(opponent, load) for opponent in given], weights


def odds_of(weights: np.ndarray) -> np.ndarray:
    """Each row as the running totals that `episodes.run` draws from."""
    totals = np.cumsum(weights, axis=1)
    return np.rint(totals / totals[:, -1:] * ODDS_TOTAL).astype(np.int64, order="C")


def _agent(opponent: object, load: Loader) -> Agent:
    if isinstance(opponent, str | os.PathLike):
        return load(opponent)
    if isinstance(opponent, type) or not isinstance(opponent, Agent):
        raise LudoError(
            f"an opponent is a name or an object with choose(position, die), not {brief(opponent)}"
        )
    return opponent


def _checked_weights(mix: Mapping[Any, float]) -> list[float]:
    if not 1 <= len(mix) <= MAX_MIX:
        raise LudoError(f"a mix has from 1 to {MAX_MIX} opponents, not {len(mix)}")
    weights = list(mix.values())
    usable = all(isinstance(weight, int | float | np.number) and weight >= 0 for weight in weights)
    if not usable or not 0 < sum(weights) < math.inf:
        raise LudoError(
            f"a mix's weights are finite numbers from 0 up, not all 0, but got {brief(weights)}"
        )
    return weights
