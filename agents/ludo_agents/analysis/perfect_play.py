"""`score`: any agent's moves, held against the exact solution of the two-piece game."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

from ludo_agents.analysis.judges import judge_of
from ludo_agents.analysis.losses import judge_games
from ludo_agents.arena.entrants import AgentLike, entrant_of
from ludo_agents.arena.intervals import Interval, win_interval
from ludo_agents.arena.match import MAX_GAMES, Match
from ludo_agents.arena.setup import DEFAULT_GAMES, plays_apart, rules_for, set_up
from ludo_agents.display.showing import Shown, TextTable, percent_range, progress_bar, rules_line
from ludo_agents.solver.perfect import perfect
from ludo_agents.solver.solution import TWO_PIECES, endgame_of
from ludo_agents.solver.solving import solvable_rules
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

    def to_dict(self) -> dict[str, Any]:
        """As one of the `agents` that `ludo score --json` prints, with its `rules` and `seed`."""
        return {"rules": self.rules.to_dict(), "seed": self.seed} | self._figures()

    def _figures(self) -> dict[str, Any]:
        return {
            "agent": self.agent,
            "games": self.games,
            "decisions": self.decisions,
            "optimal": self.optimal,
            "optimal_ci95": self.optimal_ci95 and list(self.optimal_ci95),
            "given_away": self.given_away,
            "given_away_ci95": list(self.ci95),
        }

    def _title(self) -> str:
        return f"Against perfect: {self.games:,} games, seed {self.seed}\n{rules_line(self.rules)}"

    def _tables(self) -> list[TextTable]:
        return [_table([self])]

    def _notes(self) -> list[str]:
        return ["Given away: the win chance that an agent's moves lose in a game."]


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
        """Each agent's."""
        return [each.ci95 for each in self.agents]

    def to_dict(self) -> dict[str, Any]:
        """What `ludo score --json` prints."""
        rows = [each._figures() for each in self.agents]
        return {"rules": self[0].rules.to_dict(), "seed": self[0].seed, "agents": rows}

    def _title(self) -> str:
        return self[0]._title()

    def _tables(self) -> list[TextTable]:
        return [_table(self.agents)]

    def _notes(self) -> list[str]:
        return self[0]._notes()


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
    workers: int | None = None,
    allow_pickle: bool = False,
    trust_code: bool = False,
    progress: bool = False,
) -> Score | Scores:
    """Play an agent against `perfect` and look up each of its decisions, as `ludo score` does.

    The arguments that are not listed here are those of `evaluate`.

    Args:
        agent: One agent, which gives a `Score`, or a list of them, which gives `Scores`.
        rules: As for `solve`. By default the house rules that the agent was trained for.
        players: As for `solve`.
        pieces: As for `solve`.
    """
    games = whole_number("games", games, 2, MAX_GAMES // _STRIDE)
    given = agent if isinstance(agent, list | tuple) else [agent]
    if not given:
        raise LudoError("there is no agent to score")
    apart = plays_apart(workers, None)
    entrants = [
        entrant_of(each, apart=apart, allow_pickle=allow_pickle, trust_code=trust_code)
        for each in given
    ]
    default = endgame_of(rules_for(None, None, entrants)) if rules is None else TWO_PIECES
    rules = solvable_rules(rules, players, pieces, default)
    matches = set_up(entrants, "perfect", rules, seed, workers=workers)
    scores = [score_match(match, games, progress) for match in matches]
    return Scores(scores) if given is agent else scores[0]


def score_match(match: Match, games: int, progress: bool = False) -> Score:
    """Score the first agent of a match against `perfect`, on that match's own deals."""
    name, judge = match.entrants[0].name, judge_of(perfect(), match.rules)
    with progress_bar(f"Scoring {name}", progress) as report:
        _, found = judge_games(match, judge, range(0, _STRIDE * games, _STRIDE), 0, report)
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
    )
