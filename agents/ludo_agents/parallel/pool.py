"""What threads, processes and clusters have in common."""

from concurrent.futures import Future
from typing import Any, Protocol

JOBS_PER_WORKER = 4  # Handed out ahead, so that one slow job leaves no worker idle.


class Pool(Protocol):
    """Runs the one function that it was made with."""

    backlog: int  # How many jobs it should hold at a time.

    def submit(self, job: Any) -> Future[Any]: ...

    def close(self) -> None:
        """Abandon whatever has not finished."""
        ...
