import numpy as np
import onnxruntime
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

import ludo_agents
import ludo_env
from ludo_env import LudoError
from ludo_training import MaskableLudoPolicy, make_vec_env, to_sb3, to_torch, train
from support import FIXTURES

TWO = {"players": 2}
QUICK = {"rules": TWO, "steps": 128, "evaluations": 1, "evaluation_games": 12, "final_games": 12}
TINY = {"envs": 16, "rollout_steps": 8, "batch_size": 64}


class Mine(torch.nn.Sequential):
    def __init__(self, space):
        super().__init__(
            torch.nn.Linear(space.shape[0], 16), torch.nn.Dropout(), torch.nn.Linear(16, 5)
        )

    def forward(self, observations):
        outputs = super().forward(observations)
        return outputs[:, :4], outputs[:, 4]


def progress(positions, dice, players):
    return np.column_stack([positions.pieces.reshape(len(positions), -1) / 56, dice])


def midgame(rules, observation):
    games = ludo_env.self_play_env(200, rules, observation)
    step = games.reset(seed=0)
    for _ in range(60):
        step = games.step(step.action_mask.argmax(axis=1))
    return games, step


def assert_same_moves(agent, scores, games, step):
    """Twin pieces make one move, so it compares the positions that follow."""
    best = np.where(step.action_mask, scores, -np.inf).argmax(axis=1)
    pieces = agent.choose_many(games.positions, games.dice), best
    after = [np.sort(games.positions.play(games.dice, each).pieces) for each in pieces]
    assert np.array_equal(*after)


@pytest.mark.parametrize(
    ("name", "observation"),
    [
        ("ppo-danish", "tactical"),
        ("ppo-duel-raw", "onehot"),
        (FIXTURES / "run-ppo-board-v1", "board"),
        ({"network": Mine}, "tactical"),
        ({"observation": progress}, progress),
    ],
)
def test_to_torch_plays_the_same_moves_and_trains_a_copy(name, observation):
    is_own = isinstance(name, dict)
    agent = train(QUICK | {"ppo": TINY | name}, seed=0).agent if is_own else ludo_agents.load(name)
    games, step = midgame(agent.rules, observation)
    module = to_torch(agent)
    scores = module(torch.from_numpy(step.observation))
    scores.square().mean().backward()
    assert all(weight.grad is not None for weight in module.parameters())
    torch.optim.SGD(module.parameters(), lr=10).step()
    assert_same_moves(agent, scores.detach().numpy(), games, step)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_a_tactical_policy_plays_the_same_moves_in_onnxruntime(tmp_path):
    games, step = midgame(TWO, "tactical")
    example = torch.from_numpy(step.observation[:2])
    path = tmp_path / "policy.onnx"
    torch.onnx.export(to_torch("ppo-duel"), (example,), path, dynamic_shapes=[{0: "games"}])
    (scores,) = onnxruntime.InferenceSession(path).run(None, {"observations": step.observation})
    assert_same_moves(ludo_agents.load("ppo-duel"), scores, games, step)


@pytest.mark.parametrize(
    ("name", "observation"), [("ppo-duel", "tactical"), ("ppo-duel-raw", "onehot")]
)
def test_a_policy_goes_to_sb3_and_comes_back(name, observation, tmp_path):
    games, step = midgame(TWO, observation)
    model = to_sb3(
        name, make_vec_env(8, TWO, observation=observation, seed=0), n_steps=8, n_epochs=1
    )

    def scores():
        seen = torch.from_numpy(step.observation)
        return model.policy.get_distribution(seen).distribution.logits.detach().numpy()

    assert_same_moves(ludo_agents.load(name), scores(), games, step)
    model.learn(64).save(tmp_path / "model.zip")
    ppo = TINY | {"observation": observation, "learning_rate": 1e-12}
    run = train(QUICK | {"ppo": ppo}, init_from=tmp_path / "model.zip")
    assert_same_moves(run.agent, scores(), games, step)
    module = to_torch(ludo_agents.load(tmp_path / "model.zip", allow_pickle=True))
    assert_same_moves(run.agent, module(torch.from_numpy(step.observation)).detach(), games, step)


def test_what_cannot_be_converted_is_explained(tmp_path):
    with pytest.raises(LudoError, match="hard is not a policy"):
        to_torch("hard")
    with pytest.raises(LudoError, match='observation="tactical"'):
        to_sb3("ppo-duel", make_vec_env(1, TWO, observation="board"))
    with pytest.raises(LudoError, match="players = 2"):
        to_sb3("ppo-duel", make_vec_env(1))
    MaskablePPO("MlpPolicy", make_vec_env(1, TWO)).save(tmp_path / "stock.zip")
    scaled = MaskablePPO(MaskableLudoPolicy, VecNormalize(make_vec_env(8, TWO)), n_steps=8)
    scaled.learn(1).save(tmp_path / "scaled.zip")
    (tmp_path / "text.zip").write_text("no zip")
    for name, message in (
        ("stock", "neither a MaskableLudoPolicy"),
        ("scaled", "VecNormalize"),
        ("text", "not a Stable-Baselines3 model"),
    ):
        with pytest.raises(LudoError, match=message):
            train(QUICK, init_from=tmp_path / f"{name}.zip")


def test_a_model_with_a_notebooks_own_parts_is_saved_and_loaded_with_them(tmp_path):
    run = train(QUICK | {"ppo": TINY | {"network": Mine, "observation": progress}}, seed=0)
    run.save(path := tmp_path / "policy.safetensors")
    games, _ = midgame(TWO, "tactical")
    agents = run.agent, ludo_agents.load(path, network=Mine, observation=progress)
    assert np.array_equal(*(each.choose_many(games.positions, games.dice) for each in agents))
    with pytest.raises(LudoError, match=r"your own network, 'Mine'.* network="):
        ludo_agents.load(path, observation=progress)
    with pytest.raises(LudoError, match="built-in network"):
        ludo_agents.load(FIXTURES / "policy-v1.safetensors", network=Mine)
