"""The engine and the environments against their peers, and against what bounds them.

`python -m benchmarks.stepping` prints only the second kind of row, each with its target, in under
a minute. It needs two idle cores.
"""

import itertools
import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import gymnasium
import numpy as np
import pettingzoo

import ludo_agents
import ludo_env
from benchmarks.timing import Row, Work, comparison, median_rates
from ludo_env import Position, Rules
from ludo_env.compiled.dice import KEY_LIMIT
from ludo_env.compiled.loop import LIVE_GAME, deal_all
from ludo_env.envs.driver import play_on
from ludo_env.position import to_states

HEADINGS = ("Work", "Ours", "Against", "Theirs", "Ratio")
NETWORKS = {"`champion:0`": "champion:0", "a PPO model": "tests/fixtures/policy-v1.safetensors"}
TWO_PLAYERS = Rules(players=2)


def whole_games(bot: str, preset: str = "classic") -> Work:
    """A step is one roll with its move or pass."""
    rules, agents, rng = Rules.preset(preset), [ludo_agents.load(bot)], np.random.default_rng(0)
    starts = to_states(Position.start(rules, first) for first in rules.colours).repeat(750)
    games = np.zeros(len(starts), dtype=LIVE_GAME)

    def work() -> int:
        deal_all(games, starts, rng.integers(KEY_LIMIT, size=len(games)))
        play_on(rules, games, agents)
        return int(games["rolls"].sum())

    return work


def vector_steps(
    opponent: str = "random", observation: str = "onehot", games: int = 4096, workers: int = 2
) -> Work:
    """A step is one random legal move by the learner, and every roll up to its next choice."""
    options = {"opponents": opponent, "observation": observation, "workers": workers}
    envs = gymnasium.make_vec("Ludo-v0", games, rules=TWO_PLAYERS, **options)
    _, info = envs.reset(seed=0)
    resetting = 0
    # Drawn beforehand, so that picking the actions costs little.
    ranks = np.tile(np.arange(1, 5, dtype=np.int8), (61, games, 1))
    preferences = itertools.cycle(np.random.default_rng(0).permuted(ranks, axis=2))

    def work() -> int:
        nonlocal info, resetting
        actions = (info["action_mask"] * next(preferences)).argmax(axis=1)
        _, _, terminated, _, info = envs.step(actions)
        decisions, resetting = games - resetting, int(np.count_nonzero(terminated))
        return decisions

    for _ in range(60):  # Until the games are at all stages.
        work()
    return work


def choices_on_two_cores(name: str) -> Work:
    """A step is one row of `choose_many`, in two threads that each take 8,192 real decisions."""
    agent, pool = ludo_agents.load(name), ThreadPoolExecutor(2)
    envs = ludo_env.self_play_env(8192, TWO_PLAYERS, illegal="random")
    envs.reset(seed=0)
    for actions in np.random.default_rng(0).integers(4, size=(200, envs.num_envs)):
        envs.step(actions)
    positions, dice = [envs.positions] * 2, [envs.dice] * 2
    return lambda: sum(map(len, pool.map(agent.choose_many, positions, dice)))


def aec_loop(env: pettingzoo.AECEnv) -> Work:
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


def match_games(name: str, games: int, workers: int) -> Work:
    """A step is one four-player game against Hard, played as `ludo bench` plays it."""
    agent = ludo_agents.load(name)
    return lambda: ludo_agents.evaluate(agent, "hard", Rules(), games, 0, workers=workers).games


def separate_loops(threads: int) -> Work:
    """A step is one roll, in loops that share nothing. It shows what the second core is worth."""
    loops = [whole_games("hard") for _ in range(threads)]

    def work() -> int:
        with ThreadPoolExecutor(threads) as pool:
            return sum(pool.map(lambda loop: sum(loop() for _ in range(6)), loops))

    return work


def rows_and_targets() -> Iterator[tuple[Row, float]]:
    for (label, name), target in zip(NETWORKS.items(), (1 / 2, 1 / 3), strict=True):
        steps = partial(vector_steps, name, "tactical")
        many, few, bound = median_rates(steps(), steps(512), choices_on_two_cores(name))
        work, against = f"Vector steps against {label}", "Its `choose_many` on two cores"
        yield comparison(f"{work}, 4,096 games", many, against, bound), target
        yield comparison(f"{work}, 512 games", few, "The same with 4,096", many), 3 / 4

    steps = partial(vector_steps, "hard", "tactical")
    two, *alone = median_rates(steps(), steps(512, workers=1), steps(workers=1))
    for games, one in zip(("512", "4,096"), alone, strict=True):
        work = "Vector steps against Hard, 4,096 games"
        yield comparison(work, two, f"One thread with {games}", one), 1.7


def rows() -> Iterator[Row]:
    from benchmarks import peers  # They need the `bench` extra.

    ours, hard, maedn, ludopy = median_rates(
        whole_games("random"), whole_games("hard"), peers.maedn_in_cpp(), peers.ludopy_games()
    )
    yield comparison("Random games, rolls", ours, "`maedn` in C++", maedn)
    yield comparison("Random games, rolls", ours, "`ludopy`", ludopy)
    yield comparison("Four Hard bots, rolls", hard, "Our random games", ours)

    danish, classic = median_rates(whole_games("random", "danish"), whole_games("random"))
    yield comparison("Random games under `danish`, rolls", danish, "Under `classic`", classic)

    ours, maedn = median_rates(vector_steps(), peers.maedn_from_python())
    yield comparison("Vector steps", ours, "`maedn` from Python", maedn)

    for game in ("backgammon", "connect_four"):
        ours, theirs = median_rates(vector_steps(), peers.pgx_steps(game))
        yield comparison("Vector steps", ours, f"Pgx `{game}`", theirs)

    yield from (row for row, _ in rows_and_targets())

    connect_four = pettingzoo.make("aec", "classic/connect_four_v3")
    ours, theirs = median_rates(aec_loop(ludo_env.env()), aec_loop(connect_four))
    yield comparison("AEC steps", ours, "`connect_four_v3`", theirs)

    scaled = {
        "`ludo bench hard` on two cores, games": partial(match_games, "hard", 60_000),
        "`ludo bench champion:1` on two cores, games": partial(match_games, "champion:1", 1536),
        "The control on two cores, rolls": separate_loops,
    }
    works = [work_on(cores) for work_on in scaled.values() for cores in (2, 1)]
    rates = median_rates(*works)
    for name, two, one in zip(scaled, rates[::2], rates[1::2], strict=True):
        yield comparison(name, two, "One core", one)


def footnote() -> str:
    from benchmarks import peers

    works = {
        "Our games": whole_games,
        "`maedn` in C++": peers.maedn_in_cpp,
        "`ludopy`": peers.ludopy_games,
        "Our vector environment": vector_steps,
        "`maedn` from Python": peers.maedn_from_python,
        "`choose_many`": choices_on_two_cores,
        "Pgx": peers.pgx_steps,
        "Both AEC loops": aec_loop,
        "`ludo bench`": match_games,
        "The control": separate_loops,
    }
    return "\n".join(f"- {name}: {work.__doc__}" for name, work in works.items())


if __name__ == "__main__":
    for row, target in rows_and_targets():
        print(*row, f"target {target:.2f}x", sep=" | ", flush=True)
