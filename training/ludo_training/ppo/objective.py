"""PPO's loss, and its slope along each of the network's outputs."""

import math
from typing import NamedTuple

import numpy as np

from ludo_env.compiled.jit import kernel
from ludo_env.core.arithmetic import inline
from ludo_env.core.board import PIECES

DECISION = np.dtype(
    [
        ("legal", np.uint8, (PIECES,)),
        ("chances", np.float32, (PIECES,)),  # With which the piece was drawn.
        ("piece", np.int32),
        ("value", np.float32),  # What the critic expected of that piece.
        # How much more it expected of each piece than of the draw. Zeros without lookahead.
        ("edges", np.float32, (PIECES,)),
        ("reward", np.float32),  # Discounted, until the same player's next decision.
        ("discount", np.float32),  # Of that next decision, and 0 if the game ended first.
        ("next", np.int32),  # Its row.
        ("advantage", np.float32),  # By how much what followed beat `value`.
    ]
)

FIGURES = ("policy_gradient_loss", "value_loss", "entropy_loss", "approx_kl", "clip_fraction")

ACTOR, CRITIC = 1, 2
"""The heads of a network, as bits. A pass works out only those that it is asked for."""

_LEAST_SCORE = -30.0  # Below the best one. Smaller chances would be slow, denormal numbers.


class Objective(NamedTuple):
    """The weights of the loss's terms for one batch."""

    batch_size: int
    clip_range: float
    entropy_bonus: float
    value_weight: float
    sample_weight: float  # Of a decision's `advantage`, beside its `edges`.
    advantage_mean: float
    advantage_std: float


@inline
def softmax(scores: np.ndarray, legal: np.ndarray, chances: np.ndarray) -> float:
    """Write the pieces' chances. Return what a score exceeds the log of its chance by."""
    best, total = -np.inf, 0.0
    for piece in range(PIECES):
        best = max(best, scores[piece] if legal[piece] else -np.inf)
    for piece in range(PIECES):
        below_best = np.float32(max(scores[piece] - best, _LEAST_SCORE))
        chances[piece] = math.exp(below_best) if legal[piece] else 0
        total += chances[piece]
    for piece in range(PIECES):
        chances[piece] /= total
    return best + math.log(np.float32(total))


@inline
def policy_slopes(
    objective: Objective,
    decision: np.record,
    scores: np.ndarray,
    slopes: np.ndarray,
    figures: np.ndarray,
) -> None:
    """Write the slopes along the four scores, which it overwrites, and add to `FIGURES`.

    Each legal piece has a clipped term for its edge, and the chosen one's has its advantage too.
    """
    share, clip, chances = 1 / objective.batch_size, objective.clip_range, slopes
    offset, total = softmax(scores, decision.legal, chances), 0.0
    sampled = objective.sample_weight * (decision.advantage - objective.advantage_mean)
    for piece in range(PIECES):
        pull = 0.0  # How much the objective gains with the log of this piece's chance.
        if decision.legal[piece]:
            before, is_chosen = decision.chances[piece], piece == decision.piece
            weight = before * decision.edges[piece] + is_chosen * sampled
            weight, ratio = weight / objective.advantage_std, chances[piece] / before
            gain, limit = weight * ratio, weight + abs(weight) * clip
            entropy = chances[piece] * (offset - scores[piece])
            pull = (0.0 if gain > limit else gain) + objective.entropy_bonus * entropy
            figures[0] -= share * min(gain, limit)
            figures[2] -= share * entropy
            if is_chosen:
                figures[3] += share * (ratio - 1 - math.log(np.float32(ratio)))
                figures[4] += share * (abs(ratio - 1) > clip)
        scores[piece], total = pull, total + pull
    for piece in range(PIECES):
        slopes[piece] = share * (chances[piece] * total - scores[piece])


@inline
def value_slope(
    objective: Objective, decision: np.record, value: float, figures: np.ndarray
) -> float:
    """The slope along the value. It adds to `FIGURES`."""
    error = value - decision.value - decision.advantage
    figures[1] += error * error / objective.batch_size
    return objective.value_weight * 2 * error / objective.batch_size


@kernel
def find_slopes(
    objective: Objective,
    heads: int,
    decisions: np.ndarray,
    scores: np.ndarray,
    values: np.ndarray,
    score_slopes: np.ndarray,
    value_slopes: np.ndarray,
    figures: np.ndarray,
) -> None:
    for row in range(len(decisions) if heads & ACTOR else 0):
        policy_slopes(objective, decisions[row], scores[row], score_slopes[row], figures)
    for row in range(len(decisions) if heads & CRITIC else 0):
        value_slopes[row] = value_slope(objective, decisions[row], values[row], figures)
