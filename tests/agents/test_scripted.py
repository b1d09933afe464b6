import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

import ludo_agents
from ludo_env import Position, PositionBatch, Rules
from strategies import any_rules, crowded_position


def choice(bot, red, yellow, die, **options):
    position = Position(Rules(players=2, **options), {"red": red, "yellow": yellow})
    return ludo_agents.load(bot).choose(position, die)


def test_normal_prefers_capture_then_home_then_entering_then_distance():
    assert choice("normal", (-1, 50, 1, 20), (33, -1, -1, -1), 6) == 2
    assert choice("normal", (-1, 50, 1, 20), (-1, -1, -1, -1), 6) == 1
    assert choice("normal", (20, 45, -1, -1), (-1, -1, -1, -1), 6) == 2
    assert choice("normal", (20, 45, 45, -1), (-1, -1, -1, -1), 5) == 1


def test_normal_ties_between_pieces_that_both_reach_home():
    assert choice("normal", (53, 55, -1, -1), (-1, -1, -1, -1), 4, exact_finish=False) == 0


def test_hard_takes_the_further_travelled_victim():
    assert choice("hard", (1, 27, -1, -1), (30, 4, -1, -1), 3) == 0


def test_hard_runs_from_danger():
    assert choice("hard", (45, 31, -1, -1), (-1, -1, -1, -1), 4) == 0
    assert choice("hard", (45, 31, -1, -1), (1, -1, -1, -1), 4) == 1


@pytest.mark.parametrize(("bot", "shares"), [("random", [2, 2, 2]), ("easy", [1, 1, 4])])
def test_random_choices_have_the_stated_odds(bot, shares):
    position = Position(Rules(players=2), {"red": (3, 3, -1, 9), "yellow": (-1,) * 4})
    agent = ludo_agents.load(bot, seed=0)
    counts = Counter(agent.choose(position, 2) for _ in range(6000))
    assert chisquare([counts[0], counts[1], counts[3]], [1000 * n for n in shares]).pvalue > 0.001


def test_a_seed_fixes_the_choices():
    position = Position.start(Rules())
    agents = [ludo_agents.load("random", seed) for seed in (1, 1, 2)]
    first, again, other = ([agent.choose(position, 6) for _ in range(20)] for agent in agents)
    assert first == again != other


@pytest.mark.parametrize("name", ["hard", "champion:0"])
def test_asking_with_no_legal_move_is_an_error(name):
    with pytest.raises(ValueError, match="no legal move with a 3"):
        ludo_agents.load(name).choose(Position.start(Rules()), 3)


@settings(max_examples=25)
@given(any_rules, st.integers())
def test_hard_answers_a_batch_as_it_answers_each_row(rules, seed):
    rng, hard = random.Random(seed), ludo_agents.load("hard")
    drawn = ((crowded_position(rules, rng), rng.randint(1, 6)) for _ in range(150))
    asked = [(position, die) for position, die in drawn if position.legal_moves(die)]
    positions, dice = zip(*asked, strict=True)
    answers = hard.choose_many(PositionBatch.of(positions), dice)
    assert answers.tolist() == [hard.choose(*pair) for pair in asked]
