"""`ludo score`: agents against the exact solution."""

from typing import Annotated

import typer

from ludo_app.commands import options
from ludo_app.commands.arena_options import DEFAULT_GAMES
from ludo_app.commands.solve import Pieces
from ludo_app.console import print_result, results_only


def score(
    agents: Annotated[
        list[str],
        typer.Argument(
            metavar="AGENT...", help="Names, run folders, model files or module:attribute."
        ),
    ],
    games: Annotated[
        int | None, options.count_option(f"Games for each agent. Default: {DEFAULT_GAMES:,}.")
    ] = None,
    rules: options.RulesChoice = None,
    players: options.Players = None,
    pieces: Pieces = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    allow_pickle: options.AllowPickle = False,
    trust_code: options.TrustCode = False,
    json: options.Json = False,
) -> None:
    """Score agents' moves against perfect play, in the two-piece game."""
    import ludo_agents

    with results_only():
        scores = ludo_agents.score(
            [*agents],
            rules,
            games or DEFAULT_GAMES,
            seed,
            players=players,
            pieces=pieces,
            workers=workers,
            allow_pickle=allow_pickle,
            trust_code=trust_code,
            progress=True,
        )
    print_result(scores, json)
