"""Perfect play: solving a game, caching its table, and the evaluators and agent that read it.

Solving is deterministic and files are replaced atomically, so processes that start together need
no lock: each writes the same table.
"""

import dataclasses
import functools
import hashlib
import json
import logging
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ludo_agents.reporting import Shown, TextTable, progress_bar, rules_line
from ludo_agents.search import Evaluator, Search, SearchAgent
from ludo_agents.solver.iteration import TOLERANCE, iterate, residual_of, solver_sources
from ludo_agents.solver.table import (
    TWO_PIECES,
    VERSION,
    Solution,
    endgame_of,
    in_endgame,
    require_solvable,
    sides_of,
)
from ludo_agents.workers.jobs import check_stop
from ludo_env.errors import LudoError
from ludo_env.files.storage import cache_folder, check_writable
from ludo_env.files.validation import canonical
from ludo_env.position import Position, from_element, to_states
from ludo_env.rules import PRESETS, Rules, RulesLike, checked_rules, stored_form

_log = logging.getLogger(__name__)
_one_thread_solves = threading.Lock()


@functools.cache
def _file_name(rules: Rules) -> str:
    text = json.dumps(stored_form(endgame_of(rules)), sort_keys=True)
    digest = hashlib.sha256(text.encode()).hexdigest()
    return f"two-pieces-v{VERSION}-{digest[:16]}.safetensors"


def table_path(rules: Rules) -> Path:
    return cache_folder() / "tables" / _file_name(rules)


def is_cached(rules: Rules) -> bool:
    """Whether there is a file for this game, sound or not."""
    return os.path.isfile(table_path(rules))  # noqa: PTH113 - this one never raises.


def cached_solution(rules: Rules) -> Solution | None:
    """The table from the cache, or None if it is missing, damaged or out of date."""
    if not is_cached(rules):
        return None
    path = table_path(rules)
    rules = endgame_of(rules)
    with suppress(LudoError):
        check_writable(path)  # This also removes the partial file of a writer that was killed.
    try:
        solution = Solution.load(path)
        if solution.rules != rules or solution.values.shape[1] != len(sides_of(rules).stage):
            raise LudoError(f"{path}: it is the table of another game")
    except LudoError as error:
        _log.warning("Rebuilding a damaged table (%s)", error)
        return None
    return solution if solution.sources == solver_sources() else _rechecked(solution)


def _rechecked(solution: Solution) -> Solution | None:
    """Other code made this table, and may have played the same options differently."""
    _log.info("Checking the solved table against this version of the engine...")
    if residual_of(solution, _stop_if_asked) >= TOLERANCE:
        _log.warning("Rebuilding a table that was solved when the engine played differently")
        return None
    return _stored(dataclasses.replace(solution, sources=solver_sources()))


def solution_for(rules: Rules) -> Solution:
    """The table for these house rules: from memory or the cache, or else solved now."""
    with _one_thread_solves:
        check_stop()
        return _loaded_or_solved(endgame_of(rules), os.environ.get("LUDO_CACHE_DIR"))


@functools.lru_cache(maxsize=4)
def _loaded_or_solved(rules: Rules, _cache_setting: str | None) -> Solution:
    if solution := cached_solution(rules):
        return solution
    _log.info("Solving the two-piece game; later runs reuse the table...")
    return _stored(iterate(rules, report=_stop_if_asked))


def _stop_if_asked(fraction: float, status: str) -> None:
    check_stop()


def _stored(solution: Solution) -> Solution:
    try:
        solution.save(table_path(solution.rules))
    except LudoError as error:
        _log.warning("The solved table is kept in memory only: %s", error)
    return solution


class Exact:
    """The exact evaluator under any house rules. It solves each set of them when first asked."""

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        solved = in_endgame(rules, states)
        if not solved.all():
            position = from_element(rules, states[solved.argmin()])
            raise LudoError(
                "perfect plays only where two players have at most two pieces left each, not in "
                f"'{position}'. Set players = 2 and pieces = 2 in the rules, or use champion+exact"
            )
        return solution_for(rules).chances(rules, states)


def perfect() -> SearchAgent:
    return SearchAgent("perfect", Search(Exact(), 0), TWO_PIECES)


