"""Run folders, resuming and the ways that a run can be cut short, with a tiny TD learner."""

import csv
import dataclasses
import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ludo_agents
from ludo_env import LudoError, Position, Rules
from ludo_training import train
from ludo_training.config import ALGORITHMS, Config
from ludo_training.runs import migrations
from ludo_training.runs.folder import RunFolder
from support import FIXTURES, wait_until

STORED_RUN = FIXTURES / "run-td-v1"
TINY = RunFolder(STORED_RUN).read_config()


def saved_steps(path):
    saved = RunFolder(path).read_checkpoint()
    return saved[1].steps if saved else 0


def contents(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


def test_a_run_folder_holds_what_it_takes_to_repeat_and_use_the_run(tmp_path, command):
    run = tmp_path / "ma série" / "run 1"
    printed = command(
        "train", STORED_RUN / "config.toml", "--out", run, "--steps", "2e3", "--seed", 5
    ).out
    assert "95% interval" in printed
    assert Config.load(run / "config.toml") == dataclasses.replace(TINY, steps=2000, seed=5)
    description = json.loads((run / "run.json").read_text())
    assert description["seed"] == 5
    assert {"python", "ludo-env", "torch"} <= set(description["versions"])
    points = list(csv.DictReader((run / "curve.csv").read_text().splitlines()))
    logged = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("eval/win_rate")
    assert [event.step for event in logged] == [int(p["steps"]) for p in points] == [0, 1024, 2048]
    assert (run / "curve.png").read_bytes().startswith(b"\x89PNG")
    for model in (run, run / "last.safetensors"):
        assert ludo_agents.load(model).choose(Position.start(TINY.rules), 6) == 0


def test_the_same_seed_gives_the_same_model_on_any_number_of_workers(tmp_path):
    for workers in (1, 3):
        td = dataclasses.replace(TINY.td, actors=3)
        train(dataclasses.replace(TINY, workers=workers, td=td), tmp_path / str(workers))
    one, three = (RunFolder(tmp_path / name).read_checkpoint()[0].tensors for name in "13")
    assert all((one[name] == three[name]).all() for name in one)


def test_a_stored_run_of_version_1_plays_and_resumes(tmp_path, command):
    run = shutil.copytree(STORED_RUN, tmp_path / "runs" / "old")
    assert saved_steps(run) == 4096
    command("train", "--resume", "--steps", 1024)
    assert saved_steps(run) == 5120
    assert (run / "curve.csv").read_text().startswith((STORED_RUN / "curve.csv").read_text())


def test_a_run_is_never_overwritten_or_resumed_with_other_settings(tmp_path):
    run = shutil.copytree(STORED_RUN, tmp_path / "run")
    (run / ".lock").touch()
    before = contents(run)
    with pytest.raises(LudoError, match="already holds a run"):
        train(TINY, run)
    with pytest.raises(LudoError, match="change to its rules"):
        train(dataclasses.replace(TINY, rules=Rules()), run, resume=True)
    with pytest.raises(LudoError, match="not empty"):
        train(TINY, tmp_path)
    with pytest.raises(LudoError, match="no run to resume"):
        train(TINY, tmp_path / "other", resume=True)
    assert contents(run) == before


def test_a_newer_run_folder_says_so(tmp_path):
    run = shutil.copytree(STORED_RUN, tmp_path / "run")
    (run / "run.json").write_text('{"version": 99}')
    with pytest.raises(LudoError, match="newer ludo-env"):
        train(TINY, run, resume=True)


def test_an_unwritable_folder_is_reported_before_training(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(LudoError, match="cannot write"):
        train(TINY, tmp_path / "file" / "run")


def test_a_run_that_cannot_start_leaves_its_folder_free(tmp_path):
    with pytest.raises(LudoError, match="Did you mean 'hard'"):
        train({"ppo": {"opponents": "hrad"}}, tmp_path)
    assert not list(tmp_path.glob("[!.]*"))
    assert train(TINY, tmp_path).steps == 4096


def test_a_full_disk_is_reported_and_leaves_the_checkpoint_whole(tmp_path, monkeypatch):
    def fills_up(path, data):
        real_write(path, data[:100_000])
        if len(data) > 100_000:
            raise OSError(errno.ENOSPC, "No space left on device")

    run, real_write = shutil.copytree(STORED_RUN, tmp_path / "run"), Path.write_bytes
    longer = dataclasses.replace(TINY, steps=6000)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fills_up)
        with pytest.raises(LudoError, match=r"cannot write .*: No space left"):
            train(longer, run, resume=True)
    assert saved_steps(run) == 4096
    assert not list(run.glob(".partial*"))
    assert train(longer, run, resume=True).steps == 6144


@contextmanager
def training_in_a_process(*arguments, run):
    """Yield the process once it has saved some progress, and leave none running."""
    before = saved_steps(run)
    command = [sys.executable, "-m", "ludo_app", "train", *map(str, arguments), "--out", run]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: process.poll() is not None or saved_steps(run) > before, 900)
            assert process.poll() is None, process.stderr.read()
            yield process
        finally:
            process.kill()


