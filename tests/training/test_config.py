from collections import UserList

import numpy as np
import pytest

from ludo_env import LudoError, Rules
from ludo_training.config import Config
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
        ("minutes = nan", "minutes: should be a valid number"),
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
    assert config.ppo.opponents == ("easy", "champion-v3:0")


@pytest.mark.parametrize(
    ("given", "measured", "ppo", "td"),
    [
        ({}, "hard", ("hard",), "self"),
        ({"opponent": "Easy"}, "easy", ("easy",), "easy"),
        ({"opponent": "self"}, "hard", ("self",), "self"),
        ({"opponent": "champion:0"}, "champion-v3:0", ("champion-v3:0",), "self"),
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
