"""A real two-node Ray cluster, in namespaces that hold only loopback and end with the test."""

import json
import tempfile
import tomllib
from pathlib import Path

import pytest

from isolation import run_isolated
from ludo_agents import load


@pytest.fixture(scope="module")
def home():
    # pytest's own folders have names too long for the sockets that Ray keeps under this one.
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture(scope="module")
def found(home):
    run_isolated(Path(__file__).parent / "cluster" / "scenario.py", home)
    return json.loads((home / "found.json").read_text())


def test_a_model_file_travels_and_gives_the_same_result(found):
    here, there = found["bench"]
    assert here == there
    assert there["games"] == 200 and "luck_adjusted" in there


def test_each_files_folder_travels_without_its_hidden_files(found):
    here, there = found["files"]
    assert here == there
    assert there["a"]["mean_rolls"] != there["b"]["mean_rolls"]


def test_a_node_that_dies_in_a_job_loses_no_game_and_doubles_none(found, home):
    here, there = found["lost node"]
    assert (found["nodes before"], found["nodes after"]) == (2, 1)
    assert (home / "a-job-is-stuck").exists()
    assert here == there
    assert there["games"] == 400


def test_a_league_with_a_users_agent_is_the_same(found):
    here, there = found["league"]
    for result in (here, there):
        assert result["faults"]["mine:Agent"].pop("seconds_per_move") > 0
    assert here == there
    assert len(there["ratings"]) == 3


def test_an_illegal_move_is_reported_in_the_same_words(found):
    here, there = found["cheat"]
    assert here == there
    assert "chose piece 9" in there


def test_a_sweep_takes_its_opponents_along_and_brings_its_runs_back(found, home):
    here, there = found["sweep"]
    assert here == there
    run = home / "ours" / "sweep-4" / there["settings"][0]["folder"] / "seed-1"
    assert load(run).rules.pieces == 2
    config = tomllib.loads((run / "config.toml").read_text())
    assert config["ppo"]["opponents"] == ["model.safetensors:1", "mine:Steady"]


def test_an_address_without_a_cluster_is_explained(found):
    assert "cannot join a Ray cluster at '127.0.0.1:1'" in found["dead address"]
    assert "HOST:PORT" in found["no address"]
