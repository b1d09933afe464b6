"""The command that measures the reference results, on budgets of a few thousand steps."""

import dataclasses

import pytest

from benchmarks.reference import page
from benchmarks.reference.learners import LEARNERS
from benchmarks.reference.measuring import Job, measure
from ludo_agents.benchmark import TASKS, summarise
from ludo_agents.benchmark.tasks import read_results


def test_the_docs_table_is_the_data_files():
    assert page.table() in page.PAGE.read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["DQN", "MaskablePPO", "PPO-v2"])
def test_a_learner_is_trained_and_scored(name, tmp_path):
    measure(Job(name, TASKS["duel"], 8192, 1), tmp_path / "data.json", tmp_path)
    (result,) = read_results(tmp_path / "data.json")
    assert (result["learner"], result["games"]) == (name, 20_000)
    assert summarise({name: [result]})[name].curves[0][-1][0] == result["steps"] >= 8192


@pytest.mark.parametrize(("budget", "games"), [(10**6, 16), (10**7, 96)])
def test_a_result_is_compared_with_the_settings_of_its_own_budget(budget, games):
    assert Job("TD", TASKS["duel"], budget, 1).settings["games_per_actor"] == games


def test_a_result_is_measured_once_unless_its_settings_change(tmp_path, monkeypatch):
    learner, data, seeds = LEARNERS["Q-learning"], tmp_path / "data.json", []

    def train(task, steps, seed):
        seeds.append(seed)
        return learner.train(task, steps, seed)

    def run(task, seed, **changes):
        changed = dataclasses.replace(learner, train=train, **changes)
        monkeypatch.setitem(LEARNERS, learner.name, changed)
        measure(Job(learner.name, TASKS[task], 2560, seed), data, tmp_path)

    for task, seed in ("duel", 1), ("duel", 1), ("duel-raw", 1), ("duel", 2):
        run(task, seed)
    assert seeds == [1, 2]
    run("duel", 1, settings=lambda task, steps: {"gamma": 0})
    assert seeds == [1, 2, 1] and len(read_results(data)) == 3
