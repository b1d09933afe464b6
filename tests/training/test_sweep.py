import csv
import json
import shutil
import tomllib
from pathlib import Path

import filelock
import numpy as np
import pytest
from PIL import Image
from scipy import stats

from ludo_agents import evaluate, load
from ludo_env import LudoError, Rules
from ludo_training import sweep, train
from ludo_training.runs.folder import RunFolder
from ludo_training.sweeps.placing import trials_by_cell
from ludo_training.sweeps.plan import Plan
from support import FIXTURES, ROOT

SAVED_RESULT = FIXTURES / "sweep-result-v1.json"

TINY = """
seeds = 2
[base]
steps = 768
evaluations = 1
evaluation_games = 12
final_games = 900
rules = { players = 2, pieces = 2 }
ppo = { envs = 16, rollout_steps = 16, batch_size = 256 }
[grid]
ppo.reward = ["win", "shaped"]
"""


def plan_of(**fields):
    return Plan.from_dict({"base": {"steps": 100}} | fields)


def trials_of(text, folder):
    return trials_by_cell(Plan.from_dict(tomllib.loads(text)), Path(folder))


def homes_of(text, folder):
    return [trials[0].folder.parent.name for trials in trials_of(text, folder)]


def test_the_shipped_sweep_crosses_every_observation_with_every_reward(tmp_path):
    text = (ROOT / "configs" / "sweep-observations-rewards.toml").read_text()
    firsts = [trials[0].config for trials in trials_of(text, tmp_path)]
    assert len({(config.ppo.observation, config.ppo.reward) for config in firsts}) == 9
    assert len(set(homes_of(text, tmp_path))) == 9


def test_a_grid_changes_only_the_keys_that_it_names():
    plan = plan_of(
        Seeds=np.array([7, 9]),
        base={"steps": "1e3", "rules": {"players": 3}, "ppo": {"epochs": 2}},
        grid={"Rules": ("classic", "standard"), "PPO.policy-layers": [[8], np.array([8, 8])]},
    )
    assert (plan.axes, plan.seeds) == (("rules.preset", "ppo.policy_layers"), (7, 9))
    assert plan.cells[-1].values == ("standard", "[8, 8]")
    last = plan.cells[-1].config()
    assert last.rules == Rules.preset("standard", players=3)
    assert (last.steps, last.ppo.epochs, last.ppo.policy_layers) == (1000, 2, (8, 8))


def test_runs_are_tied_to_the_contents_of_the_code_and_models_that_they_name(command):
    text = TINY.replace('"shaped"', '"mine:reward"') + 'opponent = ["hard", "rival"]\n'
    Path("mine.py").write_text("def reward(step): return -step.win")
    shutil.copy(FIXTURES / "policy-v1.safetensors", "rival")

    def kept():
        return [home in first for home in homes_of(text, "out")]

    first, (*_, (last, _)) = homes_of(text, "out"), trials_of(text, "out")
    assert kept() == [True] * 4
    Path("mine.py").write_text("def reward(step): return step.win")
    assert kept() == [True, True, False, False]
    with pytest.raises(LudoError, match="mine:reward changed during the sweep"):
        last.check_and_run()
    shutil.copy(FIXTURES / "run-ppo-track-v2" / "best.safetensors", "rival")
    assert kept() == [True, False, False, False]
    assert not set(first) & set(homes_of(text.replace("768", "512"), "out"))


def test_a_setting_that_is_deleted_goes_back_to_its_default(tmp_path):
    first_defaults = "batch_size = 256, learning_rate = 0.005, gae_lambda = 0.85"
    (trial, _), _ = trials_of(TINY.replace("batch_size = 256", first_defaults), tmp_path)
    RunFolder(trial.folder).write_config(trial.config, {})
    (after, _), _ = trials_of(TINY, tmp_path)
    assert after.folder != trial.folder and after.config.ppo.gae_lambda != 0.85


