import json

import numpy as np
import pytest

import ludo_agents
from ludo_agents import rollouts
from ludo_env import LudoError, Position, Rules

RACE = Position(Rules(players=2, pieces=2), {"red": (44, 38), "yellow": (9, 50)})
CROWD = Position.parse(
    "red:3,3,20,-1 green:5,-1,-1,30 yellow:1,9,56,-1 to_move:red", Rules(players=3)
)


def test_intervals_cover_the_exact_values_and_neighbouring_seeds_are_independent(solved):
    perfect = ludo_agents.load("perfect")
    exact, runs = perfect.move_values(RACE, 2), []
    chances = gaps = 0
    for seed in range(100):
        found = rollouts(RACE, 2, perfect, 200, seed, workers=1)
        chances += found.moves[0].ci95[0] <= exact[0] <= found.moves[0].ci95[1]
        low, high = found.moves[1 - found.best].behind_ci95
        gaps += low <= exact[found.best] - exact[1 - found.best] <= high
        runs.append(found.moves[0].chance)
    assert 88 <= chances <= 99
    assert 88 <= gaps <= 99
    unrelated = np.sqrt(2 * exact[0] * (1 - exact[0]) / 200)
    assert np.diff(runs).std() == pytest.approx(unrelated, rel=0.25)


def test_common_dice_narrow_the_interval_of_a_difference():
    moves = rollouts(RACE, 1, "hard", 4000, seed=0).moves.values()
    unrelated = np.hypot(*(high - low for low, high in (move.ci95 for move in moves)))
    low, high = max(moves, key=lambda move: move.behind).behind_ci95
    assert 0 < high - low < 0.9 * unrelated


def test_the_seed_alone_decides_the_result():
    one, three = (rollouts(CROWD, 2, "easy", 2500, 5, workers=workers) for workers in (1, 3))
    assert one == three
    assert json.loads(json.dumps(one.to_dict())) == one.to_dict()


def test_pieces_that_stand_together_share_a_result():
    found = rollouts(CROWD, 2, "hard", 300, seed=0).moves
    assert list(found) == [0, 1, 2]
    assert found[0] == found[1] != found[2]


def test_one_game_claims_no_certainty():
    found = rollouts(RACE, 1, "hard", 1, seed=0).moves
    assert all(move.ci95[1] - move.ci95[0] > 0.7 for move in found.values())
    assert max(move.behind_ci95[1] for move in found.values()) == 1


def test_a_roll_with_no_move_is_refused():
    with pytest.raises(LudoError, match="no legal move with a 2"):
        rollouts(Position.start("classic"), 2, "hard")
