"""`ludo_training.train`, with users' own parts."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import ludo_agents
from ludo_agents.models.model_file import Model
from ludo_env import LudoError
from ludo_training import train
from support import FIXTURES

SIZES = {"envs": 16, "rollout_steps": 16, "batch_size": 128}
TINY = {"seed": 1, "steps": 512, "evaluations": 1, "evaluation_games": 24, "final_games": 24}
PARTS = """
import torch

def observation(positions, dice, player):
    return positions.pieces.reshape(len(positions), -1) / 56

def reward(transition):
    return transition.win + 0.05 * transition.captures_made

class Network(torch.nn.Module):
    def __init__(self, space):
        super().__init__()
        self.layer = torch.nn.Linear(space.shape[0], 5)

    def forward(self, seen):
        return self.layer(seen).split([4, 1], dim=1)
"""


def config(rules=None, **ppo):
    return TINY | {"rules": rules or {"players": 2}, "ppo": SIZES | ppo}


def test_it_reports_to_a_callback_and_leaves_nothing_behind(command, tmp_path, capsys):
    told = []
    run = train(config(), callback=told.append)
    assert [point.steps for point in run.curve] == [0, 512] == [told[0]["steps"], told[-1]["steps"]]
    assert all(isinstance(value, int | float) for figures in told for value in figures.values())
    assert capsys.readouterr() == ("", "") and not list(tmp_path.iterdir())
    assert ludo_agents.evaluate(run.agent, games=24, seed=1).to_dict() == run.result.to_dict()
    documented = (FIXTURES.parents[1] / "docs" / "training.md").read_text(encoding="utf-8")
    assert all(f"`{name}`" in documented for figures in told for name in figures)


def test_an_opponent_is_trained_and_measured_against_under_its_version(tmp_path):
    run = train(config(), tmp_path, opponent="champion:0")
    assert run.result.opponents == ("champion-v3:0",)
    assert (tmp_path / "config.toml").read_text().count('"champion-v3:0"') == 2
    against_random = train(config() | {"evaluation_games": 400}, opponent="random")
    assert against_random.curve[0].win_rate > 0.3 > run.curve[0].win_rate


@pytest.mark.parametrize("algo", ["ppo", "td"])
def test_both_algorithms_learn_teams_and_start_from_another_run(algo, tmp_path):
    settings = config({"teams": True}, opponents=["self"]) | {"algo": algo}
    first = train(settings, tmp_path / "a")
    second = train(settings | {"ppo": SIZES, "init_from": tmp_path / "a"}, tmp_path / "b")
    assert second.curve[0].win_rate == first.curve[-1].win_rate
    assert first.result.rules.par == 0.5


def test_a_model_that_does_not_fit_is_refused_and_the_folder_stays_free(tmp_path):
    with pytest.raises(LudoError, match=r'init_from: it needs ppo\.observation = "tactical"'):
        train(config(observation="onehot"), tmp_path, init_from=FIXTURES / "policy-v1.safetensors")
    with pytest.raises(LudoError, match="no usable 'cuda:99'"):
        train(config(device="cuda:99"), tmp_path)
    assert train(config(), tmp_path).steps == 512


@pytest.mark.parametrize("network", [{}, {"network": "parts:Network"}])
def test_own_parts_train_resume_and_load_only_when_trusted(command, tmp_path, network):
    Path("parts.py").write_text(PARTS)
    own = {"observation": "parts:observation", "reward": "parts:reward", "opponents": ["self"]}
    train(config(**own, **network), "run")
    command("train", "--resume", "--out", "run", "--steps", 256)
    del sys.modules["parts"]
    refusal = command("bench", "run", status=2).err
    assert "would import parts:observation" in refusal and "--trust-code" in refusal
    assert "parts" not in sys.modules
    assert (
        json.loads(command("bench", "run", "--trust-code", "--games", 8, "--json").out)["games"]
        == 8
    )


def test_a_run_that_diverges_stops_and_keeps_its_last_good_checkpoint(tmp_path):
    wild = config(learning_rate=1, value_layers=[512] * 8) | {
        "steps": 10**5,
        "checkpoint_seconds": 0,
    }
    with pytest.raises(LudoError, match="diverged"):
        train(wild, tmp_path)
    for file in tmp_path.glob("*.safetensors"):
        assert all(np.isfinite(tensor).all() for tensor in Model.load(file).tensors.values())


def test_a_run_of_version_2_on_the_track_network_plays_as_it_did_and_resumes(tmp_path):
    run = shutil.copytree(FIXTURES / "run-ppo-track-v2", tmp_path / "run")
    assert ludo_agents.evaluate(run, "easy", games=400, seed=0).wins == 134
    assert train(out=run, resume=True, steps=256).steps == 4096 + 256
