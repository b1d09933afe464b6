"""How fast the champion thinks, on positions from real games."""

from collections.abc import Iterator

import numpy as np

import ludo_agents
from benchmarks.timing import Row, median_rates, per_second
from ludo_agents.builtin import ShippedNetworks
from ludo_agents.search import Search
from ludo_env import Game, Position, Rules
from ludo_env.position import to_states

HEADINGS = ("Players", "Depth", "Evaluations", "Moves in a batch", "One `choose` call")

DECISIONS = 512


class Counting:
    evaluations = 0

    def chances(self, rules: Rules, states: np.ndarray) -> np.ndarray:
        self.evaluations += len(states)
        return ShippedNetworks().chances(rules, states)


def real_decisions(rules: Rules) -> list[tuple[Position, int]]:
    """Rolls at which the legal moves differ, from games of the champion against Hard."""
    agents = [ludo_agents.load("champion:0")] + [ludo_agents.load("hard")] * (rules.players - 1)
    found = []
    for seed in range(40):
        game = Game(rules, seed)
        while (position := game.position).winner is None:
            legal = position.legal_moves(die := game.roll())
            own = position.pieces[position.to_move]
            if position.player == 0 and len({own[piece] for piece in legal}) > 1:
                found.append((position, die))
            game.play(agents[position.player].choose(position, die) if legal else None)
    return [found[index] for index in np.random.default_rng(0).permutation(len(found))[:DECISIONS]]


def _row(rules: Rules, depth: int, decisions: list[tuple[Position, int]]) -> Row:
    states, dice = to_states(p for p, _ in decisions), np.array([die for _, die in decisions])
    agent, leaf = ludo_agents.load(f"champion:{depth}"), Counting()
    Search(leaf, depth).best_pieces(rules, states, dice)
    batched, single = median_rates(
        lambda: len(Search(ShippedNetworks(), depth).best_pieces(rules, states, dice)),
        lambda: len([agent.choose(position, die) for position, die in decisions]),
        rounds=7,
    )
    evaluations = per_second(batched * leaf.evaluations / len(decisions))
    return (
        str(rules.players),
        str(depth),
        evaluations,
        per_second(batched),
        f"{1e3 / single:.2f} ms",
    )


def rows() -> Iterator[Row]:
    for rules in (Rules(players=2), Rules(players=4)):
        decisions = real_decisions(rules)
        for depth in range(3):
            yield _row(rules, depth, decisions)
