"""Worker threads that belong to the process, so that no environment has to copy or pickle them."""

import functools
import itertools
import os
import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import TypeVar

MAX_WORKERS = 256

_Share = TypeVar("_Share")


def available_cores() -> int:
    """The cores that this process may use, within its affinity and any container's quota."""
    import loky  # Slow to import, and a single environment never asks.

    return loky.cpu_count()


@functools.cache
def _jobs_of(helper: int) -> SimpleQueue[Callable[[], None]]:
    """Start a thread, and return its queue. An executor takes several times as long per job."""
    jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def serve() -> None:
        while True:
            jobs.get()()

    threading.Thread(target=serve, name=f"ludo-env-{helper}", daemon=True).start()
    return jobs


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_jobs_of.cache_clear)  # A child inherits no threads.


def shares_of(count: int, workers: int | None, least: int) -> list[slice]:
    """Split `count` items among workers: by default one a core, each with `least` items or more.

    The first share is a little larger, since the calling thread starts on it at once. That thread
    then finishes last, and does not have to sleep and be woken.
    """
    if workers is None:
        workers = min(count // least, available_cores(), MAX_WORKERS) if count > least else 1
    workers = min(workers, count)
    head_start = min(least, count // workers - 1) // 6
    ends = (head_start + (count - head_start) * (n + 1) // workers for n in range(workers))
    return [slice(first, end) for first, end in itertools.pairwise([0, *ends])]


def run_shares(work: Callable[[_Share], None], shares: Sequence[_Share]) -> None:
    """Call `work` on every share at once, the first in this thread.

    On a busy machine, this thread also takes the shares whose helpers still wait for a core.
    """
    if len(shares) == 1:
        return work(shares[0])
    waiting = dict(enumerate(shares[1:]))
    locks = [threading.Lock() for _ in waiting]
    errors: list[BaseException] = []

    def finish(number: int) -> None:
        """Do that share, or wait for whoever is doing it."""
        with locks[number]:
            try:
                if (share := waiting.pop(number, None)) is not None:
                    work(share)
            except BaseException as error:
                errors.append(error)

    try:
        for number in range(len(locks)):
            _jobs_of(number).put(functools.partial(finish, number))
        work(shares[0])
        for number in range(len(locks)):
            finish(number)
    except BaseException:
        waiting.clear()
        for number in range(len(locks)):  # Those that have begun still write to the arrays.
            finish(number)
        raise
    if errors:
        raise errors[0]
