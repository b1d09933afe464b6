"""What the commands that measure agents share."""

from typing import Annotated

import typer

DEFAULT_GAMES = 10_000

AGENT_HELP = "A name, a run folder, a model file, a Python file or module:attribute."

Opponents = Annotated[
    list[str] | None,
    typer.Option(
        "--opponent",
        metavar="AGENT",
        help="The agent in every rival seat, or repeated, one for each. Default: hard.",
    ),
]
Partner = Annotated[
    str | None,
    typer.Option(
        metavar="AGENT", help="Under teams, who sits opposite. Default: the agent itself."
    ),
]
LuckAdjusted = Annotated[
    bool, typer.Option("--luck-adjusted", help="Also estimate the result with luck taken out.")
]
Ray = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT, or auto."),
]
OnFault = Annotated[
    str,
    typer.Option(metavar="stop|forfeit", help="Whether a fault ends the run, or loses one game."),
]
MoveTime = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="The limit for a move of users' agents.")
]
