"""`ludo bench`, `ludo compare` and `ludo quiz`: how strong an agent is."""

import functools
from typing import Annotated, Any

import typer

from ludo_app.commands import arena_options, options
from ludo_app.commands.arena_options import AGENT_HELP, DEFAULT_GAMES, start_worker_early
from ludo_app.console import print_result, results_only


def _share(text: str) -> float:
    number = text.strip().removeprefix("±")
    try:
        return float(number[:-1]) / 100 if number.endswith("%") else float(number)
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
    start_worker_early(agent, *opponents or (), partner)
    from ludo_agents import benchmark, evaluate
    from ludo_env import LudoError

    flags = {
        "opponent": opponents or None,
        "partner": partner,
        "rules": rules,
        "players": players,
        "games": games,
        "precision": precision,
        "seed": seed,
    }
    game: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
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
    start_worker_early(a, b, *opponents or (), partner)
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
