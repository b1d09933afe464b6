"""`evaluate`: an agent's win rate, with an honest interval."""

import dataclasses
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from ludo_agents.arena.deals import Purpose
from ludo_agents.arena.entrants import AgentLike
from ludo_agents.arena.intervals import Interval
from ludo_agents.arena.match import MAX_GAMES, Match, Played, side_by_side
from ludo_agents.arena.precision import games_needed, pilot_games
from ludo_agents.arena.referee import Conduct
from ludo_agents.arena.results import LuckAdjusted, MatchResult
from ludo_agents.arena.setup import DEFAULT_GAMES, Opponents, set_up
from ludo_agents.builtin.champion import ShippedNetworks
from ludo_agents.display.showing import (
    Shown,
    TextTable,
    percent_range,
    printable,
    progress_bar,
    rules_line,
)
from ludo_env.errors import LudoError
from ludo_env.files.validation import whole_number
from ludo_env.rules import Rules, RulesLike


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
    faults: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    """For each agent that forfeited games, its faults by kind and the first of each."""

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
        setup: dict[str, Any] = {"agent": self.agent, "opponents": list(self.opponents)}
        setup |= {"partner": self.partner} if self.partner else {}
        setup |= {"rules": self.rules.to_dict(), "seed": self.seed}
        faults = {"faults": self.faults} if self.faults else {}
        return setup | self._planning | self._result.to_dict() | faults

    def _setting(self) -> str:
        beside = f"beside {self.partner} " if self.partner else ""
        games = f"{self.games:,} games, seed {self.seed}"
        return f"{beside}against {', '.join(self.opponents)}: {games}\n{rules_line(self.rules)}"

    def _title(self) -> str:
        return f"{self.agent} {self._setting()}"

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
        if summary["repelled"]:
            rows.append(("Own moves repelled a game", f"{summary['repelled']:.2f}", ""))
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

    def _forfeits(self) -> list[str]:
        return [
            printable(f"{name} forfeited {found['total']:,} games. The first: {first['message']}")
            for name, found in self.faults.items()
            for first in list(found["first"].values())[:1]
        ]

    def _notes(self) -> list[str]:
        notes = self._forfeits()
        if self.luck_adjusted and (ratio := self.luck_adjusted.variance_ratio):
            notes.append(
                f"The raw win rate needs {ratio:.1f} times the games "
                "for an interval as narrow as the luck-adjusted one."
            )
        return notes


class Tally:
    """The chunks of a match so far."""

    def __init__(self, match: Match) -> None:
        self._match, self.result = match, MatchResult.empty(match.rules.players)
        self._conduct = dict.fromkeys((each.name for each in match.entrants), Conduct())

    def add(self, played: Played) -> None:
        self.result += self._match.summary(played.outcomes)
        for entrant, conduct in zip(self._match.entrants, played.conduct, strict=True):
            self._conduct[entrant.name] += conduct

    def evaluation(self, **planning: float) -> Evaluation:
        match = self._match
        agent, *others = (entrant.name for entrant in match.entrants)
        partner = others.pop() if match.rules.teams and match.orders[0][2] else None
        faults = {name: each.to_dict() for name, each in self._conduct.items() if each.faults}
        return Evaluation(
            agent, tuple(others), partner, match.rules, match.seed, self.result, planning, faults
        )


def _played(match: Match, games: int, label: str, progress: bool) -> Tally:
    tally = Tally(match)
    with (
        progress_bar(f"{label} {games:,} games", progress) as report,
        closing(side_by_side([match], games, report)) as chunks,
    ):
        for (played,) in chunks:
            tally.add(played)
    return tally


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
    on_fault: str = "stop",
    move_time: float | None = None,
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
        rules: By default those that the agents were trained under, or else `classic`.
        games: 10,000 unless this or `precision` is given.
        seed: Fixes the games. Without it, one is drawn and reported.
        partner: Under `teams`, who sits opposite. By default the agent is both partners.
        players: Changes the number of players in the rules.
        precision: Pick the games for an interval that reaches this far each way, such as 0.01.
        luck_adjusted: Also estimate the win rate with the luck of the dice taken out.
        on_fault: `"stop"` raises at a user's agent's first fault. With `"forfeit"` it loses that
            game, and the result's `faults` says so.
        move_time: The seconds that a user's agent has for a move. An object is then copied to
            other processes, where it can be stopped.
        purpose: Which deals the seed gives. Training, sweeps and tasks each have their own.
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
    games = whole_number("games", DEFAULT_GAMES if games is None else games, 1, MAX_GAMES)
    (match,) = set_up(
        [agent],
        opponent,
        rules,
        seed,
        purpose=purpose,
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
    planning: dict[str, float] = {}
    if precision is not None:
        trial = pilot_games(precision, match.rules)
        pilot = _played(dataclasses.replace(match, purpose="pilot"), trial, "Pilot of", progress)
        games = games_needed(precision, pilot.result, match.rules)
        planning = {"precision": precision, "pilot_games": trial}
    return _played(match, games, "Playing", progress).evaluation(**planning)
