def test_dqn_learns_through_tianshous_wrapper(win_rates):
    untrained, trained = win_rates("tianshou_dqn.py")
    assert trained > max(untrained + 10, 70)
