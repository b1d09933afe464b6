import dataclasses

import pytest

from ludo_env import LudoError, Rules
from support import ROOT

HOUSE = """# Règles de la maison
preset = "standard"
players = 2
two_colours = true
entry_rolls = [1, 6]
"""
EXPECTED = Rules.preset("standard", players=2, two_colours=True, entry_rolls=(1, 6))


def load(tmp_path, content):
    path = tmp_path / "règles à nous.toml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Rules.load(path)


def test_presets():
    assert Rules.preset("classic") == Rules()
    assert Rules.preset("standard", players=3) == Rules(
        players=3, three_sixes="send_back", home_bonus=False, unused_six_bonus=False
    )
    with pytest.raises(dataclasses.FrozenInstanceError):
        Rules().players = 2


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"players": 5}, "players must be one of 2, 3, 4, not 5"),
        ({"pieces": 1}, "pieces must be one of"),
        ({"entry_rolls": (5,)}, "entry_rolls must be one of"),
        ({"blocks": "walls"}, "'wall', 'passable', 'shelter', 'forbidden'"),
        ({"home_bonus": "no"}, "home_bonus must be one of True, False"),
        ({"two_colours": True}, "two_colours needs players = 2"),
    ],
)
def test_wrong_fields(fields, cause):
    with pytest.raises(ValueError, match=cause):
        Rules(**fields)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings(tmp_path, encoding, line_end):
    assert load(tmp_path, HOUSE.replace("\n", line_end).encode(encoding)) == EXPECTED


def test_other_spellings(tmp_path):
    typed = 'Preset = "Standard"\nPLAYERS = "2"\ntwo-colors = "yes"\nEntry-Rolls = ["6", 1.0]\n'
    assert load(tmp_path, typed + 'three-sixes\xa0= "\uff33end-Back"') == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("playrs = 2", "unknown key 'playrs'. Did you mean 'players'"),
        ('preset = "clasic"', "Did you mean 'classic'"),
        ('blocks = "wal"', "blocks: unknown value 'wal'. Did you mean 'wall'"),
        ("players = 7", "players: should be 2, 3 or 4, not 7"),
        ("players = 2.5", "players: should be 2, 3 or 4"),
        ('home_bonus = "maybe"', "home_bonus: should be true or false"),
        ("two_colours = true", "two_colours needs players = 2"),
        ("players = 2\nPlayers = 3", "players is given twice"),
        ("\n", "it is empty"),
        (b"", "it is empty"),
        ("players = 2".encode("utf-16-le"), "without a byte-order mark: save it as UTF-8"),
        ("players = ", "not valid TOML"),
        ("version = 2\nnew_rule = 1", "newer ludo-env"),
        ("a = " + "[" * 5000, "nested deeper"),
        ("a" + ".a" * 100_000 + " = 1", "nested deeper"),
        ("#" * 5 * 2**20, "larger than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_errors_name_the_file_and_the_cause(tmp_path, content, cause):
    with pytest.raises(LudoError, match=rf"règles à nous\.toml: .*{cause}"):
        load(tmp_path, content)


def test_a_missing_file(tmp_path):
    with pytest.raises(LudoError, match=r"nowhere\.toml: cannot read it"):
        Rules.load(tmp_path / "nowhere.toml")


def test_the_shipped_example():
    assert Rules.load(ROOT / "configs" / "house-rules.toml") == Rules.preset(
        "standard", players=3, entry_rolls=(1, 6), blocks="passable", exact_finish=False
    )


@pytest.mark.parametrize("padding", ["", " "])
@pytest.mark.parametrize(
    ("comment", "encoding"),
    [
        ("ルール、二人", "shift_jis"),
        ("Правила игры", "cp1251"),
        ("规则", "gbk"),
        ("Łódź", "cp1250"),
    ],
)
def test_a_comment_in_another_code_page_does_no_harm(tmp_path, comment, encoding, padding):
    (tmp_path / "rules.toml").write_text(f"# {comment}{padding}\nplayers = 2\n", encoding)
    assert Rules.load(tmp_path / "rules.toml") == Rules(players=2)
