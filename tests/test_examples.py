"""The examples that need only our own dependencies. `make examples` runs the others."""

import json
import os
import re
import subprocess
import sys

import pytest

import ludo_agents
from ludo_agents.arena.match import play_match
from support import ROOT

EXAMPLES = ROOT / "examples"


def run(script, *arguments):
    command = [sys.executable, EXAMPLES / script, *map(str, arguments)]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.run(command, env=one_thread, stdout=subprocess.PIPE, text=True, check=True)


def test_a_custom_agent_is_benchmarked(ludo):
    arguments = "bench custom_agent:Greedy --opponent random --players 2 --games 200 --seed 0"
    result = ludo(*arguments.split(), "--workers", 1, "--json", env={"PYTHONPATH": str(EXAMPLES)})
    assert json.loads(result.stdout)["ci95"][0] > 0.6


@pytest.mark.parametrize("processes", [0, 2])
def test_stock_maskable_ppo_saves_a_model_that_plays(processes, tmp_path):
    run("maskable_ppo.py", "--steps", 1, "--processes", processes, "--out", tmp_path / "model.zip")
    agent = ludo_agents.load(tmp_path / "model.zip", allow_pickle=True)
    assert play_match(agent, ludo_agents.load("random"), agent.rules, 100, seed=0).games == 100


def test_plain_torch_ppo_learns():
    output = run("torch_ppo.py", "--steps", 100_000).stdout
    untrained, trained = map(float, re.findall(r"won ([\d.]+)%", output))
    assert trained > max(untrained + 10, 70)
