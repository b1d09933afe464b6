import numpy as np
import pytest
from hypothesis import given, settings

import ludo_env
from strategies import any_rules


@pytest.mark.parametrize("observation", ["tactical", "onehot", "board"])
@settings(max_examples=25)
@given(rules=any_rules)
def test_the_mask_can_be_read_back_from_an_observation(observation, rules):
    envs = ludo_env.self_play_env(16, rules, observation, auto_move=False)
    step, rng = envs.reset(seed=0), np.random.default_rng(0)
    for _ in range(60):
        assert np.array_equal(envs.encoder.legal_pieces(step.observation), step.action_mask)
        step = envs.step((rng.random((16, 4)) * step.action_mask).argmax(axis=1))
