"""Only an agent's own time is charged to it."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from ludo_agents import AgentError, evaluate
from ludo_agents.loading.registry import hosted
from ludo_agents.workers.hosted import StoppedError
from ludo_env import Position
from ludo_env.position import to_states
from support import wait_until

START = Position.start({"players": 2})
AGENT = """
import os, pathlib, time
from numba.core.compiler_lock import global_compiler_lock

class Agent:
    def choose(self, position, die):
        return self.move(position) or position.legal_moves(die)[0]

    def move(self, position):
        if position.to_move == "red" and max(position.pieces["red"]) < 0:
            with global_compiler_lock:  # As while one of our kernels compiles.
                time.sleep(1)
        else:
            pathlib.Path("pid").write_text(str(os.getpid()))
            while not pathlib.Path("go").exists():
                time.sleep(0.01)
"""


@pytest.fixture(autouse=True)
def _agent_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ada.py").write_text(AGENT)


def test_compiling_is_free_thinking_is_not_and_any_thread_can_end_a_stuck_agent():
    agent = hosted("ada.py", patience=60)
    assert (
        agent.answers(START.rules, to_states([START]), np.array([6]), 0.5) == [0]
        and agent.seconds < 0.5
    )
    with pytest.raises(AgentError, match=r"ada\.py .*more than 0\.5 seconds \(ada\.py, line 1\d"):
        evaluate(agent, "hard", START.rules, games=2, seed=0, move_time=0.5)

    Path("pid").unlink()
    agent = hosted("ada.py")
    threading.Thread(target=lambda: wait_until(Path("pid").exists) and agent.stop()).start()
    with pytest.raises(StoppedError, match=r"ada\.py was stopped"):
        agent.choose(Position.start(START.rules, "yellow"), 6)
    Path("go").touch()
    assert agent.choose(Position.start(START.rules, "yellow"), 6) == 0


def test_a_pause_of_every_process_is_no_time_out():
    program = (
        "from ludo_agents import evaluate;"
        "evaluate('ada.py', games=1, players=2, seed=0, move_time=1.5)"
    )
    with subprocess.Popen([sys.executable, "-c", program]) as caller:
        host = int(wait_until(lambda: Path("pid").exists() and Path("pid").read_text()))
        for process in (caller.pid, host):
            os.kill(process, signal.SIGSTOP)
        Path("go").touch()
        threading.Event().wait(2)
        for process in (host, caller.pid):
            os.kill(process, signal.SIGCONT)
    assert caller.returncode == 0
