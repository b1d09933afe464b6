"""`python -m benchmarks.quiz` makes the questions of the quiz. It takes about 10 minutes of a core.

Picking and proving are kept apart. The champion's search picks each question, names its best move
and fixes the number of rollouts. Only then are they played, once, and they can only reject it. The
stored chances are the search's, since rollouts that passed a test would overstate the gap.

Each question comes from a different game of `normal`, `hard` or `champion-v3:0` against itself. The
questions cover 16 kinds of mistake in turn, and each piece is best about equally often.

| Questions | Players | The best move leads by | Proof |
|---|---|---|---|
| 140 | 2 | 2 points or more | The exact table |
| 220 | 2 | 5 points or more | Rollouts |
| 140 | 4 | 6 points or more | Rollouts |

Rollouts have 400 to 2,176 games a move. The move must lead every other by three standard errors,
and 121 of 481 candidates did not. As a check, the 140 four-player questions and 40 of the
two-player ones were rolled out again on new dice. The same move came first in 179 of them, and in
the last when it was given 5,000 rollouts.
"""

import argparse
import itertools
import json
import math
import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import ludo_agents
from ludo_agents.analysis.decisions import KINDS, classify
from ludo_env import Position, PositionBatch, Rules
from ludo_env.core.board import HOME
from ludo_env.files.storage import write_atomically

SEED = 1
PLAYERS = ("normal", "hard", "champion-v3:0")  # Each plays a third of the games against itself.
JUDGE = "champion-v3:2"
ROLLOUT_AGENT = "champion-v3:0"
EXACT_JUDGE = "champion-v3:0+exact"
PROOF = 3.0  # The standard errors by which the best move must lead every other in the rollouts.
PLANNED_PROOF = 4.0  # Enough rollouts are played for a true lead to reach this many.
FEWEST_ROLLOUTS = 400


class Part(NamedTuple):
    """One part of the quiz."""

    players: int
    is_exact: bool  # Its positions are in the solved endgame.
    questions: int
    smallest_lead: float  # Of the best move over the next, in win chance.
    games: int  # That each of PLAYERS plays, to find its questions in.


PARTS = (
    Part(2, True, 140, 0.02, 500),
    Part(2, False, 220, 0.05, 500),
    Part(4, False, 140, 0.06, 400),
)


class Candidate(NamedTuple):
    game: tuple[str, int]
    position: Position
    die: int


def questions_of(part: Part, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    """Take each kind of mistake in turn, and at most one question from a game."""
    by_kind = _candidates(part, rng)
    judge = ludo_agents.load(EXACT_JUDGE if part.is_exact else JUDGE)
    used_games, used_boards = set(), set()
    accepted = 0
    while accepted < part.questions:
        if not by_kind:
            raise RuntimeError(f"too few games for {part}")
        for kind in sorted(by_kind):
            game, position, die = by_kind[kind].pop(rng.integers(len(by_kind[kind])))
            if not by_kind[kind]:
                del by_kind[kind]
            board = die, position.to_move, *map(tuple, map(sorted, position.pieces.values()))
            if game in used_games or board in used_boards or accepted == part.questions:
                continue
            position = _renumbered(position, judge.choose(position, die), accepted % 4, rng)
            chances = judge.move_values(position, die)
            best, runner_up = _two_best(position, chances)
            if chances[best] - chances[runner_up] < part.smallest_lead:
                continue
            used_games.add(game)
            used_boards.add(board)
            seed = int(rng.integers(2**31))
            proof = "exact" if part.is_exact else prove(position, die, chances, seed)
            if proof is None:
                print(f"Not proved: a {die} in {position}", file=sys.stderr)
                continue
            (kinds,) = classify(PositionBatch.of([position]), np.array([die]), np.array([best]))
            accepted += 1
            yield {
                "players": part.players,
                "position": str(position),
                "die": die,
                "kind": KINDS[kinds[runner_up]].name,
                "chances": {piece: round(chance, 4) for piece, chance in chances.items()},
                "proof": proof,
            }


def _candidates(part: Part, rng: np.random.Generator) -> dict[int, list[Candidate]]:
    """Play games, and keep the decisions that look clear, by the kind of their nearest mistake."""
    judge = ludo_agents.load(EXACT_JUDGE if part.is_exact else ROLLOUT_AGENT)
    by_kind = defaultdict(list)
    for name in PLAYERS:
        for games, positions, dice in _decisions(name, part, rng):
            after, rows, pieces = positions.afterstates(dice)
            chances = np.full((len(positions), 4), -np.inf)
            movers = positions.player[rows]
            chances[rows, pieces] = judge.win_chances_many(after)[np.arange(len(after)), movers]
            runner_up, best = np.argsort(chances, axis=1)[:, -2:].T
            second, first = np.sort(chances, axis=1)[:, -2:].T
            kinds = classify(positions, dice, best)
            for row in np.flatnonzero(first - second >= part.smallest_lead):
                candidate = Candidate((name, int(games[row])), positions[row], int(dice[row]))
                by_kind[int(kinds[row, runner_up[row]])].append(candidate)
    return dict(by_kind)


def _decisions(
    name: str, part: Part, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, PositionBatch, np.ndarray]]:
    """For each roll, the games that have a choice and belong in the part, with their dice."""
    agent = ludo_agents.load(name, seed=SEED)
    positions = PositionBatch.start(Rules(players=part.players), part.games, SEED)
    games = np.arange(part.games)
    while len(games):
        dice = rng.integers(1, 7, len(games))
        has_choice = np.bincount(positions.afterstates(dice)[1]) > 1
        is_solved = ((positions.pieces == HOME).sum(axis=2) >= 2).all(axis=1) & (part.players == 2)
        wanted = has_choice & (is_solved == part.is_exact)
        if wanted.any():
            yield games[wanted], positions[wanted], dice[wanted]
        can_move = np.flatnonzero(positions.legal_mask(dice).any(axis=1))
        pieces = np.full(len(games), -1)
        if len(can_move):
            pieces[can_move] = agent.choose_many(positions[can_move], dice[can_move])
        positions = positions.play(dice, pieces)
        goes_on = np.flatnonzero(positions.winner < 0)
        games = games[goes_on]
        positions = positions[goes_on]


