import functools
import os
import random
import threading

import numpy as np
import pytest

from ludo_agents import AgentError, evaluate, load
from ludo_agents.hosting.copies import Copies
from ludo_env import LudoError, Position, Rules
from ludo_env.agent import AdaptedAgent

SMALL = Rules(players=2, pieces=2)
MODULE_GENERATOR = random.Random()
MODULE_MEMORY = []


@functools.cache
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


class Restless:
    """Has every kind of state and randomness, and none of it seeded."""

    def __init__(self):
        self.calls = 0
        self.generator = np.random.default_rng()
        self.bot = load("random")

    def choose(self, position, die):
        self.calls += 1
        MODULE_MEMORY.append(die)
        noise = random.randrange(9) + np.random.randint(9) + MODULE_GENERATOR.randrange(9)
        noise += self.generator.integers(9) + self.bot.choose(position, die) + hash("text") % 7
        moves = position.legal_moves(die)
        return moves[(noise + self.calls + len(MODULE_MEMORY) + fibonacci(die)) % len(moves)]


class Delegate:
    def __init__(self, choose):
        self.choose = choose


class Drawing:
    def __init__(self):
        self.generators = random.Random(1), np.random.default_rng(1), np.random.RandomState(1)

    def draws(self):
        return [each.random() for each in (*self.generators, random, np.random)]


class Locked:
    def __init__(self, seed):
        self.lock, self.generator = threading.Lock(), random.Random(seed)

    def choose(self, position, die):
        return self.generator.choice(position.legal_moves(die))


def test_a_stateful_random_agent_gives_one_result_on_any_workers():
    before = random.getstate()
    alone = evaluate(Restless(), Restless(), SMALL, 301, seed=3, workers=2)
    assert alone == evaluate(Restless(), Restless(), SMALL, 301, seed=3, workers=3)
    assert random.getstate() == before
    assert not MODULE_MEMORY


def test_each_copy_draws_numbers_of_its_own():
    copies = Copies(AdaptedAgent(Drawing(), "drawing"))
    first, again, other = (copies(seed).draws() for seed in (1, 1, 2))
    assert first == again
    assert len({*first, *other}) == 10


def test_a_python_agent_gets_the_same_games_as_a_compiled_one():
    rules, hard, easy = Rules(players=3, pieces=3), load("hard"), load("easy")
    expected = evaluate(hard, easy, rules, 200, seed=0)._result
    assert evaluate(Delegate(hard.choose), easy, rules, 200, seed=0)._result == expected


def test_an_agent_that_cannot_be_pickled_is_refused_or_made_anew():
    with pytest.raises(AgentError, match=r"Locked cannot be copied.*lock"):
        evaluate(Locked(0), load("hard"), SMALL, 10, seed=0, workers=2)
    first, second = (Copies(AdaptedAgent(Locked(n), "locked"), Locked)(5) for n in (0, 1))
    assert first.generator.random() == second.generator.random()


@pytest.mark.parametrize(
    ("choose", "message"),
    [
        (lambda position, die: 3, "chose piece 3 with die"),
        (lambda position, die: 1 / 0, "raised ZeroDivisionError: division by zero .*, with die"),
    ],
)
def test_a_failing_agent_is_reported_with_the_position_and_die(choose, message):
    with pytest.raises(AgentError, match=message) as caught:
        evaluate(load("hard"), Delegate(choose), SMALL, 500, seed=0)
    assert Position.parse(str(caught.value).split("'")[1], SMALL).winner is None


def test_an_agent_that_ends_its_process_is_reported():
    with pytest.raises(LudoError, match="ended with status 7"):
        evaluate(
            Delegate(lambda position, die: os._exit(7)), load("hard"), SMALL, 10, seed=0, workers=2
        )
