"""One loop on LUDOpy and on `ludo_env.ludopy`: its speed, and what LUDOpy's bugs do to a win rate.

`python -m benchmarks on_ludopy` times it, and `python -m benchmarks.on_ludopy` plays the games.
"""

import argparse
import math
import random
from collections.abc import Iterator
from types import ModuleType

import ludopy as real
import numpy as np

from benchmarks.timing import Row, Work, comparison, median_rates
from ludo_env import ludopy as ours

HEADINGS = ("Rolls in LUDOpy's loop", "Ours", "Against", "Theirs", "Ratio")
_GLOBES = (*ours.player.GLOB_INDEXS, 14, 27, 40)  # The last three are the rivals' starts.


def _random_games(library: ModuleType, ghosts: list[int], reads: int = 0) -> Work:
    """Before each move, it reads every player's pieces `reads` times, as some programs do."""
    game = library.Game(ghost_players=ghosts)

    def work() -> int:
        game.reset()
        rolls, is_over = 0, False
        while not is_over:
            (_, legal, _, _, _, is_over), _ = game.get_observation()
            for _ in range(reads):
                _ = [game.players[seat].pieces for seat in range(4)]
            piece = legal[np.random.randint(0, len(legal))] if len(legal) else -1
            _, _, _, _, _, is_over = game.answer_observation(piece)
            rolls += 1
        return rolls

    return work


def rows() -> Iterator[Row]:
    for ghosts in ([], [1, 3]):
        rates = median_rates(_random_games(ours, ghosts), _random_games(real, ghosts))
        yield comparison(f"{4 - len(ghosts)} random players", rates[0], "LUDOpy", rates[1])
    rates = median_rates(_random_games(ours, [], reads=25), _random_games(real, [], reads=25))
    yield comparison("The same 4, reading `pieces` 100 times", rates[0], "LUDOpy", rates[1])


def simple(die: int, legal: np.ndarray, own: np.ndarray, rivals: np.ndarray) -> int:
    """Capture if it can, or else enter a piece, or else move the one that is furthest along."""

    def merit(piece: int) -> tuple[bool, bool, int]:
        target = own[piece] + die if own[piece] else ours.player.START_INDEX
        _, met = ours.get_enemy_at_pos(target, rivals)
        is_open = target < ours.player.HOME_AREAL_INDEXS[0] and target not in _GLOBES
        return is_open and len(met) == 1, not own[piece], own[piece]

    return max(legal, key=merit) if len(legal) > 1 else legal[0]


def _win_rate(library: ModuleType, games: int) -> tuple[float, float]:
    """That of `simple` in seat 0 against three random players, and its standard error."""
    np.random.seed(0)
    game, rng, wins = library.Game(), random.Random(0), 0
    game._add_to_hist = lambda: None  # LUDOpy spends a third of its time there.
    for _ in range(games):
        game.reset()
        while game.first_winner_was == -1:
            (die, legal, own, rivals, _, _), player = game.get_observation()
            if len(legal):
                piece = rng.choice(legal) if player else simple(die, legal, own, rivals)
            game.answer_observation(piece if len(legal) else -1)
        wins += game.first_winner_was == 0
    rate = wins / games
    return rate, math.sqrt(rate * (1 - rate) / games)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=10_000, help="on each library")
    games = parser.parse_args().games
    there, here = _win_rate(real, games), _win_rate(ours, games)
    gap = there[0] - here[0], math.hypot(there[1], here[1])
    for name, (rate, error) in {"LUDOpy": there, "ludo_env.ludopy": here, "Gap": gap}.items():
        print(f"{name}: {rate:.1%} ({rate - 1.96 * error:.1%} to {rate + 1.96 * error:.1%})")


if __name__ == "__main__":
    main()
