"""`ludo solve`: the exact solution of the two-piece game."""

from typing import Annotated

import typer

from ludo_app.commands import options
from ludo_app.commands.solver_options import Pieces, solvable_rules
from ludo_app.console import print_json, print_table


def solve(
    rules: Annotated[
        str | None,
        typer.Option(metavar="PRESET|FILE", help="classic (the default), standard or a TOML file."),
    ] = None,
    players: options.Players = None,
    pieces: Pieces = None,
    workers: options.Workers = None,
    json: options.Json = False,
) -> None:
    """Solve the game for two players with two pieces each, and cache the table."""
    from ludo_agents.display.showing import progress_bar
    from ludo_agents.solver import iteration
    from ludo_agents.solver.cache import cached_solution, table_path
    from ludo_agents.solver.solution import TWO_PIECES
    from ludo_env import Position
    from ludo_env.files.storage import check_writable
    from ludo_env.position import to_states

    game = solvable_rules(rules, players, pieces, TWO_PIECES)
    path, solution = table_path(game), cached_solution(game)
    cached = solution is not None
    if solution is None:
        check_writable(path)
        with progress_bar("Solving") as report:
            solution = iteration.solve(game, workers, report)
        solution.save(path)
    first_wins = float(solution.chances(game, to_states([Position.start(game)]))[0, 0])
    if json:
        print_json(
            {
                "rules": game.to_dict(),
                "first_player_wins": first_wins,
                "states": solution.values.size,
                "sweeps": solution.sweeps,
                "residual": solution.residual,
                "path": str(path),
                "cached": cached,
            }
        )
        return
    print_table(
        ("Two players, two pieces each", "Perfect play"),
        [
            ("The first player wins", f"{first_wins:.4%}"),
            ("States", f"{solution.values.size:,}"),
            ("Passes", str(solution.sweeps)),
            ("Residual", f"{solution.residual:.1e}"),
        ],
    )
    print(f"\n{'Already solved, in' if cached else 'Saved to'} {path}")
