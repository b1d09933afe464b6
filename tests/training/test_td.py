import random

import numpy as np
import pytest
import torch
from ludo_training.td.model import ValueModel

import ludo_agents
from ludo_agents.arena.match import play_match
from ludo_agents.champion import weights_path
from ludo_agents.models.model_file import Model
from ludo_env import Rules
from ludo_env.position import to_states
from ludo_training.config import Config
from ludo_training.loop import train
from ludo_training.td.actor import lambda_returns
from strategies import SIZES, crowded_position


def champion_in_torch(rules):
    tensors = Model.load(weights_path(rules)).tensors
    model = ValueModel(*tensors["second"].shape, torch.Generator())
    model.load_state_dict({name: torch.tensor(tensor) for name, tensor in tensors.items()})
    return model


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_the_compiled_network_equals_the_one_that_learns(size):
    rules, rng = Rules.preset("standard", **size), random.Random(0)
    positions = [crowded_position(rules, rng) for _ in range(30)]
    in_torch = champion_in_torch(rules)(rules, to_states(positions)).softmax(dim=1)
    compiled = [ludo_agents.load("champion:0").win_chances(position) for position in positions]
    np.testing.assert_allclose(in_torch.detach(), compiled, atol=1e-5)


def test_the_sparse_layers_gradient_matches_a_finite_difference():
    rules, rng = Rules(players=3), random.Random(0)
    states = to_states(crowded_position(rules, rng) for _ in range(20))
    model = champion_in_torch(rules)
    before = model(rules, states)[:, 0].sum()
    before.backward()
    size = model.first.grad.norm()
    model.first.data += 1e-3 * model.first.grad / size
    change = model(rules, states)[:, 0].sum() - before
    assert change.item() == pytest.approx(1e-3 * size.item(), rel=0.05)


def test_targets_carry_surprises_back_within_a_game_only():
    expected = np.array([0.5, 0.7, 0.9, 0.4]).reshape(4, 1, 1)
    reached = np.array([0.6, 0.8, 1.0, 0.3]).reshape(4, 1, 1)
    ended = np.array([False, False, True, False]).reshape(4, 1)
    targets = lambda_returns(expected, reached, ended, trace_decay=0.5)
    assert targets.ravel() == pytest.approx([0.575, 0.75, 0.9, 0.4])


def test_a_short_run_of_self_play_clearly_beats_random(tmp_path):
    rules = Rules.preset("standard", players=2, pieces=2, blocks="passable")
    train(Config(algo="td", seed=0, steps=300_000, evaluations=1, rules=rules), tmp_path)
    result = play_match(ludo_agents.load(tmp_path), ludo_agents.load("random"), rules, 2000, seed=1)
    assert result.ci95[0] > 0.65
