"""How fast `ludo train` runs PPO, and how much it learns in 40 seconds. Two players, against Hard.

It takes about six minutes, and needs two idle cores.
"""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack

import torch
from sb3_contrib import MaskablePPO

import ludo_training
from benchmarks.timing import Row, Work, comparison, median_rates
from ludo_training.config import Config, PpoSettings
from ludo_training.loop import learner_for

HEADINGS = ("Work", "Ours", "Against", "Theirs", "Ratio")
RULES = {"players": 2}
SECONDS, SEEDS = 40, (1, 2, 3)
ROUNDS = 8  # In each turn of the timing.


def our_steps(stack: ExitStack) -> Work:
    """A step is one decision of the learner, played and learned from, without lookahead."""
    config = Config.from_dict({"seed": 0, "rules": RULES, "ppo": {"lookahead": False}})
    learner = stack.enter_context(learner_for(config))

    def work() -> int:
        before = learner.steps
        torch.set_num_threads(config.ppo.torch_threads)
        for _ in range(ROUNDS):
            learner.learn(0.0, lambda: False)
        return learner.steps - before

    return work


def stock_steps(threads: int) -> Work:
    """The same network, games, batches and epochs, with Adam, on one thread or two, the faster."""
    ours = PpoSettings()
    model = MaskablePPO(
        ludo_training.MaskableLudoPolicy,
        ludo_training.make_vec_env(ours.envs, RULES, opponents="hard", seed=0),
        n_steps=ours.rollout_steps,
        batch_size=ours.batch_size,
        n_epochs=ours.epochs,
        policy_kwargs={"policy_layers": ours.policy_layers, "value_layers": ours.value_layers},
        device="cpu",
    )

    def work() -> int:
        torch.set_num_threads(threads)
        model.learn(steps := 2 * ours.envs * ours.rollout_steps, reset_num_timesteps=False)
        return steps

    return work


def speed_rows() -> Iterator[Row]:
    with ExitStack() as stack:
        ours, *stock = median_rates(our_steps(stack), stock_steps(1), stock_steps(2), rounds=11)
    yield comparison("PPO steps", ours, "`MaskablePPO`", max(stock))


def learned_in_time(algo: str) -> tuple[float, str]:
    """Each run trains from scratch on compiled kernels, and is judged on 20,000 other games."""
    settings = {"algo": algo, "rules": RULES, "opponent": "hard"}
    ludo_training.train(settings | {"steps": 50_000, "final_games": 12}, seed=0)  # To compile.
    runs = [ludo_training.train(settings, minutes=SECONDS / 60, seed=seed) for seed in SEEDS]
    mean = statistics.mean(run.win_rate for run in runs)
    each = ", ".join(f"{run.win_rate:.1%}" for run in runs)
    millions = statistics.mean(run.steps for run in runs) / 1e6
    return mean, f"{mean:.1%} ({each}), {millions:.1f} M steps"


def rows() -> Iterator[Row]:
    yield from speed_rows()
    (ppo, ours), (td, theirs) = learned_in_time("ppo"), learned_in_time("td")
    yield f"PPO's win rate after {SECONDS} seconds", ours, "TD's", theirs, f"{ppo / td:.3f}x"


def footnote() -> str:
    works = {"PPO steps": our_steps, "`MaskablePPO`": stock_steps, "Win rates": learned_in_time}
    return "\n".join(f"- {name}: {work.__doc__}" for name, work in works.items())
