"""The examples that need only our own dependencies. `make examples` runs the others."""

import importlib
import json
import re

import minari
import pytest

import ludo_agents
from learning import EXAMPLES, run_example, win_rates


def test_a_custom_agent_is_benchmarked(ludo):
    arguments = "bench custom_agent:Greedy --opponent random --players 2 --games 200 --seed 0"
    result = ludo(*arguments.split(), "--workers", 1, "--json", env={"PYTHONPATH": str(EXAMPLES)})
    assert json.loads(result.stdout)["ci95"][0] > 0.6


@pytest.mark.parametrize("processes", [0, 2])
def test_stock_maskable_ppo_saves_a_model_that_plays(processes, tmp_path):
    run_example(
        "maskable_ppo.py", "--steps", 1, "--processes", processes, "--out", tmp_path / "model.zip"
    )
    agent = ludo_agents.load(tmp_path / "model.zip", allow_pickle=True)
    assert ludo_agents.evaluate(agent, "random", games=100, seed=0).rules.players == 2


@pytest.mark.parametrize(
    ("script", "arguments", "least"),
    [
        ("torch_ppo.py", ["--steps", 300_000, "--games", 1000], 45),
        ("self_play.py", ["--steps", 400_000, "--games", 1000], 45),
        ("alphazero.py", ["--steps", 50_000, "--games", 150], 15),
    ],
)
def test_an_example_learns(script, arguments, least):
    before, after = win_rates(run_example(script, *arguments))
    assert after > max(before + 5, least)


def test_ppo_in_jax_learns_under_each_seed():
    printed = run_example("jax_ppo.py", "--steps", 150_000, "--seeds", 2)
    first, second = map(float, re.findall(r"^Seed \d wins ([\d.]+)%", printed, re.MULTILINE))
    assert min(first, second) > 30  # Random moves win 8%.


def test_cloning_learns_from_a_data_set_that_holds_masks_and_its_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    before, after = win_rates(
        run_example("behaviour_cloning.py", "--episodes", 30, "--games", 1000)
    )
    assert after > max(before + 10, 50)
    dataset = minari.load_dataset("ludo/champion-30-games-v0")
    observation, info = dataset.recover_environment().reset(seed=0)
    assert (observation == dataset[0].observations[0]).all()
    assert (info["action_mask"] == dataset[0].infos["action_mask"][0]).all()


def test_the_examples_import_only_public_names():
    for path in EXAMPLES.glob("*.py"):
        for package, names in re.findall(
            r"^from (ludo_[\w.]+) import (.*)", path.read_text(), re.M
        ):
            assert set(names.split(", ")) <= set(importlib.import_module(package).__all__), path
