"""How fast frames and films are drawn, beside PettingZoo's Connect Four."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pettingzoo

import ludo_agents
import ludo_env
from benchmarks.timing import Row, Work, comparison, median_rates

HEADINGS = ("Work", "Rate", "Against", "Rate", "Ratio")

_PEER = "`connect_four_v3`'s step and `rgb_array` frame"


def steps_with_frames(env: Any) -> Work:
    rng = np.random.default_rng(0)
    env.reset(seed=0)

    def work() -> int:
        observation, _, terminated, truncated, _ = env.last()
        if terminated or truncated:
            env.reset()
            return 0
        env.step(int(rng.choice(np.flatnonzero(observation["action_mask"]))))
        env.render()
        return 1

    return work


def rolls_of_a_film(suffix: str) -> Work:
    games = [ludo_agents.play(seed=seed) for seed in range(4)]

    def work() -> int:
        game = games.pop()  # Another each time, so that no picture is left from the time before.
        with tempfile.TemporaryDirectory() as folder:
            game.save_animation(Path(folder, f"game{suffix}"))
        return len(game.turns)

    return work


def rows() -> Iterator[Row]:
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    peer = steps_with_frames(
        pettingzoo.make("aec", "classic/connect_four_v3", render_mode="rgb_array")
    )
    for mode in ("rgb_array", "ansi"):
        ours, theirs = median_rates(steps_with_frames(ludo_env.env(render_mode=mode)), peer)
        yield comparison(f"A step and an `{mode}` frame", ours, _PEER, theirs)
    for name, suffix in (("a GIF", ".gif"), ("an MP4", ".mp4")):
        ours, theirs = median_rates(rolls_of_a_film(suffix), peer, rounds=3)
        yield comparison(f"Rolls drawn into {name}", ours, _PEER, theirs)
