"""Agents against each other, over shared dice."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ludo_agents.arena import deals
from ludo_agents.arena.deals import OUTCOME, Orders, Purpose, match_key
from ludo_agents.arena.entrants import (
    AgentLike,
    Entrant,
    HostedEntrant,
    StoppableEvaluator,
    Watched,
    entrant_of,
    place_for,
)
from ludo_agents.arena.faults import Conduct, Limits
from ludo_agents.arena.luck import LuckMeter
from ludo_agents.arena.referee import GaveUpError, Referee
from ludo_agents.arena.results import MatchResult
from ludo_agents.parallel.jobs import running
from ludo_agents.search.evaluator import Evaluator
from ludo_env.compiled.dice import NOISE, derive_key
from ludo_env.files.validation import whole_number
from ludo_env.playing.driver import play_on
from ludo_env.rules import Rules, checked_rules

MAX_GAMES = 10**12

_LUCK_CHUNK = 768

Report = Callable[[float], None]
"""Told the fraction of the work that is done."""


class Played(NamedTuple):
    outcomes: np.ndarray | None  # None if an entrant faulted so often that the chunk was dropped.
    conduct: list[Conduct]  # By entrant.


@dataclass(frozen=True)
class Match:
    """Everything that decides a match's games. They are played in chunks, each on its own."""

    entrants: Sequence[Entrant]
    orders: Orders
    rules: Rules
    key: int
    luck: Evaluator | None = None
    limits: Limits = field(default_factory=Limits)

    @property
    def deal_size(self) -> int:
        return deals.deal_size(self.rules, self.orders)

    def chunks(self, games: int, start: int = 0) -> Iterator[range]:
        """The agents alone decide a chunk's size, so that the workers never affect a result."""
        size = min(*(each.chunk for each in self.entrants), _LUCK_CHUNK if self.luck else games)
        return (range(first, min(first + size, games)) for first in range(start, games, size))

    def play(self, chunk: range) -> Played:
        outcomes, conduct = np.empty(len(chunk), dtype=OUTCOME), [Conduct() for _ in self.entrants]
        # A copy that met a deal twice could remember the dice to come.
        is_copied = any(isinstance(each, HostedEntrant) for each in self.entrants)
        parts = self.deal_size if is_copied else 1
        try:
            for part in range(min(parts, len(chunk))):
                outcomes[part::parts] = self._outcomes(chunk[part::parts], conduct)
        except GaveUpError:
            return Played(None, conduct)
        return Played(outcomes, conduct)

    def _outcomes(self, numbers: range, conduct: list[Conduct]) -> np.ndarray:
        rules, seeds = self.rules, derive_key(derive_key(self.key, NOISE), numbers.start)
        games, seats = deals.deal_games(rules, self.key, numbers, self.orders)
        with ExitStack() as stack:
            agents = [
                stack.enter_context(entrant.playing(derive_key(seeds, index), self.limits))
                for index, entrant in enumerate(self.entrants)
            ]
            for index, agent in enumerate(agents):
                if isinstance(agent, Watched):
                    agent.conduct = conduct[index]
            meter = self.luck and LuckMeter(StoppableEvaluator(self.luck), rules, agents, seats)
            referee = Referee(rules, agents, len(games)) if self.limits.forfeits else None
            play_on(rules, games, agents, observer=meter or None, asker=referee)
        outcomes = deals.outcomes_of(rules, games, seats)
        if meter:
            outcomes["luck"] = meter.totals
        if referee:
            referee.settle(games, outcomes)
        return outcomes

    def summary(self, outcomes: np.ndarray) -> MatchResult:
        return MatchResult.of(outcomes, self.rules.players, self.deal_size, bool(self.luck))

    def result(self, chunk: range) -> MatchResult:
        outcomes = self.play(chunk).outcomes
        assert outcomes is not None
        return self.summary(outcomes)

    def run(
        self, games: int, workers: int | None, ray: str | None, report: Report | None
    ) -> MatchResult:
        """The same on any number of `workers` (None for all cores) and on a Ray cluster."""
        chunks = self.chunks(games := whole_number("games", games, 1, MAX_GAMES))
        total = MatchResult.empty(self.rules.players)
        with running(self.result, chunks, workers, ray, place=place_for(self.entrants)) as results:
            for _, result in results:
                total += result
                if report:
                    report(total.games / games)
        return total


def play_match(
    agent: AgentLike | Entrant,
    opponent: AgentLike | Entrant,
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
    """Play exactly `games` games of `agent` against `opponent` in every other seat."""
    rules = checked_rules(rules)
    entrants = [entrant_of(side, apart=workers != 1 or bool(ray)) for side in (agent, opponent)]
    match = Match(entrants, deals.head_to_head(rules), rules, match_key(seed, purpose), luck)
    return match.run(games, workers, ray, report)
