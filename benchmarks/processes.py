"""What a whole process takes, with an empty kernel cache and with a full one."""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Row

HEADINGS = ("A whole process", "Result", "Against", "Its result", "Ratio")

PYTHON = (sys.executable, "-c")
LUDO = (sys.executable, "-m", "ludo_app")
STUDENT = Path(__file__).parents[1] / "examples" / "student.py"

ONE_GAME = """
import random
{imports}
env = {environment}
env.reset(seed=0)
random.seed(0)
for agent in env.agent_iter():
    seen, reward, terminated, truncated, info = env.last()
    env.step(None if terminated or truncated else random.choice(seen["action_mask"].nonzero()[0]))
"""
LUDO_GAME = ONE_GAME.format(imports="import ludo_env", environment="ludo_env.env()")
CONNECT_FOUR_GAME = ONE_GAME.format(
    imports="import pettingzoo", environment='pettingzoo.make("aec", "classic/connect_four_v3")'
)
TRAINING = """
import ludo_agents, ludo_training
run = ludo_training.train({"rules": {"players": 2}, "steps": 200_000})
ludo_agents.evaluate(run.agent, opponent="hard", games=2000, seed=0)
ludo_agents.play([run.agent, "champion"], seed=1).save_animation("game.gif")
"""
# A child's peak memory starts from its parent's, so a small parent goes in between.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak / 1024 ** (2 if sys.platform == "darwin" else 1))
"""
LONG_COMMANDS = {"bench champion:4 --games 1e6": 4, "train": 12}  # And the seconds before Ctrl-C.


def seconds(*command: str, is_cold: bool = False) -> float:
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | ({"LUDO_CACHE_DIR": folder} if is_cold else {})
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, cwd=folder, env=env)
        return time.perf_counter() - started


def warm_seconds(*command: str, runs: int = 3) -> float:
    seconds(*command)
    return statistics.median(seconds(*command) for _ in range(runs))


def peak_megabytes(*command: str) -> float:
    return float(subprocess.check_output([*PYTHON, PEAK_MEMORY, *command]))


def wait_after_ctrl_c(arguments: str, head_start: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen(
            [*LUDO, *arguments.split()],
            cwd=folder,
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


def _row(work: str, result: float, against: str, theirs: float, unit: str = "s") -> Row:
    return work, f"{result:.3g} {unit}", against, f"{theirs:.3g} {unit}", f"{result / theirs:.2f}x"


def rows() -> Iterator[Row]:
    peer = warm_seconds(*PYTHON, CONNECT_FOUR_GAME)
    cold = statistics.median(seconds(*PYTHON, LUDO_GAME, is_cold=True) for _ in range(3))
    yield _row("One PettingZoo game, empty cache", cold, "`connect_four_v3`", peer)

    warm = warm_seconds(*PYTHON, TRAINING, runs=1)
    cold = seconds(*PYTHON, TRAINING, is_cold=True)
    yield _row("Train, measure and draw, empty cache", cold, "Full cache", warm)

    student = warm_seconds(*LUDO, "bench", str(STUDENT), "--games", "100")
    importing = warm_seconds(*PYTHON, "import ludo_agents")
    yield _row("`ludo bench examples/student.py --games 100`", student, "The import", importing)

    few, many = (peak_megabytes(*LUDO, "bench", "hard", "--games", n) for n in ("1e3", "1e6"))
    yield _row("Peak memory, `ludo bench hard --games 1e6`", many, "1,000 games", few, "MB")

    for arguments, head_start in LONG_COMMANDS.items():
        wait = wait_after_ctrl_c(arguments, head_start)
        yield f"Ctrl-C in `ludo {arguments}`", f"{wait:.2f} s", "", "", ""
