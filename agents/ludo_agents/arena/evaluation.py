"""Measuring agents: `evaluate` for one, `compare` for two, and `win_rates` for a population."""

import dataclasses
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from ludo_agents.arena.deals import Purpose
from ludo_agents.arena.entrants import AgentLike, MatchKeywords, MatchOptions
from ludo_agents.arena.match import (
    DEFAULT_GAMES,
    MAX_GAMES,
    Match,
    Opponents,
    Played,
    listed,
    set_up,
    side_by_side,
)
from ludo_agents.arena.referee import Conduct
from ludo_agents.arena.statistics import (
    WIN,
    DealSums,
    Interval,
    LuckAdjusted,
    MatchResult,
    difference_interval,
    games_needed,
    pilot_games,
    scores_of,
)
from ludo_agents.reporting import (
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
    """The result of `evaluate`. Print it for a table. Champions are named with their version."""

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
        """How many games were played."""
        return self._result.games

    @property
    def wins(self) -> int:
        """How many of them the agent won."""
        return self._result.wins

    @property
    def win_rate(self) -> float:
        """The share of the games that it won."""
        return self._result.win_rate

    @property
    def ci95(self) -> Interval:
        """The 95% interval of the win rate, which allows for games that share their dice.

        The variance over deals gives an effective number of games, and this is Wilson's interval
        for that number. Four imaginary deals keep it from having no width, so below about 100
        games it is wider than it need be.
        """
        return self._result.ci95

    @property
    def mean_place(self) -> float:
        """Its mean place, where 1 is first."""
        return self._result.mean_place

    @property
    def luck_adjusted(self) -> LuckAdjusted | None:
        """A narrower estimate of the same win rate, if it was asked for."""
        return self._result.luck_adjusted

    def to_dict(self) -> dict[str, Any]:
        """Return what `ludo bench --json` prints.

        | Key | Meaning |
        |---|---|
        | `agent`, `opponents`, `partner`, `rules`, `seed` | What was played |
        | `games`, `wins`, `win_rate`, `ci95` | The result, and its 95% interval |
        | `mean_place`, `mean_rolls` | The agent's place, where 1 is first; a game's length |
        | `captures_made`, `captures_suffered` | Pieces in a game |
        | `repelled` | Its own moves in a game that ended in its yard |
        | `by_seat` | `seat`, `games`, `wins` and `win_rate` for each seat |
        | `luck_adjusted` | If asked for: `win_rate`, `ci95` and `variance_ratio` |
        | `precision`, `pilot_games` | If a precision was given |
        | `faults` | As the attribute, if any agent forfeited |
        """
        setup: dict[str, Any] = {"agent": self.agent, "opponents": list(self.opponents)}
        if self.partner:
            setup["partner"] = self.partner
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
        summary = self._result.to_dict()
        rules = self.rules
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
        notes = []
        for name, faults in self.faults.items():
            first = next(iter(faults["first"].values()))
            note = f"{name} forfeited {faults['total']:,} games. The first: {first['message']}"
            notes.append(printable(note))
        return notes

    def _notes(self) -> list[str]:
        notes = self._forfeits()
        if self.luck_adjusted and (ratio := self.luck_adjusted.variance_ratio):
            notes.append(
                f"The raw win rate needs {ratio:.1f} times the games "
                "for an interval as narrow as the luck-adjusted one."
            )
        return notes


@dataclass(frozen=True, repr=False)
class Comparison(Shown):
    """The result of `compare`: two agents against the same opponents, over the same deals."""

    a: Evaluation
    b: Evaluation
    _differences: DealSums

    @property
    def difference(self) -> float:
        """The win rate of `a` less that of `b`, with luck taken out if that was asked for."""
        return self._differences.mean / WIN

    @property
    def ci95(self) -> Interval:
        """Student's 95% interval of the difference, from its spread over the deals."""
        return difference_interval(self._differences, WIN)

    @property
    def games(self) -> int:
        """How many games each agent played."""
        return self.a.games

    def to_dict(self) -> dict[str, Any]:
        """Return what `ludo compare --json` prints.

        It has the two results as `a` and `b`, with `difference`, `ci95`, `games` and `seed`.
        """
        paired = {"difference": self.difference, "ci95": list(self.ci95)}
        setup = {"games": self.games, "seed": self.a.seed}
        return paired | setup | {"a": self.a.to_dict(), "b": self.b.to_dict()}

    def _title(self) -> str:
        return f"Each {self.a._setting()}"

    def _labels(self) -> tuple[str, str]:
        """Two instances of one class have the same name, so their order tells them apart."""
        if self.a.agent == self.b.agent:
            return f"{self.a.agent} (first)", f"{self.b.agent} (second)"
        return self.a.agent, self.b.agent

    def _tables(self) -> list[TextTable]:
        rows = [
            (name, f"{result.win_rate:.2%}", percent_range(result.ci95))
            for name, result in zip(self._labels(), (self.a, self.b), strict=True)
        ]
        label = "Luck-adjusted difference" if self.a.luck_adjusted else "Difference"
        rows.append((label, f"{self.difference:+.2%}", "{:+.2%} to {:+.2%}".format(*self.ci95)))
        return [TextTable(("Agent", "Win rate", "95% interval"), rows)]

    def _notes(self) -> list[str]:
        low, high = self.ci95
        if low <= 0 <= high:
            verdict = "They cannot be told apart on these games."
        else:
            first, second = self._labels()
            verdict = f"{first if low > 0 else second} does better."
        return [verdict, *self.a._forfeits(), *self.b._forfeits()]


class Tally:
    """Adds up the chunks of a match."""

    def __init__(self, match: Match) -> None:
        self.result = MatchResult.empty(match.rules.players)
        self._match = match
        self._conduct = {entrant.name: Conduct() for entrant in match.entrants}

    def add(self, played: Played) -> None:
        self.result += self._match.summary(played.outcomes)
        for entrant, conduct in zip(self._match.entrants, played.conduct, strict=True):
            self._conduct[entrant.name] += conduct

    def evaluation(self) -> Evaluation:
        match = self._match
        agent, *others = (entrant.name for entrant in match.entrants)
        has_partner = match.rules.teams and match.orders[0][2] != 0
        partner = others.pop() if has_partner else None
        faults = {name: each.to_dict() for name, each in self._conduct.items() if each.faults}
        return Evaluation(
            agent, tuple(others), partner, match.rules, match.seed, self.result, faults=faults
        )


def measure(match: Match, games: int, label: str = "Playing") -> Evaluation:
    """Play the first games of a match. `label` is for the progress bar."""
    tally = Tally(match)
    with (
        progress_bar(f"{label} {games:,} games", match.options.progress) as report,
        closing(side_by_side([match], games, report)) as chunks,
    ):
        for (played,) in chunks:
            tally.add(played)
    return tally.evaluation()


def evaluate_on(
    purpose: Purpose,
    agent: AgentLike,
    opponent: Opponents,
    rules: RulesLike,
    games: int,
    seed: int | None,
    options: MatchOptions,
    **setting: Any,
) -> Evaluation:
    """`evaluate` on the deals that are kept for another purpose. `setting` goes to `set_up`."""
    games = whole_number("games", games, 1, MAX_GAMES)
    (match,) = set_up([agent], opponent, rules, seed, options, purpose=purpose, **setting)
    return measure(match, games)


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
    **keywords: Unpack[MatchKeywords],
) -> Evaluation:
    """Measure an agent's win rate, as `ludo bench` does. It plays each deal from every seat.

    Args:
        agent: An object, which plays in this process and is never copied, or any name that `load`
            takes. A file or a module runs in processes of its own.
        opponent: One agent for every rival seat, or a list with one for each, which is rotated.
        rules: By default those that the agents were trained under, or else `classic`.
        games: 10,000 unless this or `precision` is given.
        seed: Fixes the games. Without it, one is drawn and reported. Neighbouring seeds share no
            deal, and no seed gives those of training, leagues, sweeps, tasks or pilot matches.
        partner: Under `teams`, who sits opposite. By default the agent is both partners.
        players: Changes the number of players in the rules.
        precision: Pick the games for an interval that reaches this far each way, such as 0.01. A
            pilot match measures the variance and is thrown away. It has 5% of the games that coin
            tosses would need, and at least 60 deals. The length is then fixed, with a margin of two
            standard errors. With `luck_adjusted`, this is the adjusted interval's precision.
        luck_adjusted: Also estimate the win rate with the luck of the dice taken out.
        **keywords: How the games are run. Each is listed below.

    Keyword Args:
        on_fault (str): `"stop"`, the default, raises at a user's agent's first fault. With
            `"forfeit"` it loses that game, and the result's `faults` says so.
        move_time (float): The seconds that a user's agent has for a move. A file or a module is
            stopped when they are up. An object cannot be, so its late answer is a fault.
        workers (int): Cores to use; all by default. A match with an object of yours uses one.
        ray (str): The address of a Ray cluster to play on. An object of yours is refused.
        allow_pickle (bool): As for `load`.
        trust_code (bool): As for `load`.
        progress (bool): Show progress on standard error.

    Returns:
        The win rate with its 95% interval, and the other figures of the match.

    Examples:
        >>> result = evaluate("hard", "random", {"players": 2}, games=2000, seed=0)
        >>> result.ci95[0] < result.win_rate < result.ci95[1]
        True
    """
    if games is not None and precision is not None:
        raise LudoError("give games or precision, not both")
    games = whole_number("games", DEFAULT_GAMES if games is None else games, 1, MAX_GAMES)
    options = MatchOptions.of(keywords)
    (match,) = set_up(
        [agent],
        opponent,
        rules,
        seed,
        options,
        partner=partner,
        players=players,
        luck_adjusted=luck_adjusted,
    )
    if precision is None:
        return measure(match, games)
    pilot_match = dataclasses.replace(match, purpose="pilot")
    pilot = measure(pilot_match, pilot_games(precision, match.rules), "Pilot of")
    result = measure(match, games_needed(precision, pilot._result, match.rules))
    planning = {"precision": precision, "pilot_games": pilot.games}
    return dataclasses.replace(result, _planning=planning)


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
    **keywords: Unpack[MatchKeywords],
) -> Comparison:
    """Let two agents play the games of `evaluate`, whose options these are, and pair the results.

    Agents that were trained under different rules are refused, unless `rules` are given.

    Returns:
        Both results, and the difference of their win rates with its 95% interval.

    Examples:
        >>> both = compare("hard", "normal", "easy", {"players": 2}, games=2000, seed=0)
        >>> both.ci95[0] > 0
        True
    """
    games = whole_number("games", games, 1, MAX_GAMES)
    options = MatchOptions.of(keywords)
    matches = set_up(
        [a, b],
        opponent,
        rules,
        seed,
        options,
        partner=partner,
        players=players,
        luck_adjusted=luck_adjusted,
    )
    tallies = [Tally(match) for match in matches]
    differences = DealSums()
    with (
        progress_bar(f"Playing {games:,} games each", options.progress) as report,
        closing(side_by_side(matches, games, report)) as chunks,
    ):
        for parts in chunks:
            for tally, played in zip(tallies, parts, strict=True):
                tally.add(played)
            gaps = scores_of(parts[0].outcomes) - scores_of(parts[1].outcomes)
            differences += DealSums.of(gaps, matches[0].deal_size)
    return Comparison(tallies[0].evaluation(), tallies[1].evaluation(), differences)


