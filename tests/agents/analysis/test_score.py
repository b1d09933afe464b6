import pytest

import ludo_agents
from ludo_agents import score
from ludo_env import LudoError, Rules

pytestmark = pytest.mark.usefixtures("solved")

TWO_PIECES = Rules(players=2, pieces=2)


def test_perfect_gives_nothing_away():
    found = score("perfect", games=300, seed=0)
    assert (found.optimal, found.given_away, found.ci95) == (1, 0, (0, 0))
    assert 0.99 < found.optimal_ci95[0] < 1


def test_what_is_given_away_is_the_shortfall_in_games_won():
    low, high = ludo_agents.evaluate("hard", "perfect", TWO_PIECES, 20_000, seed=1).ci95
    assert low < 0.5 - score("hard", games=3000, seed=0).given_away < high


@pytest.mark.parametrize("workers", [1, 3])
def test_a_seed_keeps_its_score(workers):
    found = score("easy", "classic", 1000, 3, workers=workers)
    assert (found.decisions, found.optimal) == (14742, 8456 / 14742)
    assert found.optimal_ci95 == pytest.approx((0.565196, 0.581960), abs=1e-6)
    assert found.given_away == pytest.approx(0.182621, abs=1e-6)
    assert found.ci95 == pytest.approx((0.173607, 0.191634), abs=1e-6)


def test_the_interval_of_optimal_moves_covers_the_truth_about_95_percent_of_the_time():
    truth = score("normal", games=10_000, seed=1000).optimal
    runs = [score("normal", games=60, seed=seed, workers=1).optimal_ci95 for seed in range(60)]
    assert 52 <= sum(low <= truth <= high for low, high in runs) <= 59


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
    assert own["given_away_ci95"][0] > 0.1


class PerfectUntil:
    """Plays perfectly, but forfeits when it has to choose with this roll."""

    def __init__(self, die):
        self.die, self.perfect, self.thrown_away = die, ludo_agents.load("perfect"), []

    def choose(self, position, die):
        if die != self.die:
            return self.perfect.choose(position, die)
        self.thrown_away.append(max(self.perfect.move_values(position, die).values()))
        return 3


def test_a_forfeit_gives_away_exactly_the_chance_that_the_agent_had():
    agent = PerfectUntil(5)
    found = score(agent, games=40, seed=0, on_fault="forfeit")
    assert found.forfeits == found.to_dict()["forfeits"] == len(agent.thrown_away) > 10
    assert found.given_away == pytest.approx(sum(agent.thrown_away) / 40, abs=1e-5)
    assert found.optimal == 1
    assert f"forfeited {found.forfeits} games" in repr(found)
    with pytest.raises(ludo_agents.AgentError, match="chose piece 3"):
        score(agent, games=40, seed=0)


def test_the_command_passes_on_the_time_limit(run, tmp_path):
    (tmp_path / "hangs.py").write_text(
        "import time\n"
        "class Agent:\n"
        "    def choose(self, position, die):\n"
        "        time.sleep(3600)\n"
    )
    limits = ("--move-time", 0.01, "--on-fault", "forfeit")
    (hung,) = run("score", "hangs.py", "--games", 2, "--seed", 0, *limits, "--json")["agents"]
    assert (hung["forfeits"], hung["decisions"]) == (2, 0)


def test_the_command_refuses_what_it_cannot_score(run):
    with pytest.raises(LudoError, match="too large to solve"):
        run("score", "hard", "--players", 4)
    with pytest.raises(LudoError, match="games must be a whole number from 2"):
        run("score", "hard", "--games", 1)
