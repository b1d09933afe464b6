"""`ludo league`: a round robin, with ratings."""

from pathlib import Path
from typing import Annotated

import typer

from ludo_app.commands import options
from ludo_app.commands.arena_options import (
    DEFAULT_GAMES,
    MoveTime,
    OnFault,
    Ray,
    start_worker_early,
)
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
    reuse: Annotated[
        bool,
        typer.Option(
            "--reuse",
            help="Keep the stored games of each Python file that is the same, byte for byte. "
            "Give it only if nothing else that the files use has changed.",
        ),
    ] = False,
    mixed: Annotated[bool, typer.Option("--mixed", help="Put another agent in each seat.")] = False,
    on_fault: OnFault = "stop",
    move_time: MoveTime = None,
    players: options.Players = None,
    rules: options.RulesChoice = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    ray: Ray = None,
    allow_pickle: options.AllowPickle = False,
    trust_code: options.TrustCode = False,
    json: options.Json = False,
) -> None:
    """Rate agents in a round robin."""
    start_worker_early(*agents)
    import ludo_agents
    from ludo_agents.loading.identity import digest
    from ludo_env.rules import checked_rules, stored_form

    chosen = None if rules is None else checked_rules(rules)
    if out is None:  # Named for the command, so that the same command finds it again.
        settings = [sorted(agents), chosen and stored_form(chosen), players, games, seed, mixed]
        out = Path("runs", f"league-{digest(settings)[:8]}")
    with results_only():
        standings = ludo_agents.league(
            agents,
            chosen,
            games,
            seed,
            players=players,
            mixed=mixed,
            on_fault=on_fault,
            move_time=move_time,
            out=out,
            reuse=reuse,
            workers=workers,
            ray=ray,
            allow_pickle=allow_pickle,
            trust_code=trust_code,
            progress=True,
        )
    print_result(standings, json)
    notice(f"The results are in {out}")
