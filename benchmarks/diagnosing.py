"""How long `diagnose` takes on all cores, beside the champion playing as many games."""

import time
from collections.abc import Callable, Iterator

import ludo_agents
from benchmarks.timing import Row

HEADINGS = ("Work", "Seconds", "Against", "Seconds", "Ratio")

_GAMES = 1000


def _seconds(work: Callable[..., object], agent: str) -> float:
    work(agent, "hard", {"players": 2}, 24, 0)  # Compiles, and solves the endgame if need be.
    started = time.perf_counter()
    work(agent, "hard", {"players": 2}, _GAMES, 1)
    return time.perf_counter() - started


def rows() -> Iterator[Row]:
    ours, peer = _seconds(ludo_agents.diagnose, "hard"), _seconds(ludo_agents.evaluate, "champion")
    yield (
        f"`diagnose` Hard, {_GAMES:,} two-player games",
        f"{ours:.1f}",
        "`evaluate` the champion on them",
        f"{peer:.1f}",
        f"{ours / peer:.2f}x",
    )
