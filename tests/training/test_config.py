import dataclasses
from collections import UserList

import numpy as np
import pytest

from ludo_env import LudoError, Rules
from ludo_training.config import Config
from ludo_training.sweeps.plan import Plan
from ludo_training.training import read_config
from support import ROOT

CONFIGS = ROOT / "configs"


def load(tmp_path, text):
    (tmp_path / "run.toml").write_text(text, "utf-16")
    return Config.load(tmp_path / "run.toml")


@pytest.mark.parametrize(
    "path",
    [path for kind in ("champion", "exploiter", "ppo") for path in CONFIGS.glob(f"{kind}-*.toml")],
    ids=lambda path: path.name,
)
def test_shipped_configs_load_and_round_trip(path):
    config = Config.load(path)
    assert Config.from_dict(config.to_dict()).to_dict() == config.to_dict()


def test_a_config_as_people_type_it(tmp_path):
    config = load(
        tmp_path, 'Algo = "TD"\nsteps = "1e6"\nrules = "Standard"\n[TD]\nbatch-size = 1e3'
    )
    assert (config.algo, config.steps, config.td.batch_size) == ("td", 1_000_000, 1000)
    assert config.rules == Rules.preset("standard")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("minuts = 2", "Did you mean 'minutes'"),
        ("minutes = 2\nsteps = 5", "minutes or steps, not both"),
        ("minutes = nan", "minutes: should be a finite number"),
        ("steps = 0", "steps: should be greater than or equal to 1, not 0"),
        ("steps = 1.5", "steps: should be a valid integer"),
        ("seed = true", "seed: should be a valid integer"),
        ('algo = "dqn"', "algo: unknown value 'dqn'.* ppo, td"),
        ("td = 3", "td: expected a section"),
        ("[td]\nfirst_layer = 100", "td: first_layer: should be a multiple of 64"),
        ("[td]\nactors = 256\ngames_per_actor = 4096", "td: .* at most"),
        ("[rules]\nplayers = 1", "rules: players: should be 2, 3 or 4"),
        ("version = 2", "newer ludo-env"),
    ],
)
def test_errors_name_the_file_the_field_and_what_is_allowed(tmp_path, text, cause):
    with pytest.raises(LudoError, match=rf"run\.toml: .*{cause}"):
        load(tmp_path, text)


def test_lists_and_numbers_may_be_numpys_or_hydras():
    ppo = {"policy_layers": np.array([8, 8]), "opponents": UserList(["easy", "champion:0"])}
    config = Config.from_dict({"seed": np.int64(3), "minutes": None, "ppo": ppo})
    assert (config.seed, config.ppo.policy_layers) == (3, (8, 8))
    assert config.ppo.opponents == ("easy", "champion-v4:0")


@pytest.mark.parametrize(
    ("given", "measured", "ppo", "td"),
    [
        ({}, "hard", ("hard",), "self"),
        ({"opponent": "Easy"}, "easy", ("easy",), "easy"),
        ({"opponent": "self"}, "hard", ("self",), "self"),
        ({"opponent": "champion:0"}, "champion-v4:0", ("champion-v4:0",), "self"),
        ({"opponent": "easy", "ppo": {"opponents": ["hard"]}}, "easy", ("hard",), "easy"),
        ({"opponent": "easy", "td": {"opponent": "self"}}, "easy", ("easy",), "self"),
        ({"task": "duel"}, "hard", ("hard",), "hard"),
    ],
)
def test_opponent_is_trained_against_only_where_a_section_leaves_that_open(
    given, measured, ppo, td
):
    config = Config.from_dict(given)
    assert (config.opponent, config.ppo.opponents, config.td.opponent) == (measured, ppo, td)


def test_a_task_sets_the_game_and_the_budget():
    config = Config.from_dict({"task": "Duel raw"})
    assert (config.rules, config.ppo.observation) == (Rules(players=2), "onehot")
    assert (config.task, config.steps, config.final_games) == ("duel-raw-v1", 1_000_000, 20_000)
    assert Config.from_dict(config.to_dict()).to_dict() == config.to_dict()


@pytest.mark.parametrize(
    "given",
    [{"rules": "standard"}, {"opponent": "easy"}, {"ppo": {"observation": "board"}}],
)
def test_what_a_task_fixes_cannot_be_changed(given):
    with pytest.raises(LudoError, match="the task duel fixes"):
        Config.from_dict({"task": "duel"} | given)


