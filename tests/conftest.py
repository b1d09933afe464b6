import os
import signal
import subprocess
import sys

import hypothesis
import pytest

os.environ.setdefault("SDL_VIDEODRIVER", "dummy")

# A shell's background job ignores Ctrl-C, and so would every command that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def ludo(tmp_path):
    """Run the real command in a scratch folder, and check its exit status."""

    def run(*arguments, status=0, env=None):
        result = subprocess.run(
            [sys.executable, "-m", "ludo_app", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run
