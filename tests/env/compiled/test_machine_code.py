"""A harmless edit can keep a loop from vectorising, and then nothing is wrong but the speed."""

import subprocess
import sys

from ludo_env.compiled.loop import ROLLS
from support import ROOT

LEAST_LOOPS = {f"A roll, {name} rules": 2 for name in ROLLS} | {"Random": 1, "Hard": 2}


def test_the_loops_over_games_vectorise_for_every_processor():
    command = [sys.executable, "-m", "benchmarks.machine_code"]
    table = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    rows = [line.strip("| ").split(" | ") for line in table.splitlines()[2:]]
    vectorised = {
        (work, target) for work, target, loops, _ in rows if int(loops) >= LEAST_LOOPS[work]
    }
    assert vectorised >= {
        (work, target)
        for work in LEAST_LOOPS
        for target in ("AVX-512", "AVX2", "ARM64")
        if target != "ARM64" or work.startswith("A roll")  # There the bots' loops stay scalar.
    }
