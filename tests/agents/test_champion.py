import pytest

import ludo_agents
from ludo_agents.arena.match import play_match
from ludo_agents.champion import weights_path
from ludo_agents.models.model_file import Model
from ludo_env import Position, Rules
from strategies import SIZES


@pytest.mark.parametrize("preset", ["classic", "standard"])
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_even_without_search_it_clearly_beats_hard(size, preset):
    rules = Rules.preset(preset, **size)
    result = play_match(ludo_agents.load("champion:0"), ludo_agents.load("hard"), rules, 6000, 0)
    assert result.ci95[0] > 1.2 / rules.players


def test_the_weights_are_small_and_say_what_they_were_trained_for():
    games = [Rules(**size) for size in SIZES]
    assert [Model.load(weights_path(rules)).rules for rules in games] == games
    assert sum(weights_path(rules).stat().st_size for rules in games) < 3e6


def test_it_takes_the_capture_that_saves_the_game():
    position = Position(Rules(players=2), {"red": (20, 45, 56, 56), "yellow": (49, 56, 56, 56)})
    champion = ludo_agents.load("champion")
    values = champion.move_values(position, 3)
    assert champion.choose(position, 3) == 0
    assert values[0] > 0.8 > 0.3 > values[1]