def test_a_sweep_of_version_2_keeps_its_runs_and_its_defaults(tmp_path):
    text = (FIXTURES / "sweep-v2" / "sweep.toml").read_text().replace('0"]', '0", "normal"]')
    folder = shutil.copytree(FIXTURES / "sweep-v2", tmp_path / "sweep")
    (finished, new), (begun, _), (added, _) = trials = trials_of(text, folder)
    assert finished.result().games == 120 and not new.finished
    assert begun.folder == folder / "champion-0-32f3fbca" / "seed-1"
    assert (added.config.ppo.learning_rate, added.config.ppo.batch_size) == (0.008, 2048)
    first_point = (begun.folder / "curve.csv").read_text()
    begun.run()
    RunFolder(added.folder).write_config(added.config, {})
    assert (begun.folder / "curve.csv").read_text().startswith(first_point)
    assert trials_of(text, folder) == trials


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"gird": {}}, "Did you mean 'grid'"),
        ({"version": 2}, "newer ludo-env"),
        ({"base": {}}, "minutes or steps"),
        ({"base": 3}, "base: expected a section"),
        ({"base": {"steps": 1, "seed": 1}}, "use seeds"),
        ({"grid": {"ppo": {"rewrd": ["win"]}}}, "Did you mean 'reward'"),
        ({"grid": {"ppo": {"reward": ["win", "lose"]}}}, "reward: unknown value 'lose'"),
        ({"grid": {"ppo": {"reward": []}}}, "ppo.reward has no values"),
        ({"grid": {"ppo": {"reward": ["win", "WIN"]}}}, "same thing"),
        ({"grid": {"algo": "td", "ppo.epochs": [1, 2]}}, "same thing"),
        ({"grid": {"ppo": [1], "ppo.epochs": [1]}}, "both as a value and as a section"),
        ({"grid": {"ppo.epochs": [1], "ppo": {"epochs": [2]}}}, "given twice"),
        ({"grid": {key: list(range(100)) for key in "abcd"}}, "limit of 1,000"),
        ({"grid": {"ppo.reward": [abs]}}, "cannot store the object"),
        ({"seeds": 0}, "seeds: should be"),
        ({"seeds": [1, 1]}, "different seeds"),
    ],
)
def test_a_mistake_in_the_file_is_explained(fields, message):
    with pytest.raises(LudoError, match=message):
        plan_of(**fields)


def test_a_mistyped_opponent_is_caught_before_any_training(command, tmp_path):
    (tmp_path / "s.toml").write_text(TINY + 'ppo.opponents = ["hard", "nromal"]\n')
    assert "Did you mean 'normal'" in command("sweep", "s.toml", status=2).err
    assert not (tmp_path / "runs").exists()


def test_two_sweeps_cannot_share_a_folder(tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(LudoError, match="another process"):
        sweep({"base": {"steps": 100}}, tmp_path)


def test_a_result_of_version_1_still_counts_and_a_damaged_one_is_named(command, tmp_path):
    (tmp_path / "s.toml").write_text("seeds = 1\n[base]\nsteps = 768\nfinal_games = 200\n")
    run = trials_of(Path("s.toml").read_text(), "runs/s")[0][0].folder
    run.mkdir(parents=True)
    shutil.copy(SAVED_RESULT, run / "result.json")
    section = command("sweep", "s.toml").out
    assert (
        f"{json.loads(SAVED_RESULT.read_text())['wins'] / 200:.2%}" in section and "n/a" in section
    )
    (run / "result.json").write_text('{"version": 1}')
    assert "result.json: damaged" in command("sweep", "s.toml", status=2).err


def test_a_sweep_resumes_and_reports_across_seeds(command, tmp_path):
    (tmp_path / "tiny.toml").write_text(TINY)
    out = tmp_path / "runs" / "tiny"
    finished, stopped = trials_of(TINY, out)[0]

    def interrupt(figures):
        if figures["steps"]:
            raise KeyboardInterrupt

    finished.run()
    with pytest.raises(KeyboardInterrupt):
        train(stopped.config, stopped.folder, callback=interrupt)
    written = {file: file.stat().st_mtime_ns for file in finished.folder.iterdir()}
    first_point = (stopped.folder / "curve.csv").read_text()

    summary = json.loads(command("sweep", "tiny.toml", "--workers", 1, "--json").out)

    assert written == {file: file.stat().st_mtime_ns for file in finished.folder.iterdir()}
    assert (stopped.folder / "curve.csv").read_text().startswith(first_point)
    assert {row["values"]["ppo.reward"] for row in summary["settings"]} == {"win", "shaped"}
    for row in summary["settings"]:
        agents = {seed: load(out / row["folder"] / f"seed-{seed}") for seed in (1, 2)}
        rates = [
            evaluate(agent, games=900, seed=seed, purpose="sweep").win_rate
            for seed, agent in agents.items()
        ]
        low, high = stats.ttest_1samp(rates, 0).confidence_interval()
        assert (row["win_rate_by_seed"], row["mean_steps"]) == (rates, 768)
        assert row["ci95"] == pytest.approx([max(low, 0), min(high, 1)])
    with (out / "sweep.csv").open(newline="") as file:
        rates = [float(row["win_rate"]) for row in csv.DictReader(file)]
    assert rates == pytest.approx([row["win_rate"] for row in summary["settings"]], abs=1e-5)
    assert min(Image.open(out / "curves.png").size) > 300

    again = sweep(tomllib.loads(TINY), out)
    assert again.to_dict() == summary and list(again.ci95) == ["win", "shaped"]
    assert (
        again.compare("win", "shaped").difference
        == again["win"].win_rate - again["shaped"].win_rate
    )
    assert again.to_markdown().startswith("| ppo.reward | Win rate |")
