"""Rates measured in turns, so that a drifting machine slows every side alike."""

import statistics
import time
from collections.abc import Callable

Work = Callable[[], int]
"""Does a little work and returns how many steps that was."""

Row = tuple[str, ...]

ROUNDS = 11
SECONDS_PER_TURN = 0.1


def _rate(work: Work) -> float:
    steps = 0
    started = time.perf_counter()
    while (elapsed := time.perf_counter() - started) < SECONDS_PER_TURN:
        steps += work()
    return steps / elapsed


def median_rates(*works: Work, rounds: int = ROUNDS) -> list[float]:
    """Steps per second for each piece of work, after one call of each to warm up."""
    for work in works:
        work()
    turns = [[_rate(work) for work in works] for _ in range(rounds)]
    return [statistics.median(rates) for rates in zip(*turns, strict=True)]


def per_second(rate: float) -> str:
    for size, prefix in ((1e6, "M"), (1e3, "k")):
        if rate >= size:
            return f"{rate / size:.3g} {prefix}/s"
    return f"{rate:.3g} /s"


def comparison(work: str, ours: float, against: str, theirs: float) -> Row:
    ratio = f"{ours / theirs:,.0f}x" if ours > 100 * theirs else f"{ours / theirs:.3g}x"
    return work, per_second(ours), against, per_second(theirs), ratio
