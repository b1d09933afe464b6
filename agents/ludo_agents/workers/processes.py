"""Python processes that run functions for this one, and can be killed without harm.

Unlike those of `multiprocessing`, they never run the caller's main script again. Unlike loky's, a
call costs no more than its trip through a pipe, which matters at one call a move, and a process
that is stuck in compiled code still ends with its parent.
"""

import gc
import os
import pickle
import signal
import subprocess
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from ludo_agents.workers.launch import take_process, tell_reaper
from ludo_env.errors import LudoError

_WATCH_SECONDS = 0.05
_EXIT_SECONDS = 5  # For an idle worker to flush its files and run its `atexit` functions.
_RESULT, _ERROR, _NOTE = range(3)  # The kinds of message that a worker sends.


class WorkerDiedError(LudoError):
    """The process ended in the middle of a call."""


class Worker:
    """A process that starts in `folder`, and can import whatever this one can."""

    def __init__(self, folder: Path | None = None) -> None:
        self._process: Any = take_process()
        self._folder_to_send = _packed(folder or Path.cwd())
        self._parent = os.getpid()
        self._lock = threading.RLock()  # Guards `_watch`, and the ending of the process.
        self._watch: Callable[[], None] | None = None  # Set while a call is in progress.
        self._ended = threading.Event()
        self._why_ended: BaseException | None = None
        threading.Thread(target=self._keep_watch, daemon=True).start()

    @property
    def is_open(self) -> bool:
        """False too in a fork of the parent, which must not use the parent's pipes."""
        return not self._ended.is_set() and self._parent == os.getpid()

    def call(self, watch: Callable[[], None], function: Callable[..., Any], *args: Any) -> Any:
        """Return `function(*args)`, run in the worker.

        Meanwhile another thread calls `watch` often. If that raises, the process is ended, and
        this call raises the same.
        """
        request = self._folder_to_send + _packed((function, args))
        self._folder_to_send = b""
        with self._lock:
            self._watch = watch
        try:
            kind, content = self._exchange(request)
        except BaseException:
            self.close()
            raise
        finally:
            with self._lock:
                self._watch = None
                self._release_pipes()
        if self._why_ended:
            raise self._why_ended
        if kind == _ERROR:
            raise content
        return content

    def _exchange(self, request: bytes) -> tuple[int, Any]:
        while True:
            try:
                self._process.stdin.write(request)
                self._process.stdin.flush()
                reply = pickle.load(self._process.stdout)
            except (OSError, ValueError, EOFError, pickle.UnpicklingError):
                return _ERROR, self._death()
            kind, content = pickle.loads(reply)
            if kind != _NOTE:
                return kind, content
            self.on_note(content)
            request = b""

    def _death(self) -> WorkerDiedError:
        self.close()
        return WorkerDiedError(
            f"a worker process ended with status {self._process.returncode}: "
            "the code that it ran crashed or exited, or memory ran out"
        )

    def on_note(self, note: Any) -> None:
        """Called with whatever the worker passes to `send_note`."""

    def _keep_watch(self) -> None:
        while not self._ended.wait(_WATCH_SECONDS):
            with self._lock:
                if self._process.poll() is not None:
                    self.close()  # A child of its own may still hold the pipes open.
                elif self._watch:
                    try:
                        self._watch()
                    except Exception as error:
                        self.close(error)

    def terminate(self) -> None:
        """Send SIGTERM, and give the process a moment to say where it was."""
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0.2)

    def ask_to_exit(self) -> None:
        """Let an idle worker begin to exit. `close` must follow."""
        with self._lock, suppress(OSError):
            if self._watch is None and self._parent == os.getpid():
                self._process.stdin.close()

    def close(self, reason: BaseException | None = None) -> None:
        """End the process, with all that it started. An idle one first exits as programs do.

        A call in progress is cut short, and raises `reason`.
        """
        if self._parent != os.getpid():
            return
        with self._lock:
            if self._ended.is_set():
                return
            self._why_ended = reason
            self._ended.set()
            if self._watch is None:
                self.ask_to_exit()
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_EXIT_SECONDS)
            with suppress(OSError):
                getattr(os, "killpg", os.kill)(self._process.pid, 9)
            self._process.wait()
            tell_reaper(self._process.pid)
            self._release_pipes()

    def _release_pipes(self) -> None:
        if self._ended.is_set() and self._watch is None:
            self._process.stdout.close()
            with suppress(OSError):
                self._process.stdin.close()


def _packed(message: object) -> bytes:
    """Pickled twice, so that a message that cannot be rebuilt leaves the pipe in order."""
    return pickle.dumps(pickle.dumps(message))


# What follows runs in the worker.

_replies: IO[bytes]
_worker_id: int
_sending = threading.Lock()


def serve() -> None:
    """Answer calls until the parent closes the pipe."""
    global _replies, _worker_id
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Keep the pipes from the functions: whatever they print goes to standard error.
    requests = os.fdopen(os.dup(0), "rb")
    _replies = os.fdopen(os.dup(1), "wb")
    _worker_id = os.getpid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with suppress(EOFError, OSError):
        os.chdir(pickle.loads(pickle.load(requests)))
        while True:
            reply = _reply_to(pickle.load(requests))
            if os.getpid() != _worker_id:
                os._exit(0)  # The function forked, and its child must not be a second worker.
            _send(reply)
    gc.unfreeze()  # Python flushes a file that was left open only as it collects it.
    requests.close()
    with suppress(OSError):
        _replies.close()


def _reply_to(request: bytes) -> bytes:
    try:
        function, args = pickle.loads(request)
        return _packed((_RESULT, function(*args)))
    except LudoError as error:
        return _packed((_ERROR, error))
    except Exception:
        return _packed((_ERROR, RuntimeError(f"a job failed:\n{traceback.format_exc()}")))


def send_note(note: object) -> None:
    """Tell the parent's `Worker.on_note` something in the middle of a call."""
    if os.getpid() == _worker_id and not _replies.closed:
        _send(_packed((_NOTE, note)))


def _send(message: bytes) -> None:
    with _sending:
        _replies.write(message)
        _replies.flush()