def win_rates(
    agents: Sequence[AgentLike],
    opponent: Opponents = "hard",
    rules: RulesLike = None,
    games: int = 1000,
    seed: int | None = None,
    *,
    partner: AgentLike | None = None,
    players: int | None = None,
    **keywords: Unpack[MatchKeywords],
) -> np.ndarray:
    """Score a population on the same deals, as a genetic algorithm needs.

    The options are those of `evaluate`. The best of many rates is too high, as part of it is
    luck, so measure the winner again on a new seed.

    Returns:
        An array with the win rate that `evaluate` gives each agent.

    Examples:
        >>> rates = win_rates(["random", "hard"], "easy", {"players": 2}, games=200, seed=0)
        >>> int(rates.argmax())
        1
    """
    games = whole_number("games", games, 1, MAX_GAMES)
    options = MatchOptions.of(keywords)
    agents = listed("agents", agents)
    matches = set_up(agents, opponent, rules, seed, options, partner=partner, players=players)
    wins = np.zeros(len(matches))
    if not matches:
        return wins
    with (
        progress_bar(f"Playing {games:,} games each", options.progress) as report,
        closing(side_by_side(matches, games, report)) as chunks,
    ):
        for parts in chunks:
            wins += [played.outcomes["won"].sum() for played in parts]
    return wins / games