@dataclass(frozen=True)
class _ExactEndgame:
    elsewhere: Evaluator

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        solved = in_endgame(rules, states)
        if not solved.any():
            return self.elsewhere.chances(rules, states)
        chances = np.empty((len(states), rules.players), dtype=np.float32)
        chances[solved] = Exact().chances(rules, states[solved])
        if not solved.all():
            chances[~solved] = self.elsewhere.chances(rules, states[~solved])
        return chances


def with_exact_endgame(leaf: Evaluator) -> Evaluator:
    """`leaf`, but exact wherever two players have at most two pieces left each.

    The table is solved if it is not cached, so the answers never depend on the cache.
    """
    return leaf if isinstance(leaf, Exact | _ExactEndgame) else _ExactEndgame(leaf)


@dataclass(frozen=True, repr=False)
class Solved(Shown):
    """What `solve` found.

    Attributes:
        first_player_wins: The chance of whoever rolls first, when both play perfectly.
        sweeps: Passes of value iteration over the table.
        residual: The most that one more pass would change any state.
        path: The table's file.
        cached: Whether that was there already.
    """

    rules: Rules
    first_player_wins: float
    states: int
    sweeps: int
    residual: float
    path: Path
    cached: bool

    @property
    def ci95(self) -> tuple[float, float]:
        """Both ends are `first_player_wins`, since no games were sampled."""
        return self.first_player_wins, self.first_player_wins

    def to_dict(self) -> dict[str, Any]:
        """What `ludo solve --json` prints."""
        return vars(self) | {"rules": self.rules.to_dict(), "path": str(self.path)}

    def _title(self) -> str:
        return rules_line(self.rules)

    def _tables(self) -> list[TextTable]:
        rows = [
            ("The first player wins", f"{self.first_player_wins:.4%}"),
            ("States", f"{self.states:,}"),
            ("Passes", str(self.sweeps)),
            ("Residual", f"{self.residual:.1e}"),
        ]
        return [TextTable(("", "Perfect play"), rows)]

    def _notes(self) -> list[str]:
        return [f"{'Already solved, in' if self.cached else 'Saved to'} {self.path}"]


def solve(
    rules: RulesLike = None,
    *,
    players: int | None = None,
    pieces: int | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Solved:
    """Solve the game for two players with two pieces each, as `ludo solve` does.

    The table goes to the cache, from which `load("perfect")` answers for any position.

    Value iteration stops when one more pass would change no state by 1e-7. A damaged table is
    solved again, and one from another version is first checked against today's engine. If the cache
    cannot be written, this raises, while agents keep the table in memory.

    Args:
        rules: A preset or a dict gives the house rules. A `Rules` or a file gives the size too.
        players: Changes the number of players in the rules. Only 2 can be solved.
        pieces: Changes the number of pieces in the rules. Only 2 can be solved.
        workers: Cores to use; all by default. The table is the same on any number.
        progress: Show progress on standard error.
    """
    rules = solvable_rules(rules, players, pieces, TWO_PIECES)
    path = table_path(rules)
    solution = cached_solution(rules)
    cached = solution is not None
    if solution is None:
        check_writable(path)
        with progress_bar("Solving", progress) as report:
            solution = iterate(rules, workers, report)
        solution.save(path)
    chance = float(solution.chances(rules, to_states([Position.start(rules)]))[0, 0])
    states = solution.values.size
    return Solved(rules, chance, states, solution.sweeps, solution.residual, path, cached)


def sized_rules(given: RulesLike, default: Rules, **size: int | None) -> Rules:
    """`given`, changed by `size`. Where a preset or a dict names no size, `default` does."""
    rules = default if given is None else checked_rules(given)
    unnamed: set[str] = set()
    if isinstance(given, str) and canonical(given) in PRESETS:
        unnamed = {"players", "pieces"}
    elif isinstance(given, Mapping) and not rules.teams:
        unnamed = {"players", "pieces"} - {canonical(key) for key in given}
    changes: dict[str, Any] = {name: getattr(default, name) for name in unnamed}
    changes |= {name: count for name, count in size.items() if count is not None}
    return dataclasses.replace(rules, **changes)


def solvable_rules(
    given: RulesLike, players: int | None, pieces: int | None, default: Rules
) -> Rules:
    rules = sized_rules(given, default, players=players, pieces=pieces)
    try:
        require_solvable(rules)
    except LudoError as error:
        if given is None or rules.two_colours or rules.teams:
            raise
        raise LudoError(f"{error}. For these house rules, give players and pieces as 2") from None
    return rules
