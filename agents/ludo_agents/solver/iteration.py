"""Value iteration over the two-piece game, spread over cores without changing the result.

A duel is two sides, with either to move. The engine is asked once where each of a duel's moves
leads, and after that a pass over the table only follows those links.

`values` holds the table twice: the live one, and then a copy from before the pass. A move that
sends a piece to its yard reads the copy. Any other move leads to a lower stage, or stays in its
group: the duels between the same two stages. So a pass gives the same result in any order that
visits lower stages first and keeps each group together.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from ludo_agents.solver.table import (
    CERTAIN,
    FINISHED,
    Solution,
    endgame_of,
    entry_of,
    require_numbered,
    require_solvable,
    run_count,
    side_of,
    sides_of,
    states_at,
)
from ludo_env.compiled.cache import code_hash
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.positions import list_moves
from ludo_env.compiled.records import load
from ludo_env.compiled.threads import MAX_WORKERS, available_cores
from ludo_env.core.arithmetic import inline
from ludo_env.core.board import HOME, OPPOSITE, TRACK_END, YARD
from ludo_env.core.state import pieces_of
from ludo_env.errors import LudoError, brief
from ludo_env.files.validation import whole_number
from ludo_env.rules import Rules, pack

DUEL = np.dtype(
    [
        ("first", np.uint16),
        ("second", np.uint16),
        ("ends_group", np.bool_),
        ("loops", np.bool_),  # A roll stays in the group, as one that cannot be used does.
    ],
    align=True,
)

# A side's links are (rolls, 2 moves). Rolls 1 to 5 end any run of sixes, so all runs share them,
# and each run has its own six. A lone move, or no move, fills both places.
# A link is twice an index into `values`, plus one if the rival moves next.
SHARED_ROLLS = 5
MOVES = 2

_DUELS_PER_LISTING = 2048  # Their moves fit a core's cache.

# A group that depends on itself is updated again and again, which saves whole passes.
_MAX_REPEATS = 32
_SETTLED = 16  # In the table's units. Rounding can keep smaller changes going round for ever.


def link(rules: Rules, duels: np.ndarray, links: np.ndarray, sides: int) -> None:
    """Fill `links`, shaped (duels, 2 movers, rolls, moves), for a table with this many sides."""
    stages = sides_of(rules).stage[:sides]
    rolls = np.arange(links.shape[2])
    runs = np.maximum(rolls - SHARED_ROLLS, 0)
    dice = np.minimum(rolls + 1, 6)
    for first in range(0, len(duels), _DUELS_PER_LISTING):
        part = slice(first, first + _DUELS_PER_LISTING)
        own = np.stack([duels["first"][part], duels["second"][part]], axis=1)[:, :, None]
        states = states_at(rules, runs, own, own[:, ::-1]).ravel()
        moves, after = list_moves(pack(rules), states, np.tile(dice, own.size))
        require_numbered(after)
        _link(pack(rules), moves["roll"].copy(), after, stages, duels[part], links[part])


@kernel
def _link(
    flags: int,
    rows: np.ndarray,
    results: np.ndarray,
    stages: np.ndarray,
    duels: np.ndarray,
    links: np.ndarray,
) -> None:
    """`results` has the state after each distinct move, and `rows` the roll that it answers."""
    sides, rolls, move = len(stages), links.shape[2], 0
    copy = (rolls - SHARED_ROLLS) * sides * sides
    for index in range(len(duels)):
        duel = duels[index]
        for mover in range(2):
            own, rival = (duel.second, duel.first) if mover else (duel.first, duel.second)
            for roll in range(rolls):
                row, place = rows[move], 0
                while move < len(rows) and rows[move] == row:
                    after = load(results[move])
                    own_rise = stages[side_of(flags, pieces_of(after, 0))] - stages[own]
                    rival_rise = stages[side_of(flags, pieces_of(after, OPPOSITE))] - stages[rival]
                    duel.loops |= own_rise == 0 and rival_rise == 0 and roll <= SHARED_ROLLS
                    entry = entry_of(flags, after, sides)
                    entry += copy if own_rise > 0 or rival_rise > 0 else 0
                    for later in range(place, MOVES):
                        links[index, mover, roll, later] = 2 * entry + (after.colour != 0)
                    move, place = move + 1, place + 1


@inline
def _follow(values: np.ndarray, target: int) -> int:
    """The mover's chance after a link. Flipping its bits turns the rival's into the mover's."""
    return int(values[np.uint32(target >> 1)]) ^ (CERTAIN * (target & 1))


@inline
def _best(values: np.ndarray, links: np.ndarray, at: int) -> int:
    return max(_follow(values, links[np.uint64(at)]), _follow(values, links[np.uint64(at + 1)]))


@inline
def _back_up_mover(
    values: np.ndarray, links: np.ndarray, at: int, board: int, runs: int, boards: int, write: bool
) -> int:
    """Recompute one mover of a duel, in every run of sixes, and return the largest change."""
    shared = change = 0
    for roll in range(SHARED_ROLLS):
        shared += _best(values, links, at + MOVES * roll)
    for run in range(runs - 1, -1, -1):
        value = (shared + _best(values, links, at + MOVES * (SHARED_ROLLS + run)) + 3) // 6
        entry = np.uint64(run * boards + board)
        change = max(change, abs(value - int(values[entry])))
        if write:
            values[entry] = value
    return change


@kernel
def back_up(
    duels: np.ndarray, links: np.ndarray, values: np.ndarray, runs: int, sides: int, write: bool
) -> int:
    """Update these duels in order, and return the largest change. `links` is flat here.

    Without `write`, nothing is updated, so the result is the Bellman residual.
    """
    per_mover, boards = MOVES * (SHARED_ROLLS + runs), sides * sides
    largest = index = 0
    while index < len(duels):
        group = index
        for _ in range(_MAX_REPEATS):
            index, change, loops, ended = group, 0, False, False
            while not ended:
                duel, at = duels[index], 2 * per_mover * index
                one, other = duel.first * sides + duel.second, duel.second * sides + duel.first
                change = max(
                    change,
                    _back_up_mover(values, links, at, one, runs, boards, write),
                    _back_up_mover(values, links, at + per_mover, other, runs, boards, write),
                )
                index, loops, ended = index + 1, loops | duel.loops, duel.ends_group
            largest = max(largest, change)
            if not (write and loops and change > _SETTLED):
                break
    return largest


TOLERANCE = 1e-7

_TILE = 64  # Sides along each edge of a tile: what one of them reads fits a core's cache.
_LINKING_SHARE = 0.4  # Of the whole time, roughly.

_Result = TypeVar("_Result")
Report = Callable[[float, str], None]
"""Called with the fraction done and a line of status."""


@functools.cache
def solver_sources() -> str:
    """A hash of all the code that decides a table's values, the rules of the game among it."""
    return code_hash(link, back_up, sides_of, run_count)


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
    start[:, :, FINISHED] = 0
    start[:, FINISHED, :] = CERTAIN
    with _linked(rules, start, workers, report) as (values, pass_over):
        passes = 0
        smallest = 1.0
        while True:
            change = pass_over(True)
            passes += 1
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
    tiles = []
    waves = []
    end = 0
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
