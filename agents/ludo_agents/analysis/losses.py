"""Plays the games of a match, judges every decision of its first agent, and adds up the losses."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ludo_agents.analysis.decisions import ROLL, SMALLEST_LOSS, Decision, Judge, Verdicts
from ludo_agents.analysis.mistakes import KINDS
from ludo_agents.arena.evaluation import Evaluation, Tally
from ludo_agents.arena.intervals import DealSums, Interval, deal_interval, with_games
from ludo_agents.arena.match import Match, Played, Report
from ludo_agents.workers.jobs import Place, running
from ludo_env.batch import from_states
from ludo_env.envs.driver import Observer

# Games in one job, for a judge that searches and for one that does not. Each holds whole deals.
_SEARCHED_GAMES = 48
_UNSEARCHED_GAMES = 768


@dataclass(frozen=True)
class Losses:
    """What some mistakes cost, and the costliest of them."""

    sums: DealSums  # In units of SMALLEST_LOSS, since whole numbers add up the same in any order.
    mistakes: int
    opportunities: int  # Decisions in which the agent could have made one.
    worst: tuple[Decision, ...]

    @property
    def mean(self) -> float:
        """The win chance given away in a game."""
        return self.sums.mean * SMALLEST_LOSS

    @property
    def ci95(self) -> Interval:
        low, high = deal_interval(self.sums, (0.0, math.inf))
        return low * SMALLEST_LOSS, high * SMALLEST_LOSS

    def plus(self, later: "Losses", keep: int) -> "Losses":
        """Both together, with the `keep` worst decisions."""
        worst = sorted(self.worst + later.worst, key=lambda decision: -decision.loss)
        return Losses(
            self.sums + later.sums,
            self.mistakes + later.mistakes,
            self.opportunities + later.opportunities,
            _distinct(worst, keep),
        )


class Findings(NamedTuple):
    """What the judge found in some games."""

    total: Losses  # With what forfeits gave away, which is of no kind.
    kinds: tuple[Losses, ...]  # As in KINDS.
    optimal: DealSums  # Decisions that were no mistake, out of each deal's decisions.
    exact: int  # Decisions that the exact table judged.

    @property
    def decisions(self) -> int:
        return self.total.opportunities

    def plus(self, later: "Findings", keep: int) -> "Findings":
        return Findings(
            self.total.plus(later.total, keep),
            tuple(one.plus(other, 1) for one, other in zip(self.kinds, later.kinds, strict=True)),
            self.optimal + later.optimal,
            self.exact + later.exact,
        )


class _Recorded(NamedTuple):
    played: Played
    rolls: np.ndarray  # Of ROLL: the first agent's, each game's in order. Games count from 0.


def judge_games(
    match: Match, judge: Judge, numbers: range, worst: int, report: Report
) -> tuple[Evaluation, Findings]:
    """Play the games with these numbers. The result is the same on any number of workers.

    Consecutive games come in deals, which share their dice. Games further apart must share none.
    """
    deal_size = match.deal_size if numbers.step == 1 else 1
    size = _SEARCHED_GAMES if judge.search.depth else _UNSEARCHED_GAMES
    size = min(size, *(entrant.chunk for entrant in match.entrants))
    chunks = (numbers[first : first + size] for first in range(0, len(numbers), size))
    # A user's object must play in this thread, while other threads judge its games.
    jobs: Iterable[range | _Recorded] = chunks
    if any(entrant.place == "caller" for entrant in match.entrants):
        jobs = map(functools.partial(_play, match), chunks)

    def work(job: range | _Recorded) -> tuple[Played, Findings]:
        recorded = _play(match, job) if isinstance(job, range) else job
        return recorded.played, _findings(judge, recorded, deal_size, worst)

    tally = Tally(match)
    found = None
    place: Place = "caller" if judge.runs_user_code else "threads"
    with running(work, jobs, match.options.workers, place=place) as results:
        for _, (played, part) in results:
            tally.add(played)
            found = found.plus(part, worst) if found else part
            report(tally.result.games / len(numbers))
    assert found is not None
    return tally.evaluation(), found


def _play(match: Match, chunk: range) -> _Recorded:
    recorded = []

    def watch(numbers: range) -> Observer:
        games = (np.array(numbers) - chunk.start) // chunk.step

        def record(before: np.ndarray, after: np.ndarray) -> None:
            movers = from_states(match.rules, before["state"]).player
            is_first_agent = before["lineup"][np.arange(len(before)), movers] == 0
            rows = np.flatnonzero(is_first_agent & (after["rolls"] != before["rolls"]))
            rolls = np.empty(len(rows), ROLL)
            rolls["state"] = before["state"][rows]
            rolls["die"] = before["die"][rows]
            rolls["piece"] = after["last_piece"][rows]
            rolls["turn"] = before["rolls"][rows]
            rolls["game"] = games[rows]
            recorded.append(rolls)

        return record

    played = match.play(chunk, watch)
    if played.gave_up:
        raise played.gave_up
    return _Recorded(played, np.concatenate(recorded, dtype=ROLL))


def _findings(judge: Judge, recorded: _Recorded, deal_size: int, keep: int) -> Findings:
    played, rolls = recorded
    games = len(played.outcomes)
    # After a forfeit the referee finishes the game, and those moves are not the agent's.
    forfeit_roll = played.outcomes["forfeit_roll"][rolls["game"]]
    is_forfeited = (forfeit_roll >= 0) & (rolls["turn"] >= forfeit_roll)
    verdicts = Verdicts(judge, rolls[~is_forfeited])
    game = verdicts.rolls["game"]
    mistakes = np.argsort(-verdicts.loss, kind="stable")[: verdicts.is_mistake.sum()]

    def losses(
        rows: np.ndarray, opportunities: int, keep: int, more: np.ndarray | int = 0
    ) -> Losses:
        by_game = np.bincount(game[rows], _in_units(verdicts.loss[rows]), games) + more
        sums = DealSums.of(by_game.astype(np.int64), deal_size)
        return Losses(sums, len(rows), opportunities, _distinct(map(verdicts.decision, rows), keep))

    forfeited = _in_units(_forfeited_chances(judge, rolls[is_forfeited], games))
    kinds = tuple(
        losses(mistakes[verdicts.kind[mistakes] == kind], verdicts.opportunities(kind), 1)
        for kind in range(len(KINDS))
    )
    deal = game // deal_size
    deals = math.ceil(games / deal_size)
    decisions = np.bincount(deal, minlength=deals)
    optimal = decisions - np.bincount(deal[mistakes], minlength=deals)
    return Findings(
        total=losses(mistakes, len(verdicts), keep, forfeited),
        kinds=kinds,
        optimal=with_games(DealSums(), optimal, decisions),
        exact=int(judge.is_exact(verdicts.rolls["state"]).sum()),
    )


def _forfeited_chances(judge: Judge, unplayed: np.ndarray, games: int) -> np.ndarray:
    """For each game, the win chance that the agent had with the first roll that it did not play."""
    lost = np.zeros(games)
    if len(unplayed):
        forfeited_games, firsts = np.unique(unplayed["game"], return_index=True)
        states, dice = unplayed["state"][firsts], unplayed["die"][firsts]
        players = from_states(judge.rules, states).player
        chances = judge.chances_by_face(states)
        lost[forfeited_games] = chances[np.arange(len(states)), dice - 1, players]
    return lost


def _in_units(chances: np.ndarray) -> np.ndarray:
    return np.rint(chances / SMALLEST_LOSS)


def _distinct(decisions: Iterable[Decision], keep: int) -> tuple[Decision, ...]:
    """The first few that are not the same mistake in the same position again."""
    found: dict[object, Decision] = {}
    for decision in decisions:
        if len(found) == keep:
            break
        found.setdefault((decision.position, decision.die, decision.loss), decision)
    return tuple(found.values())
