import copy
import warnings

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import PPO
from stable_baselines3.common import env_util, evaluation
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

import ludo_agents
import ludo_training
from ludo_env import LudoError, Position, Rules

SHORT = Rules(players=2, pieces=2, entry_rolls=(1, 6))


@pytest.mark.parametrize("observation", ["tactical", "onehot", "board"])
def test_the_single_environment_passes_sb3s_checker(observation):
    # SB3 takes any three-dimensional observation for a photograph, and warns of its size and type.
    with warnings.catch_warnings(action="ignore" if observation == "board" else "error"):
        check_env(gymnasium.make("ludo_env:Ludo-v0", observation=observation))


@pytest.mark.parametrize("rules", [SHORT, Rules.preset("danish", players=2, pieces=2)])
def test_it_gives_what_sb3s_own_vec_env_gives(rules):
    options = {"rules": rules, "opponents": "easy", "reward": "shaped", "max_episode_steps": 7}
    ours = ludo_training.make_vec_env(6, seed=range(3, 9), **options)
    theirs = env_util.make_vec_env("ludo_env:Ludo-v0", 6, seed=3, env_kwargs=options)
    assert np.array_equal(ours.reset(), theirs.reset())
    endings = set()
    for _ in range(60):
        masks = get_action_masks(ours)
        assert np.array_equal(masks, get_action_masks(theirs))
        (*arrays, infos), (*expected, references) = (
            e.step(masks.argmax(1)) for e in (ours, theirs)
        )
        assert all(map(np.array_equal, arrays, expected))
        np.testing.assert_equal(ours.reset_infos, theirs.reset_infos)
        for index in np.flatnonzero(~arrays[2]):
            np.testing.assert_equal(infos[index], references[index])
        for index in np.flatnonzero(arrays[2]):
            info, reference = infos[index], references[index]
            assert np.array_equal(info["terminal_observation"], reference["terminal_observation"])
            for key in ("TimeLimit.truncated", "seat", "place", "captures_made", "repelled"):
                assert info.get(key) == reference.get(key)
            for key in "rl":
                assert info["episode"][key] == pytest.approx(reference["episode"][key], abs=1e-5)
            endings.add((info["TimeLimit.truncated"], info["is_success"]))
    assert endings == {(True, False), (False, False), (False, True)}


def test_attributes_methods_and_options_follow_the_contract():
    envs = ludo_training.make_vec_env(3, rules=SHORT, render_mode="rgb_array")
    with pytest.raises(LudoError, match="reset"):
        envs.step(np.zeros(3, dtype=int))
    position = Position(SHORT, {"red": (1, 2), "yellow": (1, 2)})
    envs.set_options([{}, {"position": position}, {}])
    envs.reset()
    assert [each == position for each in envs.get_attr("position")] == [False, True, False]
    assert envs.env_method("action_masks", indices=1).tolist() == [[True, True, False, False]]
    assert envs.render().shape[2] == 3
    assert envs.metadata["render_fps"] == 4 and envs.positions[1] == position
    assert envs.env_method("set_opponents", "easy") == [None] * 3
    envs.set_attr("note", 5, indices=[2])
    assert envs.get_attr("note", 2) == [5]
    envs.set_attr("opponents", "normal")
    assert envs.get_attr("opponents", 0) == ["normal"]
    with pytest.raises(AttributeError, match="reward is fixed"):
        envs.set_attr("reward", "place")
    assert not envs.has_attr("nothing")
    for ask in (envs.get_attr, envs.env_method):
        with pytest.raises(AttributeError):
            ask("nothing")


def test_neighbouring_seeds_and_deep_copies_play_other_games():
    def games(envs):
        envs.reset()
        for _ in range(20):
            envs.step(envs.action_masks().argmax(axis=1))
        return list(envs.positions)

    envs = ludo_training.make_vec_env(16, seed=1)
    twin = copy.deepcopy(envs)
    first = games(envs)
    envs.seed(2)
    assert len({*first, *games(envs), *games(twin)}) == 48
    envs.seed(1)
    assert games(envs) == first