def test_a_run_survives_kills_a_second_writer_and_ctrl_c(tmp_path):
    # A save after every short round puts most kills inside a save.
    text = (STORED_RUN / "config.toml").read_text()
    text = text.replace("steps = 4000", "steps = 1e9").replace("seconds = 30.0", "seconds = 0")
    (tmp_path / "endless.toml").write_text(text)
    run, rng = tmp_path / "run", random.Random(0)
    for argument in (tmp_path / "endless.toml", "--resume"):
        with training_in_a_process(argument, run=run):
            time.sleep(rng.random() / 4)
        assert ludo_agents.load(run / "last.safetensors").rules == TINY.rules

    with training_in_a_process("--resume", run=run) as process:
        with pytest.raises(LudoError, match="another process is writing"):
            train(TINY, run, resume=True)
        process.send_signal(signal.SIGINT)
        _, messages = process.communicate()
    assert process.returncode == 130
    assert "Stopped and saved" in messages
    assert "Traceback" not in messages
    assert not list(run.glob(".partial*"))


def test_ctrl_c_saves_the_steps_since_the_last_checkpoint(tmp_path):
    def press_ctrl_c(figures):
        if figures["steps"]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(TINY, tmp_path, callback=press_ctrl_c)
    assert saved_steps(tmp_path) == 512
    assert train(TINY, tmp_path, resume=True).steps == 4096


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"half")])
def test_a_run_with_no_usable_checkpoint_keeps_its_models_and_says_so(tmp_path, damage):
    run = shutil.copytree(STORED_RUN, tmp_path / "run")
    damage(run / "checkpoint.safetensors")
    (run / ".lock").touch()
    before = contents(run)
    with pytest.raises(LudoError, match=r"cannot resume, but .*best\.safetensors .* can still be"):
        train(TINY, run, resume=True)
    assert contents(run) == before


def test_runs_that_start_together_get_a_folder_each(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        folders = pool.map(lambda _: RunFolder.new_under(tmp_path / "runs", "td").path, range(40))
    assert len(set(folders)) == 40


@pytest.mark.parametrize("held", ["curve.csv", "curve.png", "last.safetensors"])
def test_a_file_that_is_held_open_never_stops_training_or_passes_for_written(
    held, tmp_path, monkeypatch, command
):
    def replace(source, target):
        name = Path(target).name
        tries.append(name)
        if name == held or (name == "checkpoint.safetensors" and tries.count(name) < 3):
            raise PermissionError(errno.EACCES, "Access is denied")
        real_replace(source, target)

    tries, real_replace = [], os.replace
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace)
        patch.setattr("ludo_env.files.storage._RETRY_SECONDS", (0, 0, 0))
        printed = command("train", STORED_RUN / "config.toml", "--out", "run", status=2)
    assert f"{held}: Access is denied. The run itself is saved" in printed.err
    assert saved_steps(tmp_path / "run") == 4096
    assert train(out="run", resume=True).steps == 4096
    assert Path("run", held).exists()


