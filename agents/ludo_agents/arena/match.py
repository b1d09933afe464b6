"""Agents against each other, over shared dice."""

import functools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ludo_agents.arena import deals
from ludo_agents.arena.deals import OUTCOME, Orders, Purpose, match_key
from ludo_agents.arena.entrants import Entrant, StoppableEvaluator
from ludo_agents.arena.luck import LuckMeter
from ludo_agents.arena.referee import Conduct, GaveUpError, Limits, Referee
from ludo_agents.arena.results import MatchResult
from ludo_agents.parallel.jobs import Place, running
from ludo_agents.search.evaluator import Evaluator
from ludo_env.compiled.dice import NOISE, derive_key
from ludo_env.playing.driver import Observer, play_on
from ludo_env.rules import Rules

MAX_GAMES = 10**12

_LUCK_CHUNK = 768

Report = Callable[[float], None]
"""Told the fraction of the work that is done."""

Watch = Callable[[range], Observer]
"""From the numbers of a batch of games to what is shown each of their rolls."""


class Played(NamedTuple):
    """One chunk of a match."""

    outcomes: np.ndarray
    conduct: list[Conduct]  # By entrant.
    gave_up: GaveUpError | None = None  # If so, there are no outcomes.


@dataclass(frozen=True)
class Match:
    """Everything that decides a match's games, and where they are played, which decides nothing."""

    entrants: Sequence[Entrant]
    orders: Orders
    rules: Rules
    seed: int
    purpose: Purpose = "bench"
    number: int = 0  # Which of the seed's matches it is.
    luck: Evaluator | None = None
    limits: Limits = field(default_factory=Limits)
    workers: int | None = None
    ray: str | None = None

    @property
    def deal_size(self) -> int:
        return deals.deal_size(self.rules, self.orders)

    @property
    def key(self) -> int:
        return match_key(self.seed, self.purpose, self.number)

    def chunks(self, games: int, start: int = 0) -> Iterator[range]:
        """The agents alone decide a chunk's size, so that the workers never affect a result."""
        size = min(*(each.chunk for each in self.entrants), _LUCK_CHUNK if self.luck else games)
        return (range(first, min(first + size, games)) for first in range(start, games, size))

    def play(self, chunk: range, watch: Watch | None = None) -> Played:
        outcomes, conduct = np.empty(len(chunk), dtype=OUTCOME), [Conduct() for _ in self.entrants]
        # A copy that met a deal twice could remember the dice to come.
        parts = self.deal_size if any(each.is_hosted for each in self.entrants) else 1
        try:
            for part in range(min(parts, len(chunk))):
                outcomes[part::parts] = self._outcomes(chunk[part::parts], conduct, watch)
        except GaveUpError as error:
            return Played(outcomes[:0], conduct, error.with_traceback(None))
        return Played(outcomes, conduct)

    def _outcomes(self, numbers: range, conduct: list[Conduct], watch: Watch | None) -> np.ndarray:
        rules, key = self.rules, self.key
        seeds = derive_key(derive_key(key, NOISE), numbers.start)
        games, seats = deals.deal_games(rules, key, numbers, self.orders)
        with ExitStack() as stack:
            agents = [
                stack.enter_context(entrant.playing(derive_key(seeds, index)))
                for index, entrant in enumerate(self.entrants)
            ]
            meter = self.luck and LuckMeter(StoppableEvaluator(self.luck), rules, agents, seats)
            observers = [each for each in (meter, watch and watch(numbers)) if each]

            def observe(before: np.ndarray, after: np.ndarray) -> None:
                for observer in observers:
                    observer(before, after)

            referee = Referee(rules, agents, games, self.limits, conduct)
            play_on(rules, games, agents, observer=observe if observers else None, asker=referee)
        outcomes = deals.outcomes_of(rules, games, seats)
        if meter:
            outcomes["luck"] = meter.totals
        return referee.settled(outcomes)

    def summary(self, outcomes: np.ndarray) -> MatchResult:
        return MatchResult.of(outcomes, self.rules.players, self.deal_size, bool(self.luck))


Job = tuple[int, range]
"""A match, by its index, and a chunk of its games."""


def playing(
    matches: Sequence[Match], jobs: Iterable[Job]
) -> AbstractContextManager[Iterator[tuple[Job, Played]]]:
    """Each job with its result, in order, and the same on any workers and on a Ray cluster."""
    places = {entrant.place for match in matches for entrant in match.entrants}
    place: Place = "caller" if "caller" in places else "threads"
    work = functools.partial(_play, matches)
    return running(work, jobs, matches[0].workers, matches[0].ray, place=place)


def _play(matches: Sequence[Match], job: Job) -> Played:
    return matches[job[0]].play(job[1])


def side_by_side(
    matches: Sequence[Match], games: int, report: Report = lambda fraction: None
) -> Generator[list[Played], None, None]:
    """The same games of each match, a chunk at a time. Close it to stop those in progress."""
    slowest = min(matches, key=lambda match: len(next(match.chunks(games))))
    jobs = ((index, chunk) for chunk in slowest.chunks(games) for index in range(len(matches)))
    with playing(matches, jobs) as results:
        parts = []
        for (index, chunk), played in results:
            if played.gave_up:
                raise played.gave_up
            parts.append(played)
            report((chunk.start + len(chunk) * len(parts) / len(matches)) / games)
            if index == len(matches) - 1:
                yield parts
                parts = []