def test_tensors_that_need_a_gradient_serve_as_observations_and_rewards():
    weight = torch.tensor(0.5, requires_grad=True)
    envs = ludo_training.make_vec_env(
        2,
        observation=lambda positions, dice, player: weight * torch.tensor(dice)[:, None],
        reward=lambda transition: weight + torch.tensor(transition.win),
    )
    envs.reset()
    seen, rewards, *_ = envs.step(torch.tensor(envs.action_masks().argmax(axis=1)))
    assert seen[:, 0].tolist() == (envs.dice / 2).tolist() and rewards.tolist() == [0.5, 0.5]


def test_stock_maskable_ppo_trains_and_evaluates_through_sb3s_wrappers(tmp_path):
    games = ludo_training.make_vec_env(8, rules=SHORT, seed=0, illegal="raise")
    with pytest.warns(UserWarning, match="already wrapped with a `Monitor`"):
        envs = VecNormalize(VecMonitor(games))
    model = MaskablePPO("MlpPolicy", envs, n_steps=32, n_epochs=1, seed=0).learn(256)
    returns, _ = evaluate_policy(model, envs, 24, return_episode_rewards=True)
    assert len(returns) == 24 and set(returns) == {-1, 1}
    model.save(tmp_path / "model.zip")
    with pytest.raises(LudoError, match="VecNormalize"):
        ludo_agents.load(tmp_path / "model.zip", allow_pickle=True)


@pytest.mark.parametrize("observation", ["tactical", "onehot", "board"])
def test_our_networks_learn_in_stock_sb3_and_never_pick_a_piece_that_cannot_move(
    observation, tmp_path
):
    envs = ludo_training.make_vec_env(8, SHORT, seed=0, observation=observation, illegal="raise")
    pairs = (MaskablePPO, ludo_training.MaskableLudoPolicy), (PPO, ludo_training.LudoPolicy)
    for algorithm, policy in pairs:
        model = algorithm(policy, envs, n_steps=16, n_epochs=1, seed=0)
        before = model.policy.parameters_to_vector().copy()
        model.learn(128).save(tmp_path / "model.zip")
        assert not np.array_equal(model.policy.parameters_to_vector(), before)
        evaluation.evaluate_policy(model, envs, 8, deterministic=False)  # It passes no masks.
    agent = ludo_agents.load(tmp_path / "model.zip", allow_pickle=True)
    assert ludo_agents.evaluate(agent, rules=SHORT, games=8).games == 8


def policy_for(space, **options):
    return ludo_training.MaskableLudoPolicy(space, Discrete(4), lambda _: 0.0, **options)


def test_net_arch_sets_the_widths_and_options_with_no_effect_are_refused(tmp_path):
    space = ludo_training.make_vec_env(1, SHORT).observation_space
    policy = policy_for(space, net_arch={"pi": [8], "vf": [16, 4]})
    assert str(policy) == str(policy_for(space, policy_layers=[8], value_layers=[16, 4]))
    policy.save(tmp_path / "policy.pt")
    assert str(type(policy).load(tmp_path / "policy.pt")) == str(policy)
    for options, message in (
        ({"net_arch": []}, "net_arch"),
        ({"net_arch": [8], "value_layers": [8]}, "not both"),
        ({"activation_fn": torch.nn.Tanh}, "activation_fn"),
        ({"rules": "standard"}, "other rules"),
    ):
        with pytest.raises(LudoError, match=message):
            policy_for(space, **options)


def test_a_model_whose_space_does_not_name_its_rules_is_built_as_it_was_saved():
    space = ludo_training.make_vec_env(1, SHORT, observation="onehot").observation_space
    del space.ludo
    with pytest.warns(UserWarning, match="built without"):
        policy = policy_for(space, net_arch=[8])
    assert policy.mlp_extractor.scorer.move_input.out_features == 32
    assert policy.predict(space.sample(), action_masks=np.arange(4) == 2)[0] == 2
    with pytest.raises(LudoError, match="custom_objects"):
        policy.predict(space.sample())
