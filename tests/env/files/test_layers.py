"""The one merge behind configs, sweeps and flags."""

import pytest

from ludo_env import LudoError, Rules
from ludo_env.files.reading import merge_layers


def test_a_table_changes_only_the_keys_that_it_names():
    base = {"ppo": {"reward": "shaped", "opponents": ["easy", "hard"]}, "seed": 1}
    grid = {"PPO.opponents": ["self"], "ppo": {"Learning-Rate": 0.1}, "seed": None}
    assert merge_layers(base, None, grid) == {
        "ppo": {"reward": "shaped", "opponents": ["self"], "learning_rate": 0.1},
        "seed": 1,
    }
    assert base["ppo"] == {"reward": "shaped", "opponents": ["easy", "hard"]}


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        ("danish", {"players": 2}, Rules.preset("danish", players=2)),
        ({"players": 2}, "danish", Rules.preset("danish", players=2)),
        ({"preset": "danish", "players": 2}, {"players": 4}, Rules.preset("danish")),
        ("danish", "standard", Rules.preset("standard")),
        ({"preset": "danish", "pieces": 2}, Rules(players=3), Rules(players=3)),
        (Rules.preset("danish"), {"tries": 1}, Rules.preset("danish", tries=1)),
    ],
)
def test_options_apply_on_top_of_the_last_preset(earlier, later, expected):
    merged = merge_layers({"rules": earlier}, {"rules": later})
    assert Rules.from_dict(merged["rules"]) == expected


def test_an_alternative_replaces_the_others():
    budgets = ("minutes", "steps")
    assert merge_layers({"minutes": 2}, {"steps": 9}, exclusive=budgets) == {"steps": 9}
    assert merge_layers({"minutes": 2}, {"steps": None}, exclusive=budgets) == {"minutes": 2}


@pytest.mark.parametrize(
    ("layers", "cause"),
    [
        ([{"rules": {"players": 2}, "rules.players": 3}], "rules.players is given twice"),
        ([{"ppo": 1}, {"ppo.epochs": 2}], "ppo is given both as a value and as a table"),
        ([{"ppo.epochs": 2}, {"ppo": 1}], "ppo is given both as a value and as a table"),
    ],
)
def test_a_contradiction_is_refused(layers, cause):
    with pytest.raises(LudoError, match=cause):
        merge_layers(*layers)
