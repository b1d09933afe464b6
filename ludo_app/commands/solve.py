"""`ludo solve`: the exact solution of the two-piece game."""

from typing import Annotated

import typer

from ludo_app.commands import options
from ludo_app.console import print_result

Pieces = Annotated[
    int | None, typer.Option(min=2, max=4, metavar="N", help="Number of pieces per colour.")
]


def solve(
    rules: options.RulesChoice = None,
    players: options.Players = None,
    pieces: Pieces = None,
    workers: options.Workers = None,
    json: options.Json = False,
) -> None:
    """Solve the game for two players with two pieces each, and cache the table."""
    import ludo_agents

    solved = ludo_agents.solve(
        rules, players=players, pieces=pieces, workers=workers, progress=True
    )
    print_result(solved, json)
