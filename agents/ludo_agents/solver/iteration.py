"""Value iteration over the two-piece game, spread over cores without changing the result."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from ludo_agents.solver.backups import DUEL, MOVES, SHARED_ROLLS, back_up, link
from ludo_agents.solver.numbering import CERTAIN, FINISHED, PAIRS, run_count
from ludo_agents.solver.solution import Solution, require_solvable
from ludo_env.compiled.threads import available_cores
from ludo_env.core.board import HOME, TRACK_END, YARD
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import whole_number
from ludo_env.rules import Rules, pack

TOLERANCE = 1e-7

_TILE = 64  # Pairs along each edge of a tile: what one of them reads fits a core's cache.
_LINKING_SHARE = 0.4  # Of the whole time, roughly.

Result = TypeVar("Result")
Report = Callable[[float, str], None]
"""Called with the fraction done and a line of status."""


def solve(
    rules: Rules, workers: int | None = None, report: Report | None = None, *, lead: int = YARD
) -> Solution:
    """Pass over the table until the Bellman residual of every state is below `TOLERANCE`.

    A `lead` from 51 to 56 solves only the part in which each side has a piece that far along.
    No move leaves that part, since nothing is sent back from the home column.
    """
    require_solvable(rules)
    if lead != YARD and lead not in range(TRACK_END + 1, HOME + 1):
        raise LudoError(f"lead must be from {TRACK_END + 1} to {HOME}, not {brief(lead)}")
    workers = available_cores() if workers is None else whole_number("workers", workers, 1, 256)
    pairs = int((PAIRS[:, 1] >= lead).sum())
    values = np.full((2, run_count(rules), pairs, pairs), CERTAIN // 2, dtype=np.int32)
    values[:, :, :, FINISHED], values[:, :, FINISHED, :] = 0, CERTAIN
    with ThreadPoolExecutor(workers) as pool:
        passes, residual = _iterate(pack(rules), values, pool, workers, report or _ignore)
    return Solution(rules, values[0].copy(), passes, residual)


def _ignore(fraction: float, status: str) -> None:
    pass


def _iterate(
    flags: int, values: np.ndarray, pool: ThreadPoolExecutor, workers: int, report: Report
) -> tuple[int, float]:
    """Converge the live table in place, and return the number of passes and the residual."""
    live, copy = values
    runs, pairs, _ = live.shape
    duels, waves = _schedule(pairs, workers)
    links = np.empty((len(duels), 2, SHARED_ROLLS + runs, MOVES), dtype=np.uint32)

    def link_part(part: slice) -> None:
        link(flags, duels[part], links[part], pairs, live.size)

    def largest_change(write: bool) -> float:
        def sweep_part(part: slice) -> int:
            return back_up(duels[part], links[part].ravel(), values.ravel(), runs, pairs, write)

        copy[:] = live
        return max(max(_spread(pool, sweep_part, wave)) for wave in waves) / CERTAIN

    for wave in waves:
        _spread(pool, link_part, wave)
        report(_LINKING_SHARE * wave[-1].stop / len(duels), "listing the moves")
    passes, smallest = 0, 1.0
    while True:
        passes, change = passes + 1, largest_change(write=True)
        # The change shrinks by a steady factor, so its logarithm measures progress.
        smallest = min(smallest, max(change, TOLERANCE))
        remaining = (1 - _LINKING_SHARE) * (1 - math.log(smallest, TOLERANCE))
        report(1 - remaining, f"pass {passes}, change {change:.1e}")
        if change < TOLERANCE and (residual := largest_change(write=False)) < TOLERANCE:
            return passes, residual


def _spread(
    pool: ThreadPoolExecutor, work: Callable[[slice], Result], parts: Sequence[slice]
) -> list[Result]:
    """This thread takes a part too, which saves a hand-over and lets it see Ctrl-C."""
    others = [pool.submit(work, part) for part in parts[1:]]
    return [work(parts[0]), *(other.result() for other in others)]


def _schedule(pairs: int, workers: int) -> tuple[np.ndarray, list[list[slice]]]:
    """Every unfinished duel, and waves of slices of them. A wave's slices can run at once."""
    tiles, waves, end = [], [], 0
    for wave in _waves_of_tiles(pairs):
        edges = end + np.cumsum([0, *map(len, wave)])
        shares = min(workers, len(wave))
        cuts = [int(edges[len(wave) * share // shares]) for share in range(shares + 1)]
        waves.append([slice(start, stop) for start, stop in itertools.pairwise(cuts)])
        tiles += wave
        end = cuts[-1]
    return np.concatenate(tiles, dtype=DUEL), waves


def _waves_of_tiles(pairs: int) -> Iterator[list[np.ndarray]]:
    """Cut the triangle of duels into tiles. A tile depends only on earlier anti-diagonals."""
    bands = [np.arange(start, min(start + _TILE, pairs)) for start in range(1, pairs, _TILE)]
    for diagonal in range(2 * len(bands) - 1):
        rows = range(max(diagonal - len(bands) + 1, 0), diagonal // 2 + 1)
        yield [_tile(bands[row], bands[diagonal - row]) for row in rows]


def _tile(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    row, column = np.nonzero(rows[:, None] <= columns)
    duels = np.zeros(len(row), dtype=DUEL)
    duels["first"], duels["second"] = rows[row], columns[column]
    return duels
