"""The outcome of a league, and the files that hold it."""

import itertools
import json
import logging
import string
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ludo_agents.arena.intervals import DealSums, Interval, win_interval
from ludo_agents.arena.referee import FAULT_KINDS, Conduct
from ludo_agents.display.showing import (
    Shown,
    TextTable,
    printable,
    rules_line,
    save_figure,
    shortened,
)
from ludo_agents.leagues.heat_map import heat_map
from ludo_agents.leagues.ratings import Ratings, fit_mixed_ratings, fit_ratings
from ludo_agents.leagues.schedule import Schedule
from ludo_agents.leagues.state import LeagueState, MatchState
from ludo_env.errors import LudoError, MissingExtraError, brief
from ludo_env.files.spreadsheet import write_csv
from ludo_env.files.storage import PathLike, as_path, derived_file, write_atomically
from ludo_env.rules import Rules

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1

_MARKS = string.ascii_letters + string.digits + "*+"
_LONGEST_NAME = 24
_MOST_IN_HEAD_TO_HEAD = 6
_log = logging.getLogger(__name__)


class HeadToHead(NamedTuple):
    """One agent against copies of another. In a mixed league, the games that one of them won."""

    games: int
    wins: int
    win_rate: float
    ci95: Interval

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"ci95": list(self.ci95)}


