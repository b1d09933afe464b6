import pickle
import random

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, PPO

import ludo_agents
from ludo_env import LudoError, Rules


def generator_states():
    return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()


@pytest.mark.parametrize(
    ("algorithm", "observation", "players"),
    [(MaskablePPO, "tactical", 2), (PPO, "onehot", 4), (A2C, "board", 4), (DQN, "onehot", 2)],
)
def test_a_stock_model_plays_its_own_choice_when_that_is_legal(
    algorithm, observation, players, tmp_path
):
    env = gymnasium.make("ludo_env:Ludo-v0", rules=Rules(players=players), observation=observation)
    small = {"buffer_size": 10} if algorithm is DQN else {}
    model = algorithm("MlpPolicy", env, seed=0, **small)
    model.save(tmp_path / "model.zip")
    random.random(), np.random.random(), torch.rand(1)
    before = generator_states()
    agent = ludo_agents.load(tmp_path / "model.zip", allow_pickle=True)
    assert generator_states() == before
    assert agent.rules.players == players

    agent, (seen, info), wishes = pickle.loads(pickle.dumps(agent)), env.reset(seed=0), set()
    while info["action_mask"].any():
        piece, wish = (
            agent.choose(env.position, env.die),
            model.predict(seen, deterministic=True)[0],
        )
        wishes.add(bool(info["action_mask"][wish]))
        assert info["action_mask"][piece]
        assert piece == wish or not info["action_mask"][wish]
        seen, *_, info = env.step(piece)
    assert wishes == {True, False}


def test_other_files_are_explained(tmp_path):
    PPO("MlpPolicy", "CartPole-v1").save(tmp_path / "pole.zip")
    PPO("MlpPolicy", "FrozenLake-v1").save(tmp_path / "lake.zip")
    (tmp_path / "text.zip").write_text("not an archive")
    messages = {"pole": "not Ludo's four pieces", "lake": "none of Ludo's", "text": "not a Stable"}
    for name, message in messages.items():
        with pytest.raises(LudoError, match=rf"{name}\.zip: .*{message}"):
            ludo_agents.load(tmp_path / f"{name}.zip", allow_pickle=True)
