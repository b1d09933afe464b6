import numpy as np
import pytest

import ludo_agents
from ludo_agents.analysis.perfect_play import score_agent
from ludo_agents.arena.match import play_match
from ludo_agents.solver.solution import TWO_PIECES
from ludo_env.agent import BatchAgent
from ludo_env.errors import LudoError
from ludo_env.position import from_element

pytestmark = pytest.mark.usefixtures("solved")


def score(name, games, seed=0, workers=1):
    return score_agent(ludo_agents.load(name), TWO_PIECES, games, seed, workers)


def test_perfect_gives_nothing_away():
    found = score("perfect", 300)
    assert (found.optimal, found.given_away, found.given_away_ci95) == (1, 0, (0, 0))
    assert 0.99 < found.optimal_ci95[0] < 1


def test_what_is_given_away_is_the_shortfall_in_games_won():
    hard, perfect = ludo_agents.load("hard"), ludo_agents.load("perfect")
    low, high = play_match(hard, perfect, TWO_PIECES, 30_000, seed=1).ci95
    assert low < 0.5 - score("hard", 6000).given_away < high


def test_the_score_adds_up_the_moves_that_the_agent_made():
    perfect, losses = ludo_agents.load("perfect"), []

    class LowestPiece(BatchAgent):
        def choose_batch(self, rules, states, dice):
            pieces = []
            for state, die in zip(states, dice, strict=True):
                values = perfect.move_values(from_element(rules, state), die)
                losses.append(max(values.values()) - values[min(values)])
                pieces.append(min(values))
            return np.array(pieces)

    found = score_agent(LowestPiece(), TWO_PIECES, 20, seed=0)
    assert found.decisions == len(losses)
    assert found.optimal == sum(loss < 1e-6 for loss in losses) / len(losses)
    assert found.given_away == pytest.approx(sum(losses) / 20, abs=1e-6)


def test_the_intervals_cover_the_truth_about_95_percent_of_the_time():
    truth, runs = score("normal", 20_000, seed=1000), [score("normal", 60, s) for s in range(100)]
    for measure in ("optimal", "given_away"):
        intervals = [getattr(found, f"{measure}_ci95") for found in runs]
        covering = sum(low <= getattr(truth, measure) <= high for low, high in intervals)
        assert 88 <= covering <= 99


def test_the_score_is_the_same_on_any_number_of_workers():
    assert score("easy", 7000, workers=1) == score("easy", 7000, workers=3)


def test_the_command_ranks_the_bots(run):
    result = run("score", "random", "easy", "normal", "hard", "--games", 500, "--seed", 0, "--json")
    assert result["rules"] == TWO_PIECES.to_dict()
    lost = [row["given_away"] for row in result["agents"]]
    assert lost == sorted(lost, reverse=True)
    table = run("score", "hard", "--games", 500, "--seed", 0)
    assert f"{result['agents'][3]['optimal']:.2%}" in table
    assert f"{lost[3]:.2%}" in table


def test_the_command_scores_a_users_own_agent(run, tmp_path):
    (tmp_path / "scored_agent.py").write_text(
        "class First:\n"
        "    def choose(self, position, die):\n"
        "        return position.legal_moves(die)[0]\n"
    )
    result = run("score", "scored_agent:First", "--games", 40, "--seed", 0, "--json")
    (own,) = result["agents"]
    assert own["decisions"] > 40
    assert own["given_away_ci95"][0] > score("hard", 1000).given_away


def test_the_command_refuses_what_it_cannot_score(run):
    with pytest.raises(LudoError, match="too large to solve"):
        run("score", "hard", "--players", 4)
    with pytest.raises(LudoError, match="games must be a whole number from 2"):
        run("score", "hard", "--games", 1)
