import threading

import pytest

from ludo_env.compiled.threads import run_shares


@pytest.mark.parametrize("failing", ["first", "other"])
def test_an_error_is_raised_only_once_every_share_that_began_has_ended(failing):
    both_began, ended = threading.Barrier(2, timeout=60), []

    def work(share):
        both_began.wait()
        if share == failing:
            raise KeyError(share)
        threading.Event().wait(0.05)
        ended.append(share)

    with pytest.raises(KeyError, match=failing):
        run_shares(work, ["first", "other"])
    assert len(ended) == 1
