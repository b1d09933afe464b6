from learning import run_example, win_rates


def test_dqn_learns_through_tianshous_wrapper():
    before, after = win_rates(run_example("tianshou_dqn.py"))
    assert after > max(before + 10, 70)
