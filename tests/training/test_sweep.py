import csv
import json
import os
import shutil
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path

import filelock
import numpy as np
import pytest
from PIL import Image
from scipy import stats

from ludo_agents import load
from ludo_agents.arena.entrants import MatchOptions
from ludo_agents.arena.evaluation import evaluate_on
from ludo_env import LudoError, Rules
from ludo_training import sweep, train
from ludo_training.config import Config
from ludo_training.runs.migrations import with_defaults_of
from ludo_training.sweeps.plan import Plan
from support import FIXTURES, ROOT

TINY = """
seeds = 2
[base]
steps = 768
evaluations = 1
evaluation_games = 12
final_games = 900
rules = { players = 2, pieces = 2 }
ppo = { envs = 16, rollout_steps = 16, batch_size = 256, lookahead = false }
[grid]
ppo.reward = ["win", "shaped"]
"""
REWARD = "def reward(step): return step.win\n"


def tiny(grid, **base):
    """A sweep of one seed, in which each run learns from one rollout."""
    base = tomllib.loads(TINY)["base"] | {"steps": 1, "final_games": 12} | base
    return {"seeds": 1, "base": base, "grid": grid}


def plan_of(**fields):
    return Plan.from_dict({"base": {"steps": 100}} | fields)


def run_files(folder):
    return {file: file.read_bytes() for file in Path(folder).glob("*/**/[!.]*") if file.is_file()}


class Trainer:
    """Runs a sweep's trials in this process, which is much quicker, and notes their folders."""

    def __init__(self):
        self.folders, self.before_each = [], lambda trial: None

    def __call__(self, trials, workers, on_finished):
        for trial in trials:
            self.before_each(trial)
            trial.run()
            self.folders.append(trial.folder)
            on_finished()

    def take(self):
        """The first word of each cell's folder that was trained since the last call."""
        folders, self.folders = self.folders, []
        return [folder.parent.name.partition("-")[0] for folder in folders]


@pytest.fixture
def trained(command, monkeypatch):
    monkeypatch.setattr("ludo_training.sweeps.driver.run_here", trainer := Trainer())
    return trainer


# What a row says is what is trained.


def test_the_shipped_sweep_crosses_every_observation_with_every_reward():
    text = (ROOT / "configs" / "sweep-observations-rewards.toml").read_text()
    configs = [cell.config for cell in Plan.from_dict(tomllib.loads(text)).cells]
    assert len({(config.ppo.observation, config.ppo.reward) for config in configs}) == 9


def test_a_grid_changes_only_the_keys_that_it_names():
    plan = plan_of(
        Seeds=np.array([7, 9]),
        base={"steps": "1e3", "rules": {"players": 3}, "ppo": {"epochs": 2}},
        grid={"Rules": ("classic", "standard"), "PPO.policy-layers": [[8], np.array([8, 8])]},
    )
    assert (plan.axes, plan.seeds) == (("rules.preset", "ppo.policy_layers"), (7, 9))
    assert plan.cells[-1].values == ("standard", "[8, 8]")
    last = plan.cells[-1].config
    assert last.rules == Rules.preset("standard", players=3)
    assert (last.steps, last.ppo.epochs, last.ppo.policy_layers) == (1000, 2, (8, 8))


@pytest.mark.parametrize(
    ("base", "grid", "expected"),
    [
        ("danish", {"rules": [{"players": 2}]}, Rules.preset("danish", players=2)),
        ({"players": 2}, {"rules": [{"players": 4}]}, Rules()),
        ({"players": 2}, {"rules.players": [4]}, Rules()),
        ({"players": 2}, {"rules": [Rules()]}, Rules()),
        (Rules(players=2), {"rules": ["danish"]}, Rules.preset("danish", players=2)),
        (
            {"players": 2},
            {"rules": [ROOT / "configs" / "house-rules.toml"]},
            Rules.load(ROOT / "configs" / "house-rules.toml"),
        ),
    ],
)
def test_the_grid_wins_over_the_base_and_keeps_the_rest_of_it(base, grid, expected):
    base = {"minutes": 1, "rules": base, "ppo": {"reward": "shaped", "epochs": 3}}
    (cell,) = plan_of(base=base, grid=grid | {"ppo": [{"epochs": 2}], "steps": [5]}).cells
    assert (cell.config.rules, cell.config.steps) == (expected, 5)
    assert (cell.config.ppo.reward, cell.config.ppo.epochs) == ("shaped", 2)