class Standings(Shown):
    """The result of `league`. Each dict is by the agents' names, with the strongest first."""

    ratings: dict[str, float]
    """On the Elo scale, with the reference at 0. Disqualified agents have none."""
    ci95: dict[str, Interval]
    """The 95% interval of each rating."""
    groups: list[list[str]]
    """Runs of agents that these games cannot tell apart. An agent may be in several."""
    disqualified: dict[str, str]
    """Why each such agent is out. Its games count for nobody."""
    folder: Path | None
    """Where the games and the results are kept, if anywhere."""

    def __init__(
        self,
        schedule: Schedule,
        state: LeagueState,
        rules: Rules,
        reference: str,
        unloadable: Mapping[str, str],
        folder: Path | None,
    ) -> None:
        self.rules, self.seed, self.reference, self.folder = rules, state.seed, reference, folder
        self._games, self._is_mixed = state.games, schedule.is_mixed
        conduct, matches = schedule.conduct(), schedule.matches()
        names = schedule.playing
        fit = _fit(matches, names, reference, round(1 / rules.par), self._is_mixed)
        self.ratings = {names[agent]: float(fit.values[agent]) for agent in fit.ranking()}
        self.ci95 = {names[agent]: fit.ci95(agent) for agent in fit.ranking()}
        self.groups = [[names[agent] for agent in group] for group in fit.groups()]
        self._too_close = [[names[a], names[b]] for a, b in fit.too_close()]
        out = {name: each.reason for name, each in schedule.disqualified.items()}
        self.disqualified = out | dict(unloadable)
        self._conduct = {n: conduct.get(n, Conduct()) for n in (*self.ratings, *self.disqualified)}
        self._wins = _wins_by_pair(matches)

    @property
    def faults(self) -> dict[str, dict[str, Any]]:
        """Each entrant's faults by kind, the first of each, and a user's agent's time a move."""
        return {
            name: conduct.to_dict()
            | {
                "seconds_per_move": _seconds_per_move(conduct),
                "disqualified": self.disqualified.get(name),
            }
            for name, conduct in self._conduct.items()
        }

    def head_to_head(self, agent: str, opponent: str) -> HeadToHead:
        """The agent's wins against that opponent."""
        if not {(agent, opponent), (opponent, agent)} & self._wins.keys():
            raise LudoError(f"no games count between {brief(agent)} and {brief(opponent)}")
        if (wins := self._wins.get((agent, opponent))) is None:
            games, losses, rate, (low, high) = self.head_to_head(opponent, agent)
            return HeadToHead(games, games - losses, 1 - rate, (1 - high, 1 - low))
        if not wins.games:
            return HeadToHead(0, 0, 0.5, (0.0, 1.0))
        return HeadToHead(wins.games, wins.score, wins.mean, win_interval(wins))

    def to_dict(self) -> dict[str, Any]:
        """What `ludo league --json` prints."""
        return {
            "version": FORMAT_VERSION,
            "rules": self.rules.to_dict(),
            "seed": self.seed,
            "reference": self.reference,
            "mixed": self._is_mixed,
            "ratings": [
                {"agent": name, "rating": rating, "ci95": list(self.ci95[name])}
                for name, rating in self.ratings.items()
            ],
            "cannot_tell_apart": self._too_close,
            "groups": self.groups,
            "matches": [
                {"agent": a, "opponent": b, **self.head_to_head(a, b).to_dict()}
                for a, b in self._pairs()
            ],
            "faults": self.faults,
            "disqualified": self.disqualified,
        }

    def _pairs(self) -> list[tuple[str, str]]:
        return list(itertools.permutations(self.ratings, 2)) if self._wins else []

    def plot(self, path: PathLike | None = None) -> "Figure":
        """The head-to-head win rates as a matplotlib figure, saved too if a path is given."""
        found = {pair: self.head_to_head(*pair) for pair in self._pairs()}
        results = {pair: (each.win_rate, each.ci95) for pair, each in found.items()}
        par = 0.5 if self._is_mixed else self.rules.par
        return save_figure(
            heat_map(list(self.ratings), results, par, self._is_mixed, self._title()), path
        )

    def save(self, folder: PathLike) -> None:
        """Write `league.json`, `ratings.csv`, `matches.csv`, `faults.csv` and `heat-map.png`."""
        summary, folder = self.to_dict(), as_path(folder)
        with derived_file():
            write_atomically(folder / "league.json", json.dumps(summary, indent=2) + "\n")
        for name, rows in _sheets(summary).items():
            with derived_file():
                write_csv(folder / f"{name}.csv", rows)
        with derived_file():
            try:
                self.plot(folder / "heat-map.png")
            except MissingExtraError as error:
                _log.info("No heat map, as %s", error)

    def _title(self) -> str:
        games = (
            f"at least {self._games:,} games a pair"
            if self._is_mixed
            else f"{self._games:,} games a match"
        )
        return f"{'Mixed: ' * self._is_mixed}{games}, seed {self.seed}\n{rules_line(self.rules)}"

    def _tables(self) -> list[TextTable]:
        is_watched = any(conduct.moves for conduct in self._conduct.values()) or self.disqualified
        headings = ["#", "Agent", "Group", "Rating", "95% interval"]
        rows = [self._row(rank, name) for rank, name in enumerate(self._conduct, start=1)]
        if is_watched:
            headings += ["Faults", "ms/move"]
        tables = [TextTable(headings, [row[: len(headings)] for row in rows], 3)]
        if self._wins and len(names := list(self.ratings)) <= _MOST_IN_HEAD_TO_HEAD:
            rates = [
                [str(rank), shortened(a, _LONGEST_NAME)]
                + ["" if a == b else f"{self.head_to_head(a, b).win_rate:.1%}" for b in names]
                for rank, a in enumerate(names, start=1)
            ]
            tables.append(
                TextTable(["#", "Win rate of", *(f"v {row[0]}" for row in rates)], rates, 2)
            )
        if faulty := [
            [
                shortened(name, _LONGEST_NAME),
                *(str(conduct.counts.get(kind, 0)) for kind in FAULT_KINDS),
            ]
            for name, conduct in self._conduct.items()
            if conduct.faults
        ]:
            kinds = ("Exceptions", "Illegal moves", "Dead process", "Time-outs")
            tables.append(TextTable(["Faults of", *kinds], faulty))
        return tables

    def _row(self, rank: int, name: str) -> list[str]:
        conduct, label = self._conduct[name], shortened(name, _LONGEST_NAME)
        seconds = _seconds_per_move(conduct)
        watched = [f"{conduct.faults:,}", "" if seconds is None else f"{1000 * seconds:.2f}"]
        if name in self.disqualified:
            return ["-", label, "", "", "disqualified", *watched]
        marks = [mark for mark, group in zip(_MARKS, self.groups, strict=False) if name in group]
        span = "".join(marks) if len(marks) < 4 else f"{marks[0]}-{marks[-1]}"
        interval = (
            "fixed" if name == self.reference else "{:+z.0f} to {:+z.0f}".format(*self.ci95[name])
        )
        return [str(rank), label, span, f"{self.ratings[name]:+z.0f}", interval, *watched]

    def _notes(self) -> list[str]:
        notes = ["Every two neighbours can be told apart."]
        if self.groups:
            notes = ["Agents that share a group's letter cannot be told apart on these games."]
        notes += [f"{name} is disqualified: {why}" for name, why in self.disqualified.items()]
        for name, conduct in self._conduct.items():
            notes += [
                f"First {kind.replace('_', ' ')} of {name}: {fault.message}"
                for kind, fault in conduct.first.items()
            ]
        return list(map(printable, notes))


