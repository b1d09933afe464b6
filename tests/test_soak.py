import pytest

import soak
from ludo_env import Rules


def test_a_short_soak_finds_nothing():
    result = soak.soak(1000)
    assert (result.games, result.faults) == (1000, [])
    assert result.rule_sets >= 990


@pytest.mark.soak
def test_ten_million_games_break_no_invariant():
    result = soak.soak(10_000_000)
    assert (result.games, result.faults[:10]) == (10_000_000, [])


@pytest.mark.parametrize(
    ("option", "fault"),
    [
        ("star_jumps", "moved by something other than its roll"),
        ("blocks", "went back to its yard without cause"),
        ("safe_squares", "went back to its yard without cause"),
        ("tries", "the position is impossible"),
    ],
)
def test_the_soak_notices_other_rules_than_those_it_checks(option, fault, monkeypatch):
    # The roll that is compiled for `danish` plays it, whatever flags it is given.
    checked = Rules.preset("danish", **{option: getattr(Rules(), option)})
    real_deciders = soak.deciders_of
    monkeypatch.setattr(soak, "draw_rules", lambda rng: checked)
    monkeypatch.setattr(
        soak, "deciders_of", lambda _, bots: real_deciders(Rules.preset("danish"), bots)
    )
    faults = "\n".join(soak.soak(200).faults)
    assert fault in faults and " at 'red:" in faults