@pytest.mark.parametrize(
    ("base", "grid", "weights"),
    [
        ({"opponents": {"easy": 1, "hard": 9}}, {"opponents": [["hard", "random"]]}, ()),
        ({"opponents": {"easy": 1, "hard": 9}}, {"opponents": ["hard"]}, ()),
        ({"opponents": {"easy": 1, "hard": 9}}, {"opponents": [{"easy": 2, "hard": 3}]}, (2, 3)),
        ({"opponents": {"easy": 1, "hard": 9}}, {"epochs": [2]}, (1, 9)),
        ({"opponent_weights": [1, 9]}, {"opponents": [["hard", "random"]]}, (1, 9)),
    ],
)
def test_weights_go_with_the_opponents_that_they_were_given_for(base, grid, weights):
    (cell,) = plan_of(base={"steps": 1, "ppo": base}, grid={"ppo": grid}).cells
    assert cell.config.ppo.opponent_weights == weights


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
        ({"grid": {"ppo": [1], "ppo.epochs": [1]}}, "both as a value and as a table"),
        ({"grid": {"ppo.epochs": [1], "ppo": {"epochs": [2]}}}, "given twice"),
        ({"grid": {"rules": [{"players": 2}], "rules.players": [3]}}, "given twice"),
        ({"grid": {"steps": [None, 5]}}, "None cannot undo the base's steps"),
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


# Which stored runs still hold.


def test_a_users_code_is_trained_again_unless_the_caller_says_to_reuse(trained, command):
    Path("mine.py").write_text(REWARD)
    text = TINY.replace('"shaped"', '"mine:reward"').replace("seeds = 2", "seeds = 1")
    Path("s.toml").write_text(text.replace("768", "1").replace("900", "12"))

    def run(*flags):
        before = run_files("runs/s")
        printed = command("sweep", "s.toml", "--json", *flags)
        assert before.items() <= run_files("runs/s").items()
        rows = json.loads(printed.out)["settings"]
        (folder,) = (row["folder"] for row in rows if row["folder"].startswith("mine"))
        return trained.take(), folder, "mine:reward are trained again" in printed.err

    cells, first, is_told = run()
    assert (cells, is_told) == (["win", "mine"], False)
    assert run() == (["mine"], f"{first}_2", True)
    assert run("--reuse") == ([], f"{first}_2", False)
    Path("mine.py").write_text(REWARD + "# Edited.\n")
    cells, edited, _ = run("--reuse")
    assert cells == ["mine"] and not edited.startswith(first)


def test_reuse_after_an_interruption_never_goes_back_to_earlier_runs(trained):
    def press_ctrl_c(trial):
        raise KeyboardInterrupt

    Path("mine.py").write_text(REWARD)
    config = tiny({"ppo.reward": ["mine:reward"]})
    sweep(config, "out")
    trained.before_each = press_ctrl_c
    with pytest.raises(KeyboardInterrupt):
        sweep(config, "out")
    trained.before_each = lambda trial: None
    assert sweep(config, "out", reuse=True).rows[0].folder_name.endswith("_2")
    assert trained.take() == ["mine", "mine"]


