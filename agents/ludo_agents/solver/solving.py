"""`solve`: the exact solution of the two-piece game, cached for `perfect` and for analysis."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ludo_agents.display.showing import Shown, TextTable, progress_bar, rules_line
from ludo_agents.solver.cache import cached_solution, table_path
from ludo_agents.solver.iteration import iterate
from ludo_agents.solver.solution import TWO_PIECES, require_solvable
from ludo_env.errors import LudoError
from ludo_env.files.storage import check_writable
from ludo_env.files.validation import canonical
from ludo_env.position import Position, to_states
from ludo_env.rules import PRESETS, Rules, RulesLike, checked_rules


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

    Args:
        rules: A preset or a dict gives the house rules. A `Rules` or a file gives the size too.
        players: Changes the number of players in the rules. Only 2 can be solved.
        pieces: Changes the number of pieces in the rules. Only 2 can be solved.
        workers: Cores to use; all by default. The table is the same on any number.
        progress: Show progress on standard error.
    """
    rules = solvable_rules(rules, players, pieces, TWO_PIECES)
    path, solution = table_path(rules), cached_solution(rules)
    cached = solution is not None
    if solution is None:
        check_writable(path)
        with progress_bar("Solving", progress) as report:
            solution = iterate(rules, workers, report)
        solution.save(path)
    chance = float(solution.chances(rules, to_states([Position.start(rules)]))[0, 0])
    figures = solution.values.size, solution.sweeps, solution.residual
    return Solved(rules, chance, *figures, path, cached)


def sized_rules(given: RulesLike, default: Rules, **size: int | None) -> Rules:
    """`given`, changed by `size`. Where a preset or a dict names no size, `default` does."""
    rules = default if given is None else checked_rules(given)
    unsaid: set[str] = set()
    if isinstance(given, str) and canonical(given) in PRESETS:
        unsaid = {"players", "pieces"}
    elif isinstance(given, Mapping) and not rules.teams:
        unsaid = {"players", "pieces"} - {canonical(key) for key in given}
    changes: dict[str, Any] = {name: getattr(default, name) for name in unsaid}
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
