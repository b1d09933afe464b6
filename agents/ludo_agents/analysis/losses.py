"""Plays the games of a match, judges every decision of its first agent, and adds up the losses."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ludo_agents.analysis.decisions import ROLL, SMALLEST_LOSS, Decision, Verdicts
from ludo_agents.analysis.judges import Judge
from ludo_agents.analysis.mistakes import KINDS
from ludo_agents.arena.evaluation import Evaluation, Tally
from ludo_agents.arena.intervals import DealSums, Interval, student_t
from ludo_agents.arena.match import Match, Played
from ludo_agents.arena.samples import with_games
from ludo_agents.parallel.jobs import running
from ludo_env.batch import from_states
from ludo_env.playing.driver import Observer

# Games in one job, for a judge that searches and for one that does not. Each holds whole deals.
_SEARCHED_GAMES = 48
_UNSEARCHED_GAMES = 768


@dataclass(frozen=True)
class Losses:
    """What some mistakes cost, and the dearest of them."""

    sums: DealSums  # In units of SMALLEST_LOSS, since whole numbers add up the same in any order.
    mistakes: int
    opportunities: int  # Decisions in which it could have made one.
    worst: tuple[Decision, ...]

    @property
    def mean(self) -> float:
        """The win chance given away in a game."""
        return self.sums.mean * SMALLEST_LOSS

    @property
    def ci95(self) -> Interval:
        """Student's interval over the deals, of which there must be at least two."""
        deals, games = self.sums.deals, self.sums.games
        error = math.sqrt(self.sums.squared_deviations * deals / (deals - 1)) / games
        half_width = student_t(deals - 1) * error * SMALLEST_LOSS
        return max(self.mean - half_width, 0.0), self.mean + half_width

    def joined(self, later: "Losses", keep: int) -> "Losses":
        both = sorted(self.worst + later.worst, key=lambda decision: -decision.loss)
        counts = self.mistakes + later.mistakes, self.opportunities + later.opportunities
        return Losses(self.sums + later.sums, *counts, _distinct(both, keep))


class Findings(NamedTuple):
    total: Losses
    kinds: tuple[Losses, ...]  # As in KINDS.
    optimal: DealSums  # Decisions that were no mistake, out of each deal's decisions.
    exact: int  # Decisions that the exact table judged.

    @property
    def decisions(self) -> int:
        return self.total.opportunities


class _Recorded(NamedTuple):
    played: Played
    rolls: np.ndarray  # Of ROLL: the first agent's, with `game` counting from 0.


def judge_games(
    match: Match, judge: Judge, numbers: range, worst: int, report: Callable[[float], None]
) -> tuple[Evaluation, Findings]:
    """Play the games with these numbers. The result is the same on any number of workers.

    Consecutive games come in deals, which share their dice. Games further apart must share none.
    """
    deal_size = match.deal_size if numbers.step == 1 else 1
    size = _SEARCHED_GAMES if judge.search.depth else _UNSEARCHED_GAMES
    size = min(size, *(entrant.chunk for entrant in match.entrants))
    chunks = (numbers[first : first + size] for first in range(0, len(numbers), size))
    # An agent that is tied to this thread plays here, while other threads judge its games.
    jobs: Iterable[range | _Recorded] = chunks
    if any(entrant.place == "caller" for entrant in match.entrants):
        jobs = map(functools.partial(_play, match), chunks)

    def work(job: range | _Recorded) -> tuple[Played, Findings]:
        played, rolls = _play(match, job) if isinstance(job, range) else job
        return played, _judge(judge, rolls, len(played.outcomes), deal_size, worst)

    tally, found = Tally(match), None
    with running(
        work, jobs, match.workers, place="threads" if judge.is_thread_safe else "caller"
    ) as results:
        for _, (played, part) in results:
            tally.add(played)
            found = _joined(found, part, worst) if found else part
            report(tally.result.games / len(numbers))
    assert found is not None
    return tally.evaluation(), found


def _play(match: Match, chunk: range) -> _Recorded:
    recorded = []

    def watch(numbers: range) -> Observer:
        games = (np.array(numbers) - chunk.start) // chunk.step

        def record(before: np.ndarray, after: np.ndarray) -> None:
            movers = from_states(match.rules, before["state"]).player
            is_ours = before["lineup"][np.arange(len(before)), movers] == 0
            rows = np.flatnonzero(is_ours & (after["rolls"] != before["rolls"]))
            rolls = np.empty(len(rows), ROLL)
            rolls["state"], rolls["die"] = before["state"][rows], before["die"][rows]
            rolls["piece"], rolls["turn"] = after["last_piece"][rows], before["rolls"][rows]
            rolls["game"] = games[rows]
            recorded.append(rolls)

        return record

    played = match.play(chunk, watch)
    if played.gave_up:
        raise played.gave_up
    return _Recorded(played, np.concatenate(recorded, dtype=ROLL))


def _judge(judge: Judge, rolls: np.ndarray, games: int, deal_size: int, keep: int) -> Findings:
    verdicts = Verdicts(judge, rolls)
    game, units = verdicts.rolls["game"], np.rint(verdicts.loss / SMALLEST_LOSS)
    mistakes = np.argsort(-verdicts.loss, kind="stable")[: verdicts.is_mistake.sum()]

    def losses(rows: np.ndarray, opportunities: int, keep: int) -> Losses:
        by_game = np.bincount(game[rows], units[rows], games).astype(np.int64)
        worst = _distinct(map(verdicts.decision, rows), keep)
        return Losses(DealSums.of(by_game, deal_size), len(rows), opportunities, worst)

    deal, deals = game // deal_size, -(-games // deal_size)
    decisions = np.bincount(deal, minlength=deals)
    return Findings(
        losses(mistakes, len(verdicts), keep),
        tuple(
            losses(mistakes[verdicts.kind[mistakes] == kind], verdicts.opportunities(kind), 1)
            for kind in range(len(KINDS))
        ),
        with_games(DealSums(), decisions - np.bincount(deal[mistakes], minlength=deals), decisions),
        int(judge.is_exact(verdicts.rolls["state"]).sum()),
    )


def _joined(earlier: Findings, later: Findings, keep: int) -> Findings:
    return Findings(
        earlier.total.joined(later.total, keep),
        tuple(one.joined(other, 1) for one, other in zip(earlier.kinds, later.kinds, strict=True)),
        earlier.optimal + later.optimal,
        earlier.exact + later.exact,
    )


def _distinct(decisions: Iterable[Decision], keep: int) -> tuple[Decision, ...]:
    """The first few that are not the same mistake in the same position again."""
    found: dict[object, Decision] = {}
    for decision in decisions:
        if len(found) == keep:
            break
        found.setdefault((decision.position, decision.die, decision.loss), decision)
    return tuple(found.values())
