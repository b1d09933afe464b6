"""Worker threads that belong to the process, so that no environment has to copy or pickle them."""

import functools
import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

MAX_WORKERS = 256

_Share = TypeVar("_Share")


def available_cores() -> int:
    """Those that this process may use, within its affinity and any container's quota."""
    import loky  # Slow to import, and a single environment never asks.

    return loky.cpu_count()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_WORKERS, "ludo-env")  # Threads start only as they are needed.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child inherits no threads.


def shares_of(count: int, workers: int | None, least: int) -> list[slice]:
    """A share of `count` items for each worker, by default one for each core and `least` items.

    The first is a little larger, as its thread is awake already. It then finishes last too, and so
    does not have to fall asleep and be woken in turn.
    """
    if workers is None:
        workers = min(count // least, available_cores(), MAX_WORKERS) if count > least else 1
    workers = min(workers, count)
    head_start = min(least, count // workers - 1) // 6
    ends = (head_start + (count - head_start) * (n + 1) // workers for n in range(workers))
    return [slice(first, end) for first, end in itertools.pairwise([0, *ends])]


def run_shares(work: Callable[[_Share], None], shares: Sequence[_Share]) -> None:
    """Call `work` on every share at once, the first in this thread."""
    if len(shares) == 1:
        return work(shares[0])
    others = [_pool().submit(work, share) for share in shares[1:]]
    try:
        work(shares[0])
        for future, share in zip(others, shares[1:], strict=True):
            if future.cancel():  # On a busy machine, its thread may still be waiting for a core.
                work(share)
            else:
                future.result()
    except BaseException:
        # Those that have begun are still writing to the caller's arrays.
        wait([future for future in others if not future.cancel()])
        raise
