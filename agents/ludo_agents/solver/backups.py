"""The compiled steps of value iteration.

A duel is two sides, with either to move. The engine is asked once where each of a duel's moves
leads, and after that a pass over the table only follows those links.

`values` holds the table twice: the live one, and then a copy from before the pass. A move that
sends a piece to its yard reads the copy. Any other move leads to a lower stage, or stays in its
group: the duels between the same two stages. So a pass gives the same result in any order that
visits lower stages first and keeps each group together.
"""

import numpy as np

from ludo_agents.solver.numbering import (
    CERTAIN,
    entry_of,
    require_numbered,
    side_of,
    sides_of,
    states_at,
)
from ludo_env.compiled.batch_kernels import list_moves
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.records import load
from ludo_env.core.arithmetic import inline
from ludo_env.core.board import OPPOSITE
from ludo_env.core.state import pieces_of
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
    rolls, stages = np.arange(links.shape[2]), sides_of(rules).stage[:sides]
    runs, dice = np.maximum(rolls - SHARED_ROLLS, 0), np.minimum(rolls + 1, 6)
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
    return int(values[np.uint32(target >> 1)]) ^ (CERTAIN * (target & 1))


@inline
def _best(values: np.ndarray, links: np.ndarray, at: int) -> int:
    return max(_follow(values, links[np.uint64(at)]), _follow(values, links[np.uint64(at + 1)]))


@inline
def _back_up(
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
                    _back_up(values, links, at, one, runs, boards, write),
                    _back_up(values, links, at + per_mover, other, runs, boards, write),
                )
                index, loops, ended = index + 1, loops | duel.loops, duel.ends_group
            largest = max(largest, change)
            if not (write and loops and change > _SETTLED):
                break
    return largest
