"""`python -m benchmarks.judge PRESET` measures how far the judge of `diagnose` can be trusted.

It holds the champion's verdicts against the exact table, and against the games that agents really
lose.
"""

import argparse
from collections.abc import Callable, Iterator

import numpy as np

import ludo_agents
from benchmarks.timing import Row
from ludo_env import PositionBatch, Rules
from ludo_env.batch import Moves

HABITS: dict[str, Callable[[Moves], np.ndarray]] = {
    "captures": lambda moves: moves.captures,
    "entering": lambda moves: moves.enters,
    "blocks": lambda moves: moves.forms_block,
    "breaking blocks": lambda moves: moves.breaks_block,
    "escapes": lambda moves: moves.danger_after < moves.danger_before,
}
BASE = "champion:0"
_WORST = 100

# For each preset: a number of players, an opponent, and the habits to shun against that opponent.
_MATCHES: dict[str, list[tuple[int, str, list[str]]]] = {
    "classic": [
        (2, BASE, list(HABITS)),
        (2, "hard", ["captures"]),
        (4, BASE, ["captures", "entering", "blocks"]),
    ],
    "danish": [(4, BASE, ["captures", "entering", "blocks"])],
}


class Shunning:
    """The champion with a planted flaw: it avoids the moves of one of `HABITS`."""

    def __init__(self, habit: str) -> None:
        self.name, self._shunned = f"shuns {habit}", HABITS[habit]
        self._champion = ludo_agents.load(BASE)

    def choose_many(self, positions: PositionBatch, dice: np.ndarray) -> np.ndarray:
        after, rows, pieces = positions.afterstates(dice)
        chances = self._champion.win_chances_many(after)
        values = np.full((len(positions), 4), -np.inf)
        values[rows, pieces] = chances[np.arange(len(rows)), positions.player[rows]]
        return (values - self._shunned(positions.moves(dice))).argmax(axis=1)


def against_the_table(preset: str, games: int, seed: int) -> Iterator[Row]:
    """The same two-piece games, judged by the champion alone and by the exact table."""
    perfect = ludo_agents.load("perfect")
    rules = Rules.preset(preset, players=2, pieces=2)
    yield "Agent", "Exact", "Judged", "Largest error in a kind", "Worst that are mistakes"
    for agent in ("random", "hard", "perfect"):
        exact, judged = (
            ludo_agents.diagnose(agent, "hard", rules, games, seed, judge=judge, worst=_WORST)
            for judge in ("perfect", "champion")
        )
        errors = {kind.name: kind.loss for kind in judged.kinds}
        errors |= {kind.name: errors.get(kind.name, 0) - kind.loss for kind in exact.kinds}
        values = [(each, perfect.move_values(each.position, each.die)) for each in judged.worst]
        confirmed = sum(true[each.best] > true[each.played] for each, true in values)
        figures = (exact.loss, judged.loss, max(map(abs, errors.values())))
        yield agent, *(f"{100 * n:.2f}" for n in figures), f"{confirmed} of {len(values)}"


def against_results(preset: str, games: int, played: int, seed: int) -> Iterator[Row]:
    """What each agent gives away beyond the base agent, and how many fewer games it really wins."""
    yield "Players", "Opponent", "Agent", "Costliest kind", "Its share", "Judged", "Real"
    for players, opponent, habits in _MATCHES[preset]:
        rules = Rules.preset(preset, players=players)
        base = ludo_agents.diagnose(BASE, opponent, rules, games, seed)
        base_wins = ludo_agents.evaluate(BASE, opponent, rules, played, seed + 1)
        for agent in ["hard", *map(Shunning, habits)]:
            found = ludo_agents.diagnose(agent, opponent, rules, games, seed)
            wins = ludo_agents.evaluate(agent, opponent, rules, played, seed + 2)
            judged = _gap(found.loss - base.loss, found.ci95, base.ci95)
            real = _gap(base_wins.win_rate - wins.win_rate, wins.ci95, base_wins.ci95)
            first = found.kinds[0]
            share = f"{first.loss / found.loss:.0%}"
            yield str(players), opponent, found.agent, first.name, share, judged, real


def _gap(gap: float, *intervals: tuple[float, float]) -> str:
    return f"{100 * gap:.1f} ± {50 * np.hypot(*(high - low for low, high in intervals)):.1f}"


def main(preset: str, games: int, played: int, seed: int) -> None:
    two_pieces = against_the_table(preset, 5 * games, seed)
    for rows in (two_pieces, against_results(preset, games, played, seed)):
        headings = next(rows)
        print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
        for row in rows:
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", choices=_MATCHES)
    parser.add_argument("--games", type=int, default=200, help="full games to judge for each agent")
    parser.add_argument("--played", type=int, default=6000, help="games for each win rate")
    parser.add_argument("--seed", type=int, default=910_001)
    main(**vars(parser.parse_args()))
