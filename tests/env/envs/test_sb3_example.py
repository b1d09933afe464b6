"""examples/pettingzoo_sb3.py, which trains stock MaskablePPO on the PettingZoo environment."""

import runpy

import numpy as np

import ludo_env
from learning import EXAMPLES, run_example, win_rates


def test_each_seat_has_a_trajectory_that_ends_with_its_own_result():
    seats_vec_env = runpy.run_path(str(EXAMPLES / "pettingzoo_sb3.py"))["SeatsVecEnv"]
    rules = {"players": 2, "pieces": 2}
    envs = seats_vec_env(
        [ludo_env.parallel_env(rules), ludo_env.parallel_env(rules, opponents="hard", seats=[1])]
    )
    envs.seed(0)
    envs.reset()
    results = []
    for _ in range(400):
        masks = envs.env_method("action_masks")
        assert masks.any(axis=1).all() and masks[:2].sum(axis=1).min() == 1
        _, rewards, dones, _ = envs.step(masks.argmax(axis=1))
        assert np.array_equal(np.abs(rewards), dones) and rewards[0] == -rewards[1]
        results.append(rewards)
    assert all(set(own) == {-1, 0, 1} for own in np.transpose(results))


def test_it_learns(tmp_path):
    arguments = "--steps", 150_000, "--games", 400, "--out", tmp_path / "model.zip"
    (win_rate,) = win_rates(run_example("pettingzoo_sb3.py", *arguments))
    assert win_rate > 20  # Random moves win 8%.
