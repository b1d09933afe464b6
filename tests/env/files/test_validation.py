"""Settings and arrays as other libraries hand them over, and hints for mistyped names."""

from collections import UserDict, UserList
from typing import Annotated, Literal

import numpy as np
import pytest
from annotated_types import Interval

from ludo_env import Game, LudoError, Rules
from ludo_env.errors import did_you_mean
from ludo_env.files.reading import read_toml
from ludo_env.files.validation import as_array, convert

KNOWN = ["teams", "players", "six_bonus", "star_jumps", "danish", "hard", "rgb_array", "seeds"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *[("hrad", "hard"), ("Team", "teams"), ("playrs", "players"), ("rgbarray", "rgb_array")],
        *[("stars", "star_jumps"), ("sixes_bonus", "six_bonus"), ("bonus_six", "six_bonus")],
        *[(name, None) for name in ("tries", "win_bonus", "spanish", "layers", "steps", "", 7)],
    ],
)
def test_only_a_related_name_is_suggested(typed, meant):
    assert did_you_mean(typed, KNOWN) == (f" Did you mean {meant!r}?" if meant else "")


@pytest.mark.parametrize("container", [np.array, UserList, lambda items: [*np.array(items)]])
def test_any_list_is_a_setting(container):
    """Hydra's lists and dicts, like UserList and UserDict, are no subclasses of the built-in."""
    given = UserDict(players=np.int64(2), entry_rolls=container([1, 6]), home_bonus=np.False_)
    game = Game(given, players=container(["Ann", "Bo"]))
    assert game.rules == Rules(players=2, entry_rolls=(1, 6), home_bonus=False)
    assert repr(game.players) == "('Ann', 'Bo')"


def test_any_tensor_is_an_array():
    torch = pytest.importorskip("torch")
    values = torch.tensor([[0.25, 0.5]], requires_grad=True)
    for given in (values, values.bfloat16(), list(values), [list(values[0])]):
        assert as_array("values", given).tolist() == [[0.25, 0.5]]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([[1, 2], [3]], "have rows of one length"),
        ([1, None], "hold numbers"),
        ("1", "hold numbers"),
    ],
)
def test_what_is_no_array_is_named(value, cause):
    with pytest.raises(LudoError, match=f"values must {cause}"):
        as_array("values", value)


Width = Annotated[int, Interval(ge=1, le=64)]


@pytest.mark.parametrize(
    ("typed", "kind", "meant"),
    [
        ("1e6", int, 1_000_000),
        (2.0, Width | None, 2),
        (1, float, 1.0),
        ("0.5", float | None, 0.5),
        (" Off", bool, False),
        (1, bool | None, True),
        ("Send-Back", Literal["forfeit", "send_back"], "send_back"),
        ("2", Literal[1, 2] | None, 2),
        ("8", tuple[Width, ...], (8,)),
        (["8", 4.0], tuple[Width, ...], (8, 4)),
        ("My-Net.py", tuple[str, ...], ("My-Net.py",)),
    ],
)
def test_a_value_is_read_as_people_type_it(typed, kind, meant):
    assert repr(convert("field", typed, kind)) == repr(meant)


@pytest.mark.parametrize(
    ("typed", "kind", "cause"),
    [
        (True, int, "should be a valid integer, not True"),
        (True, float, "should be a valid number, not True"),
        (True, Literal[1, 3], "should be 1 or 3, not True"),
        (float("nan"), float, "should be a finite number"),
        ("65", Width, "should be less than or equal to 64, not '65'"),
        ("wide", tuple[Width, ...], "should be a valid integer"),
        ([8, 0], tuple[Width, ...], "should be greater than or equal to 1"),
        (2, bool, "should be true or false"),
        ("adma", Literal["adam", "soap"] | None, "unknown value 'adma'. Did you mean 'adam'"),
        (3, str, "should be a valid string"),
    ],
)
def test_a_wrong_value_is_told_what_is_allowed(typed, kind, cause):
    with pytest.raises(LudoError, match=f"field: {cause}"):
        convert("field", typed, kind)


@pytest.mark.parametrize("typed", ["10.000", '"10.000"'])
def test_a_point_between_thousands_makes_no_small_count(tmp_path, typed):
    (path := tmp_path / "config.toml").write_text(f"value = {typed}")
    assert repr(read_toml(path, lambda data: convert("minutes", data["value"], float))) == "10.0"
    with pytest.raises(LudoError, match=r"steps: '?10\.000'? can be read in two ways"):
        read_toml(path, lambda data: convert("steps", data["value"], int))
