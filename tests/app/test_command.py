"""What every command shares."""

import os
import signal
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("bench hrad", "Did you mean 'hard'"),
        ("train --rules standrd", "Did you mean 'standard'"),
        ("train --steps 1.5", "not a whole number"),
        ("train --minutes 1 --steps 5", "not both"),
        ("train --resume", "no run to resume"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(ludo, tmp_path, arguments, cause):
    result = ludo(*arguments.split(), status=2)
    assert cause in result.stderr
    assert result.stdout == ""
    assert list(tmp_path.iterdir()) == []


def test_the_first_compile_is_announced_and_can_be_interrupted(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-m", "ludo_app", "bench", "hard", "--games", "1e9"],
        env=os.environ | {"LUDO_CACHE_DIR": str(tmp_path)},
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert process.stderr.readline().startswith("Compiling")
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=120) == 130
        finally:
            process.kill()
