"""`ludo league`: a round robin, with ratings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ludo_app.commands import options
from ludo_app.commands.arena_options import DEFAULT_GAMES, Ray, load_entrant, working
from ludo_app.console import notice, print_json, print_table

if TYPE_CHECKING:
    from ludo_agents.leagues.standings import Standings


def league(
    agents: Annotated[
        list[str],
        typer.Argument(metavar="AGENT...", help="The agents. Hard always joins, as the reference."),
    ],
    games: Annotated[int, options.count_option("Games in each match.")] = DEFAULT_GAMES,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For the results. Default: a folder under runs/."),
    ] = None,
    players: options.Players = None,
    rules: options.RulesChoice = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    ray: Ray = None,
    allow_pickle: options.AllowPickle = False,
    json: options.Json = False,
) -> None:
    """Rate agents in a round robin. The same command carries on after an interruption."""
    from ludo_agents.leagues.heat_map import draw_heat_map
    from ludo_agents.leagues.round_robin import STATE_FILE, League
    from ludo_agents.registry import NAMES
    from ludo_env.errors import LudoError, MissingExtraError
    from ludo_env.files.validation import canonical

    names = [canonical(spec) if canonical(spec) in NAMES else spec.strip() for spec in agents]
    if twice := [name for name in names if names.count(name) > 1]:
        raise LudoError(f"{twice[0]} is named twice")
    loaded, entrants = zip(*(load_entrant(name, allow_pickle) for name in names), strict=True)
    game = options.resolve_rules(rules, players, loaded)
    contest = League(dict(zip(names, entrants, strict=True)), game, games, seed)
    folder = out.expanduser() if out else Path("runs", contest.name)
    if (folder / STATE_FILE).is_file():
        notice(f"Carrying on from {folder}")
    try:
        with working("League") as report:
            standings = contest.play(folder, workers, ray, report)
    except KeyboardInterrupt:
        notice(f"Stopped. The same command carries on from {folder}")
        raise
    standings.save(folder)
    if json:
        print_json(standings.to_dict())
    else:
        _print_standings(standings, games)
    try:
        draw_heat_map(standings, folder / "heat-map.png")
    except MissingExtraError as error:
        notice(f"No heat map, as {error}")
    notice(f"The results are in {folder}")


def _print_standings(standings: "Standings", games: int) -> None:
    names, ratings, players = standings.names, standings.ratings, standings.rules.players
    print(f"{players} players, {games:,} games a match, seed {standings.seed}\n")
    ranking, rows = ratings.ranking(), []
    for agent in ranking:
        low, high = ratings.ci95(agent)
        interval = "fixed" if agent == standings.reference else f"{low:+z.0f} to {high:+z.0f}"
        rates = [
            "" if rival == agent else f"{standings.head_to_head(agent, rival).win_rate:.1%}"
            for rival in ranking
        ]
        rows.append([names[agent], f"{ratings.values[agent]:+z.0f}", interval, *rates])
    print_table(["Agent", "Rating", "95% interval", *(f"v {names[a]}" for a in ranking)], rows)
    print()
    for first, second in ratings.too_close():
        print(f"{names[first]} and {names[second]} cannot be told apart on these games.")
    if not ratings.too_close():
        print("Every two agents can be told apart.")
