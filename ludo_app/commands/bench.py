"""`ludo bench`: one agent's win rate."""

import functools
from typing import Annotated, Any

import typer

from ludo_app.commands import arena_options, options
from ludo_app.commands.arena_options import AGENT_HELP, DEFAULT_GAMES
from ludo_app.console import print_result, results_only


def _share(text: str) -> float:
    number = text.strip().removeprefix("±")
    try:
        return float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a share such as 0.01 or 1%") from None


def bench(
    agent: Annotated[str, typer.Argument(help=AGENT_HELP)],
    task: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Play the test games of a benchmark task, such as duel."),
    ] = None,
    opponents: arena_options.Opponents = None,
    partner: arena_options.Partner = None,
    games: Annotated[
        int | None, options.count_option(f"How many games. Default: {DEFAULT_GAMES:,}.")
    ] = None,
    precision: Annotated[
        float | None,
        typer.Option(
            parser=_share,
            metavar="SHARE",
            help="Pick the games for an interval that reaches this far each way: 0.01 or 1%.",
        ),
    ] = None,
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
    """Measure an agent's win rate, with a 95% interval."""
    from ludo_agents import benchmark, evaluate
    from ludo_env import LudoError

    game: dict[str, Any] = {"opponent": opponents or None, "partner": partner, "rules": rules}
    game |= {"players": players, "games": games, "precision": precision, "seed": seed}
    game = {name: value for name, value in game.items() if value is not None}
    if task is not None and game:
        raise LudoError(f"a task fixes its games: leave out --task or --{next(iter(game))}")
    measure = evaluate if task is None else functools.partial(benchmark.score, task=task)
    with results_only():
        result = measure(
            agent,
            **game,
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
