"""Running an example, and reading what it printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def run_example(script, *arguments, **variables):
    command = [sys.executable, EXAMPLES / script, *map(str, arguments)]
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | variables
    output = subprocess.check_output(command, env=environment, text=True)
    sys.stdout.write(output)
    return output


def win_rates(output):
    """Each evaluation's win rate, in percent."""
    return [float(rate) for rate in re.findall(r"^Win rate +([\d.]+)%", output, re.MULTILINE)]