def test_a_folder_with_a_config_of_ones_own_is_not_taken_for_a_run(tmp_path):
    (tmp_path / "config.toml").write_text("steps = 100  # Mine.")
    (tmp_path / "replays").mkdir()
    (tmp_path / "replays" / "mine.json").write_text("{}")
    before = contents(tmp_path)
    with pytest.raises(LudoError, match="no run to resume"):
        train(out=tmp_path, resume=True)
    with pytest.raises(LudoError, match="not empty"):
        train(TINY, tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("run-ppo-self-v2", {"learning_rate": 0.008, "batch_size": 2048, "optimiser": "soap"}),
        ("run-td-v2", {"opponent": "self", "mixed_rules": 0.5}),
    ],
)
def test_a_stored_run_of_version_2_resumes_with_its_own_settings(name, settings, tmp_path):
    run = shutil.copytree(FIXTURES / name, tmp_path / "run")
    before, config = saved_steps(run), RunFolder(run).read_config()
    assert train(out=run, resume=True, steps=1).steps > before > 0
    after = RunFolder(run).read_config()
    assert dataclasses.replace(after, steps=config.steps).to_dict() == config.to_dict()
    assert settings.items() <= after.to_dict()[after.algo].items() and after.opponent == "easy"


@pytest.mark.parametrize("algo", ALGORITHMS)
@pytest.mark.parametrize("version", range(1, migrations.FORMAT_VERSION))
def test_no_default_of_today_reaches_an_older_run(algo, version):
    """A new setting fails here until it has a migration, or is listed as changing no old run."""
    given = migrations.with_defaults_of(version, {"algo": algo})[algo]
    from_other_settings = {"opponents", "opponent", "observation", "network"}
    harmless = {"opponent_weights", "torch_threads", "device", "loss", "lookahead_rolls"}
    harmless |= {"feature_version", "mixed_rules", "mixed_pieces", "mixed_blockades"}
    assert vars(getattr(Config(), algo)).keys() <= given.keys() | from_other_settings | harmless


@pytest.mark.parametrize(
    ("ppo", "players", "is_kept"),
    [
        ({}, 4, True),
        ({"reward": "place"}, 2, True),
        ({"reward": "place"}, 4, False),
        ({"gamma": 0.99}, 2, False),
    ],
)
def test_an_older_run_keeps_lookahead_wherever_it_still_works(ppo, players, is_kept):
    stored = {"rules": {"players": players}, "ppo": ppo | {"lookahead": True}}
    assert Config.from_dict(migrations.migrated_config(3, stored)).ppo.lookahead == is_kept


@pytest.mark.parametrize("resume", [True, False])
def test_a_disk_that_fills_at_the_first_checkpoint_leaves_a_usable_folder(
    resume, tmp_path, monkeypatch
):
    def fills_up(path, data):
        if len(data) > 500_000:
            raise OSError(errno.ENOSPC, "No space left on device")
        real_write(path, data)

    real_write = Path.write_bytes
    with monkeypatch.context() as patch, pytest.raises(LudoError, match="No space left"):
        patch.setattr(Path, "write_bytes", fills_up)
        train(TINY, tmp_path, steps=512)
    assert train(TINY, tmp_path, steps=512, resume=resume).steps == 512


def test_each_evaluation_leaves_a_replay_of_one_deal(tmp_path):
    train(TINY, tmp_path, steps=1024)
    run = train(out=tmp_path, resume=True, steps=512)
    points, games = zip(*RunFolder(tmp_path).replays(), strict=True)
    assert list(points) == run.curve
    assert [game.to_json() for game in games] == [game.to_json() for game in run.replays]
    assert {game.players for game in games} == {("learner", "hard")}
    assert all(game.is_over for game in games)
    dice = [[turn.die for turn in game.turns if turn.colour == "red"][:20] for game in games]
    assert all(rolls == dice[0] for rolls in dice)
    assert len({game.to_json() for game in games}) > 1
