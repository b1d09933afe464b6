"""The calls of a student's agent, a planner or a first script: one game or position at a time."""

import copy
import random
from collections.abc import Callable, Iterator
from typing import Any

import pettingzoo

import ludo_agents
import ludo_env
from benchmarks import peers
from benchmarks.timing import Row, Work, comparison, median_rates
from ludo_env import Game, Position

HEADINGS = ("One game at a time", "Rate", "Against", "Its rate", "Ratio")


def aec_steps(env: pettingzoo.AECEnv) -> Work:
    """A step is `last()`, a random legal action and `step()`."""

    def work() -> int:
        env.reset()
        decisions = 0
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                env.step(random.choice(observation["action_mask"].nonzero()[0].tolist()))
                decisions += 1
        return decisions

    return work


def copies() -> Work:
    env = ludo_env.env()
    env.reset(seed=0)
    return lambda: len([copy.deepcopy(env) for _ in range(20)])


def real_moves(rules: ludo_env.Rules, games: int = 8) -> list[tuple[Position, int, int]]:
    """Each position, die and piece of some random games, but for the passes."""
    rng = random.Random(0)
    moves = []
    for seed in range(games):
        game = Game(rules, seed)
        while not game.is_over:
            legal = game.position.legal_moves(game.roll())
            game.play(rng.choice(legal) if legal else None)
        moves += [(turn.before, turn.die, turn.piece) for turn in game.turns]
    return [move for move in moves if move[2] is not None]


def calls(function: Callable[..., Any], arguments: list[Any]) -> Work:
    def work() -> int:
        for each in arguments:
            function(*each)
        return len(arguments)

    return work


def read_moves(position: Position, die: int, piece: int) -> list[bool]:
    return [move.captures for move in position.moves(die)]


def rows() -> Iterator[Row]:
    connect_four = pettingzoo.make("aec", "classic/connect_four_v3")
    steps, peer, recorded, copied = median_rates(
        aec_steps(ludo_env.env()),
        aec_steps(connect_four),
        aec_steps(ludo_env.env(record=True)),
        copies(),
    )
    yield comparison("PettingZoo steps", steps, "`connect_four_v3`", peer)
    yield comparison("The same with `record=True`", recorded, "Steps without", steps)
    yield comparison("`copy.deepcopy(env)`", copied, "Steps", steps)

    rules = ludo_env.Rules()
    moves = real_moves(rules)
    described = [(rules, dict(position.pieces), position.to_move) for position, _, _ in moves]
    works = {
        "`Position.play`": calls(Position.play, moves),
        "`Position.moves`, reading a field of each": calls(read_moves, moves),
        "`Position.pieces`": calls(lambda position, die, piece: position.pieces, moves),
        "`Position(...)`": calls(Position, described),
    }
    child, *rates = median_rates(peers.maedn_children(), *works.values())
    for name, rate in zip(works, rates, strict=True):
        yield comparison(name, rate, "`maedn`'s `child`", child)

    policy = ludo_agents.load("ppo-duel")
    asked = [(position, die) for position, die, _ in real_moves(ludo_env.Rules(players=2))]
    chosen, observed = median_rates(calls(policy.choose, asked), calls(ludo_env.observe, asked))
    yield comparison("A policy's `choose`", chosen, "`observe` alone", observed)
