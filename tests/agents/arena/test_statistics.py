import numpy as np
import pytest
from scipy import stats

from ludo_agents import evaluate, load
from ludo_agents.arena.entrants import MatchOptions
from ludo_agents.arena.evaluation import evaluate_on
from ludo_agents.arena.statistics import (
    DealSums,
    games_needed,
    mean_interval,
    pilot_games,
    win_interval,
)
from ludo_env import Rules

SMALL = Rules(players=2, pieces=2)


def share_covering(truth, intervals):
    return np.mean([low <= truth <= high for low, high in intervals])


@pytest.mark.parametrize(
    ("opponent", "players", "games", "at_most"),
    [
        ("normal", 2, 200, 0.975),
        ("normal", 3, 202, 0.975),
        ("normal", 4, 200, 0.975),
        ("random", 2, 100, 0.98),
        ("normal", 2, 11, 1.0),
    ],
)
def test_the_interval_covers_the_truth_about_95_times_in_100(opponent, players, games, at_most):
    sides = load("hard"), load(opponent), Rules(players=players, pieces=2)
    truth = evaluate(*sides, 60_000, seed=10**6).win_rate
    intervals = [evaluate(*sides, games, seed, workers=1).ci95 for seed in range(600)]
    assert 0.93 <= share_covering(truth, intervals) <= at_most


def test_pairing_narrows_the_interval():
    result = evaluate(load("hard"), load("normal"), SMALL, 10_000, seed=0)
    unpaired = stats.binomtest(result.wins, result.games).proportion_ci(method="wilson")
    assert result.ci95[1] - result.ci95[0] < 0.85 * (unpaired.high - unpaired.low)


def test_unrelated_games_give_the_wilson_interval():
    won = np.random.default_rng(0).binomial(1, 0.3, 5000)
    expected = stats.binomtest(won.sum(), len(won)).proportion_ci(method="wilson")
    assert win_interval(DealSums.of(won, deal_size=1)) == pytest.approx(tuple(expected), abs=1e-5)


@pytest.mark.parametrize("games", [1, 2, 9, 1000])
def test_a_clean_sweep_leaves_room_for_doubt(games):
    none, every = (win_interval(DealSums.of(np.full(games, won), deal_size=4)) for won in (0, 1))
    assert none[0] == 0 and every[1] == 1
    assert none[1] == pytest.approx(1 - every[0])
    # At the far end of the interval, such a run of games is already unlikely.
    assert 0.005 < (1 - none[1]) ** games < 0.12


def test_the_interval_across_seeds_is_students():
    rates = np.array([0.52, 0.55, 0.57, 0.51])
    expected = stats.ttest_1samp(rates, 0).confidence_interval()
    assert mean_interval(rates) == pytest.approx(tuple(expected))
    assert mean_interval(rates[:1]) is None


@pytest.mark.parametrize("opponent", ["normal", "random"])
def test_a_precision_is_met_without_bias_or_much_waste(opponent):
    sides, precision = (load("hard"), load(opponent), SMALL), 0.025
    truth = evaluate(*sides, 150_000, seed=10**6).win_rate
    results = []
    for seed in range(120):
        pilot = evaluate_on(
            "pilot", *sides, pilot_games(precision, SMALL), seed, MatchOptions()
        )._result
        results.append(evaluate(*sides, games_needed(precision, pilot, SMALL), seed))
    reaches = np.array([(result.ci95[1] - result.ci95[0]) / 2 for result in results])
    assert np.mean(reaches <= precision) >= 0.95
    assert np.median(reaches) > 0.7 * precision
    assert np.mean([result.win_rate for result in results]) == pytest.approx(truth, abs=0.004)
    assert share_covering(truth, [result.ci95 for result in results]) > 0.9
