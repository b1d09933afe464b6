def test_ppo_learns_through_torchrls_wrapper(win_rates):
    untrained, trained = win_rates("torchrl_ppo.py")
    assert trained > max(untrained + 10, 70)
