"""`ludo score`: agents against the exact solution."""

import dataclasses
from typing import TYPE_CHECKING, Annotated

import typer

from ludo_app.commands import options
from ludo_app.commands.arena_options import DEFAULT_GAMES
from ludo_app.commands.solver_options import Pieces, solvable_rules
from ludo_app.console import print_json, print_table

if TYPE_CHECKING:
    from ludo_agents.analysis.perfect_play import Score


def score(
    agents: Annotated[
        list[str],
        typer.Argument(
            metavar="AGENT...", help="Names, run folders, model files or module:attribute."
        ),
    ],
    games: Annotated[
        int | None, options.count_option(f"Games for each agent. Default: {DEFAULT_GAMES:,}.")
    ] = None,
    rules: options.RulesChoice = None,
    players: options.Players = None,
    pieces: Pieces = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    allow_pickle: options.AllowPickle = False,
    trust_code: options.TrustCode = False,
    json: options.Json = False,
) -> None:
    """Score agents' moves against perfect play, in the two-piece game."""
    from ludo_agents.analysis.perfect_play import score_agent
    from ludo_agents.arena.deals import fresh_seed
    from ludo_agents.arena.entrants import entrant_of
    from ludo_agents.display.showing import progress_bar
    from ludo_agents.solver.solution import endgame_of

    loaded = [entrant_of(spec, allow_pickle=allow_pickle, trust_code=trust_code) for spec in agents]
    own = options.resolve_rules(None, None, loaded)
    game = solvable_rules(rules, players, pieces, endgame_of(own))
    games, seed = games or DEFAULT_GAMES, fresh_seed() if seed is None else seed
    scores = []
    for entrant in loaded:
        with progress_bar(f"Scoring {entrant.name}") as report:
            scores.append((entrant.name, score_agent(entrant, game, games, seed, workers, report)))
    if json:
        rows = [{"agent": spec} | dataclasses.asdict(found) for spec, found in scores]
        print_json({"rules": game.to_dict(), "seed": seed, "agents": rows})
        return
    print(f"Against perfect with two pieces: {games:,} games each, seed {seed}\n")
    print_table(
        ("Agent", "Decisions", "Optimal", "95% interval", "Given away", "95% interval"),
        [(spec, *_cells(found)) for spec, found in scores],
    )
    print("\nGiven away: the win probability that an agent's moves lose in a game.")


def _cells(found: "Score") -> tuple[str, ...]:
    from ludo_agents.display.showing import percent_range

    return (
        f"{found.decisions:,}",
        "n/a" if found.optimal is None else f"{found.optimal:.2%}",
        percent_range(found.optimal_ci95),
        f"{found.given_away:.2%}",
        percent_range(found.given_away_ci95),
    )
