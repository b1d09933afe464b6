import threading

import numpy as np
import pytest

from ludo_agents import AgentError, compare, evaluate, win_rates
from ludo_env import Move

RULES = {"preset": "danish", "players": 2, "pieces": 2}


class Linear:
    """It has only `choose_many`, and answers `wrong` in some positions."""

    def __init__(self, seed, wrong=None):
        self.weights = np.random.default_rng(seed).normal(size=len(Move.FEATURES))
        self.wrong, self.threads = wrong, set()

    def choose_many(self, positions, dice):
        self.threads.add(threading.get_ident())
        moves = positions.moves(dice)
        best = np.where(moves.legal, moves.features @ self.weights, -np.inf).argmax(axis=1)
        is_hit = (moves.start == 20).any(axis=1) & (dice == 2)
        return best if self.wrong is None else np.where(is_hit, self.wrong, best)


@pytest.mark.parametrize(("count", "workers"), [(1, None), (5, 2)])
def test_each_member_gets_the_win_rate_that_evaluate_gives_it(count, workers):
    agents = [Linear(seed, wrong=-1 if seed == 1 else None) for seed in range(count)]
    rates = win_rates(agents, "easy", RULES, 201, 3, workers=workers, on_fault="forfeit")
    assert all(agent.threads == {threading.get_ident()} for agent in agents)
    alone = [evaluate(agent, "easy", RULES, 201, 3, on_fault="forfeit") for agent in agents]
    assert rates.tolist() == [result.win_rate for result in alone]


def test_a_population_may_be_empty_or_hold_names_and_a_fault_stops_it():
    assert win_rates([]).shape == (0,)
    assert win_rates(["hard", Linear(0)], "hard", RULES, 20, 0)[0] == 0.5
    with pytest.raises(AgentError, match="Linear chose piece 4"):
        win_rates([Linear(0), Linear(1, wrong=4)], "hard", RULES, 200, 0)


@pytest.mark.parametrize("wrong", [-1, -64, 3, 64, 2**40])
def test_under_forfeit_a_bad_answer_loses_only_its_own_game(wrong):
    both = compare(Linear(0, wrong), Linear(0), "easy", RULES, 400, 0, on_fault="forfeit")
    faults = both.a.faults["Linear"]
    assert 0 < both.b.wins - both.a.wins <= faults["illegal_move"] == faults["total"] < 100
    assert f"chose piece {wrong} with die 2" in str(both) and not both.b.faults
