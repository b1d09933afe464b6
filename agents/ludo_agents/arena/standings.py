"""The outcome of a league: its tables, its heat map, and the files that hold them."""

import functools
import itertools
import json
import logging
import string
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ludo_agents.arena.league_state import LeagueState, MatchState
from ludo_agents.arena.ratings import Ratings, fit_mixed_ratings, fit_ratings
from ludo_agents.arena.referee import FAULT_KINDS, Conduct
from ludo_agents.arena.statistics import DealSums, Interval, win_interval
from ludo_agents.reporting import (
    Shown,
    TextTable,
    new_figure,
    printable,
    rules_line,
    save_figure,
    shortened,
)
from ludo_env.errors import LudoError, MissingExtraError, brief, require
from ludo_env.files.reading import parse_json, read_text
from ludo_env.files.storage import (
    PathLike,
    WriteError,
    as_path,
    write_all,
    write_atomically,
    write_csv,
)
from ludo_env.rules import checked_rules

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
REFERENCE = "hard"

_RESULT_FILES = ("league.json", "ratings.csv", "matches.csv", "faults.csv", "heat-map.png")
_GROUP_LETTERS = string.ascii_letters + string.digits + "*+"
_LONGEST_NAME = 24
_MOST_IN_HEAD_TO_HEAD = 6  # More agents would not fit in 80 columns.
_MOST_WITH_DECIMALS = 12  # More agents leave no space for decimals in the heat map.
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
    """The result of `league`. Each dict is by the agents' names, with the strongest first.

    An agent rated `r` has the strength `10 ** (r / 400)`, and its chance to win a game is its share
    of the strengths in that game. The fit is by maximum likelihood. To keep the ratings finite, it
    adds one game at par to each match, or half a win to each agent of a mixed league.
    """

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
        state: LeagueState,
        matches: list[MatchState],
        conduct: Mapping[str, Conduct],
        disqualified: dict[str, str],
        folder: Path | None,
    ) -> None:
        self.rules = checked_rules(state.rules)
        self.seed = state.seed
        self.reference = REFERENCE
        self.disqualified = disqualified
        self.folder = folder
        self._games = state.games
        self._is_mixed = state.has_mixed_seats
        self._wins = _wins_by_pair(matches)

        names = [name for name in conduct if name not in disqualified]
        fit = _fit(state, matches, names)
        self.ratings = {names[agent]: float(fit.values[agent]) for agent in fit.ranking()}
        self.ci95 = {names[agent]: fit.ci95(agent) for agent in fit.ranking()}
        self.groups = [[names[agent] for agent in group] for group in fit.groups()]
        self._too_close = [[names[a], names[b]] for a, b in fit.too_close()]
        self._conduct = {
            name: conduct.get(name, Conduct()) for name in (*self.ratings, *disqualified)
        }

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
        """Return the agent's wins against that opponent."""
        if not {(agent, opponent), (opponent, agent)} & self._wins.keys():
            raise LudoError(f"no games count between {brief(agent)} and {brief(opponent)}")
        wins = self._wins.get((agent, opponent))
        if wins is None:  # With two sides, one match tells both.
            games, losses, rate, (low, high) = self.head_to_head(opponent, agent)
            return HeadToHead(games, games - losses, 1 - rate, (1 - high, 1 - low))
        if not wins.games:
            return HeadToHead(0, 0, 0.5, (0.0, 1.0))
        return HeadToHead(wins.games, wins.score, wins.mean, win_interval(wins))

    def to_dict(self) -> dict[str, Any]:
        """Return what `ludo league --json` prints."""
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
        """Return a heat map of the head-to-head win rates, and save it too if a path is given."""
        names = list(self.ratings)
        par = 0.5 if self._is_mixed else self.rules.par
        is_small = len(names) <= _MOST_WITH_DECIMALS
        side = 2.6 + (0.62 if is_small else 0.36) * max(len(names), 4)
        figure = new_figure(figsize=(side + 1.2, side), layout="compressed")
        axes = figure.subplots()
        scale = require("matplotlib.colors", "plot").TwoSlopeNorm(vmin=0, vcenter=par, vmax=1)
        rates = np.full((len(names), len(names)), np.nan)
        for agent, opponent in self._pairs():
            _, _, rate, (low, high) = self.head_to_head(agent, opponent)
            row = names.index(agent)
            column = names.index(opponent)
            rates[row, column] = rate
            text = "≈" if low <= par <= high else ""
            text += f"{rate:.1%}" if is_small else f"{100 * rate:.0f}"
            ink = "white" if abs(scale(rate) - 0.5) > 0.3 else "black"
            style = {"color": ink, "size": 9 if is_small else 8, "in_layout": False}
            axes.text(column, row, text, style, ha="center", va="center")
        image = axes.imshow(rates, cmap="RdBu", norm=scale)

        places = range(len(names))
        labels = [shortened(name, _LONGEST_NAME) for name in names]
        axes.set_xticks(
            places, labels, parse_math=False, rotation=35, ha="right", rotation_mode="anchor"
        )
        axes.set_yticks(places, labels, parse_math=False)
        where = "the games that one of the two won" if self._is_mixed else "every rival seat"
        axes.set(facecolor="0.88", ylabel="Agent's win rate", xlabel=f"Opponent, in {where}")
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        legend = f"≈ marks a 95% interval that holds par, {par:.1%}"
        axes.set_title(f"{self._title()}\n{legend}", size=10)
        percent = require("matplotlib.ticker", "plot").PercentFormatter(1.0)
        bar = figure.colorbar(image, ticks=[0, par / 2, par, (1 + par) / 2, 1], format=percent)
        bar.ax.spines[:].set_linewidth(0)
        return save_figure(figure, path)

    def save(self, folder: PathLike) -> None:
        """Write `league.json`, `ratings.csv`, `matches.csv`, `faults.csv` and `heat-map.png`.

        They replace only a league's own results. If any cannot be written, this raises.

        In a CSV file, a name that looks like a formula or a number starts with an apostrophe.
        """
        folder = as_path(folder)
        if not _holds_results(folder):
            refuse_to_replace(folder)
        write_results(self, folder)

    def _title(self) -> str:
        games = f"{self._games:,} games a match"
        if self._is_mixed:
            games = f"Mixed: at least {self._games:,} games a pair"
        return f"{games}, seed {self.seed}\n{rules_line(self.rules)}"

    def _tables(self) -> list[TextTable]:
        tables = [self._rating_table()]
        if self._wins and len(self.ratings) <= _MOST_IN_HEAD_TO_HEAD:
            tables.append(self._head_to_head_table())
        if any(conduct.faults for conduct in self._conduct.values()):
            tables.append(self._fault_table())
        return tables

    def _rating_table(self) -> TextTable:
        headings = ["#", "Agent", "Group", "Rating", "95% interval"]
        if self.disqualified or any(conduct.moves for conduct in self._conduct.values()):
            headings += ["Faults", "ms/move"]
        rows = [self._row(rank, name) for rank, name in enumerate(self._conduct, start=1)]
        return TextTable(headings, [row[: len(headings)] for row in rows], 3)

    def _row(self, rank: int, name: str) -> list[str]:
        label = shortened(name, _LONGEST_NAME)
        conduct = self._conduct[name]
        seconds = _seconds_per_move(conduct)
        behaviour = [f"{conduct.faults:,}", "" if seconds is None else f"{1000 * seconds:.2f}"]
        if name in self.disqualified:
            return ["-", label, "", "", "disqualified", *behaviour]
        lettered = zip(_GROUP_LETTERS, self.groups, strict=False)
        letters = "".join(letter for letter, group in lettered if name in group)
        if len(letters) > 3:
            letters = f"{letters[0]}-{letters[-1]}"
        low, high = self.ci95[name]
        interval = "fixed" if name == REFERENCE else f"{low:+z.0f} to {high:+z.0f}"
        return [str(rank), label, letters, f"{self.ratings[name]:+z.0f}", interval, *behaviour]

    def _head_to_head_table(self) -> TextTable:
        rows = []
        for rank, agent in enumerate(self.ratings, start=1):
            rates = [
                "" if other == agent else f"{self.head_to_head(agent, other).win_rate:.1%}"
                for other in self.ratings
            ]
            rows.append([str(rank), shortened(agent, _LONGEST_NAME), *rates])
        return TextTable(["#", "Win rate of", *(f"v {row[0]}" for row in rows)], rows, 2)

    def _fault_table(self) -> TextTable:
        rows = []
        for name, conduct in self._conduct.items():
            if conduct.faults:
                counts = (str(conduct.counts.get(kind, 0)) for kind in FAULT_KINDS)
                rows.append([shortened(name, _LONGEST_NAME), *counts])
        headings = ["Faults of", "Exceptions", "Illegal moves", "Dead process", "Time-outs"]
        return TextTable(headings, rows)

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


