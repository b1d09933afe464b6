import re

import pytest
from typer.testing import CliRunner

from ludo_agents.analysis import soak
from ludo_app.cli import app
from ludo_env import Rules


def test_a_short_soak_finds_nothing():
    result = CliRunner().invoke(app, ["soak", "--games", "1e3"])
    assert result.exit_code == 0
    assert re.match(r"1,000 games and .* under (99.|1,000) rule sets", result.stdout)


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
    result = CliRunner().invoke(app, ["soak", "--games", "200"])
    assert result.exit_code == 1
    assert fault in result.stdout and " at 'red:" in result.stdout
