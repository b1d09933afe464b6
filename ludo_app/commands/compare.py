"""`ludo compare`: two agents over the same deals."""

from typing import Annotated

import typer

from ludo_app.commands import arena_options, options
from ludo_app.commands.arena_options import AGENT_HELP, DEFAULT_GAMES
from ludo_app.console import print_result, results_only


def compare(
    a: Annotated[str, typer.Argument(metavar="A", help=AGENT_HELP)],
    b: Annotated[str, typer.Argument(metavar="B", help="The agent to hold it against.")],
    opponents: arena_options.Opponents = None,
    partner: arena_options.Partner = None,
    games: Annotated[int, options.count_option("Games for each of the two.")] = DEFAULT_GAMES,
    luck_adjusted: arena_options.LuckAdjusted = False,
    on_fault: arena_options.OnFault = "stop",
    move_time: arena_options.MoveTime = None,
    players: options.Players = None,
    rules: options.RulesChoice = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    ray: arena_options.Ray = None,
    allow_pickle: options.AllowPickle = False,
    trust_code: options.TrustCode = False,
    json: options.Json = False,
) -> None:
    """Measure by how much A's win rate is above B's, over the same dice."""
    import ludo_agents

    with results_only():
        result = ludo_agents.compare(
            a,
            b,
            opponents or "hard",
            rules,
            games,
            seed,
            partner=partner,
            players=players,
            luck_adjusted=luck_adjusted,
            on_fault=on_fault,
            move_time=move_time,
            workers=workers,
            ray=ray,
            allow_pickle=allow_pickle,
            trust_code=trust_code,
            progress=True,
        )
    print_result(result, json)