def _seconds_per_move(conduct: Conduct) -> float | None:
    return conduct.seconds / conduct.moves if conduct.moves else None


def _fit(
    matches: list[MatchState], names: list[str], reference: str, sides: int, is_mixed: bool
) -> Ratings:
    if not matches:  # Too few are left to play.
        return Ratings(
            np.zeros(len(names)), np.diag([0.0 if n == reference else 1e6 for n in names])
        )
    index = {name: number for number, name in enumerate(names)}
    lineups = {tuple(index[agent] for agent in match.agents): match for match in matches}
    if is_mixed:
        shared = {agents: m.shared_wins for agents, m in lineups.items() if m.shared_wins}
        return fit_mixed_ratings(shared, len(names), index.get(reference, 0))
    won = {agents: match.result.won for agents, match in lineups.items()}
    return fit_ratings(won, len(names), sides, index.get(reference, 0))


def _wins_by_pair(matches: list[MatchState]) -> dict[tuple[str, str], DealSums]:
    wins: dict[tuple[str, str], DealSums] = {}
    for match in matches:
        names = match.agents
        if match.shared_wins is None:
            wins[names[0], names[1]] = match.result.won
            continue
        won, seats = match.shared_wins.wins, len(names)
        for a, b in itertools.permutations(range(seats), 2):
            aa, ab, bb = (
                match.shared_wins.products[x * seats + y] for x, y in ((a, a), (a, b), (b, b))
            )
            sums = DealSums(
                match.result.won.deals, won[a] + won[b], won[a], aa + 2 * ab + bb, aa, aa + ab
            )
            wins[names[a], names[b]] = wins.get((names[a], names[b]), DealSums()) + sums
    return wins


def _sheets(summary: dict[str, Any]) -> dict[str, list[list[Any]]]:
    def sheet(name: str, keys: list[str], digits: int) -> list[list[Any]]:
        rows = [[*(entry[key] for key in keys), *entry["ci95"]] for entry in summary[name]]
        rounded = [[round(c, digits) if isinstance(c, float) else c for c in row] for row in rows]
        return [[*keys, "ci95_low", "ci95_high"], *rounded]

    figures = ["total", *FAULT_KINDS, "seconds_per_move", "disqualified"]
    faults = [
        [
            name,
            *map(found.get, figures),
            *(found["first"].get(kind, {}).get("message") for kind in FAULT_KINDS),
        ]
        for name, found in summary["faults"].items()
    ]
    return {
        "ratings": sheet("ratings", ["agent", "rating"], 1),
        "matches": sheet("matches", ["agent", "opponent", "games", "wins", "win_rate"], 5),
        "faults": [["agent", *figures, *(f"first_{kind}" for kind in FAULT_KINDS)], *faults],
    }
