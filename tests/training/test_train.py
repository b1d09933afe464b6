"""`ludo_training.train`, with users' own parts."""

import json
import pickle
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import ludo_agents
from ludo_agents import benchmark
from ludo_agents.arena.entrants import MatchOptions
from ludo_agents.arena.evaluation import evaluate_on
from ludo_agents.models.model_file import Model
from ludo_env import LudoError
from ludo_training import Figures, train
from support import FIXTURES

SIZES = {"envs": 16, "rollout_steps": 16, "batch_size": 128, "lookahead": False}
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
    assert all(isinstance(value, int | float) for metrics in told for value in metrics.values())
    assert capsys.readouterr() == ("", "") and not list(tmp_path.iterdir())
    assert ludo_agents.evaluate(run.agent, games=24, seed=1).to_dict() == run.result.to_dict()
    assert all(f"`{name}`" in Figures.__doc__ for metrics in told for name in metrics)


@pytest.mark.parametrize(
    ("given", "is_told"),
    [({}, False), ({"opponent": "self"}, False), ({"ppo": {"epochs": 2}}, True)],
)
def test_only_a_section_that_was_given_is_called_unused(given, is_told, caplog):
    caplog.set_level("INFO")
    train(TINY | given, algo="td", players=2)
    assert ("[ppo] is not used" in caplog.text) == is_told


def test_an_opponent_is_trained_and_measured_against_under_its_version(tmp_path):
    run = train(config(), tmp_path, opponent="champion:0")
    assert run.result.opponents == ("champion-v4:0",)
    assert (tmp_path / "config.toml").read_text().count('"champion-v4:0"') == 2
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
    del sys.modules["parts"]
    resume = "train", "--resume", "--out", "run", "--steps", 256
    assert "would run parts:observation" in command(*resume, status=2).err
    assert "parts" not in sys.modules
    command(*resume, "--trust-code")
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


def own_parts():
    exec(PARTS, names := {})
    return names


class Lowest:
    def choose_many(self, positions, dice):
        return positions.legal_mask(dice).argmax(axis=1)


def test_without_a_folder_parts_may_be_objects(tmp_path):
    own = own_parts()
    parts = {"observation": own["observation"], "reward": own["reward"], "network": own["Network"]}
    settings = config(**parts, opponents=["self", Lowest()])
    run = train(settings)
    assert ludo_agents.evaluate(run.agent, games=24, seed=1).wins == run.result.wins
    assert train(config(), opponent=Lowest()).result.opponents == ("Lowest",)
    with pytest.raises(LudoError, match="observation: a run that is kept in a folder cannot store"):
        train(settings, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_callback_reaches_the_agent_and_stops_the_run(tmp_path):
    told, agents = [], []

    def watch(metrics):
        told.append(metrics)
        agents.append(metrics.agent)
        if metrics["steps"] >= 512:
            metrics.stop()

    run = train(config() | {"steps": 1024, "evaluation_games": 400}, tmp_path, callback=watch)
    assert [point.steps for point in run.curve] == [0, 512]
    for agent, point in zip((agents[0], agents[-1]), run.curve, strict=True):
        again = evaluate_on("training", agent, "hard", None, 400, 1, MatchOptions())
        assert again.win_rate == point.win_rate
    assert run.curve[0].win_rate != run.curve[1].win_rate
    assert pickle.loads(pickle.dumps(told)) == json.loads(json.dumps(told)) == told
    with pytest.raises(LudoError, match="inside the callback"):
        told[0].stop()
    assert train(out=tmp_path, resume=True).steps == 1024


@pytest.mark.parametrize(
    ("budget", "expected"),
    [
        ({"steps": 10**7}, (256, None)),
        ({"minutes": 1000}, (None, None)),
        ({"steps": 200}, (200, None)),
        ({"minutes": 1e-9}, (None, 1e-9)),
    ],
)
def test_a_run_reports_only_the_budget_that_it_spent(budget, expected):
    def stop_after_one_round(figures):
        if figures["steps"]:
            figures.stop()

    reported = train(config(), callback=stop_after_one_round, **budget).to_dict()
    assert (reported["budget"], reported["minutes"]) == expected


def losses_of(seed):
    told = []
    train(config(epochs=2) | {"seed": seed, "steps": 1024}, callback=told.append)
    return [metrics["train/value_loss"] for metrics in told if "train/value_loss" in metrics]


def process_state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    with ThreadPoolExecutor(1) as pool:
        threads = torch.get_num_threads(), pool.submit(torch.get_num_threads).result()
    generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()
    modes = torch.get_default_dtype(), torch.is_grad_enabled()
    return handlers, threads, generators, modes, sys.path.copy()


@pytest.fixture
def unusual_torch():
    threads = torch.get_num_threads()

    def switch():
        torch.set_num_threads(3)
        torch.set_default_dtype(torch.float64)

    yield switch
    torch.set_num_threads(threads)
    torch.set_default_dtype(torch.float32)


def test_runs_ignore_the_callers_settings_and_leave_them_as_they_were(unusual_torch):
    alone = [losses_of(1), losses_of(2)]
    unusual_torch()
    with torch.inference_mode(), torch.autocast("cpu"):
        before = process_state()
        assert losses_of(1) == alone[0]
        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(losses_of, (1, 2))) == alone
        with pytest.raises(LudoError, match="init_from"):
            train(config(), init_from="nowhere")
        assert process_state() == before


