import pickle
import random
import sys

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.vec_env import VecNormalize

import ludo_agents
import ludo_training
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
        chances = agent.move_chances(env.position, env.die)
        assert list(chances) == np.flatnonzero(info["action_mask"]).tolist()
        assert sum(chances.values()) == pytest.approx(1)
        assert chances[piece] == pytest.approx(
            1 if algorithm is DQN else max(chances.values()), 1e-3
        )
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


def loaded(model, tmp_path):
    model.save(tmp_path / "model.zip")
    return ludo_agents.load(tmp_path / "model.zip", allow_pickle=True)


def test_a_model_knows_its_rules_and_gives_one_result_on_any_threads(tmp_path):
    rules = Rules.preset("danish", players=2, pieces=2)
    model = MaskablePPO("MlpPolicy", ludo_training.make_vec_env(1, rules), seed=0)
    agent, interval = loaded(model, tmp_path), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        one, two = (ludo_agents.evaluate(agent, games=6144, seed=0, workers=n) for n in (1, 2))
    finally:
        sys.setswitchinterval(interval)
    assert one == two and one.rules == rules


def test_a_model_whose_space_has_no_note_is_known_by_its_shape(tmp_path):
    model = PPO("MlpPolicy", ludo_training.make_vec_env(1, {"players": 2}))
    del model.observation_space.ludo
    assert loaded(model, tmp_path).rules == Rules(players=2)


@pytest.mark.parametrize("norm_obs", [True, False])
def test_a_model_that_saw_normalised_observations_is_refused(tmp_path, norm_obs):
    envs = VecNormalize(ludo_training.make_vec_env(4, {"players": 2}, seed=0), norm_obs=norm_obs)
    model = MaskablePPO("MlpPolicy", envs, n_steps=16, n_epochs=1).learn(64)
    if not norm_obs:
        assert loaded(model, tmp_path).rules.players == 2
        return
    for _ in range(2):
        with pytest.raises(LudoError, match="VecNormalize"):
            loaded(model, tmp_path)
        model = MaskablePPO.load(tmp_path / "model.zip", env=envs)


def test_a_model_whose_space_is_not_ours_is_refused(tmp_path):
    env = gymnasium.wrappers.RescaleObservation(gymnasium.make("ludo_env:Ludo-v0"), 0, 5)
    with pytest.raises(LudoError, match="another wrapper"):
        loaded(PPO("MlpPolicy", env), tmp_path)
