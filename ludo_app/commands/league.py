"""`ludo league`: a round robin, with ratings."""

from pathlib import Path
from typing import Annotated

import typer

from ludo_app.commands import options
from ludo_app.commands.arena_options import DEFAULT_GAMES, Ray
from ludo_app.console import notice, print_result, results_only


def league(
    agents: Annotated[
        list[str],
        typer.Argument(metavar="AGENT...", help="The agents. Hard always joins, as the reference."),
    ],
    games: Annotated[
        int, options.count_option("Games in each match, or with --mixed for every two agents.")
    ] = DEFAULT_GAMES,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For the results. Default: a folder under runs/."),
    ] = None,
    mixed: Annotated[bool, typer.Option("--mixed", help="Put another agent in each seat.")] = False,
    on_fault: Annotated[
        str,
        typer.Option(
            metavar="stop|forfeit", help="Whether a fault ends the league, or loses one game."
        ),
    ] = "stop",
    move_time: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="The limit for a move of users' agents.")
    ] = None,
    players: options.Players = None,
    rules: options.RulesChoice = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    ray: Ray = None,
    allow_pickle: options.AllowPickle = False,
    trust_code: options.TrustCode = False,
    json: options.Json = False,
) -> None:
    """Rate agents in a round robin. Run again, it plays only the games that are new."""
    import ludo_agents

    with results_only():
        standings = ludo_agents.league(
            agents,
            options.chosen_rules(rules),
            games,
            seed,
            players=players,
            mixed=mixed,
            on_fault=on_fault,
            move_time=move_time,
            out=out,
            under="runs",
            workers=workers,
            ray=ray,
            allow_pickle=allow_pickle,
            trust_code=trust_code,
            progress=True,
        )
    print_result(standings, json)
    notice(f"The results are in {standings.folder}")
