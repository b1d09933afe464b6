"""`evaluate`: an agent's win rate, with an honest interval."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ludo_agents.arena.deals import Orders, Purpose, head_to_head, match_key
from ludo_agents.arena.entrants import AgentLike, Entrant, entrant_of
from ludo_agents.arena.intervals import Interval
from ludo_agents.arena.match import MAX_GAMES, Match
from ludo_agents.arena.precision import games_needed, pilot_games
from ludo_agents.arena.results import LuckAdjusted, MatchResult
from ludo_agents.arena.setup import DEFAULT_GAMES, plays_apart, rules_for, seed_or_fresh
from ludo_agents.builtin.champion import ShippedNetworks
from ludo_agents.display.showing import Shown, TextTable, percent_range, progress_bar
from ludo_env.agent import Agent
from ludo_env.errors import LudoError
from ludo_env.files.validation import whole_number
from ludo_env.rules import Rules, RulesLike

Opponents = AgentLike | Sequence[AgentLike]


@dataclass(frozen=True, repr=False)
class Evaluation(Shown):
    """How one agent fared. Champions are named with their version."""

    agent: str
    opponents: tuple[str, ...]
    partner: str | None
    rules: Rules
    seed: int
    _result: MatchResult
    _planning: dict[str, float] = dataclasses.field(default_factory=dict)

    @property
    def games(self) -> int:
        return self._result.games

    @property
    def wins(self) -> int:
        return self._result.wins

    @property
    def win_rate(self) -> float:
        return self._result.win_rate

    @property
    def ci95(self) -> Interval:
        """The 95% interval of the win rate, which allows for games that share their dice."""
        return self._result.ci95

    @property
    def mean_place(self) -> float:
        return self._result.mean_place

    @property
    def luck_adjusted(self) -> LuckAdjusted | None:
        """A narrower estimate of the same win rate, if it was asked for."""
        return self._result.luck_adjusted

    def to_dict(self) -> dict[str, Any]:
        """What `ludo bench --json` prints."""
        setup: dict[str, Any] = {"agent": self.agent, "opponent": ", ".join(self.opponents)}
        setup |= {"opponents": list(self.opponents)} if self.opponents[1:] else {}
        setup |= {"partner": self.partner} if self.partner else {}
        setup |= {"rules": self.rules.to_dict(), "seed": self.seed}
        return setup | self._planning | self._result.to_dict()

    def _company(self) -> str:
        beside = f"beside {self.partner} " if self.partner else ""
        size = "two teams" if self.rules.teams else f"{self.rules.players} players"
        against = ", ".join(self.opponents)
        return f"{beside}against {against}: {size}, {self.games:,} games, seed {self.seed}"

    def _title(self) -> str:
        return f"{self.agent} {self._company()}"

    def _tables(self) -> list[TextTable]:
        summary, rules = self._result.to_dict(), self.rules
        rows = [("Win rate", f"{self.win_rate:.2%}", percent_range(self.ci95))]
        if adjusted := self.luck_adjusted:
            rows.append(("Luck-adjusted", f"{adjusted.win_rate:.2%}", percent_range(adjusted.ci95)))
        rows += [
            ("Par", f"{rules.par:.2%}", ""),
            ("Mean place", f"{self.mean_place:.3f}", ""),
            ("Captures made a game", f"{summary['captures_made']:.2f}", ""),
            ("Captures suffered a game", f"{summary['captures_suffered']:.2f}", ""),
        ]
        seats = [
            (
                " and ".join(c for c in rules.colours if rules.player_of(c) == seat["seat"]),
                f"{seat['games']:,}",
                f"{seat['wins']:,}",
                f"{seat['win_rate']:.2%}" if seat["games"] else "n/a",
            )
            for seat in summary["by_seat"]
        ]
        return [
            TextTable(("", "Result", "95% interval"), rows),
            TextTable(("Seat", "Games", "Wins", "Win rate"), seats),
        ]

    def _notes(self) -> list[str]:
        if not (self.luck_adjusted and (ratio := self.luck_adjusted.variance_ratio)):
            return []
        return [
            f"The raw win rate needs {ratio:.1f} times the games "
            "for an interval as narrow as the luck-adjusted one."
        ]


class Company:
    """The other seats of a match, and its rules and seed."""

    def __init__(
        self,
        enter: Callable[[AgentLike], Entrant],
        agents: Sequence[Entrant],
        opponent: Opponents,
        partner: AgentLike | None,
        rules: RulesLike,
        players: int | None,
        seed: int | None,
    ) -> None:
        several = isinstance(opponent, Sequence) and not isinstance(opponent, str | Agent)
        self._rivals = [enter(each) for each in (opponent if several else [opponent])]  # type: ignore[union-attr,arg-type]
        self._partner = [] if partner is None else [enter(partner)]
        self.rules = rules_for(rules, players, [*agents, *self._rivals, *self._partner])
        self.seed, self._orders = seed_or_fresh(seed), self._rotations()

    def _rotations(self) -> Orders:
        rules, count = self.rules, len(self._rivals)
        seats = 2 if rules.teams else rules.players - 1
        if self._partner and not rules.teams:
            raise LudoError("a partner needs rules with teams = true")
        if count not in (1, seats):
            raise LudoError(
                f"give one opponent, or one for each of the {seats} rival seats, not {count}"
            )
        if count == 1 and not self._partner:
            return head_to_head(rules)
        turned = [[1 + (first + n) % count for n in range(seats)] for first in range(count)]
        if rules.teams:
            return tuple(
                (0, left, (count + 1) * len(self._partner), right) for left, right in turned
            )
        return tuple((0, *rivals) for rivals in turned)

    def match(self, agent: Entrant, luck_adjusted: bool, purpose: Any = "bench") -> Match:
        entrants, key = [agent, *self._rivals, *self._partner], match_key(self.seed, purpose)
        luck = ShippedNetworks() if luck_adjusted else None
        return Match(entrants, self._orders, self.rules, key, luck)

    def evaluation(self, agent: Entrant, result: MatchResult, **planning: float) -> Evaluation:
        rivals = tuple(rival.name for rival in self._rivals)
        partner = self._partner[0].name if self._partner else None
        return Evaluation(agent.name, rivals, partner, self.rules, self.seed, result, planning)


def entering(
    workers: int | None, ray: str | None, *, allow_pickle: bool, trust_code: bool
) -> Callable[[AgentLike], Entrant]:
    """How every agent of one measurement is loaded."""
    apart = plays_apart(workers, ray)
    return functools.partial(
        entrant_of, apart=apart, allow_pickle=allow_pickle, trust_code=trust_code
    )


def evaluate(
    agent: AgentLike,
    opponent: Opponents = "hard",
    rules: RulesLike = None,
    games: int | None = None,
    seed: int | None = None,
    *,
    partner: AgentLike | None = None,
    players: int | None = None,
    precision: float | None = None,
    luck_adjusted: bool = False,
    purpose: Purpose = "bench",
    workers: int | None = None,
    ray: str | None = None,
    allow_pickle: bool = False,
    trust_code: bool = False,
    progress: bool = False,
) -> Evaluation:
    """Measure an agent's win rate, as `ludo bench` does. It plays each deal from every seat.

    Args:
        agent: An object, which plays as it is in this process, or any name that `load` takes.
        opponent: One agent for every rival seat, or a list with one for each, which is rotated.
        rules: By default those of the first agent that was trained for some, or else `classic`.
        games: 10,000 unless this or `precision` is given.
        seed: Fixes the games. Without it, one is drawn and reported.
        partner: Under `teams`, who sits opposite. By default the agent is both partners.
        players: Changes the number of players in the rules.
        precision: Pick the games for an interval that reaches this far each way, such as 0.01.
        luck_adjusted: Also estimate the win rate with the luck of the dice taken out.
        workers: Cores to use; all by default. More than 1 copies an object to other processes.
        ray: The address of a Ray cluster to play on.
        allow_pickle: As for `load`.
        trust_code: As for `load`.
        progress: Show progress on standard error.

    Example:
        >>> result = evaluate("hard", "random", {"players": 2}, games=2000, seed=0)
        >>> result.ci95[0] < result.win_rate < result.ci95[1]
        True
    """
    if games is not None and precision is not None:
        raise LudoError("give games or precision, not both")
    enter = entering(workers, ray, allow_pickle=allow_pickle, trust_code=trust_code)
    entrant, planning = enter(agent), {}
    company = Company(enter, [entrant], opponent, partner, rules, players, seed)
    if precision is not None:
        trial = pilot_games(precision, company.rules)
        with progress_bar(f"Pilot of {trial:,} games", progress) as report:
            pilot = company.match(entrant, luck_adjusted, "pilot").run(trial, workers, ray, report)
        games = games_needed(precision, pilot, company.rules)
        planning = {"precision": precision, "pilot_games": trial}
    games = whole_number("games", DEFAULT_GAMES if games is None else games, 1, MAX_GAMES)
    with progress_bar(f"Playing {games:,} games", progress) as report:
        result = company.match(entrant, luck_adjusted, purpose).run(games, workers, ray, report)
    return company.evaluation(entrant, result, **planning)
