"""The compiled steps of value iteration.

A duel is two pairs of pieces, with either side to move. The engine is asked once where each of a
duel's moves leads; after that a pass only follows those links.

`values` holds the table twice: the live one, and then a copy from before the pass. A move that
sends a piece back reads the copy. All other moves lead to duels with lower numbers, so a pass
gives the same result in any order that visits those first.
"""

import numpy as np

from ludo_agents.solver.numbering import CERTAIN, entry_of, pair_of, state_at
from ludo_env.compiled.jit import inline, kernel
from ludo_env.core.board import OPPOSITE
from ludo_env.core.engine import View, first_piece_on, has_choice, movable, play, survey
from ludo_env.core.state import State, pieces_of

DUEL = np.dtype(
    [
        ("first", np.uint16),
        ("second", np.uint16),
        ("passes", np.bool_),  # A side may have no move, which makes the duel depend on itself.
    ],
    align=True,
)

# A side's links are (rolls, 2 moves). Rolls 1 to 5 end any run of sixes, so all runs share them,
# and each run has its own six. A lone move or a pass fills both places.
# A link is twice an index into `values`, plus one if the rival moves next.
SHARED_ROLLS = 5
MOVES = 2

# A duel that depends on itself is updated again and again, which saves whole passes.
_MAX_REPEATS = 32
_SETTLED = 16  # In the table's units. Rounding can keep smaller changes going round for ever.


@inline
def _link(flags: int, state: State, view: View, die: int, start: int, pairs: int, copy: int) -> int:
    after = play(flags, state, view, die, first_piece_on(view.pieces, start))
    own_went_back = pair_of(pieces_of(after, 0)) > pair_of(view.pieces)
    captured = pieces_of(after, OPPOSITE) != pieces_of(state, OPPOSITE)
    entry = entry_of(flags, after, pairs) + (copy if own_went_back | captured else 0)
    return 2 * entry + (after.colour != state.colour)


@kernel
def link(flags: int, duels: np.ndarray, links: np.ndarray, pairs: int, copy: int) -> None:
    """Fill `links`, shaped (duels, sides, rolls, moves). `copy` is where the old table starts."""
    for index in range(len(duels)):
        duel = duels[index]
        for side in range(2):
            own, rival = (duel.second, duel.first) if side else (duel.first, duel.second)
            view = survey(flags, state_at(flags, 0, own, rival), 0)
            for roll in range(links.shape[2]):
                state = state_at(flags, max(roll - SHARED_ROLLS, 0), own, rival)
                die = min(roll + 1, 6)
                starts = movable(flags, state, view, die)
                duel.passes |= starts == 0 and state.sixes == 0
                rear = starts & -starts
                target = _link(flags, state, view, die, rear, pairs, copy)
                links[index, side, roll, 0] = target
                if has_choice(starts):
                    target = _link(flags, state, view, die, starts - rear, pairs, copy)
                links[index, side, roll, 1] = target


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
    """Recompute one side of a duel, in every run of sixes, and return the largest change."""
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
    duels: np.ndarray, links: np.ndarray, values: np.ndarray, runs: int, pairs: int, write: bool
) -> int:
    """Update these duels in order, and return the largest change. `links` is flat here.

    Without `write`, nothing is updated, so the result is the Bellman residual.
    """
    per_side, boards, largest = MOVES * (SHARED_ROLLS + runs), pairs * pairs, 0
    for index in range(len(duels)):
        duel, at = duels[index], 2 * per_side * index
        one, other = duel.first * pairs + duel.second, duel.second * pairs + duel.first
        for _ in range(_MAX_REPEATS):
            change = max(
                _back_up(values, links, at, one, runs, boards, write),
                _back_up(values, links, at + per_side, other, runs, boards, write),
            )
            largest = max(largest, change)
            if not (write and duel.passes and change > _SETTLED):
                break
    return largest
