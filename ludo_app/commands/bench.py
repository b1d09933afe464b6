"""`ludo bench`, `ludo compare`, `ludo quiz` and `ludo league`: how strong agents are."""

import functools
from pathlib import Path
from typing import Annotated, Any

import typer

from ludo_app.commands import options
from ludo_app.commands.options import (
    AGENT_HELP,
    DEFAULT_GAMES,
    start_worker_early,
)
from ludo_app.console import notice, print_result, results_only


def _share(text: str) -> float:
    number = text.strip().removeprefix("±")
    try:
        return float(number[:-1]) / 100 if number.endswith("%") else float(number)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a share such as 0.01 or 1%") from None


@options.with_flags(*options.MATCH_FLAGS)
def bench(
    agent: Annotated[str, typer.Argument(help=AGENT_HELP)],
    task: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Play the test games of a benchmark task, such as duel."),
    ] = None,
    opponents: options.Opponents = None,
    partner: options.Partner = None,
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
    luck_adjusted: options.LuckAdjusted = False,
    players: options.Players = None,
    rules: options.RulesChoice = None,
    seed: options.Seed = None,
    json: options.Json = False,
    **keywords: Any,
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
            progress=True,
            **keywords,
        )
    print_result(result, json)


@options.with_flags(*options.MATCH_FLAGS)
def compare(
    a: Annotated[str, typer.Argument(metavar="A", help=AGENT_HELP)],
    b: Annotated[str, typer.Argument(metavar="B", help="The agent to hold it against.")],
    opponents: options.Opponents = None,
    partner: options.Partner = None,
    games: Annotated[int, options.count_option("Games for each of the two.")] = DEFAULT_GAMES,
    luck_adjusted: options.LuckAdjusted = False,
    players: options.Players = None,
    rules: options.RulesChoice = None,
    seed: options.Seed = None,
    json: options.Json = False,
    **keywords: Any,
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
            progress=True,
            **keywords,
        )
    print_result(result, json)


@options.with_flags(*options.TRUST_FLAGS)
def quiz(
    agent: Annotated[str, typer.Argument(help=AGENT_HELP)],
    players: Annotated[
        int | None,
        typer.Option(metavar="2|4", help="Ask only the questions with this many players."),
    ] = None,
    json: options.Json = False,
    **keywords: Any,
) -> None:
    """Score an agent on 500 fixed decisions."""
    from ludo_agents import benchmark

    with results_only():
        result = benchmark.quiz(agent, players=players, progress=True, **keywords)
    print_result(result, json)


@options.with_flags(*options.MATCH_FLAGS)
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
    players: options.Players = None,
    rules: options.RulesChoice = None,
    seed: options.Seed = None,
    json: options.Json = False,
    **keywords: Any,
) -> None:
    """Rate agents in a round robin."""
    start_worker_early(*agents)
    import ludo_agents
    from ludo_agents.loading.names import digest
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
            out=out,
            reuse=reuse,
            progress=True,
            **keywords,
        )
    print_result(standings, json)
    notice(f"The results are in {out}")
