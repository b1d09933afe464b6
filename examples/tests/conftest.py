import os
import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def win_rates():
    """Run an example, and return its win percentages before and after training."""

    def run(script, *arguments):
        command = [sys.executable, Path(__file__).parents[1] / script, *map(str, arguments)]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
        output = subprocess.check_output(command, env=one_thread, text=True)
        print(output)
        return map(float, re.findall(r"won ([\d.]+)%", output))

    return run
