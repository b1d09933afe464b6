"""100 linear agents on the same 500 games against three random players, under `danish`."""

import statistics
import time
from collections.abc import Callable, Iterator

import numpy as np

import ludo_agents
from benchmarks.timing import Row
from ludo_env import Move, PositionBatch, observation_layout

HEADINGS = ("100 agents, 500 games each", "`win_rates`", "A loop over `evaluate`", "Ratio")
AGENTS, GAMES, RULES, ROUNDS = 100, 500, "danish", 3


class OnMoves:
    def __init__(self, generator: np.random.Generator) -> None:
        self._weights = generator.standard_normal(len(Move.FEATURES), np.float32)

    def choose_many(self, positions: PositionBatch, dice: np.ndarray) -> np.ndarray:
        moves = positions.moves(dice)
        return np.where(moves.legal, moves.features @ self._weights, -np.inf).argmax(axis=1)


def on_tactical(generator: np.random.Generator) -> ludo_agents.Agent:
    layout = observation_layout("tactical", RULES)
    moves, weights = layout.fields["moves"], generator.standard_normal(layout.move_size, np.float32)
    return ludo_agents.from_policy(lambda seen: seen[:, moves].reshape(len(seen), 4, -1) @ weights)


def _together(agents: list) -> object:
    return ludo_agents.win_rates(agents, "random", RULES, GAMES, seed=0)


def _one_by_one(agents: list) -> object:
    return [ludo_agents.evaluate(agent, "random", RULES, GAMES, seed=0) for agent in agents]


def _seconds(score: Callable[[list], object], agents: list) -> float:
    score(agents[:2])
    started = time.perf_counter()
    score(agents)
    return time.perf_counter() - started


def rows() -> Iterator[Row]:
    generator = np.random.default_rng(0)
    for label, make in (("`from_policy` on `tactical`", on_tactical), ("`Move` features", OnMoves)):
        agents = [make(generator) for _ in range(AGENTS)]
        turns = [[_seconds(way, agents) for way in (_together, _one_by_one)] for _ in range(ROUNDS)]
        ours, theirs = map(statistics.median, zip(*turns, strict=True))
        yield label, f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.2f}x"
