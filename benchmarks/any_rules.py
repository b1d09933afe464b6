"""`python -m benchmarks.any_rules` holds `champion:0` against specialists in other rules.

A specialist is a TD run on exactly those rules, with the default settings. Its budget is in CPU
seconds, so that a busy machine does not weaken it. Each takes about five minutes of one core.
"""

import argparse
import itertools
import random
import time
from collections.abc import Iterator
from contextlib import closing

import ludo_agents
from ludo_agents.builtin import value_agent
from ludo_agents.models.features import knows
from ludo_agents.models.model_file import Model
from ludo_env import Rules
from ludo_env.rules import draw_rules
from ludo_training.config import Config
from ludo_training.td.learner import TdLearner

SEATINGS = (
    {"players": 3},
    {"teams": True},
    {"players": 2},
    {},
    {"players": 2, "two_colours": True},
)


def rule_sets(options: str, seed: int) -> Iterator[Rules]:
    """The seatings take turns. `new` rules are those that `champion-v2` predates."""
    if options == "danish":
        yield from (Rules.preset("danish", players=players) for players in (2, 4))
        return
    rng = random.Random(seed)
    for seating in itertools.cycle(SEATINGS):
        fixed = {"players": 4, "teams": False, "two_colours": False} | seating
        rules = draw_rules(rng, **fixed)
        while knows(2, rules) != (options == "old"):
            rules = draw_rules(rng, **fixed)
        yield rules


def specialist(rules: Rules, cpu_seconds: float, seed: int) -> tuple[Model, int]:
    """Also returns how many rolls it learned from."""
    with closing(TdLearner(Config(algo="td", seed=seed, rules=rules), workers=1)) as learner:
        for _ in range(2):  # Compiling is not part of the budget.
            learner.learn(0, lambda: False)
        start = time.process_time()
        while (progress := (time.process_time() - start) / cpu_seconds) < 1:
            learner.learn(progress, lambda: False)
        return learner.export(), learner.steps


def row(model: Model, rolls: int, games: int, seed: int) -> str:
    rules, rival = model.rules, value_agent(model, "specialist")
    result = ludo_agents.evaluate("champion:0", rival, rules, games, seed)
    won = "{:.1%} ({:.1%} to {:.1%})".format(result.win_rate, *result.ci95)
    share = result.win_rate / rules.par
    return f"| {rules.players} | {rules.summary()} | {rolls:,} | {won} | {share:.0%} |"


def main(options: str, count: int, seed: int, cpu_seconds: float, games: int) -> None:
    print("| Players | Rules | Specialist's rolls | Win rate | Share of par |")
    print("|---|---|---|---|---|")
    for rules in itertools.islice(rule_sets(options, seed), count):
        print(row(*specialist(rules, cpu_seconds, seed), games, seed + 1), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("options", choices=("danish", "new", "old"))
    parser.add_argument("--count", type=int, default=len(SEATINGS))
    parser.add_argument("--seed", type=int, default=7001)
    parser.add_argument("--cpu-seconds", type=float, default=240, help="for each specialist")
    parser.add_argument("--games", type=int, default=24_000)
    main(**vars(parser.parse_args()))
