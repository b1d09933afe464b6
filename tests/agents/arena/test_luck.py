import dataclasses

import numpy as np
import pytest

from ludo_agents import evaluate, load
from ludo_agents.arena.deals import deal_games, match_key
from ludo_agents.arena.entrants import MatchOptions
from ludo_agents.arena.match import LuckMeter, set_up
from ludo_env import Rules
from ludo_env.envs.driver import play_on

SMALL = Rules(players=2, pieces=2)
DANISH = Rules.preset("danish", players=2, pieces=3, pieces_out=1)


class Superstition:
    """An evaluator that knows nothing about the game, and is sure that the first player wins."""

    def chances(self, rules, states):
        chances = np.zeros((len(states), rules.players), dtype=np.float32)
        chances[:, 0] = 0.9 + 0.1 * np.sin(states["red_yellow"] % 1009)
        return chances


def adjusted_by(evaluator, agent, opponent, rules):
    (match,) = set_up([agent], opponent, rules, 2, MatchOptions())
    match = dataclasses.replace(match, luck=evaluator)
    return match.summary(match.play(range(3000)).outcomes).luck_adjusted


def network():
    return load("champion").search.leaf


@pytest.mark.parametrize("rules", [Rules(players=3), Rules(players=2, two_colours=True), DANISH])
def test_the_luck_of_the_six_faces_cancels_in_every_position(rules):
    tables, seats = deal_games(rules, match_key(0, "bench"), range(4))
    agents, largest = [load("champion:0"), load("easy")], []

    def try_every_face(before, after):
        luck = []
        for face in range(1, 7):
            meter, rolled = LuckMeter(network(), rules, agents, seats), before.copy()
            rolled["die"] = face
            meter(rolled, after)
            luck.append(meter.totals)
        assert np.sum(luck, axis=0) == pytest.approx(0, abs=1e-9)
        largest.append(np.max(luck))

    play_on(rules, tables, agents, observer=try_every_face)
    assert max(largest) > 0.02


@pytest.mark.parametrize(
    ("evaluator", "rules"), [(network, SMALL), (Superstition, SMALL), (network, DANISH)]
)
def test_the_adjusted_win_rate_is_unbiased_whatever_the_evaluator(evaluator, rules):
    sides = load("hard"), load("random"), rules
    truth = evaluate(*sides, 60_000, seed=1).win_rate
    adjusted = adjusted_by(evaluator(), *sides)
    standard_error = (adjusted.ci95[1] - adjusted.ci95[0]) / 3.92
    assert standard_error < 0.011
    assert adjusted.win_rate == pytest.approx(truth, abs=3 * standard_error)


def test_the_adjusted_interval_covers_the_truth():
    sides = load("hard"), load("normal"), SMALL
    truth = evaluate(*sides, 100_000, seed=10**6).win_rate
    found = [evaluate(*sides, 60, seed, luck_adjusted=True).luck_adjusted for seed in range(60)]
    assert np.mean([each.ci95[0] <= truth <= each.ci95[1] for each in found]) >= 0.88
    reach = np.mean([each.ci95[1] - each.win_rate for each in found])
    assert reach < 3 * np.std([each.win_rate for each in found])


def test_measuring_luck_narrows_the_interval_and_leaves_the_games_alone():
    sides = load("champion:0"), load("hard"), Rules(players=2)
    plain = evaluate(*sides, 800, seed=0)
    measured = evaluate(*sides, 800, seed=0, luck_adjusted=True)
    assert plain.luck_adjusted is None
    assert plain.to_dict().items() < measured.to_dict().items()
    assert measured.luck_adjusted.variance_ratio > 3
    assert measured == evaluate(*sides, 800, seed=0, workers=2, luck_adjusted=True)