def test_models_are_known_by_their_bytes_and_settings_by_their_values(trained):
    shutil.copy(FIXTURES / "run-ppo-tactical-v1" / "best.safetensors", "rival")
    config = tiny({"opponent": ["hard", "rival"]})
    sweep(config, "out")
    sweep(config, "out")
    assert trained.take() == ["hard", "rival"]
    shutil.copy(FIXTURES / "run-ppo-track-v2" / "best.safetensors", "rival")
    sweep(config, "out")
    assert trained.take() == ["rival"]
    sweep(tiny({"opponent": ["hard"]}, steps=2), "out")
    assert trained.take() == ["hard"]


def test_a_file_that_changes_during_the_sweep_stops_it(trained):
    Path("mine.py").write_text(REWARD)
    trained.before_each = lambda trial: Path("mine.py").write_text(REWARD + "# Edited.\n")
    with pytest.raises(LudoError, match="mine:reward changed during the sweep"):
        sweep(tiny({"ppo.reward": ["mine:reward"]}), "out")


def test_a_change_in_a_helper_module_reaches_the_next_sweep(command):
    """With real processes, since this one keeps the module that it imported first."""
    Path("mine.py").write_text("import helper\ndef reward(step): return step.win * helper.SIGN\n")
    config = tiny({"ppo.reward": ["mine:reward"]}, steps=4096)
    models = []
    for sign in ("1", "-1.0"):
        Path("helper.py").write_text(f"SIGN = {sign}\n")
        folder = sweep(config, "out", workers=1).rows[0].folder_name
        models.append(Path("out", folder, "seed-1", "last.safetensors").read_bytes())
    assert models[0] != models[1]


def test_an_old_sweep_keeps_the_champion_and_the_exploiter_of_its_time(trained):
    folder = shutil.copytree(FIXTURES / "sweep-v3", Path("sweep"))
    result = sweep(tiny({"opponent": ["champion:0", "exploiter:0"]}, rules={"players": 2}), folder)
    assert [row.config.opponent for row in result.rows] == ["champion-v3:0", "exploiter-v1:0"]


def test_a_sweep_of_version_2_keeps_its_runs_and_its_defaults(trained):
    folder = shutil.copytree(FIXTURES / "sweep-v2", Path("sweep"))
    text = (folder / "sweep.toml").read_text().replace('0"]', '0", "normal"]')
    config = tomllib.loads(text) | {"seeds": 1}
    begun = folder / "champion-0-32f3fbca" / "seed-1"
    first_point = (begun / "curve.csv").read_text()
    result = sweep(config, folder)
    assert trained.folders[0] == begun and trained.take() == ["champion", "normal"]
    assert (begun / "curve.csv").read_text().startswith(first_point)
    added = result["normal"].config.ppo
    assert (added.rollout_steps, added.batch_size, added.lookahead) == (32, 2048, False)
    assert sweep(config, folder).to_dict() == result.to_dict() and not trained.take()


def test_a_sweep_of_version_3_is_reused_by_what_its_runs_really_trained(trained, monkeypatch):
    """In it, the rows for {players = 2} dropped the base's Danish rules, and trained classic."""
    monkeypatch.chdir(shutil.copytree(FIXTURES / "sweep-v3", Path("sweep")))
    config = tomllib.loads(Path("sweep.toml").read_text())
    config["grid"]["rules"] = [{"players": 2}]
    before = run_files(".")
    for row in sweep(config, ".", reuse=True).rows:
        stored = Config.load(Path(row.folder_name, "seed-1", "config.toml"))
        assert stored.rules == Rules.preset("danish", players=2, pieces=2)
    assert not trained.take()

    for folder in Path().glob("preset-danish-*"):
        folder.rename(Path("..", folder))
    sweep(config, ".", reuse=True)
    assert trained.take() == ["players", "players"]
    mislabelled = {file: data for file, data in before.items() if "danish" not in str(file)}
    assert mislabelled.items() <= run_files(".").items()