def _fit(state: LeagueState, matches: list[MatchState], names: list[str]) -> Ratings:
    reference = names.index(REFERENCE)
    if not matches:  # Too few are left to play, so nothing is known of any but the reference.
        variances = [0.0 if name == REFERENCE else 1e6 for name in names]
        return Ratings(np.zeros(len(names)), np.diag(variances))
    index = {name: number for number, name in enumerate(names)}
    lineups = {tuple(index[agent] for agent in match.agents): match for match in matches}
    if state.has_mixed_seats:
        shared = {agents: m.shared_wins for agents, m in lineups.items() if m.shared_wins}
        return fit_mixed_ratings(shared, len(names), reference)
    won = {agents: match.result.won for agents, match in lineups.items()}
    return fit_ratings(won, len(names), state.sides, reference)


def _wins_by_pair(matches: list[MatchState]) -> dict[tuple[str, str], DealSums]:
    wins: dict[tuple[str, str], DealSums] = {}
    for match in matches:
        names = match.agents
        if match.shared_wins is None:
            wins[names[0], names[1]] = match.result.won
            continue
        for a, b in itertools.permutations(range(len(names)), 2):
            earlier = wins.get((names[a], names[b]), DealSums())
            wins[names[a], names[b]] = earlier + match.shared_wins.between(a, b)
    return wins


