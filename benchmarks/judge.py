"""`python -m benchmarks.judge` measures how far the judge of `diagnose` can be trusted.

It holds the champion's verdicts against the exact table, and against the games that agents really
lose. It takes about three minutes on two cores.
"""

import argparse
from collections.abc import Iterator

import numpy as np

import ludo_agents
from benchmarks.timing import Row
from ludo_env import PositionBatch, Rules

HABITS = {"captures": "captures", "entering": "enters", "blocks": "forms_block"}
BASE = "champion:0"
_WORST = 100


class Shunning:
    """The champion with a planted flaw: it avoids every move with this property of a `Move`."""

    def __init__(self, habit: str) -> None:
        self.name, self._shunned = f"shuns {habit}", HABITS[habit]
        self._champion = ludo_agents.load(BASE)

    def choose_many(self, positions: PositionBatch, dice: np.ndarray) -> np.ndarray:
        after, rows, pieces = positions.afterstates(dice)
        chances = self._champion.win_chances_many(after)
        values = np.full((len(positions), 4), -np.inf)
        values[rows, pieces] = chances[np.arange(len(rows)), positions.player[rows]]
        return (values - getattr(positions.moves(dice), self._shunned)).argmax(axis=1)


def against_the_table(games: int, seed: int) -> Iterator[Row]:
    """The same two-piece games, judged by the champion alone and by the exact table."""
    rules, perfect = Rules(players=2, pieces=2), ludo_agents.load("perfect")
    yield "Agent", "Exact loss", "Judged", "Largest error in a kind", "Worst that are mistakes"
    for agent in ("random", "normal", "hard", "champion-v1:0", BASE):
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


def against_results(games: int, played: int, seed: int) -> Iterator[Row]:
    """What each agent gives away beyond the base agent, and how many fewer games it really wins."""
    yield "Game", "Agent", "Dearest kind", "Opponent", "Judged", "Real"
    duel, flawed = Rules(players=2), [Shunning(habit) for habit in HABITS]
    for label, rules, opponent, agents in (
        ("classic, 2", duel, BASE, ["hard", *flawed]),
        ("classic, 2", duel, "hard", ["hard", *flawed]),
        ("danish, 4", Rules.preset("danish"), "hard", ["hard", flawed[0]]),
    ):
        base = ludo_agents.diagnose(BASE, opponent, rules, games, seed)
        base_wins = ludo_agents.evaluate(BASE, opponent, rules, played, seed + 1)
        for agent in agents:
            found = ludo_agents.diagnose(agent, opponent, rules, games, seed)
            wins = ludo_agents.evaluate(agent, opponent, rules, played, seed + 2)
            judged = _gap(found.loss - base.loss, found.ci95, base.ci95)
            real = _gap(base_wins.win_rate - wins.win_rate, wins.ci95, base_wins.ci95)
            yield label, found.agent, found.kinds[0].name, opponent, judged, real


def _gap(gap: float, *intervals: tuple[float, float]) -> str:
    return f"{100 * gap:.1f} ± {50 * np.hypot(*(high - low for low, high in intervals)):.1f}"


def main(games: int, played: int, seed: int) -> None:
    for rows in (against_the_table(games, seed), against_results(games, played, seed)):
        headings = next(rows)
        print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
        for row in rows:
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", type=int, default=300, help="games to judge for each agent")
    parser.add_argument("--played", type=int, default=12_000, help="games for each win rate")
    parser.add_argument("--seed", type=int, default=910_001)
    main(**vars(parser.parse_args()))
