"""What the commands that measure agents share."""

import importlib.util
import sys
from pathlib import Path
from typing import Annotated, Any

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


def start_worker_early(*agents: str | None) -> None:
    """Start the process for an agent's file now, so that it imports the engine while we do."""
    if "ludo_agents" in sys.modules or not any(".py" in agent for agent in agents if agent):
        return
    # An ordinary import of this module would first import its package, and so the engine.
    package: Any = importlib.util.find_spec("ludo_agents")
    file = Path(package.origin).parent / "workers" / "launch.py"
    spec: Any = importlib.util.spec_from_file_location("ludo_agents.workers.launch", file)
    launch = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = launch
    spec.loader.exec_module(launch)
    launch.start_spare()
