import csv
import dataclasses
import json
import shutil

import filelock
import pytest
from PIL import Image
from scipy import stats

from ludo_agents import load
from ludo_agents.arena.match import play_match
from ludo_env import LudoError
from ludo_training.loop import run_to_budget as train
from ludo_training.sweep.driver import run_sweep
from ludo_training.sweep.plan import Plan
from ludo_training.sweep.trial import Trial
from support import ROOT

SAVED_RESULT = ROOT / "tests" / "fixtures" / "sweep-result-v1.json"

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


def test_the_shipped_sweep_crosses_every_observation_with_every_reward():
    plan = Plan.load(ROOT / "configs" / "sweep-observations-rewards.toml")
    assert (
        len({(each.config.ppo.observation, each.config.ppo.reward) for each in plan.settings}) == 9
    )
    assert len({each.folder_name for each in plan.settings}) == 9
    assert plan.seeds == (1, 2, 3)


def test_a_grid_changes_only_the_keys_that_it_names():
    plan = plan_of(
        Seeds=["7", 9],
        base={"steps": "1e3", "rules": {"players": 3}, "ppo": {"epochs": 2}},
        grid={"Rules": ["classic", "standard"], "PPO.policy-layers": [[8], [8, 8]]},
    )
    assert (plan.axes, plan.seeds) == (("rules.preset", "ppo.policy_layers"), (7, 9))
    last = plan.settings[-1]
    assert last.values == ("standard", "[8, 8]")
    assert (last.config.rules.players, last.config.rules.three_sixes) == (3, "send_back")
    assert (last.config.steps, last.config.ppo.epochs) == (1000, 2)
    assert last.config.ppo.policy_layers == (8, 8)


def test_a_changed_base_gets_folders_of_its_own():
    short, long = (plan_of(base={"steps": steps}).settings[0] for steps in (100, 200))
    assert short.folder_name != long.folder_name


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
        run_sweep(plan_of(), tmp_path)


def test_a_result_of_version_1_still_counts_and_a_damaged_one_is_named(command, tmp_path):
    (tmp_path / "s.toml").write_text("seeds = 1\n[base]\nsteps = 768\nfinal_games = 200\n")
    run = tmp_path / "runs" / "s" / "52f7aa24" / "seed-1"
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
    out, first = tmp_path / "runs" / "tiny", Plan.load("tiny.toml").settings[0]
    finished, stopped = (
        Trial(dataclasses.replace(first.config, seed=n), out / first.folder_name / f"seed-{n}")
        for n in (1, 2)
    )

    def interrupt(fraction, status):
        raise KeyboardInterrupt

    finished.run()
    with pytest.raises(KeyboardInterrupt):
        train(stopped.config, stopped.folder, report=interrupt)
    written = {file: file.stat().st_mtime_ns for file in finished.folder.iterdir()}
    first_point = (stopped.folder / "curve.csv").read_text()

    summary = json.loads(command("sweep", "tiny.toml", "--workers", 1, "--json").out)

    assert written == {file: file.stat().st_mtime_ns for file in finished.folder.iterdir()}
    assert (stopped.folder / "curve.csv").read_text().startswith(first_point)
    assert {row["values"]["ppo.reward"] for row in summary["settings"]} == {"win", "shaped"}
    for row in summary["settings"]:
        agents = {seed: load(out / row["folder"] / f"seed-{seed}") for seed in (1, 2)}
        rates = [
            play_match(agent, load("hard"), agent.rules, 900, seed, purpose="sweep").win_rate
            for seed, agent in agents.items()
        ]
        low, high = stats.ttest_1samp(rates, 0).confidence_interval()
        assert (row["win_rate_by_seed"], row["mean_steps"]) == (rates, 768)
        assert row["ci95"] == pytest.approx([max(low, 0), min(high, 1)])
    with (out / "sweep.csv").open(newline="") as file:
        rates = [float(row["win_rate"]) for row in csv.DictReader(file)]
    assert rates == pytest.approx([row["win_rate"] for row in summary["settings"]], abs=1e-5)
    assert min(Image.open(out / "curves.png").size) > 300
