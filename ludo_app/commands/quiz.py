"""`ludo quiz`: an agent's score on fixed decisions."""

from typing import Annotated

import typer

from ludo_app.commands import options
from ludo_app.commands.arena_options import AGENT_HELP
from ludo_app.console import print_result, results_only


def quiz(
    agent: Annotated[str, typer.Argument(help=AGENT_HELP)],
    players: Annotated[
        int | None,
        typer.Option(metavar="2|4", help="Ask only the questions with this many players."),
    ] = None,
    allow_pickle: options.AllowPickle = False,
    trust_code: options.TrustCode = False,
    json: options.Json = False,
) -> None:
    """Score an agent on 500 fixed decisions."""
    from ludo_agents import benchmark

    with results_only():
        result = benchmark.quiz(
            agent, players=players, allow_pickle=allow_pickle, trust_code=trust_code, progress=True
        )
    print_result(result, json)
