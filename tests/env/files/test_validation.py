"""Settings and arrays as other libraries hand them over, and hints for mistyped names."""

from collections import UserDict, UserList

import numpy as np
import pytest

from ludo_env import Game, LudoError, Rules
from ludo_env.errors import did_you_mean
from ludo_env.files.validation import as_array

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
