"""Worker processes, for jobs that hold the GIL or run other people's code.

Unlike those of `multiprocessing`, they never run the caller's main script again, take no Ctrl-C
of their own, and end with their parent even when it is killed.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any

from ludo_agents.parallel.copies import pickled_with_code
from ludo_agents.parallel.pool import JOBS_PER_WORKER, WORKER_ENVIRONMENT
from ludo_env.errors import LudoError


class Processes:
    """A pool in which each thread hands its jobs to a process of its own."""

    def __init__(self, work: Callable[[Any], Any], size: int) -> None:
        self.backlog = JOBS_PER_WORKER * size
        self._work = pickled_with_code(work)
        self._executor = ThreadPoolExecutor(size)
        self._children: dict[int, Any] = {}
        self._starting = threading.Lock()
        self._closed = False

    def submit(self, job: Any) -> Future[Any]:
        return self._executor.submit(self._run, job)

    def _run(self, job: Any) -> Any:
        thread, messages = threading.get_ident(), [pickle.dumps(job)]
        with self._starting:
            if self._closed:
                raise CancelledError
            if thread not in self._children:
                self._children[thread] = _start_child()
                messages.insert(0, self._work)
        child = self._children[thread]
        try:
            for message in messages:
                _send(child.stdin, message)
            result, error = pickle.load(child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise LudoError(
                f"a worker process ended with status {child.wait()} in the middle of a job: "
                "the code that it ran crashed or exited, or memory ran out"
            ) from None
        if error is not None:
            raise error
        return result

    def close(self) -> None:
        with self._starting:
            self._closed = True
        for child in self._children.values():
            child.kill()
        self._executor.shutdown(cancel_futures=True)
        for child in self._children.values():
            with suppress(OSError), child:  # Leaving the block closes its pipes and reaps it.
                pass


def _start_child() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-u", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | WORKER_ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,
    )


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve() -> None:
    # Keep the pipes to ourselves: whatever a job prints goes to standard error.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                inbox.put(pickle.load(requests))
        finally:
            os._exit(0)  # The parent has gone.

    threading.Thread(target=listen, daemon=True).start()
    work = pickle.loads(inbox.get())
    while True:
        try:
            _send(replies, (work(pickle.loads(inbox.get())), None))
        except LudoError as error:
            _send(replies, (None, error))
        except Exception:
            _send(replies, (None, RuntimeError(f"a job failed:\n{traceback.format_exc()}")))


if __name__ == "__main__":
    try:
        _serve()
    except BaseException:
        traceback.print_exc()
        os._exit(1)  # An ordinary exit would wait for the listener's hold on its pipe.
