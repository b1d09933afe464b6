"""A real two-node Ray cluster, in namespaces that hold only loopback and end with the test."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from ludo_agents import load
from ludo_env.files.storage import cache_folder
from ludo_training.config import Config

ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]

# docs/clusters.md says what Ray would contact without each of these.
QUIET_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


def what_is_missing():
    if importlib.util.find_spec("ray") is None:
        return "the ray extra"
    if not (shutil.which("unshare") and shutil.which("ip")):
        return "the unshare and ip commands"
    trial = subprocess.run([*ISOLATED, "ip", "link", "set", "lo", "up"], capture_output=True)
    return f"namespaces ({trial.stderr.decode().strip()})" if trial.returncode else None


@pytest.fixture(scope="module")
def home():
    # pytest's own folders have names too long for the sockets that Ray keeps under this one.
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture(scope="module")
def found(home):
    if missing := what_is_missing():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {missing}")
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    folders = {"HOME": home, "RAY_TMPDIR": home, "LUDO_CACHE_DIR": cache_folder()}
    scenario = subprocess.run(
        [*ISOLATED, sys.executable, Path(__file__).parent / "cluster" / "scenario.py"],
        cwd=home,
        env=inherited | QUIET_RAY | {name: str(folder) for name, folder in folders.items()},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert scenario.returncode == 0, scenario.stderr
    return json.loads((home / "found.json").read_text())


def test_a_model_file_travels_and_gives_the_same_result(found):
    here, there = found["bench"]
    assert here == there
    assert there["games"] == 200 and "luck_adjusted" in there


def test_a_node_that_dies_in_a_job_loses_no_game_and_doubles_none(found, home):
    here, there = found["lost node"]
    assert (found["nodes before"], found["nodes after"]) == (2, 1)
    assert (home / "a-job-is-stuck").exists()
    assert here == there
    assert there["games"] == 400


def test_a_league_with_a_users_agent_is_the_same(found):
    here, there = found["league"]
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
    assert Config.load(run / "config.toml").ppo.opponents == ("model.safetensors:1", "mine:Steady")


def test_an_address_without_a_cluster_is_explained(found):
    assert "cannot join a Ray cluster at '127.0.0.1:1'" in found["dead address"]
    assert "HOST:PORT" in found["no address"]
