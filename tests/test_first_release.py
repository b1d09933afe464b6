"""What commit 6ec69c7 stored, and what it answered. Nothing here is worked out by today's code."""

import json
import shutil

import numpy as np
import pytest

import ludo_agents
import ludo_training
from ludo_agents.models.features import describe, empty_inputs
from ludo_agents.solver.perfect import table_path
from ludo_env import Position, Rules
from ludo_env.compiled.jit import kernel
from ludo_env.position import to_state
from ludo_env.rules import pack
from ludo_training.runs.folder import RunFolder
from support import FIXTURES

ANSWERS = json.loads((FIXTURES / "first-release-answers.json").read_text())


@pytest.mark.parametrize("model", ANSWERS["choices"])
def test_its_models_make_the_same_choices(model):
    agent, asked = ludo_agents.load(FIXTURES / model), ANSWERS["choices"][model]
    chosen = [agent.choose(Position.parse(text, agent.rules), die) for text, die, _ in asked]
    assert chosen == [piece for *_, piece in asked] and len(set(chosen)) > 1


def test_its_champion_sees_judges_and_plays_the_same():
    first_features = kernel(lambda flags, state, inputs: describe(1, flags, state, inputs))
    for case in ANSWERS["champion"]:
        position, inputs = Position.parse(case["position"], case["rules"]), empty_inputs(999)
        count = first_features(pack(position.rules), to_state(position), inputs)
        found = np.c_[inputs.rows[:count], inputs.amounts[:count]]
        np.testing.assert_allclose(found, case["features"], atol=1e-6)
        for depth, chances in case["chances"].items():
            found = ludo_agents.load(f"champion-v1:{depth}").win_chances(position)
            assert found == pytest.approx(chances, abs=1e-5)
        assert ludo_agents.load("champion-v1").choose(position, case["die"]) == case["piece"]


def test_its_solved_table_keeps_its_name():
    name = "two-pieces-v1-a55ae3bdea213dd2.safetensors"
    assert table_path(Rules(players=2, pieces=2)).name == name


@pytest.mark.parametrize("observation", ["tactical", "onehot", "board"])
def test_its_ppo_runs_resume_on_their_own_network_and_champion(observation, tmp_path):
    run = shutil.copytree(FIXTURES / f"run-ppo-{observation}-v1", tmp_path / "run")
    for steps in (768, 1024):
        assert ludo_training.train(out=run, resume=True, steps=256).steps == steps
    settings = RunFolder(run).read_config().ppo
    assert settings.chosen_network == "moves"
    assert settings.opponents == (("champion-v1:0",) if observation == "onehot" else ("hard",))


def test_its_ppo_run_resumes_from_a_config_that_left_its_defaults_open(tmp_path):
    run = shutil.copytree(FIXTURES / "run-ppo-tactical-v1", tmp_path / "run")
    sizes = {"envs": 16, "rollout_steps": 16, "batch_size": 256}
    config = {"steps": 768, "evaluation_games": 12, "final_games": 12, "rules": {"players": 2}}
    config["ppo"] = sizes | {"policy_layers": [4], "value_layers": [1]}
    assert ludo_training.train(config, run, resume=True).steps == 768
    settings = RunFolder(run).read_config().ppo
    assert (settings.learning_rate, settings.gae_lambda) == (0.005, 0.85)


def test_its_half_finished_league_ends_as_it_would_have(command, tmp_path):
    (folder := tmp_path / "runs" / "league-61ed16fc").mkdir(parents=True)
    shutil.copy(FIXTURES / "league-champion-v1.json", folder / "state.json")
    for _ in range(2):
        arguments = "league champion:0 easy --players 2 --games 400 --json"
        found = json.loads(command(*arguments.split(), "--out", folder).out)
        ratings = [(row["agent"], round(row["rating"], 3)) for row in found["ratings"]]
        assert ratings == [("champion-v1:0", 191.627), ("hard", 0.0), ("easy", -302.137)]
    assert list(folder.parent.iterdir()) == [folder]


def test_its_half_finished_sweep_trains_only_what_is_missing(command, tmp_path):
    sweep = shutil.copytree(FIXTURES / "sweep-v1", tmp_path / "sweep")
    finished = sweep / "hard-17dc30d6" / "seed-1" / "checkpoint.safetensors"
    before = finished.read_bytes()
    found = json.loads(command("sweep", sweep / "sweep.toml", "--out", sweep, "--json").out)
    assert {row["folder"] for row in found["settings"]} == {"hard-17dc30d6", "champion-0-00cf7214"}
    assert finished.read_bytes() == before
    for run in (sweep / "champion-0-00cf7214").iterdir():
        assert RunFolder(run).read_config().ppo.opponents == ("champion-v1:0",)
