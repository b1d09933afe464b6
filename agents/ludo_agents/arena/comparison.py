"""`compare`: two agents over the same deals, so that much of the luck cancels."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

from ludo_agents.arena.entrants import AgentLike
from ludo_agents.arena.evaluation import Evaluation, Tally
from ludo_agents.arena.intervals import DealSums, Interval, difference_interval
from ludo_agents.arena.match import MAX_GAMES, side_by_side
from ludo_agents.arena.results import WIN, scores_of
from ludo_agents.arena.setup import DEFAULT_GAMES, Opponents, set_up
from ludo_agents.builtin.champion import ShippedNetworks
from ludo_agents.display.showing import Shown, TextTable, percent_range, progress_bar
from ludo_env.files.validation import whole_number
from ludo_env.rules import RulesLike


@dataclass(frozen=True, repr=False)
class Comparison(Shown):
    """Two agents against the same opponents, over the same deals."""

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
        return f"Each {self.a._setting()}"

    def _tables(self) -> list[TextTable]:
        rows = [(x.agent, f"{x.win_rate:.2%}", percent_range(x.ci95)) for x in (self.a, self.b)]
        label = "Luck-adjusted difference" if self.a.luck_adjusted else "Difference"
        rows.append((label, f"{self.difference:+.2%}", "{:+.2%} to {:+.2%}".format(*self.ci95)))
        return [TextTable(("Agent", "Win rate", "95% interval"), rows)]

    def _notes(self) -> list[str]:
        low, high = self.ci95
        verdict = f"{(self.a if low > 0 else self.b).agent} does better."
        if low <= 0 <= high:
            verdict = "They cannot be told apart on these games."
        return [verdict, *self.a._forfeits(), *self.b._forfeits()]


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
    on_fault: str = "stop",
    move_time: float | None = None,
    workers: int | None = None,
    ray: str | None = None,
    allow_pickle: bool = False,
    trust_code: bool = False,
    progress: bool = False,
) -> Comparison:
    """Let two agents play the games of `evaluate`, whose options these are, and pair the results.

    Agents that were trained under different rules are refused, unless `rules` are given.

    Example:
        >>> both = compare("hard", "normal", "easy", {"players": 2}, games=2000, seed=0)
        >>> both.ci95[0] > 0
        True
    """
    games = whole_number("games", games, 1, MAX_GAMES)
    matches = set_up(
        [a, b],
        opponent,
        rules,
        seed,
        partner=partner,
        players=players,
        luck=ShippedNetworks() if luck_adjusted else None,
        on_fault=on_fault,
        move_time=move_time,
        workers=workers,
        ray=ray,
        allow_pickle=allow_pickle,
        trust_code=trust_code,
    )
    tallies, differences = [Tally(match) for match in matches], DealSums()
    with (
        progress_bar(f"Playing {games:,} games each", progress) as report,
        closing(side_by_side(matches, games, report)) as chunks,
    ):
        for parts in chunks:
            for tally, played in zip(tallies, parts, strict=True):
                tally.add(played)
            gaps = scores_of(parts[0].outcomes) - scores_of(parts[1].outcomes)
            differences += DealSums.of(gaps, matches[0].deal_size)
    return Comparison(tallies[0].evaluation(), tallies[1].evaluation(), differences)
