import numpy as np
import pytest

import ludo_agents
from ludo_agents.analysis.rollouts import Rollouts
from ludo_agents.search.expectimax import Search, SearchAgent
from ludo_agents.solver.solution import TWO_PIECES
from ludo_env import Position, Rules
from ludo_env.position import to_states

RACE = Position(TWO_PIECES, {"red": (44, 38), "yellow": (9, 50)})
CROWD = Position.parse(
    "red:3,3,20,-1 green:5,-1,-1,30 yellow:1,9,56,-1 to_move:red", Rules(players=3)
)


def test_intervals_cover_the_exact_values_about_95_percent_of_the_time(solved):
    perfect = ludo_agents.load("perfect")
    exact = perfect.move_values(RACE, 2)
    chances = gaps = 0
    for seed in range(100):
        found = Rollouts(perfect, 200, seed).compare_moves(RACE, 2)
        top, other = sorted(found, key=lambda piece: found[piece].behind)
        chances += found[0].ci95[0] <= exact[0] <= found[0].ci95[1]
        low, high = found[other].behind_ci95
        gaps += low <= exact[top] - exact[other] <= high
    assert 88 <= chances <= 99
    assert 88 <= gaps <= 99


def test_common_dice_narrow_the_interval_of_a_difference():
    found = Rollouts(ludo_agents.load("hard"), 4000, seed=0).compare_moves(RACE, 1)
    unrelated = np.hypot(*(high - low for low, high in (move.ci95 for move in found.values())))
    low, high = max(found.values(), key=lambda move: move.behind).behind_ci95
    assert 0 < high - low < 0.9 * unrelated


def test_a_position_has_one_result_whatever_its_company_or_the_workers():
    easy = ludo_agents.load("easy")
    states = to_states([CROWD, CROWD.play(2, 0), Position.start(CROWD.rules)])
    together = Rollouts(easy, 1500, seed=5, workers=3).chances(CROWD.rules, states)
    alone = Rollouts(easy, 1500, seed=5).chances(CROWD.rules, states[1:2])
    assert np.array_equal(together[1:2], alone)
    assert together.sum(axis=1) == pytest.approx(1)
    assert not np.array_equal(alone, Rollouts(easy, 1500, seed=6).chances(CROWD.rules, states[1:2]))


def test_pieces_that_stand_together_share_a_result():
    found = Rollouts(ludo_agents.load("hard"), 300, seed=0).compare_moves(CROWD, 2)
    assert list(found) == [0, 1, 2]
    assert found[0] == found[1] != found[2]


def test_one_game_claims_no_certainty():
    found = Rollouts(ludo_agents.load("hard"), 1, seed=0).compare_moves(RACE, 1)
    assert all(move.ci95[1] - move.ci95[0] > 0.7 for move in found.values())
    assert max(move.behind_ci95[1] for move in found.values()) == 1


def test_rollouts_can_drive_a_search():
    position = Position(TWO_PIECES, {"red": (30, 2), "yellow": (7, 56)})
    agent = SearchAgent("rollouts", Search(Rollouts(ludo_agents.load("hard"), 400, seed=0), 0))
    assert agent.choose(position, 3) == 0  # The capture.
    won = Position(TWO_PIECES, {"red": (56, 56), "yellow": (7, 56)})
    assert agent.win_chances(won) == (1, 0)