DANISH_DUEL = Rules.preset("danish", players=2)


@pytest.mark.parametrize(
    ("in_the_file", "flags", "expected"),
    [
        ("danish", {"rules": {"players": 2}}, DANISH_DUEL),
        ("danish", {"players": 2}, DANISH_DUEL),
        ({"players": 2}, {"rules": "danish"}, DANISH_DUEL),
        ({"preset": "standard", "players": 3}, {"rules": "danish", "players": 2}, DANISH_DUEL),
        ({"preset": "danish", "players": 2}, {"rules": Rules()}, Rules()),
        (DANISH_DUEL, {"rules": "classic"}, Rules(players=2)),
        (Rules(players=2).to_dict(), {"rules": "danish"}, DANISH_DUEL),
        (DANISH_DUEL, {"rules": {"tries": "1"}}, Rules.preset("danish", players=2, tries=1)),
        (
            {"preset": "danish", "players": 2, "pieces": 3},
            {"rules": CONFIGS / "house-rules.toml"},
            dataclasses.replace(Rules.load(CONFIGS / "house-rules.toml"), pieces=3),
        ),
    ],
)
def test_flags_change_the_rules_that_they_name_and_keep_the_rest(in_the_file, flags, expected):
    assert read_config({"rules": in_the_file}, None, **flags).rules == expected


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        ("house.toml", "classic", Rules(players=2)),
        ("house.toml", "danish", DANISH_DUEL),
        ("house.toml", "short.toml", Rules(players=2, pieces=2)),
        ("house.toml", {"players": 3}, Rules(players=3, tries=3)),
        ({"preset": "house.toml", "players": 3}, {}, Rules(players=3, tries=3)),
        ({"preset": "house.toml", "tries": 3}, "classic", Rules(players=2, tries=3)),
        (
            {"tries": 1, "players": 3, "pieces": 3},
            "house.toml",
            Rules(players=2, tries=3, pieces=3),
        ),
    ],
)
def test_a_file_of_rules_is_a_starting_point_like_a_preset(
    earlier, later, expected, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "house.toml").write_text("Players = 2\nTries = 3")
    (tmp_path / "short.toml").write_text("pieces = 2")
    assert read_config({"rules": earlier}, None, rules=later).rules == expected
    plan = Plan.from_dict({"base": {"steps": 1, "rules": earlier}, "grid": {"rules": [later]}})
    assert plan.cells[0].config.rules == expected


def test_a_flag_replaces_the_other_budget_and_every_opponent():
    given = {"minutes": 3, "ppo": {"opponents": ["self", "hard"], "opponent_weights": [1, 2]}}
    config = read_config(given, None, steps=100, opponent="easy")
    assert (config.minutes, config.steps) == (None, 100)
    assert (config.ppo.opponents, config.ppo.opponent_weights) == (("easy",), ())


def test_a_mistake_is_laid_to_the_file_only_if_it_is_there(tmp_path):
    (tmp_path / "run.toml").write_text("seed = 1")
    with pytest.raises(LudoError, match=r"^algo: unknown value"):
        read_config(tmp_path / "run.toml", None, algo="dqn")
    (tmp_path / "run.toml").write_text("seed = -1")
    with pytest.raises(LudoError, match=r"run\.toml: seed"):
        read_config(tmp_path / "run.toml", None, algo="td")


@pytest.mark.parametrize("dotted", [False, True])
def test_opponents_may_be_a_mix_as_an_environment_takes_it(dotted):
    mix = {"easy": 1, "My.Model.safetensors": 3}
    ppo = Config.from_dict({"ppo.opponents": mix} if dotted else {"ppo": {"opponents": mix}}).ppo
    assert (ppo.opponents, ppo.opponent_weights) == (tuple(mix), (1, 3))


@pytest.mark.parametrize(
    ("given", "games"),
    [
        ({"steps": 1e6}, 16),
        ({"steps": 3.2e6}, 50),
        ({"steps": 1e7}, 96),
        ({"minutes": 1}, 96),
        ({"steps": 1e6, "init_from": "trained"}, 96),
        ({"steps": 1e6, "td": {"optimiser": "whitened", "batch_size": 4096}}, 96),
        ({"steps": 1e6, "td": {"games_per_actor": 7}}, 7),
    ],
)
def test_a_short_td_run_plays_few_games_at_a_time_to_get_enough_rounds(given, games):
    assert Config.from_dict({"algo": "td"} | given).td.games_per_actor == games
