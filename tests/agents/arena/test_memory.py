"""Agents that remember what has happened in their game."""

import copy
import itertools
import pickle

import gymnasium
import numpy as np
import pytest
import torch

from ludo_agents import AgentError, evaluate, load, play
from ludo_env import LudoError, Position, Rules, observe

SMALL = Rules(players=2, pieces=2)


class Diary:
    """Notes how many pieces are home at each question. That never falls within a game."""

    def __init__(self):
        self.homes = []

    def choose(self, position, die):
        self.homes.append(sum(pieces.count(56) for pieces in position.pieces.values()))
        return position.legal_moves(die)[0]


class Told:
    def __init__(self):
        self.games = []

    def new_game(self, position, player):
        assert max(map(max, position.pieces.values())) == -1
        if not self.games or self.games[-1]["movers"]:
            self.games.append({"seats": [], "movers": set()})
        self.games[-1]["seats"].append(player)

    def choose(self, position, die):
        self.games[-1]["movers"].add(position.player)
        return position.legal_moves(die)[0]


class ToldOfMany(Told):
    def choose_many(self, positions, dice):
        assert len(positions) == 1
        return [self.choose(positions[0], dice[0])]


@pytest.mark.parametrize("luck_adjusted", [False, True])
def test_an_agent_with_only_choose_plays_one_game_at_a_time(luck_adjusted):
    agent = Diary()
    evaluate(agent, "hard", players=2, games=20, seed=0, luck_adjusted=luck_adjusted)
    assert 10 < sum(later < earlier for earlier, later in itertools.pairwise(agent.homes)) < 20


@pytest.mark.parametrize("kind", [Told, ToldOfMany])
@pytest.mark.parametrize(("rules", "seats"), [({"players": 3}, (1, 2)), ({"teams": True}, (2, 2))])
def test_new_game_is_called_before_each_game_for_each_seat_that_it_plays(kind, rules, seats):
    agents = kind(), kind()
    evaluate(*agents, rules, games=6, seed=0)
    for agent, count in zip(agents, seats, strict=True):
        assert [len(game["seats"]) for game in agent.games] == [count] * 6
        assert all(set(game["seats"]) == game["movers"] for game in agent.games)


def test_play_tells_each_agent_its_seat():
    agent = Told()
    play(["easy", agent, agent], seed=0)
    assert agent.games == [{"seats": [1, 2], "movers": {1, 2}}]


def test_a_fault_in_new_game_names_its_line_and_loses_that_game(tmp_path):
    (file := tmp_path / "forgets.py").write_text(
        "class Agent:\n  def new_game(self, position, player): 1 / player\n"
        "  def choose(self, position, die): return position.legal_moves(die)[0]"
    )
    result = evaluate(file, "random", SMALL, 10, seed=0, on_fault="forfeit")
    assert result.faults[str(file)]["exception"] == 5
    assert result.to_dict()["by_seat"][0]["wins"] == 0
    agent = load(file)
    with pytest.raises(AgentError, match=r"ZeroDivisionError.*py, line 2\), in new_game"):
        agent.new_game(Position.start(SMALL), 0)
    with pytest.raises(LudoError, match="cannot be copied"):
        copy.deepcopy(agent)
    agent.new_game(Position.start(SMALL), 1)
    with pytest.raises(AgentError, match="lost its memory"):
        pickle.loads(pickle.dumps(agent)).choose(Position.start(SMALL), 6)


def test_only_an_agent_with_a_new_game_of_its_own_is_refused_where_games_interleave():
    class Wrapper:
        def __init__(self, inner):
            self.inner = inner

        def __getattr__(self, name):
            return getattr(self.inner, name)

    for agent in (Diary(), load("hard"), Wrapper(load("hard"))):
        gymnasium.make_vec("ludo_env:Ludo-v0", 2, opponents=agent)
    for agent in (Told(), Wrapper(Told()), Wrapper(Wrapper(Told()))):
        with pytest.raises(LudoError, match="has new_game, so it must play one game at a time"):
            gymnasium.make_vec("ludo_env:Ludo-v0", 2, opponents=agent)


def test_a_recurrent_model_plays_with_a_state_for_each_seat(tmp_path):
    import gymnasium
    from sb3_contrib import RecurrentPPO

    env = gymnasium.make("Ludo-v0", rules=SMALL)
    model = RecurrentPPO("MlpLstmPolicy", env, policy_kwargs={"lstm_hidden_size": 8}, seed=0)
    with torch.no_grad():  # With large weights, its memory decides many moves.
        for name, weights in model.policy.named_parameters():
            weights.normal_(std=3 if "weight_hh" in name else 0.3 * ("weight" in name))
    model.save(tmp_path / "model.zip")

    class ByHand:
        def __init__(self, remembers):
            self.remembers, self.states = remembers, {}

        def new_game(self, position, player):
            self.states[player] = (torch.zeros(1, 1, 8),) * 2

        def choose(self, position, die):
            seen, _ = model.policy.obs_to_tensor(observe(position, die))
            with torch.no_grad():
                found, self.states[position.player] = model.policy.get_distribution(
                    seen, self.states[position.player], torch.tensor([1.0 - self.remembers])
                )
            legal = position.legal_moves(die)
            return legal[np.argmax(found.distribution.logits[0, legal].numpy())]

    def result(agent):
        return evaluate(agent, agent, SMALL, 6, seed=0)._result

    loaded = load(tmp_path / "model.zip", allow_pickle=True)
    assert result(loaded) == result(ByHand(remembers=True)) != result(ByHand(remembers=False))
