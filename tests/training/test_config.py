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
    [*CONFIGS.glob("champion-*.toml"), *CONFIGS.glob("ppo*.toml")],
    ids=lambda path: path.name,
)
def test_shipped_configs_load_and_round_trip(path):
    config = Config.load(path)
    assert Config.from_dict(config.to_dict()) == config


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
