import os
import subprocess
import sys

import pytest

LATER_WORK = """
import gymnasium, ludo_agents, ludo_env, ludo_training
envs = gymnasium.make_vec("Ludo-v0", 8, opponents="champion:0", rules="danish", record=True)
envs.step(envs.reset(seed=0)[1]["action_mask"].argmax(axis=1))
config = {"rules": {"players": 2}, "steps": 1, "evaluation_games": 12, "final_games": 12}
run = ludo_training.train(config)
ludo_agents.play([run.agent, "champion"], seed=1).turns[-1].before.describe(1)
"""


@pytest.mark.soak
def test_later_work_compiles_nothing(ludo, tmp_path):
    cache = {"LUDO_CACHE_DIR": str(tmp_path)}
    assert str(tmp_path) in ludo("compile", env=cache).stdout
    compiled = set(tmp_path.rglob("*.bin"))
    subprocess.run([sys.executable, "-c", LATER_WORK], env=os.environ | cache, check=True)
    assert set(tmp_path.rglob("*.bin")) - compiled == set()


def test_a_cache_that_cannot_be_written_is_refused_at_once(command, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LUDO_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert "cannot write" in command("compile", status=2).err
