"""The win chance that an agent gives away over many games.

`judge_games` plays a match and judges every decision of its first agent. `score` does that with the
exact solution of the two-piece game as the judge.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Unpack, overload

import numpy as np

from ludo_agents.analysis.decisions import (
    KINDS,
    ROLL,
    SMALLEST_LOSS,
    Decision,
    Judge,
    Verdicts,
    judge_of,
)
from ludo_agents.arena.entrants import AgentLike, JudgeKeywords, MatchOptions, entrant_of
from ludo_agents.arena.evaluation import Evaluation, Tally
from ludo_agents.arena.match import (
    DEFAULT_GAMES,
    MAX_GAMES,
    Match,
    Played,
    Report,
    rules_for,
    set_up,
)
from ludo_agents.arena.statistics import DealSums, Interval, deal_interval, win_interval, with_games
from ludo_agents.reporting import (
    Shown,
    TextTable,
    percent_range,
    printable,
    progress_bar,
    rules_line,
)
from ludo_agents.solver.perfect import perfect, solvable_rules
from ludo_agents.solver.table import TWO_PIECES, endgame_of
from ludo_agents.workers.jobs import Place, running
from ludo_env.batch import from_states
from ludo_env.envs.driver import Observer
from ludo_env.errors import LudoError
from ludo_env.files.validation import whole_number
from ludo_env.rules import Rules, RulesLike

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


# Against perfect play.

# Every third game of a match: no two share dice, and each four in a row hold every pair of seat
# and first mover.
_STRIDE = 3


@dataclass(frozen=True, repr=False)
class Score(Shown):
    """How an agent played against `perfect`.

    A decision is optimal if it loses less than 1e-6 of the chance to win.

    Attributes:
        decisions: Its rolls whose legal moves differed in result.
        optimal: The share of those that lost nothing, or None if there were none.
        given_away: The win chance that it loses in a game. Its true win rate is 50% less this.
        ci95: The 95% interval of `given_away`.
        forfeits: The games that it lost by a fault. Each gives away the whole chance that it had.
    """

    agent: str
    rules: Rules
    seed: int
    games: int
    decisions: int
    optimal: float | None
    optimal_ci95: Interval | None
    given_away: float
    ci95: Interval
    forfeits: int = 0

    def to_dict(self) -> dict[str, Any]:
        """Return one of the `agents` that `ludo score --json` prints, with `rules` and `seed`."""
        return {"rules": self.rules.to_dict(), "seed": self.seed} | self._metrics()

    def _metrics(self) -> dict[str, Any]:
        metrics = {
            "agent": self.agent,
            "games": self.games,
            "decisions": self.decisions,
            "optimal": self.optimal,
            "optimal_ci95": self.optimal_ci95 and list(self.optimal_ci95),
            "given_away": self.given_away,
            "given_away_ci95": list(self.ci95),
        }
        return metrics | {"forfeits": self.forfeits} if self.forfeits else metrics

    def _title(self) -> str:
        return f"Against perfect: {self.games:,} games, seed {self.seed}\n{rules_line(self.rules)}"

    def _tables(self) -> list[TextTable]:
        return [_table([self])]

    def _notes(self) -> list[str]:
        return _notes([self])


@dataclass(frozen=True, repr=False)
class Scores(Shown):
    """The `Score` of each of several agents, on the same deals."""

    agents: Sequence[Score]

    def __getitem__(self, index: int) -> Score:
        return self.agents[index]

    def __len__(self) -> int:
        return len(self.agents)

    @property
    def ci95(self) -> list[Interval]:
        """The interval of each agent."""
        return [each.ci95 for each in self.agents]

    def to_dict(self) -> dict[str, Any]:
        """Return what `ludo score --json` prints."""
        rows = [each._metrics() for each in self.agents]
        return {"rules": self[0].rules.to_dict(), "seed": self[0].seed, "agents": rows}

    def _title(self) -> str:
        return self[0]._title()

    def _tables(self) -> list[TextTable]:
        return [_table(self.agents)]

    def _notes(self) -> list[str]:
        return _notes(self.agents)


def _notes(scores: Sequence[Score]) -> list[str]:
    notes = ["Given away: the win chance that an agent's moves lose in a game."]
    for each in scores:
        if each.forfeits:
            forfeited = f"{printable(each.agent)} forfeited {each.forfeits:,} games"
            notes.append(f"{forfeited}, each of which gives away the whole chance that it had.")
    return notes


def _table(scores: Sequence[Score]) -> TextTable:
    rows = [
        (
            each.agent,
            f"{each.decisions:,}",
            "n/a" if each.optimal is None else f"{each.optimal:.2%}",
            percent_range(each.optimal_ci95),
            f"{each.given_away:.2%}",
            percent_range(each.ci95),
        )
        for each in scores
    ]
    return TextTable(
        ("Agent", "Decisions", "Optimal", "95% interval", "Given away", "95% interval"), rows
    )


@overload
def score(agent: AgentLike, *setting: Any, **options: Any) -> Score: ...
@overload
def score(agent: list[AgentLike], *setting: Any, **options: Any) -> Scores: ...
def score(
    agent: AgentLike | list[AgentLike],
    rules: RulesLike = None,
    games: int = DEFAULT_GAMES,
    seed: int | None = None,
    *,
    players: int | None = None,
    pieces: int | None = None,
    on_fault: str = "stop",
    move_time: float | None = None,
    **keywords: Unpack[JudgeKeywords],
) -> Score | Scores:
    """Play an agent against `perfect` and look up each of its decisions, as `ludo score` does.

    The arguments that are not listed here are those of `evaluate`.

    Args:
        agent: One agent, or a list of them.
        rules: As for `solve`. By default the house rules that the agent was trained for.
        players: As for `solve`.
        pieces: As for `solve`.
        **keywords: `workers`, `allow_pickle`, `trust_code` and `progress`.

    Returns:
        A `Score` for one agent, and `Scores` for a list.
    """
    options = MatchOptions.of(keywords, JudgeKeywords)
    options = replace(options, on_fault=on_fault, move_time=move_time)
    games = whole_number("games", games, 2, MAX_GAMES // _STRIDE)
    given = agent if isinstance(agent, list | tuple) else [agent]
    if not given:
        raise LudoError("there is no agent to score")
    entrants = [entrant_of(each, options) for each in given]
    default = endgame_of(rules_for(None, None, entrants)) if rules is None else TWO_PIECES
    rules = solvable_rules(rules, players, pieces, default)
    matches = set_up(entrants, "perfect", rules, seed, options)
    scores = [score_match(match, games) for match in matches]
    return Scores(scores) if given is agent else scores[0]


def score_match(match: Match, games: int) -> Score:
    """Score the first agent of a match against `perfect`, on that match's own deals."""
    name = match.entrants[0].name
    judge = judge_of(perfect(), match.rules)
    numbers = range(0, _STRIDE * games, _STRIDE)
    with progress_bar(f"Scoring {name}", match.options.progress) as report:
        evaluation, found = judge_games(match, judge, numbers, 0, report)
    return Score(
        agent=name,
        rules=match.rules,
        seed=match.seed,
        games=games,
        decisions=found.decisions,
        optimal=found.optimal.mean if found.decisions else None,
        optimal_ci95=win_interval(found.optimal) if found.decisions else None,
        given_away=found.total.mean,
        ci95=found.total.ci95,
        forfeits=evaluation.faults[name]["total"] if name in evaluation.faults else 0,
    )