def refuse_to_replace(folder: Path) -> None:
    """For a folder that holds no league: raise if the results would replace a file in it."""
    for name in _RESULT_FILES:
        if (folder / name).exists():
            raise WriteError(
                f"{folder} holds no league to carry on, but has a {name} that would be replaced: "
                "pick another folder"
            )


def _holds_results(folder: Path) -> bool:
    with suppress(LudoError):
        stored = parse_json(read_text(folder / "league.json"))
        return {"version", "reference", "ratings", "cannot_tell_apart"} <= stored.keys()
    return False


def write_results(standings: Standings, folder: Path, advice: str = "") -> None:
    """Write every file that can be written, and then raise with `advice` if any could not."""
    summary = standings.to_dict()
    text = json.dumps(summary, indent=2) + "\n"
    ratings = _sheet(summary["ratings"], ["agent", "rating"], 1)
    matches = _sheet(summary["matches"], ["agent", "opponent", "games", "wins", "win_rate"], 5)
    writers = [
        functools.partial(write_atomically, folder / "league.json", text),
        functools.partial(write_csv, folder / "ratings.csv", ratings),
        functools.partial(write_csv, folder / "matches.csv", matches),
        functools.partial(write_csv, folder / "faults.csv", _fault_sheet(summary["faults"])),
        functools.partial(_write_heat_map, standings, folder / "heat-map.png"),
    ]
    write_all(writers, advice)


def _write_heat_map(standings: Standings, path: Path) -> None:
    try:
        standings.plot(path)
    except MissingExtraError as error:
        if path.exists():
            raise WriteError(f"cannot bring {path} up to date, as {error}") from None
        _log.info("No heat map, as %s", error)


def _sheet(entries: list[dict[str, Any]], keys: list[str], digits: int) -> list[list[Any]]:
    rows: list[list[Any]] = [[*keys, "ci95_low", "ci95_high"]]
    for entry in entries:
        cells = [*(entry[key] for key in keys), *entry["ci95"]]
        rows.append([round(cell, digits) if isinstance(cell, float) else cell for cell in cells])
    return rows


def _fault_sheet(faults: dict[str, dict[str, Any]]) -> list[list[Any]]:
    keys = ["total", *FAULT_KINDS, "seconds_per_move", "disqualified"]
    rows: list[list[Any]] = [["agent", *keys, *(f"first_{kind}" for kind in FAULT_KINDS)]]
    for name, found in faults.items():
        messages = (found["first"].get(kind, {}).get("message") for kind in FAULT_KINDS)
        rows.append([name, *map(found.get, keys), *messages])
    return rows
