"""`ludo_env.jax` beside Pgx, both with 4,096 games, random moves, observations and masks."""

import time
from collections.abc import Iterator

import ludo_env.jax
from benchmarks.peers import compiled_steps, pgx_steps
from benchmarks.timing import Row, comparison, median_rates

HEADINGS = ("Steps in JAX", "Ours", "Against", "Theirs", "Ratio", "Compiling `step`")
GAMES = {
    "Two players, `tactical`": ({"players": 2}, "tactical"),
    "Two players, `onehot`": ({"players": 2}, "onehot"),
    "Four players, `danish`, `tactical`": ("danish", "tactical"),
}


def rows() -> Iterator[Row]:
    backgammon = pgx_steps("backgammon")
    for name, arguments in GAMES.items():
        env = ludo_env.jax.make(*arguments, auto_reset=True)
        work = compiled_steps(env.init, env.step)
        started = time.perf_counter()
        work()
        compiling = time.perf_counter() - started
        for _ in range(200):  # Until the games are at all stages.
            work()
        ours, theirs = median_rates(work, backgammon, rounds=11)
        yield *comparison(name, ours, "Pgx `backgammon`", theirs), f"{compiling:.0f} s"
