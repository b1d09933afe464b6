"""Starts the Python processes that become workers, and sees that none outlives this one.

A worker needs a second to import the engine. A command that will need one runs this file before it
imports the engine itself, so that both wait at once. So this imports only the standard library.
"""

import functools
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

_SERVE = "from ludo_agents.workers.processes import serve; serve()"

# Keeps the terminal's Ctrl-C away from a process. Each platform ignores the other's option.
_DETACHED: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}

_spares: list["subprocess.Popen[bytes]"] = []


def worker_environment() -> dict[str, str]:
    """A worker has one core, and hashes strings as the others do, and as a seeded caller does."""
    hash_seed = os.environ.get("PYTHONHASHSEED", "")
    threads = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
    return threads | {"PYTHONHASHSEED": hash_seed if hash_seed.isdigit() else "0"}


def start_spare() -> None:
    """Start the next worker's process ahead of time."""
    _spares.append(_start())


def take_process() -> "subprocess.Popen[bytes]":
    """A process that can import whatever this one can, and waits to be told its folder."""
    try:
        return _spares.pop()
    except IndexError:
        return _start()


def _start() -> "subprocess.Popen[bytes]":
    search_path = [str(Path(entry).absolute()) for entry in (*sys.path, "")]
    process = subprocess.Popen(
        [sys.executable, "-P", "-u", "-c", _SERVE],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | worker_environment() | {"PYTHONPATH": os.pathsep.join(search_path)},
        **_DETACHED,
    )
    tell_reaper(process.pid)
    return process


# A worker that is stuck in compiled code cannot notice that its parent was killed. This small
# program does: it reads the workers' ids until the parent's end of its pipe closes.
_REAPER = """
import contextlib, os, sys
workers = set()
for line in sys.stdin:
    workers ^= {int(line)}
for worker in workers:
    with contextlib.suppress(OSError):
        getattr(os, "killpg", os.kill)(worker, 9)
"""
_telling_reaper = threading.RLock()


@functools.cache
def _pipe_to_reaper(parent: int) -> int:
    """It is never closed, so the reaper acts only when this process has quite ended."""
    reading_end, writing_end = os.pipe()
    reaper = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _REAPER],
        stdin=reading_end,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        **_DETACHED,
    )
    os.close(reading_end)
    reaper.returncode = 0  # It is meant to outlive us, so Popen need not warn that it still runs.
    return writing_end


def tell_reaper(worker: int) -> None:
    """Call this when a worker starts, and again when it has ended."""
    with _telling_reaper, suppress(OSError):
        os.write(_pipe_to_reaper(os.getpid()), b"%d\n" % worker)
