"""What `bench`, `league` and `sweep` share."""

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Annotated

import typer

from ludo_app.console import progress_bar

if TYPE_CHECKING:
    from ludo_agents.arena.entrants import Entrant
    from ludo_env.agent import Agent

DEFAULT_GAMES = 10_000

Ray = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT, or auto."),
]


def load_entrant(spec: str, allow_pickle: bool) -> tuple["Agent", "Entrant"]:
    """An agent, and the form in which workers get it."""
    from ludo_agents import load
    from ludo_agents.arena.entrants import Entrant
    from ludo_agents.parallel.copies import seed_globals

    remake = functools.partial(load, spec, allow_pickle=allow_pickle)
    seed_globals(0)  # What an agent draws as it is built must be the same in every run.
    with redirect_stdout(sys.stderr):  # What a user's module prints is no part of the result.
        agent = remake(0)
    return agent, Entrant(agent, remake)


@contextmanager
def working(label: str) -> Iterator[Callable[..., None]]:
    """A progress bar, under which Ray's news of a lost node stays out of the result."""
    with progress_bar(label) as report, redirect_stdout(sys.stderr):
        yield report


def percent_range(interval: tuple[float, float] | None) -> str:
    return "n/a" if interval is None else f"{interval[0]:.2%} to {interval[1]:.2%}"
