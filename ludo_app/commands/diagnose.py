"""`ludo diagnose`: why an agent loses."""

from pathlib import Path
from typing import Annotated

import typer

from ludo_app.commands import options
from ludo_app.commands.arena_options import AGENT_HELP, Opponents, Partner
from ludo_app.console import notice, print_result, results_only


def diagnose(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help=AGENT_HELP)],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Write the report, with its chart and boards."),
    ] = None,
    opponent: Opponents = None,
    partner: Partner = None,
    games: Annotated[int, options.count_option("Games to play and judge.")] = 1000,
    judge: Annotated[
        str, typer.Option(metavar="AGENT", help="Who judges: an agent with win chances.")
    ] = "champion+exact",
    worst: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many of the worst positions to keep.")
    ] = 10,
    rules: options.RulesChoice = None,
    players: options.Players = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    allow_pickle: options.AllowPickle = False,
    trust_code: options.TrustCode = False,
    json: options.Json = False,
) -> None:
    """Find out why an agent loses: what each kind of mistake costs it."""
    import ludo_agents

    with results_only():
        report = ludo_agents.diagnose(
            agent,
            opponent or "hard",
            rules,
            games,
            seed,
            judge=judge,
            worst=worst,
            out=out,
            partner=partner,
            players=players,
            workers=workers,
            allow_pickle=allow_pickle,
            trust_code=trust_code,
            progress=True,
        )
    print_result(report, json)
    if out:
        notice(f"Saved the report to {out}")
    elif not json:
        notice("For the chart and the boards, add --out report.html")
