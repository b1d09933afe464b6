"""One function over many jobs: on threads, in processes or on a Ray cluster.

A job's result must depend on the job alone. Then it does not matter where one runs, and one that
was lost can be run again.
"""

import functools
import itertools
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from typing import Any, Literal, TypeVar

from ludo_agents.parallel.cluster import Cluster
from ludo_agents.parallel.own_code import pickled_with_code
from ludo_agents.parallel.worker import JOBS_PER_WORKER, Worker
from ludo_env.compiled.threads import MAX_WORKERS, available_cores
from ludo_env.files.validation import whole_number

Place = Literal["threads", "processes", "caller"]
"""Where jobs run, unless on Ray. "caller" is the calling thread, one job after another."""

Job = TypeVar("Job")
Result = TypeVar("Result")

_this_thread = threading.local()


def check_stop() -> None:
    """Long jobs on threads call this often, as nothing else can end a thread."""
    stop = getattr(_this_thread, "stop", None)
    if stop is not None and stop.is_set():
        raise CancelledError


class _Threads:
    def __init__(self, work: Callable[[Any], Any], size: int) -> None:
        self.backlog = JOBS_PER_WORKER * size  # How many jobs it holds at a time.
        self._work = work
        self._stop = threading.Event()
        self._executor = ThreadPoolExecutor(
            size, initializer=setattr, initargs=(_this_thread, "stop", self._stop)
        )

    def submit(self, job: Any) -> Future[Any]:
        return self._executor.submit(self._work, job)

    def close(self) -> None:
        self._stop.set()
        self._executor.shutdown(cancel_futures=True)


class _Processes(_Threads):
    """Each thread hands its jobs to a process of its own."""

    def __init__(self, work: Callable[[Any], Any], size: int) -> None:
        super().__init__(self._run, size)
        self._pickled = pickled_with_code(work)
        self._workers: dict[int, Worker] = {}

    def _run(self, job: Any) -> Any:
        if (thread := threading.get_ident()) not in self._workers:
            self._workers[thread] = Worker()
        return self._workers[thread].call(check_stop, _run_pickled, self._pickled, job)

    def close(self) -> None:
        super().close()
        for worker in self._workers.values():
            worker.close()


_unpickled = functools.lru_cache(maxsize=1)(pickle.loads)


def _run_pickled(work: bytes, job: Any) -> Any:
    return _unpickled(work)(job)


@contextmanager
def running(
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    workers: int | None = None,
    ray: str | None = None,
    *,
    place: Place = "threads",
    in_order: bool = True,
) -> Iterator[Iterator[tuple[Job, Result]]]:
    """Yield an iterator over each job with its result. Leaving the block stops the rest.

    `workers` counts local cores, all of them by default; on the cluster at the address `ray` it
    caps the jobs that run at once.
    """
    if workers is not None:
        whole_number("workers", workers, 1, MAX_WORKERS)
    pool: _Threads | Cluster
    if ray is not None:
        pool = Cluster(work, ray, workers)
    elif place == "caller":
        yield ((job, work(job)) for job in jobs)
        return
    else:
        pool = (_Processes if place == "processes" else _Threads)(
            work, workers or available_cores()
        )
    with closing(pool):
        yield _results(pool, iter(jobs), in_order)


def _results(
    pool: _Threads | Cluster, jobs: Iterator[Any], in_order: bool
) -> Iterator[tuple[Any, Any]]:
    """Only a few jobs for each worker exist at a time, so memory is flat in their number."""
    started: deque[tuple[Any, Future[Any]]] = deque()
    while True:
        room = pool.backlog - len(started)
        started.extend((job, pool.submit(job)) for job in itertools.islice(jobs, room))
        if not started:
            return
        awaited = [started[0]] if in_order else list(started)
        # The timeout lets Ctrl-C through, even when the signal lands on another thread.
        done, _ = wait([future for _, future in awaited], 0.2, FIRST_COMPLETED)
        for job, future in awaited:
            if future in done:
                started.remove((job, future))
                yield job, future.result()
