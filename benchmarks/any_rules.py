"""`python -m benchmarks.any_rules` holds `champion:0` against specialists in rules drawn at random.

Each specialist is a TD run that is trained on exactly those rules. It takes about half an hour.
"""

import argparse
import random
from collections.abc import Iterator

import ludo_agents
import ludo_training
from ludo_app.web.house_rules import SIZES, summary
from ludo_env import Rules
from ludo_env.rules import CHOICES


def drawn_rules(count: int, seed: int) -> Iterator[Rules]:
    """They go through every way of seating a game and every block rule. The rest is random."""
    rng = random.Random(seed)
    for index in range(count):
        fields = {name: rng.choice(choices) for name, choices in CHOICES.items()}
        blocks = CHOICES["blocks"][index % len(CHOICES["blocks"])]
        yield Rules(**fields | SIZES[index % len(SIZES)] | {"blocks": blocks})


def main(count: int, first: int, seed: int, steps: int, games: int, workers: int | None) -> None:
    print("| Players | Rules | Win rate | 95% interval | Share of par |\n|---|---|---|---|---|")
    for rules in list(drawn_rules(count, seed))[first:]:
        config = {"algo": "td", "steps": steps, "evaluations": 1, "final_games": 12, "seed": seed}
        rival = ludo_training.train(config, rules=rules, workers=workers).agent
        result = ludo_agents.evaluate("champion:0", rival, rules, games, seed + 1, workers=workers)
        figures = f"{result.win_rate:.1%} | " + "{:.1%} to {:.1%}".format(*result.ci95)
        share = result.win_rate / rules.par
        print(f"| {rules.players} | {summary(rules)} | {figures} | {share:.0%} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=12)
    parser.add_argument("--first", type=int, default=0, help="skip this many, to split the work")
    parser.add_argument("--seed", type=int, default=7001)
    parser.add_argument("--steps", type=int, default=6_000_000, help="rolls for each specialist")
    parser.add_argument("--games", type=int, default=24_000)
    parser.add_argument("--workers", type=int)
    main(**vars(parser.parse_args()))
