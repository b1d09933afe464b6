"""Worker processes, for jobs that hold the GIL or run other people's code.

Unlike those of `multiprocessing`, they never run the caller's main script again. Unlike loky's, one
can be killed while the others work on. They take no Ctrl-C, and end with their parent.
"""

import atexit
import functools
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from ludo_env.errors import LudoError

JOBS_PER_WORKER = 4  # Handed out ahead, so that one slow job leaves no worker idle.

_PROCESS = os.getpid()
_WATCH_SECONDS = 0.02
_APART: dict[str, Any] = {  # From the terminal's Ctrl-C. Each platform ignores the other's option.
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}

# A worker that is stuck in compiled code cannot notice that its parent has gone, so this does.
_REAPER = """
import contextlib, os, sys
workers = set()
for line in sys.stdin:
    workers ^= {int(line)}
for worker in workers:
    with contextlib.suppress(OSError):
        getattr(os, "killpg", os.kill)(worker, 9)
"""
_telling_reaper = threading.Lock()


def worker_environment() -> dict[str, str]:
    """A worker has one core, and hashes strings as the others do, and as a seeded caller does."""
    hash_seed = os.environ.get("PYTHONHASHSEED", "")
    threads = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
    return threads | {"PYTHONHASHSEED": hash_seed if hash_seed.isdigit() else "0"}


class WorkerDiedError(LudoError):
    """The process ended in the middle of a call."""


@functools.cache
def _reaper(parent: int) -> Any:
    command = [sys.executable, "-I", "-S", "-c", _REAPER]
    quiet: Any = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    reaper: Any = subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, **quiet, **_APART)
    reaper.returncode = 0  # It is meant to outlive us, so Popen need not warn that it still runs.
    atexit.register(reaper.stdin.close)
    return reaper


def _tell_reaper(worker: int) -> None:
    """Once when a worker starts, and again when it has ended."""
    with _telling_reaper, suppress(OSError, ValueError):  # The second, once we are exiting.
        _reaper(os.getpid()).stdin.write(b"%d\n" % worker)


class Worker:
    def __init__(self) -> None:
        search_path = os.pathsep.join([*map(str, sys.path), str(Path.cwd())])
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | worker_environment() | {"PYTHONPATH": search_path},
            **_APART,
        )
        _tell_reaper(self._process.pid)
        self._replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._closing = threading.Lock()  # Taken for good, by the one thread that closes it.
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def is_open(self) -> bool:
        return not self._closing.locked()

    def _listen(self) -> None:
        with self._process.stdout, suppress(OSError, EOFError, pickle.UnpicklingError):
            while True:
                self._replies.put(pickle.load(self._process.stdout))
        self._replies.put(None)

    def call(self, watch: Callable[[], None], function: Callable[..., Any], *args: Any) -> Any:
        """`function(*args)` in the worker. `watch` runs here meanwhile, and may raise to end it."""
        try:
            with suppress(OSError, ValueError):  # Its reply will say that it has gone.
                _send(self._process.stdin, (function, args))
            reply = self._reply(watch)
        except BaseException:
            self.close()
            raise
        result, error = pickle.loads(reply)
        if error is not None:
            raise error
        return result

    def _reply(self, watch: Callable[[], None]) -> bytes:
        while True:
            try:
                if reply := self._replies.get(timeout=_WATCH_SECONDS):
                    return reply
            except queue.Empty:
                watch()
                if self._process.poll() is None:
                    continue
            self.close()
            raise WorkerDiedError(
                f"a worker process ended with status {self._process.returncode}: "
                "the code that it ran crashed or exited, or memory ran out"
            )

    def ask_to_end(self) -> None:
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0.2)

    def close(self) -> None:
        if self._closing.acquire(blocking=False):
            with suppress(OSError):
                getattr(os, "killpg", os.kill)(self._process.pid, 9)  # With all that it started.
            self._process.wait()
            _tell_reaper(self._process.pid)
            with suppress(OSError):
                self._process.stdin.close()


def _send(pipe: IO[bytes], message: object) -> None:
    """Pickled twice, so that a message that cannot be rebuilt leaves the pipe in order."""
    pipe.write(pickle.dumps(pickle.dumps(message)))
    pipe.flush()


def exit_if_forked() -> None:
    """A child that a job forked must not carry on as a second worker."""
    if os.getpid() != _PROCESS:
        os._exit(0)


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Keep the pipes to ourselves: whatever a job prints goes to standard error.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with suppress(EOFError, OSError):
        while request := pickle.load(requests):
            try:
                function, args = pickle.loads(request)
                reply: tuple[Any, Any] = function(*args), None
            except LudoError as error:
                reply = None, error
            except Exception:
                reply = None, RuntimeError(f"a job failed:\n{traceback.format_exc()}")
            exit_if_forked()
            _send(replies, reply)
    os._exit(0)  # An ordinary exit would wait for any threads that a job has left.
