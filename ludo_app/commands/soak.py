"""`ludo soak`."""

from typing import Annotated

import typer

from ludo_app.commands.options import Seed, Workers, count_option


def soak(
    games: Annotated[int, count_option("How many games to play.")] = 10_000_000,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Check the engine's invariants after every roll, across all the house rules."""
    from ludo_agents.analysis.soak import soak as run_soak
    from ludo_agents.display.showing import progress_bar
    from ludo_env.compiled.threads import available_cores

    with progress_bar("Soaking") as report:
        result = run_soak(games, seed or 0, workers or available_cores(), report)
    print(
        f"{result.games:,} games and {result.rolls:,} rolls under {result.rule_sets:,} rule sets; "
        f"the longest game took {result.longest_game:,} rolls."
    )
    print("\n".join(result.faults) or "No invariant was broken.")
    if result.faults:
        raise typer.Exit(1)
