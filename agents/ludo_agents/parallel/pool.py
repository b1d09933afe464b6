"""What threads, processes and clusters have in common."""

from concurrent.futures import Future
from typing import Any, Protocol

JOBS_PER_WORKER = 4  # Handed out ahead, so that one slow job leaves no worker idle.

# A worker has one core, and iterates over a set of strings in the same order as any other.
WORKER_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}


class Pool(Protocol):
    """Runs the one function that it was made with."""

    backlog: int  # How many jobs it should hold at a time.

    def submit(self, job: Any) -> Future[Any]: ...

    def close(self) -> None:
        """Abandon whatever has not finished."""
        ...
