from learning import run_example, win_rates


def test_ppo_learns_through_torchrls_wrapper():
    before, after = win_rates(run_example("torchrl_ppo.py"))
    assert after > max(before + 10, 70)