@pytest.mark.parametrize("is_ignored", [False, True])
def test_a_signal_during_a_round_is_handled_as_the_caller_wished(is_ignored):
    def reward(transition):
        if not sent:
            sent.append(signal.raise_signal(signal.SIGTERM))
        return transition.win

    sent, handled = [], []
    handler = signal.SIG_IGN if is_ignored else lambda number, _: handled.append(number)
    usual = signal.signal(signal.SIGTERM, handler)
    try:
        assert train(config(reward=reward)).steps == 512
        assert signal.getsignal(signal.SIGTERM) is handler
    finally:
        signal.signal(signal.SIGTERM, usual)
    assert sent and handled == [signal.SIGTERM] * (not is_ignored)


def test_a_run_resumes_from_any_folder_and_after_its_project_moved(command, tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    (project / "parts.py").write_text(PARTS)
    shutil.copy(FIXTURES / "run-ppo-tactical-v1" / "best.safetensors", project / "rival")
    monkeypatch.chdir(project)
    train(config(reward="parts:reward"), "run", opponent="rival")
    for steps, place in ((768, "elsewhere"), (1024, "else/where")):
        del sys.modules["parts"]
        (here := tmp_path / place).mkdir(parents=True)
        (here / "parts.py").write_text("raise SystemExit('not this one')")
        monkeypatch.chdir(here)
        assert train(out=project / "run", resume=True, steps=256, trust_code=True).steps == steps
        project = project.rename(tmp_path / f"moved-{steps}")


def test_a_stored_config_cannot_trust_itself(command):
    Path("parts.py").write_text(PARTS)
    train(config(observation="parts:observation"), "rival")
    train(config() | {"trust_code": True}, "run", opponent="rival")
    stored = Path("run/config.toml")
    assert "trust_code" not in stored.read_text()
    stored.write_text("trust_code = true\n" + stored.read_text())
    del sys.modules["parts"]
    for given in (None, stored):
        with pytest.raises(LudoError, match="would import parts:observation"):
            train(given, "run", resume=True, steps=256)
    assert "parts" not in sys.modules


def test_a_run_does_not_resume_on_code_or_models_that_have_changed(command):
    Path("parts.py").write_text(PARTS)
    shutil.copy(FIXTURES / "run-ppo-tactical-v1" / "best.safetensors", "rival")
    settings = config(reward="parts:reward") | {"opponent": "rival"}
    train(settings, "run")
    Path("parts.py").write_text(PARTS.replace("0.05", "-0.05"))
    with pytest.raises(LudoError, match="reward: parts:reward is not what this run was trained"):
        train(settings, "run", resume=True, steps=256)
    Path("parts.py").write_text(PARTS)
    shutil.copy("run/best.safetensors", "rival")
    with pytest.raises(LudoError, match=r"opponent: rival is not what .* init_from"):
        train(settings, "run", resume=True, steps=256)


@pytest.mark.parametrize(("fails_after", "resume"), [(3, False), (3, True), (70, True)])
def test_a_run_goes_on_after_a_mistake_in_ones_own_code_is_fixed(command, fails_after, resume):
    calls = f"calls = iter(range({fails_after}))\n"
    Path("parts.py").write_text(calls + "def reward(step): return step.win + 0 * next(calls, None)")
    settings = config(reward="parts:reward") | {"steps": 1536, "checkpoint_seconds": 0}
    with pytest.raises((LudoError, TypeError), match="NoneType"):
        train(settings, "run")
    Path("parts.py").write_text(PARTS)
    del sys.modules["parts"]
    assert train(settings, "run", resume=resume).steps == 1536


def test_the_command_trains_for_a_task_and_gives_its_score(command):
    found = json.loads(command("train", "--task", "duel", "--steps", 1, "--json").out)
    assert (found["task"], found["games"], found["folder"]) == ("duel", 20_000, "runs/ppo-duel-1")
    assert found["wins"] == benchmark.score("runs/ppo-duel-1", "duel").wins
    row = benchmark.summarise({"ours": [found]})["ours"]
    assert row.curves and (row.budget, row.looks_ahead) == (1, True)


def test_compiling_is_not_charged_to_the_budget(monkeypatch):
    def reward(transition):
        clocks["wall"] += 100
        clocks["compiling"] += 99
        return transition.win

    clocks = {"wall": 0, "compiling": 0}
    monkeypatch.setattr(
        "ludo_training.loop.time", SimpleNamespace(monotonic=lambda: clocks["wall"])
    )
    monkeypatch.setattr("ludo_training.loop.seconds_compiling", lambda: clocks["compiling"])
    assert 0 < train(config(reward=reward)).seconds <= clocks["wall"] / 100


def test_a_run_starts_from_a_shipped_model_and_stores_its_version(tmp_path):
    run = train(config() | {"evaluation_games": 400}, tmp_path, init_from="ppo-duel")
    assert run.curve[0].win_rate > 0.6
    assert 'init_from = "ppo-duel-v1"' in (tmp_path / "config.toml").read_text()
    assert train(out=tmp_path, resume=True, steps=256).steps == 768


def test_a_run_of_version_3_resumes_with_the_code_and_model_that_it_names(command):
    run = shutil.copytree(FIXTURES / "project-v3", Path("project")) / "run"
    assert train(out=run, resume=True, steps=256, trust_code=True).steps == 768


def test_a_run_of_version_3_still_refuses_a_changed_model(command):
    project = shutil.copytree(FIXTURES / "project-v3", Path("project"))
    shutil.copy(project / "run" / "best.safetensors", project / "rival.safetensors")
    with pytest.raises(LudoError, match=r"rival\.safetensors is not what this run was trained"):
        train(out=project / "run", resume=True, steps=256, trust_code=True)


def test_a_run_of_version_3_whose_code_cannot_be_checked_says_so_once(command):
    """Its key covered the modules that the file imports, so it differs from today's."""
    project = shutil.copytree(FIXTURES / "project-v3", Path("project"))
    description = project / "run" / "run.json"
    description.write_text(description.read_text().replace("dca1375b564d16c1", "0" * 16))
    resume = "train", "--resume", "--out", project / "run", "--steps", 256, "--trust-code"
    assert "nothing tells whether bonus:reward has changed" in command(*resume).err
    with (project / "bonus.py").open("a") as file:
        file.write("# Edited.\n")
    assert "bonus:reward is not what this run was trained" in command(*resume, status=2).err


def test_resuming_with_a_config_trusts_only_the_code_that_it_names(command):
    Path("parts.py").write_text(PARTS)
    train(config(reward="parts:reward"), "run")
    with pytest.raises(LudoError, match="would run parts:reward, which the stored config names"):
        train(config(), "run", resume=True, steps=256)
    assert train(config(reward="parts:reward"), "run", resume=True, steps=256).steps == 768


@pytest.mark.parametrize("algo", ["ppo", "td", "own class"])
def test_any_run_saves_a_model_that_plays_as_it_did(algo, tmp_path):
    own = {"network": own_parts()["Network"]} if algo == "own class" else {}
    run = train(config(**own) | {"final_games": 200}, algo="td" if algo == "td" else "ppo")
    run.save(tmp_path / "model.safetensors")
    agent = ludo_agents.load(tmp_path / "model.safetensors", **own)
    assert ludo_agents.evaluate(agent, games=200, seed=1).wins == run.result.wins
    (tmp_path / "notes.py").write_text("mine")
    with pytest.raises(LudoError, match=r"must end in \.safetensors"):
        run.save(tmp_path / "notes.py")
    assert (tmp_path / "notes.py").read_text() == "mine"


def test_a_resumed_run_saves_its_best_model_and_not_its_last(tmp_path):
    train(config(), tmp_path / "run")
    shutil.copy(FIXTURES / "policy-v1.safetensors", tmp_path / "run" / "best.safetensors")
    train(out=tmp_path / "run", resume=True).save(tmp_path / "saved.safetensors")
    saved, best = map(
        Model.load, (tmp_path / "saved.safetensors", FIXTURES / "policy-v1.safetensors")
    )
    assert all(np.array_equal(saved.tensors[name], best.tensors[name]) for name in best.tensors)


def test_a_loss_of_ones_own_is_a_part_like_any_other(command):
    source = "from ludo_training import ppo_loss\ndef loss(*given): return 2 * ppo_loss(*given)\n"
    Path("parts.py").write_text(source)
    train(config(loss="parts:loss"), "run")
    with pytest.raises(LudoError, match="resuming would run parts:loss"):
        train(out="run", resume=True, steps=256)
    Path("parts.py").write_text(source.replace("2 *", "30 *"))
    with pytest.raises(LudoError, match="loss: parts:loss is not what this run was trained"):
        train(out="run", resume=True, steps=256, trust_code=True)
