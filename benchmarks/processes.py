"""What a whole process costs: start-up, compiling, memory, and the wait after Ctrl-C."""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.timing import Row

HEADINGS = ("Measure", "Result")

LUDO = (sys.executable, "-m", "ludo_app")
FIRST_STEP = """
import gymnasium
env = gymnasium.make("ludo_env:Ludo-v0", opponents="hard")
_, info = env.reset(seed=0)
env.step(info["action_mask"].argmax())
"""
VECTOR_STEPS = """
import gymnasium, sys
envs = gymnasium.make_vec("ludo_env:Ludo-v0", int(sys.argv[1]), opponents="hard")
_, info = envs.reset(seed=0)
for _ in range(100):
    *_, info = envs.step(info["action_mask"].argmax(axis=1))
"""
# A child's peak memory starts from its parent's, so a small parent goes in between.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak / 1024 ** (2 if sys.platform == "darwin" else 1))
"""
LONG_COMMANDS = {
    "bench hard --games 1e9": 4,
    "bench champion:4 --games 1e6": 4,
    "league champion hard normal --games 1e6": 4,
    "soak": 4,
    "train --algo td": 12,
    "train --algo ppo": 12,
    "play --no-browser --port 0": 4,
}


def _seconds(*command: str, **variables: str) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=os.environ | variables)
    return time.perf_counter() - started


def _warm_seconds(*command: str) -> str:
    _seconds(*command)
    return f"{statistics.median(_seconds(*command) for _ in range(5)):.2f} s"


def _peak_memory(*command: str) -> str:
    printed = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, *command])
    return f"{float(printed):.0f} MB"


def _wait_after_ctrl_c(arguments: str, head_start: float, **variables: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen(
            [*LUDO, *arguments.split()],
            cwd=folder,
            env=os.environ | variables,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        time.sleep(head_start)
        if process.poll() is not None:
            raise SystemExit(f"ludo {arguments} ended by itself")
        pressed = time.perf_counter()
        process.send_signal(signal.SIGINT)
        process.wait()
        return time.perf_counter() - pressed


def rows() -> Iterator[Row]:
    yield "`ludo --help`", _warm_seconds(*LUDO, "--help")
    yield "Import to first step, warm cache", _warm_seconds(sys.executable, "-c", FIRST_STEP)
    with tempfile.TemporaryDirectory() as empty:
        cold = _seconds(sys.executable, "-c", FIRST_STEP, LUDO_CACHE_DIR=empty)
    yield "The same with the first compile", f"{cold:.1f} s"
    _seconds(*LUDO, "bench", "hard", "--games", "4")
    for games in (100_000, 1_000_000):
        peak = _peak_memory(*LUDO, "bench", "hard", "--games", str(games))
        yield f"Peak memory, `ludo bench` of {games:,} games", peak
    for envs in (1, 4096, 40_960):
        peak = _peak_memory(sys.executable, "-c", VECTOR_STEPS, str(envs))
        yield f"Peak memory, `num_envs={envs}`", peak
    for arguments, head_start in LONG_COMMANDS.items():
        yield f"Ctrl-C in `ludo {arguments}`", f"{_wait_after_ctrl_c(arguments, head_start):.2f} s"
    with tempfile.TemporaryDirectory() as empty:
        wait = _wait_after_ctrl_c("bench hard", 4, LUDO_CACHE_DIR=empty)
    yield "Ctrl-C during the first compile", f"{wait:.2f} s"
