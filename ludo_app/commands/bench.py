"""`ludo bench`: one agent against copies of another."""

import functools
from typing import TYPE_CHECKING, Annotated

import typer

from ludo_app.commands import options
from ludo_app.commands.arena_options import DEFAULT_GAMES, Ray, load_entrant, percent_range, working
from ludo_app.console import print_json, print_table

if TYPE_CHECKING:
    from ludo_agents.arena.results import MatchResult
    from ludo_env import Rules


def _share(text: str) -> float:
    number = text.strip().removeprefix("±")
    try:
        return float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a share such as 0.01 or 1%") from None


def bench(
    agent: Annotated[
        str, typer.Argument(help="A name, a run folder, a model file or module:attribute.")
    ],
    opponent: Annotated[
        str, typer.Option(metavar="AGENT", help="The agent in every other seat.")
    ] = "hard",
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
    luck_adjusted: Annotated[
        bool,
        typer.Option("--luck-adjusted", help="Also estimate the win rate with luck taken out."),
    ] = False,
    players: options.Players = None,
    rules: options.RulesChoice = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    ray: Ray = None,
    allow_pickle: options.AllowPickle = False,
    json: options.Json = False,
) -> None:
    """Measure an agent's win rate, with a 95% interval."""
    from ludo_agents.arena.deals import fresh_seed
    from ludo_agents.arena.match import play_match
    from ludo_agents.arena.precision import games_needed, pilot_games
    from ludo_agents.champion import champion
    from ludo_env.errors import LudoError

    if games is not None and precision is not None:
        raise LudoError("give --games or --precision, not both")
    first, entrant = load_entrant(agent, allow_pickle)
    second, rival = load_entrant(opponent, allow_pickle)
    game = options.resolve_rules(rules, players, (first, second))
    seed = fresh_seed() if seed is None else seed
    luck = champion().search.leaf if luck_adjusted else None
    play = functools.partial(
        play_match, entrant, rival, game, seed=seed, workers=workers, luck=luck, ray=ray
    )
    setup = {"agent": agent, "opponent": opponent, "rules": game.to_dict(), "seed": seed}
    if precision is not None:
        trial = pilot_games(precision, game)
        with working(f"Pilot of {trial:,} games") as report:
            games = games_needed(precision, play(trial, purpose="pilot", report=report), game)
        setup |= {"precision": precision, "pilot_games": trial}
    games = games or DEFAULT_GAMES
    with working(f"Playing {games:,} games") as report:
        result = play(games, report=report)
    if json:
        print_json(setup | result.to_dict())
    else:
        print(f"{agent} against {opponent}: {game.players} players, {games:,} games, seed {seed}\n")
        _print_result(result, game)


def _print_result(result: "MatchResult", rules: "Rules") -> None:
    summary, adjusted = result.to_dict(), result.luck_adjusted
    rows = [("Win rate", f"{result.win_rate:.2%}", percent_range(result.ci95))]
    if adjusted:
        rows.append(("Luck-adjusted", f"{adjusted.win_rate:.2%}", percent_range(adjusted.ci95)))
    rows += [
        ("Par", f"{1 / rules.players:.2%}", ""),
        ("Mean place", f"{result.mean_place:.3f}", ""),
        ("Captures made a game", f"{summary['captures_made']:.2f}", ""),
        ("Captures suffered a game", f"{summary['captures_suffered']:.2f}", ""),
    ]
    print_table(("", "Result", "95% interval"), rows)
    print()
    print_table(
        ("Seat", "Games", "Wins", "Win rate"),
        [
            (
                " and ".join(c for c in rules.colours if rules.player_of(c) == seat["seat"]),
                f"{seat['games']:,}",
                f"{seat['wins']:,}",
                f"{seat['win_rate']:.2%}" if seat["games"] else "n/a",
            )
            for seat in summary["by_seat"]
        ],
    )
    if adjusted and adjusted.variance_ratio:
        print(
            f"\nThe raw win rate needs {adjusted.variance_ratio:.1f} times the games "
            "for an interval as narrow as the luck-adjusted one."
        )
