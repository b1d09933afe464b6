"""Worker threads that belong to the process, so that no environment has to copy or pickle them."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

MAX_WORKERS = 256


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_WORKERS, "ludo-env")  # Threads start only as they are needed.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child inherits no threads.


def run_shares(work: Callable[[slice], None], shares: Sequence[slice]) -> None:
    """Call `work` on every share at once, the first in this thread."""
    others = [_pool().submit(work, share) for share in shares[1:]]
    try:
        work(shares[0])
        for future in others:
            future.result()
    except BaseException:
        wait(others)  # They are still writing to the caller's arrays.
        raise
