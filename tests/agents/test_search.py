import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ludo_agents
from ludo_env import Position, Rules
from strategies import any_rules, crowded_position


def plain_expectimax(leaf, position, depth):
    """One position at a time through `Position`; as documented, the leaf picks inner moves."""
    if depth == 0 or position.winner is not None:
        return np.array(leaf.win_chances(position))
    total = 0
    for die in range(1, 7):
        options = [position.play(die, piece) for piece in position.legal_moves(die) or [None]]
        best = max(options, key=lambda after: leaf.win_chances(after)[position.player])
        total += plain_expectimax(leaf, best, depth - 1) / 6
    return total


@settings(max_examples=60)
@given(any_rules, st.integers(0, 2**32))
def test_chances_are_probabilities_under_any_rules(rules, seed):
    position = crowded_position(rules, random.Random(seed))
    agent = ludo_agents.load("champion:1")
    chances = agent.win_chances(position)
    assert len(chances) == rules.players
    assert min(chances) >= 0
    assert sum(chances) == pytest.approx(2 if rules.teams else 1, abs=1e-5)
    for die in range(1, 7):
        assert tuple(agent.move_values(position, die)) == position.legal_moves(die)
        if position.legal_moves(die):
            assert agent.choose(position, die) in position.legal_moves(die)


@settings(max_examples=15)
@given(any_rules, st.integers(0, 2**32))
def test_search_equals_a_plain_expectimax(rules, seed):
    position = crowded_position(rules, random.Random(seed))
    expected = plain_expectimax(ludo_agents.load("champion:0"), position, 2)
    assert ludo_agents.load("champion:2").win_chances(position) == pytest.approx(expected, abs=1e-4)


def test_a_forced_finish_is_exact():
    # Any roll takes the mover home, so one roll of lookahead leaves no doubt.
    rules = Rules(players=2, exact_finish=False)
    position = Position(rules, {"red": (55, 56, 56, 56), "yellow": (55, 56, 56, 56)}, "yellow")
    assert ludo_agents.load("champion:1").win_chances(position) == pytest.approx((0, 1))


def test_search_counts_sixes():
    rules = Rules(players=2, exact_finish=False)
    position = Position(rules, {"red": (55, 56, 56, 56), "yellow": (55, 56, 56, 56)}, sixes=2)
    assert ludo_agents.load("champion:2").win_chances(position) == pytest.approx((5 / 6, 1 / 6))


def test_the_chosen_move_is_nearly_always_the_best_at_full_depth():
    agent, rng, losses = ludo_agents.load("champion:2"), random.Random(0), []
    for _ in range(300):
        position, die = crowded_position(Rules(players=2), rng), rng.randint(1, 6)
        if values := agent.move_values(position, die):
            losses.append(max(values.values()) - values[agent.choose(position, die)])
    assert np.mean(np.array(losses) < 1e-6) > 0.95


def test_turning_the_board_turns_the_chances():
    own = [(3, 17, -1, 56), (9, 9, 40, -1), (0, 22, 53, -1), (-1, -1, 31, 45)]
    rules, agent = Rules(), ludo_agents.load("champion:0")
    as_red = Position(rules, dict(zip(rules.colours, own, strict=True)), "red")
    as_green = Position(rules, dict(zip(rules.colours, own[-1:] + own[:-1], strict=True)), "green")
    assert np.roll(agent.win_chances(as_red), 1) == pytest.approx(agent.win_chances(as_green))
