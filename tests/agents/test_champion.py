import json
import pickle
import random

import numpy as np
import pytest

import ludo_agents
from ludo_env import LudoError, Position, Rules
from ludo_env.compiled.bots import choose_all
from ludo_env.position import to_states
from ludo_env.rules import draw_rules, pack
from strategies import SIZES, crowded_position
from support import FIXTURES, WEIGHTS

HOUSE_RULES = [
    {"preset": "classic"},
    {"preset": "standard", "blocks": "shelter"},
    {"blocks": "forbidden", "entry_rolls": [1, 6], "capture_bonus": False},
    {"preset": "danish"},
    {"safe_squares": "none", "star_jumps": True, "six_bonus": False, "pieces_out": 1},
]


@pytest.mark.parametrize("house", HOUSE_RULES, ids=str)
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_even_without_search_it_clearly_beats_hard(size, house):
    result = ludo_agents.evaluate("champion:0", "hard", house | size, games=1200, seed=0)
    assert result.ci95[0] > 1.1 * result.rules.par


def test_the_weights_are_small():
    assert 0 < sum(path.stat().st_size for path in WEIGHTS.iterdir()) < 42e6


def test_it_takes_the_capture_that_saves_the_game():
    position = Position(Rules(players=2), {"red": (20, 45, 56, 56), "yellow": (49, 56, 56, 56)})
    champion = ludo_agents.load("champion")
    values = champion.move_values(position, 3)
    assert champion.choose(position, 3) == 0
    assert values[0] > 0.8 > 0.3 > values[1]


@pytest.mark.parametrize("name", ["champion-v2", "champion-v3", "champion-v4"])
def test_a_version_judges_as_it_did_when_it_was_released(name):
    for case in json.loads((FIXTURES / f"{name}-chances.json").read_text()):
        position = Position.parse(case["position"], case["rules"])
        chances = ludo_agents.load(f"{name}:0").win_chances(position)
        assert chances == pytest.approx(case["chances"], abs=1e-4)


def test_version_3_beats_version_2_with_three_players():
    result = ludo_agents.evaluate("champion-v3:0", "champion-v2:0", {"players": 3}, 4500, seed=0)
    assert result.ci95[0] > result.rules.par


def test_version_4_beats_version_3_with_four_players():
    result = ludo_agents.evaluate("champion-v4:0", "champion-v3:0", "classic", 4000, seed=0)
    assert result.ci95[0] > result.rules.par


@pytest.mark.parametrize(
    "rules",
    ["standard", "danish", {"players": 3}, {"pieces": 2}, {"players": 2, "two_colours": True}],
    ids=str,
)
def test_version_4_plays_other_games_as_version_3_does(rules):
    position = crowded_position(Position.start(rules).rules, random.Random(0))
    old, new = (ludo_agents.load(f"champion-v{version}:0") for version in (3, 4))
    assert new.win_chances(position) == old.win_chances(position)


@pytest.mark.parametrize("name", ["champion-v1", "champion-v2:0"])
@pytest.mark.parametrize(
    ("option", "value"),
    [
        *[("blocks", "repel"), ("safe_squares", "none"), ("star_jumps", True), ("bounce", True)],
        *[("tries", 3), ("six_bonus", False), ("pieces_out", 1)],
    ],
)
def test_older_champions_refuse_rules_that_they_predate(name, option, value):
    with pytest.raises(LudoError, match=f"{name[:11]} predates {option} = "):
        ludo_agents.load(name).choose(Position.start({option: value}), 6)


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_the_compiled_loop_gets_the_moves_that_choose_many_gives(size):
    rng = random.Random(0)
    cases = [("champion:0", Rules(**size)), ("champion:0", draw_rules(rng, **size))]
    cases += [("exploiter:0", Rules(players=2))] * (Rules(**size) == Rules(players=2))
    for name, rules in cases:
        agent = pickle.loads(pickle.dumps(ludo_agents.load(name)))
        rolls = [(crowded_position(rules, rng), rng.randint(1, 6)) for _ in range(200)]
        positions, dice = zip(*((p, die) for p, die in rolls if p.legal_moves(die)), strict=True)
        pieces, states = np.empty(len(dice), np.int64), to_states(positions)
        choose_all(*agent.bot_for(rules), pack(rules), states, np.int8(dice), 0, 0, pieces)
        assert pieces.tolist() == agent.choose_many(positions, dice).tolist()


@pytest.mark.parametrize("name", ["champion", "champion:0+exact", "champion-v1:0", "exploiter"])
def test_what_the_compiled_loop_cannot_play_is_asked_from_python(name):
    assert ludo_agents.load(name).bot_for(Rules(players=2)) is None
