"""Today's code beside the first release's, each in a process of its own.

Each maker of work imports what it needs by itself, as its source is sent to that process.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack

from benchmarks.release import COMMIT, in_process, release_environment
from benchmarks.timing import Row, Work, comparison, median_rates
from ludo_env.compiled.threads import available_cores

HEADINGS = ("Work", "Ours", "Against", "Theirs", "Ratio")

POLICY = "tests/fixtures/policy-v1.safetensors"


def games(bot: str) -> Work:
    import ludo_agents
    from ludo_agents import evaluate
    from ludo_env import Rules

    agent = ludo_agents.load(bot)
    return lambda: evaluate(agent, agent, Rules(), 3072, 0, workers=1)._result.rolls


def vector_steps(players: int, opponent: str, observation: str) -> Work:
    import gymnasium

    import ludo_agents
    from ludo_env import Rules

    if not hasattr(ludo_agents, "evaluate"):  # The release had one champion, with no version.
        opponent = opponent.replace("champion-v1", "champion")
    options = {"rules": Rules(players=players), "opponents": opponent, "observation": observation}
    envs = gymnasium.make_vec("ludo_env:Ludo-v0", 4096, **options)
    masks = [envs.reset(seed=0)[1]["action_mask"]]

    def work() -> int:
        masks[0] = envs.step(masks[0].argmax(axis=1))[4]["action_mask"]
        return envs.num_envs

    return work


def single_steps(interface: str) -> Work:
    import gymnasium

    import ludo_env

    env = ludo_env.env() if interface == "AEC" else gymnasium.make("ludo_env:Ludo-v0")

    def aec_game() -> int:
        env.reset()
        for steps, _ in enumerate(env.agent_iter()):
            seen, _, terminated, _, _ = env.last()
            if terminated:
                return steps
            env.step(int(seen["action_mask"].argmax()))
        return 0

    def gymnasium_game() -> int:
        (_, info), steps, terminated = env.reset(), 0, False
        while not terminated:
            _, _, terminated, _, info = env.step(int(info["action_mask"].argmax()))
            steps += 1
        return steps

    return aec_game if interface == "AEC" else gymnasium_game


def training(algo: str, workers: int) -> Work:
    import dataclasses
    import importlib

    from ludo_training.config import Config

    config = Config.from_dict({"algo": algo, "seed": 0, "rules": {"players": 2}})
    if hasattr(config.td, "feature_version"):  # So that both sides learn the same network.
        config = dataclasses.replace(config, td=dataclasses.replace(config.td, feature_version=1))
    module = importlib.import_module(f"ludo_training.{algo}.learner")
    learner = getattr(module, f"{algo.capitalize()}Learner")(config, workers)

    def work() -> int:
        before = learner.steps
        learner.learn(0.5, lambda: False)
        return learner.steps - before

    return work


def rows() -> Iterator[Row]:
    cores = min(available_cores(), 2)
    works = {
        "Four random bots on one core, rolls": (games, "random"),
        "Four Hard bots on one core, rolls": (games, "hard"),
        "Vector steps, `tactical`, against three Hards": (vector_steps, 4, "hard", "tactical"),
        "Vector steps, `tactical`, against one Hard": (vector_steps, 2, "hard", "tactical"),
        "Vector steps, `onehot`, against `random`": (vector_steps, 2, "random", "onehot"),
        "Vector steps against `champion-v1:0`": (vector_steps, 2, "champion-v1:0", "tactical"),
        "Vector steps against a PPO model": (vector_steps, 2, POLICY, "tactical"),
        "AEC steps": (single_steps, "AEC"),
        "Gymnasium steps": (single_steps, "Gymnasium"),
        "PPO training, steps": (training, "ppo", cores),
        "TD training on the first features, rolls": (training, "td", cores),
    }
    with release_environment() as release:
        for name, work in works.items():
            with ExitStack() as stack:
                sides = [stack.enter_context(in_process(e, *work)) for e in (os.environ, release)]
                ours, theirs = median_rates(*sides)
            yield comparison(name, ours, COMMIT, theirs)
