"""One agent against copies of another, over shared dice."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ludo_agents.arena.deals import OUTCOME, Purpose, deal_games, match_key, outcomes_of
from ludo_agents.arena.entrants import Entrant, StoppableEvaluator
from ludo_agents.arena.luck import LuckMeter
from ludo_agents.arena.results import MatchResult
from ludo_agents.parallel.jobs import running
from ludo_agents.search.evaluator import Evaluator
from ludo_env.agent import Agent
from ludo_env.core.dice import NOISE, derive_key
from ludo_env.envs.driver import play_on
from ludo_env.files.validation import whole_number
from ludo_env.rules import Rules, checked_rules

MAX_GAMES = 10**12

_LUCK_CHUNK = 768

Report = Callable[[float], None]
"""Told the fraction of the work that is done."""


@dataclass(frozen=True)
class Match:
    """Everything that decides a match's games. They are played in chunks, each on its own."""

    agent: Entrant
    opponent: Entrant
    rules: Rules
    key: int
    luck: Evaluator | None = None

    @property
    def isolated(self) -> bool:
        """Whether it runs a user's code, and so needs processes."""
        return not (self.agent.shared and self.opponent.shared)

    def chunks(self, games: int, start: int = 0) -> Iterator[range]:
        """The agents alone decide a chunk's size, so that the workers never affect a result."""
        size = min(self.agent.chunk, self.opponent.chunk, _LUCK_CHUNK if self.luck else games)
        return (range(first, min(first + size, games)) for first in range(start, games, size))

    def play(self, chunk: range) -> MatchResult:
        seats = self.rules.players
        if self.isolated:
            # A copy that met a deal twice could remember the dice to come.
            outcomes = np.empty(len(chunk), dtype=OUTCOME)
            for turn in range(min(seats, len(chunk))):
                outcomes[turn::seats] = self._outcomes(chunk[turn::seats])
        else:
            outcomes = self._outcomes(chunk)
        return MatchResult.of(outcomes, seats, with_luck=self.luck is not None)

    def _outcomes(self, games: range) -> np.ndarray:
        tables, seats = deal_games(self.rules, self.key, games)
        seeds = derive_key(derive_key(self.key, NOISE), games.start)
        agents = [self.agent.agent(derive_key(seeds, 0)), self.opponent.agent(derive_key(seeds, 1))]
        meter = (
            LuckMeter(StoppableEvaluator(self.luck), self.rules, agents, seats)
            if self.luck
            else None
        )
        play_on(self.rules, tables, agents, observer=meter)
        outcomes = outcomes_of(self.rules, tables, seats)
        if meter:
            outcomes["luck"] = meter.totals
        return outcomes


def play_match(
    agent: Agent | Entrant,
    opponent: Agent | Entrant,
    rules: Rules,
    games: int,
    seed: int,
    workers: int | None = 1,
    *,
    purpose: Purpose = "bench",
    luck: Evaluator | None = None,
    ray: str | None = None,
    report: Report | None = None,
) -> MatchResult:
    """Play exactly `games` games of `agent` against `opponent` in every other seat.

    The result is the same on any number of `workers` (None for all cores) and on the Ray cluster
    at the address `ray`. With an evaluator as `luck`, it has a luck-adjusted win rate too.
    """
    rules = checked_rules(rules)
    games = whole_number("games", games, 1, MAX_GAMES)
    first, second = (
        side if isinstance(side, Entrant) else Entrant(side) for side in (agent, opponent)
    )
    match = Match(first, second, rules, match_key(seed, purpose), luck)
    total = MatchResult.empty(rules.players)
    with running(match.play, match.chunks(games), workers, ray, isolated=match.isolated) as results:
        for _, result in results:
            total += result
            if report:
                report(total.games / games)
    return total