def test_an_older_run_that_looked_ahead_is_marked_though_it_resumes_without(trained):
    config = tiny({"ppo.gamma": [0.9]})
    config["base"] = with_defaults_of(3, config["base"])
    assert not sweep(config, "out").rows[0].looks_ahead
    (run,) = trained.folders
    stored = (run / "config.toml").read_text()
    (run / "config.toml").write_text(stored.replace("lookahead = false", "lookahead = true"))
    (run / "run.json").write_text('{"version": 3}')
    assert "| 0.9 † |" in sweep(config, "out").to_markdown() and trained.folders == [run]

    assert train(out=run, resume=True).to_dict()["looks_ahead"]
    assert not Config.load(run / "config.toml").ppo.lookahead
    assert sweep(config, "out").rows[0].looks_ahead


def test_a_table_says_when_its_runs_come_from_different_releases(trained):
    config = tiny({"ppo.epochs": [1, 2]})
    result = sweep(config, "out")
    assert "come from ludo-env" not in result.to_markdown()
    description = trained.folders[0] / "run.json"
    description.write_text(description.read_text().replace('"ludo-env": "', '"ludo-env": "0.0.'))
    assert "These runs come from ludo-env 0.0." in sweep(config, "out").to_markdown()


# What travels to a cluster. test_cluster.py has a real one.


@pytest.mark.parametrize("reward", ["win", "mine:reward"])
def test_a_node_needs_only_what_is_sent_and_its_runs_resume_here(reward, command, monkeypatch):
    """The node has copies of what is sent, while the originals are out of its reach."""

    def local_copy(path):
        for original, copy in copies.items():
            if path.is_relative_to(original):
                return copy / path.relative_to(original)
        return path

    @contextmanager
    def running(work, jobs, workers, address, *, send, **options):
        jobs = list(jobs)
        for index, path in enumerate(send):
            copies[path] = copy = root / "node" / str(index) / path.name
            copy.parent.mkdir(parents=True)
            (shutil.copytree if path.is_dir() else shutil.copy)(path, copy)
        ours.rename(root / "out of reach")
        os.chdir(copies[send[0]])
        sys.modules.pop("mine", None)
        results = [(job, work(job)) for job in jobs]
        (root / "out of reach").rename(ours)
        os.chdir(ours / "project")
        yield results

    root, copies = Path.cwd().resolve(), {}
    ours = root / "ours"
    (ours / "project").mkdir(parents=True)
    shutil.copy(FIXTURES / "run-ppo-tactical-v1" / "best.safetensors", ours / "rival")
    monkeypatch.chdir(ours / "project")
    Path("mine.py").write_text(REWARD)
    monkeypatch.setattr("ludo_training.sweeps.plan.running", running)
    monkeypatch.setattr("ludo_training.sweeps.plan.local_copy", local_copy)

    config = tiny({"ppo.reward": [reward]}, opponent="../rival")
    result = sweep(config, "out", ray="somewhere:1")
    assert (ours / "project" in copies) == (reward != "win")
    assert sweep(config, "out", reuse=True, ray="nowhere:1").to_dict() == result.to_dict()
    run = Path("out", result.rows[0].folder_name, "seed-1")
    assert Config.load(run / "config.toml").opponent == "../rival"
    assert train(out=run, resume=True, steps=1, trust_code=True).steps == 512


# The folder and the results.


