"""The examples for a first course."""

import runpy

import pytest

import ludo_agents
from learning import EXAMPLES, win_rates
from ludo_env import Position


@pytest.mark.parametrize(
    ("script", "rules", "budget"),
    [
        ("q_learning.py", "danish", {"steps": 200_000}),
        ("q_learning.py", "classic", {"steps": 200_000}),
        ("genetic.py", "danish", {"generations": 4}),
    ],
)
def test_it_is_short_and_learns(script, rules, budget, capsys):
    assert len((EXAMPLES / script).read_text().splitlines()) < 60
    runpy.run_path(str(EXAMPLES / script))["main"](rules, games=1000, **budget)
    before, after = win_rates(capsys.readouterr().out)
    assert after > max(before + 8, 40)


def test_the_starter_captures_before_it_runs():
    position = Position.parse("red:27,40,-1,-1 yellow:6,-1,-1,-1 to_move:red", {"players": 2})
    student = ludo_agents.load(EXAMPLES / "student.py")
    assert (student.choose(position, 5), student.choose(position, 4)) == (0, 1)
