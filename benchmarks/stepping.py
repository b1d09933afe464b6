"""Many games at once, beside the peers and beside what bounds them."""

import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gymnasium
import numpy as np

import ludo_agents
import ludo_env
from benchmarks import peers
from benchmarks.timing import Row, Work, comparison, median_rates
from ludo_env import Position, Rules
from ludo_env.compiled.dice import KEY_LIMIT
from ludo_env.compiled.loop import LIVE_GAME, deal_all
from ludo_env.envs.driver import Driver
from ludo_env.position import to_states

HEADINGS = ("Many games at once", "Rate", "Against", "Its rate", "Ratio")
TWO_PLAYERS = Rules(players=2)


def whole_games(bot: str, preset: str = "classic") -> Work:
    """A step is one roll with its move or pass."""
    rules = Rules.preset(preset)
    driver = Driver(rules, [ludo_agents.load(bot)])
    rng = np.random.default_rng(0)
    starts = to_states(Position.start(rules, first) for first in rules.colours).repeat(750)
    games = np.zeros(len(starts), dtype=LIVE_GAME)

    def work() -> int:
        deal_all(games, starts, rng.integers(KEY_LIMIT, size=len(games)))
        driver.play_on(games)
        return int(games["rolls"].sum())

    return work


def vector_steps(opponent: str, observation: str, games: int = 4096, **options: Any) -> Work:
    """A step is one random legal move by the learner, and every roll up to its next choice."""
    envs = gymnasium.make_vec(
        "Ludo-v0", games, rules=TWO_PLAYERS, opponents=opponent, observation=observation, **options
    )
    _, info = envs.reset(seed=0)
    resetting = 0
    # Drawn beforehand, so that picking the actions costs little.
    ranks = np.tile(np.arange(1, 5, dtype=np.int8), (61, games, 1))
    preferences = itertools.cycle(np.random.default_rng(0).permuted(ranks, axis=2))

    def work() -> int:
        nonlocal info, resetting
        actions = (info["action_mask"] * next(preferences)).argmax(axis=1)
        _, _, terminated, _, info = envs.step(actions)
        decisions = games - resetting
        resetting = int(np.count_nonzero(terminated))
        return decisions

    for _ in range(60):  # Until the games are at all stages.
        work()
    return work


def choices_on_two_cores(name: str) -> Work:
    """A step is one row of `choose_many`, in two threads that each take 8,192 real decisions."""
    agent = ludo_agents.load(name)
    pool = ThreadPoolExecutor(2)
    envs = ludo_env.self_play_env(8192, TWO_PLAYERS, illegal="random")
    envs.reset(seed=0)
    for actions in np.random.default_rng(0).integers(4, size=(200, envs.num_envs)):
        envs.step(actions)
    positions, dice = [envs.positions] * 2, [envs.dice] * 2
    return lambda: sum(map(len, pool.map(agent.choose_many, positions, dice)))


def rows() -> Iterator[Row]:
    games = {
        "Rolls in random games": whole_games("random"),
        "The same under `danish`": whole_games("random", "danish"),
        "Rolls by four Hard bots": whole_games("hard"),
    }
    maedn, *rates = median_rates(peers.maedn_in_cpp(), *games.values())
    for name, rate in zip(games, rates, strict=True):
        yield comparison(name, rate, "`maedn`'s random games in C++", maedn)

    others = {
        "`maedn` from Python": peers.maedn_from_python(),
        "Pgx `backgammon`": peers.pgx_steps("backgammon"),
        "Pgx `connect_four`": peers.pgx_steps("connect_four"),
    }
    steps, *rates = median_rates(vector_steps("random", "onehot"), *others.values())
    for name, rate in zip(others, rates, strict=True):
        yield comparison("Vector steps, `onehot`", steps, name, rate)

    recorded, steps = median_rates(
        vector_steps("hard", "tactical", 512, record=True), vector_steps("hard", "tactical", 512)
    )
    yield comparison("512 games against Hard, with `record=True`", recorded, "Without", steps)

    for name in ("ppo-duel", "champion:0"):
        steps, bound = median_rates(vector_steps(name, "tactical"), choices_on_two_cores(name))
        yield comparison(f"Vector steps against `{name}`", steps, "Its `choose_many` alone", bound)