def test_two_sweeps_cannot_share_a_folder(tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(LudoError, match="another process"):
        sweep({"base": {"steps": 100}}, tmp_path)


def test_a_file_of_ones_own_is_not_replaced_by_the_results(tmp_path):
    (tmp_path / "sweep.csv").write_text("mine")
    with pytest.raises(LudoError, match=r"holds no sweep, but has a sweep\.csv"):
        sweep({"base": {"steps": 100}}, tmp_path)
    assert (tmp_path / "sweep.csv").read_text() == "mine"


def test_a_table_that_cannot_be_written_is_an_error_that_loses_no_run(trained, monkeypatch):
    def replace(source, target):
        if Path(target).name == "sweep.csv":
            raise PermissionError("Access is denied")
        real_replace(source, target)

    real_replace = os.replace
    with monkeypatch.context() as patch, pytest.raises(LudoError, match=r"sweep\.csv.*are saved"):
        patch.setattr(os, "replace", replace)
        patch.setattr("ludo_env.files.storage._RETRY_SECONDS", ())
        sweep(tiny({}), "out")
    assert Path("out/sweep.json").exists()
    sweep(tiny({}), "out")
    assert Path("out/sweep.csv").exists() and len(trained.folders) == 1
    with pytest.raises(LudoError, match="no folder to save in"):
        sweep(tiny({})).save()


def test_a_result_of_version_1_still_counts_and_a_damaged_one_is_named(trained):
    config, saved = tiny({}, final_games=200), FIXTURES / "sweep-result-v1.json"
    sweep(config, "out")
    result_file = shutil.copy(saved, trained.folders[0] / "result.json")
    table = str(sweep(config, "out"))
    assert f"{json.loads(saved.read_text())['wins'] / 200:.2%}" in table and "n/a" in table
    result_file.write_text('{"version": 1}')
    with pytest.raises(LudoError, match=r"result\.json: damaged"):
        sweep(config, "out")


def test_a_table_names_its_conditions_and_marks_what_looks_ahead(trained):
    markdown = sweep(tiny({"algo": ["ppo", "td"]}, td={"actors": 1})).to_markdown()
    assert "| ppo |" in markdown and "| td † |" in markdown and "† looks ahead" in markdown
    assert all(text in markdown for text in ("Against hard", "Budget: 1 steps", "2 players"))


def test_a_sweep_resumes_and_reports_across_seeds(trained, command, tmp_path):
    def interrupt(metrics):
        if metrics["steps"]:
            raise KeyboardInterrupt

    def stop_in_the_second(trial):
        if trained.folders:
            train(trial.config, trial.folder, callback=interrupt)

    (tmp_path / "tiny.toml").write_text(TINY)
    out = tmp_path / "runs" / "tiny"
    trained.before_each = stop_in_the_second
    with pytest.raises(KeyboardInterrupt):
        sweep("tiny.toml", out)
    (finished,), (stopped,) = trained.folders, out.glob("shaped-*/seed-1")
    written = {file: file.stat().st_mtime_ns for file in finished.iterdir()}
    first_point = (stopped / "curve.csv").read_text()

    trained.before_each = lambda trial: None
    summary = json.loads(command("sweep", "tiny.toml", "--json").out)

    assert written == {file: file.stat().st_mtime_ns for file in finished.iterdir()}
    assert (stopped / "curve.csv").read_text().startswith(first_point)
    assert {row["values"]["ppo.reward"] for row in summary["settings"]} == {"win", "shaped"}
    for row in summary["settings"]:
        agents = {seed: load(out / row["folder"] / f"seed-{seed}") for seed in (1, 2)}
        rates = [
            evaluate_on("sweep", agent, "hard", None, 900, seed, MatchOptions()).win_rate
            for seed, agent in agents.items()
        ]
        low, high = stats.ttest_1samp(rates, 0).confidence_interval()
        assert (row["win_rate_by_seed"], row["mean_steps"], row["budget"]) == (rates, 768, 768)
        assert row["ci95"] == pytest.approx([max(low, 0), min(high, 1)])
    with (out / "sweep.csv").open(newline="") as file:
        rates = [float(row["win_rate"]) for row in csv.DictReader(file)]
    assert rates == pytest.approx([row["win_rate"] for row in summary["settings"]], abs=1e-5)
    assert min(Image.open(out / "curves.png").size) > 300

    again = sweep(tomllib.loads(TINY), out)
    assert again.to_dict() == summary and list(again.ci95) == ["win", "shaped"]
    difference = again["win"].win_rate - again["shaped"].win_rate
    assert again.compare("win", "shaped").difference == difference
    assert again.to_markdown().startswith("| ppo.reward | Win rate |")
