"""`score`: any agent's moves, compared with the exact solution of the two-piece game."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

from ludo_agents.analysis.decisions import judge_of
from ludo_agents.analysis.losses import judge_games
from ludo_agents.arena.entrants import AgentLike, entrant_of
from ludo_agents.arena.intervals import Interval, win_interval
from ludo_agents.arena.match import DEFAULT_GAMES, MAX_GAMES, Match, rules_for, set_up
from ludo_agents.arena.options import MatchOptions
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
from ludo_env.errors import LudoError
from ludo_env.files.validation import whole_number
from ludo_env.rules import Rules, RulesLike

# Every third game of a match: no two share dice, and each four in a row hold every pair of seat
# and first mover.
_STRIDE = 3


@dataclass(frozen=True, repr=False)
class Score(Shown):
    """How an agent played against `perfect`.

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
    workers: int | None = None,
    allow_pickle: bool = False,
    trust_code: bool = False,
    progress: bool = False,
) -> Score | Scores:
    """Play an agent against `perfect` and look up each of its decisions, as `ludo score` does.

    The arguments that are not listed here are those of `evaluate`.

    Args:
        agent: One agent, or a list of them.
        rules: As for `solve`. By default the house rules that the agent was trained for.
        players: As for `solve`.
        pieces: As for `solve`.

    Returns:
        A `Score` for one agent, and `Scores` for a list.
    """
    options = MatchOptions(
        on_fault=on_fault,
        move_time=move_time,
        workers=workers,
        allow_pickle=allow_pickle,
        trust_code=trust_code,
        progress=progress,
    )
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