def _renumbered(position: Position, best: int, number: int, rng: np.random.Generator) -> Position:
    """Shuffle the mover's pieces so that the best has this number. No number is then a clue."""
    own = list(position.pieces[position.to_move])
    best_progress = own.pop(best)
    rng.shuffle(own)
    own.insert(number, best_progress)
    pieces = {**position.pieces, position.to_move: own}
    return Position(position.rules, pieces, position.to_move, position.sixes)


def _two_best(position: Position, chances: dict[int, float]) -> tuple[int, int]:
    """The pieces of the two best moves. Pieces that stand together make the same move."""
    own = position.pieces[position.to_move]
    best, *others = sorted(chances, key=lambda piece: -chances[piece])
    return best, next(piece for piece in others if own[piece] != own[best])


def prove(
    position: Position, die: int, chances: dict[int, float], seed: int
) -> dict[str, Any] | None:
    """The rollouts' evidence for the judge's move, or None if it is not clear of every other."""
    best, runner_up = _two_best(position, chances)
    # Shared dice take about a third off the variance of the difference between two moves.
    variance = 0.7 * sum(chances[piece] * (1 - chances[piece]) for piece in (best, runner_up))
    planned = variance * (PLANNED_PROOF / (chances[best] - chances[runner_up])) ** 2
    games = max(math.ceil(planned), FEWEST_ROLLOUTS)
    played = ludo_agents.rollouts(position, die, ROLLOUT_AGENT, games, seed, workers=1)
    own = position.pieces[position.to_move]
    margins = []
    for piece, move in played.moves.items():
        if own[piece] != own[best]:
            low, high = move.behind_ci95
            standard_error = (high - low) / (2 * 1.96)
            margins.append((low + high) / 2 / standard_error if move.behind else 0.0)
    if own[played.best] != own[best] or min(margins) < PROOF:
        return None
    return {"games": games, "seed": seed, "standard_errors": round(min(margins), 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new JSON file, as a released quiz never changes")
    out = parser.parse_args().out
    if out.exists():
        parser.error(f"{out} exists")
    parts = (
        questions_of(part, np.random.default_rng([SEED, number]))
        for number, part in enumerate(PARTS)
    )
    lines = []
    for question in itertools.chain.from_iterable(parts):
        lines.append(json.dumps(question))
        print(len(lines), lines[-1], file=sys.stderr)
    random.Random(SEED).shuffle(lines)  # Until now, the best pieces went 0, 1, 2, 3 in turn.
    listed = ",\n".join(lines)
    write_atomically(out, f'{{"version": 1, "questions": [\n{listed}\n]}}\n')


if __name__ == "__main__":
    main()
