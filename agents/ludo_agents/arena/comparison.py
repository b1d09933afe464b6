"""`compare`: two agents over the same deals, so that much of the luck cancels."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ludo_agents.arena.entrants import AgentLike, place_for
from ludo_agents.arena.evaluation import Company, Evaluation, Opponents, entering
from ludo_agents.arena.intervals import DealSums, Interval, difference_interval
from ludo_agents.arena.match import MAX_GAMES, Match
from ludo_agents.arena.results import WIN, MatchResult, added, scores_of
from ludo_agents.arena.setup import DEFAULT_GAMES
from ludo_agents.display.showing import Shown, TextTable, percent_range, progress_bar
from ludo_agents.parallel.jobs import running
from ludo_env.files.validation import whole_number
from ludo_env.rules import RulesLike


@dataclass(frozen=True, repr=False)
class Comparison(Shown):
    """Two agents in the same company."""

    a: Evaluation
    b: Evaluation
    _differences: DealSums

    @property
    def difference(self) -> float:
        """The win rate of `a` less that of `b`, with luck taken out if that was asked for."""
        return self._differences.mean / WIN

    @property
    def ci95(self) -> Interval:
        """The 95% interval of the difference, from its spread over the deals."""
        return difference_interval(self._differences, WIN)

    @property
    def games(self) -> int:
        """How many each agent played."""
        return self.a.games

    def to_dict(self) -> dict[str, Any]:
        """What `ludo compare --json` prints."""
        paired = {"difference": self.difference, "ci95": list(self.ci95)}
        setup = {"games": self.games, "seed": self.a.seed}
        return paired | setup | {"a": self.a.to_dict(), "b": self.b.to_dict()}

    def _title(self) -> str:
        return f"Each {self.a._company()}"

    def _tables(self) -> list[TextTable]:
        rows = [(x.agent, f"{x.win_rate:.2%}", percent_range(x.ci95)) for x in (self.a, self.b)]
        label = "Luck-adjusted difference" if self.a.luck_adjusted else "Difference"
        rows.append((label, f"{self.difference:+.2%}", "{:+.2%} to {:+.2%}".format(*self.ci95)))
        return [TextTable(("Agent", "Win rate", "95% interval"), rows)]

    def _notes(self) -> list[str]:
        low, high = self.ci95
        if low <= 0 <= high:
            return ["They cannot be told apart on these games."]
        return [f"{(self.a if low > 0 else self.b).agent} does better."]


def compare(
    a: AgentLike,
    b: AgentLike,
    opponent: Opponents = "hard",
    rules: RulesLike = None,
    games: int = DEFAULT_GAMES,
    seed: int | None = None,
    *,
    partner: AgentLike | None = None,
    players: int | None = None,
    luck_adjusted: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    allow_pickle: bool = False,
    trust_code: bool = False,
    progress: bool = False,
) -> Comparison:
    """Let two agents play the games of `evaluate`, whose options these are, and pair the results.

    Example:
        >>> both = compare("hard", "normal", "easy", {"players": 2}, games=2000, seed=0)
        >>> both.ci95[0] > 0
        True
    """
    games = whole_number("games", games, 1, MAX_GAMES)
    enter = entering(workers, ray, allow_pickle=allow_pickle, trust_code=trust_code)
    pair = enter(a), enter(b)
    company = Company(enter, pair, opponent, partner, rules, players, seed)
    first, second = (company.match(entrant, luck_adjusted) for entrant in pair)
    chunks = min(first, second, key=lambda match: len(next(match.chunks(games)))).chunks(games)
    work, place = (
        functools.partial(_play_both, first, second),
        place_for([*first.entrants, pair[1]]),
    )
    totals: Any = [*[MatchResult.empty(company.rules.players)] * 2, DealSums()]
    with (
        progress_bar(f"Playing {games:,} games each", progress) as report,
        running(work, chunks, workers, ray, place=place) as results,
    ):
        for _, parts in results:
            totals = list(map(added, totals, parts))
            report(totals[0].games / games)
    return Comparison(
        company.evaluation(pair[0], totals[0]), company.evaluation(pair[1], totals[1]), totals[2]
    )


def _play_both(
    first: Match, second: Match, chunk: range
) -> tuple[MatchResult, MatchResult, DealSums]:
    a, b = (np.asarray(match.play(chunk).outcomes) for match in (first, second))
    return (
        first.summary(a),
        second.summary(b),
        DealSums.of(scores_of(a) - scores_of(b), first.deal_size),
    )
