import json

import pytest

import ludo_agents
from ludo_agents.builtin.champion import weights_path
from ludo_env import Position, Rules
from strategies import SIZES
from support import FIXTURES

HOUSE_RULES = [
    {"preset": "classic"},
    {"preset": "standard", "blocks": "shelter"},
    {"blocks": "forbidden", "entry_rolls": [1, 6], "capture_bonus": False},
]


@pytest.mark.parametrize("house", HOUSE_RULES, ids=str)
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_even_without_search_it_clearly_beats_hard(size, house):
    result = ludo_agents.evaluate("champion:0", "hard", house | size, games=2400, seed=0)
    assert result.ci95[0] > 1.1 * result.rules.par


def test_the_weights_are_small():
    assert sum(path.stat().st_size for path in weights_path(Rules()).parent.iterdir()) < 10e6


def test_it_takes_the_capture_that_saves_the_game():
    position = Position(Rules(players=2), {"red": (20, 45, 56, 56), "yellow": (49, 56, 56, 56)})
    champion = ludo_agents.load("champion")
    values = champion.move_values(position, 3)
    assert champion.choose(position, 3) == 0
    assert values[0] > 0.8 > 0.3 > values[1]


def test_version_2_judges_as_it_did_when_it_was_released():
    """Its weights and inputs never change, whatever the rules."""
    for case in json.loads((FIXTURES / "champion-v2-chances.json").read_text()):
        position = Position.parse(case["position"], case["rules"])
        chances = ludo_agents.load("champion-v2:0").win_chances(position)
        assert chances == pytest.approx(case["chances"], abs=1e-4)
