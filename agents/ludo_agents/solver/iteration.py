"""Value iteration over the two-piece game, spread over cores without changing the result."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from ludo_agents.solver.backups import DUEL, MOVES, SHARED_ROLLS, back_up, link
from ludo_agents.solver.numbering import CERTAIN, FINISHED, run_count, sides_of
from ludo_agents.solver.solution import Solution, endgame_of, require_solvable
from ludo_env.compiled.sources import fingerprint
from ludo_env.compiled.threads import MAX_WORKERS, available_cores
from ludo_env.core.board import HOME, TRACK_END, YARD
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import whole_number
from ludo_env.rules import Rules

TOLERANCE = 1e-7

_TILE = 64  # Sides along each edge of a tile: what one of them reads fits a core's cache.
_LINKING_SHARE = 0.4  # Of the whole time, roughly.

_Result = TypeVar("_Result")
Report = Callable[[float, str], None]
"""Called with the fraction done and a line of status."""


def solver_sources() -> str:
    """A hash of all the code that decides a table's values, the rules of the game among it."""
    return fingerprint(__name__)


def iterate(
    rules: Rules,
    workers: int | None = None,
    report: Report = lambda fraction, status: None,
    *,
    lead: int = YARD,
) -> Solution:
    """Pass over the table until the Bellman residual of every state is below `TOLERANCE`.

    A `lead` from 51 to 56 solves only the part in which each side has a piece that far along.
    No move leaves that part, since nothing is sent back from the home column.
    """
    require_solvable(rules)
    closed = (TRACK_END + 1, HOME) if rules.bounce else tuple(range(TRACK_END + 1, HOME + 1))
    if lead not in (YARD, *closed):
        raise LudoError(f"lead must be one of {closed}, not {brief(lead)}")
    rules = endgame_of(rules)
    sides = int((sides_of(rules).lead >= lead).sum())
    start = np.full((run_count(rules), sides, sides), CERTAIN // 2, dtype=np.int32)
    start[:, :, FINISHED], start[:, FINISHED, :] = 0, CERTAIN
    with _linked(rules, start, workers, report) as (values, pass_over):
        passes, smallest = 0, 1.0
        while True:
            passes, change = passes + 1, pass_over(True)
            # The change shrinks by a steady factor, so its logarithm measures progress.
            smallest = min(smallest, max(change, TOLERANCE))
            remaining = (1 - _LINKING_SHARE) * (1 - math.log(smallest, TOLERANCE))
            report(1 - remaining, f"pass {passes}, change {change:.1e}")
            if change < TOLERANCE and (residual := pass_over(False)) < TOLERANCE:
                start[:] = values
                return Solution(rules, start, passes, residual, solver_sources())


def residual_of(solution: Solution, report: Report = lambda fraction, status: None) -> float:
    """The most that one step of value iteration, with today's engine, would change any state."""
    with _linked(solution.rules, solution.values, None, report) as (_, pass_over):
        return pass_over(False)


@contextmanager
def _linked(
    rules: Rules, start: np.ndarray, workers: int | None, report: Report
) -> Iterator[tuple[np.ndarray, Callable[[bool], float]]]:
    """Yield a table that begins as `start`, and a function that makes one pass over it.

    That takes whether to update the table, and returns the largest change.
    """
    workers = available_cores() if workers is None else workers
    workers = whole_number("workers", workers, 1, MAX_WORKERS)
    live, copy = values = np.stack([start, start])
    runs, sides, _ = start.shape
    duels, waves = _schedule(sides_of(rules).stage[:sides], workers)
    links = np.empty((len(duels), 2, SHARED_ROLLS + runs, MOVES), dtype=np.uint32)

    def pass_over(write: bool) -> float:
        def back_up_part(part: slice) -> int:
            return back_up(duels[part], links[part].ravel(), values.ravel(), runs, sides, write)

        copy[:] = live
        return max(max(_spread(pool, back_up_part, wave)) for wave in waves) / CERTAIN

    with ThreadPoolExecutor(workers) as pool:
        for wave in waves:
            _spread(pool, lambda part: link(rules, duels[part], links[part], sides), wave)
            report(_LINKING_SHARE * wave[-1].stop / len(duels), "listing the moves")
        yield live, pass_over


def _spread(
    pool: ThreadPoolExecutor, work: Callable[[slice], _Result], parts: Sequence[slice]
) -> list[_Result]:
    """This thread takes a part too, which saves a hand-over and lets it see Ctrl-C."""
    others = [pool.submit(work, part) for part in parts[1:]]
    return [work(parts[0]), *(other.result() for other in others)]


def _schedule(stages: np.ndarray, workers: int) -> tuple[np.ndarray, list[list[slice]]]:
    """Every unfinished duel, and waves of slices of them. A wave's slices can run at once."""
    tiles, waves, end = [], [], 0
    for wave in _waves_of_tiles(stages):
        edges = end + np.cumsum([0, *map(len, wave)])
        shares = min(workers, len(wave))
        cuts = [int(edges[len(wave) * share // shares]) for share in range(shares + 1)]
        waves.append([slice(start, stop) for start, stop in itertools.pairwise(cuts)])
        tiles += wave
        end = cuts[-1]
    return np.concatenate(tiles, dtype=DUEL), waves


def _waves_of_tiles(stages: np.ndarray) -> Iterator[list[np.ndarray]]:
    """Cut the triangle of duels into tiles. A tile depends only on earlier anti-diagonals."""
    order = np.argsort(stages, kind="stable")[FINISHED + 1 :]
    # A side goes in the band of the first side of its stage, so that no group is cut in two.
    band_of = np.searchsorted(stages[order], stages[order]) // _TILE
    bands = [order[band_of == band] for band in np.unique(band_of)]
    for diagonal in range(2 * len(bands) - 1):
        rows = range(max(diagonal - len(bands) + 1, 0), diagonal // 2 + 1)
        yield [_tile(bands[row], bands[diagonal - row], stages) for row in rows]


def _tile(rows: np.ndarray, columns: np.ndarray, stages: np.ndarray) -> np.ndarray:
    """The duels between two bands of sides, or within one, group by group."""
    wanted = np.ones((len(rows), len(columns)), dtype=bool)
    row, column = np.nonzero(np.triu(wanted) if rows is columns else wanted)
    groups = stages[rows[row]] << 16 | stages[columns[column]]
    order = np.argsort(groups, kind="stable")
    duels = np.zeros(len(order), dtype=DUEL)
    duels["first"], duels["second"] = rows[row[order]], columns[column[order]]
    duels["ends_group"] = np.diff(groups[order], append=-1) != 0
    return duels
