"""Jobs as Ray tasks. This joins a running cluster, and never starts one."""

import functools
import hashlib
import logging
import pickle
import socket
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ludo_env
from ludo_agents.parallel.own_code import pickled_with_code
from ludo_agents.parallel.worker import JOBS_PER_WORKER, worker_environment
from ludo_env.errors import LudoError, brief, require

MAX_RETRIES = 10  # Of a job whose worker dies, so that one that always crashes is reported.

_CONNECT_SECONDS = 5


class Cluster:
    """Runs `work` on each job. Ray runs a lost task again, and resolves its future only once."""

    def __init__(self, work: Callable[[Any], Any], address: str, workers: int | None) -> None:
        self._ray = ray = require("ray", "ray")
        self._joined_here = not ray.is_initialized()
        if self._joined_here:
            _join(ray, address.strip())
        cores = max(int(ray.cluster_resources().get("CPU", 0)), 1)
        self.backlog = workers or JOBS_PER_WORKER * cores
        self._work = ray.put(pickled_with_code(work))
        self._task = ray.remote(
            num_cpus=1, max_retries=MAX_RETRIES, runtime_env={"env_vars": worker_environment()}
        )(_run)
        self._unfinished: set[Any] = set()

    def submit(self, job: Any) -> Future[Any]:
        future: Future[Any] = Future()
        task = self._task.remote(_build(), self._work, job)
        self._unfinished.add(task)

        def settle(finished: Future[Any]) -> None:
            self._unfinished.discard(task)
            if error := finished.exception():
                future.set_exception(_explained(error))
            else:
                future.set_result(finished.result())

        task.future().add_done_callback(settle)
        return future

    def close(self) -> None:
        if self._joined_here:
            self._ray.shutdown()  # The cluster ends the tasks of a driver that has left.
        else:
            for task in self._unfinished.copy():
                self._ray.cancel(task, force=True)


def _join(ray: Any, address: str) -> None:
    try:
        if address != "auto":
            # Ray itself keeps trying a dead address for minutes.
            socket.create_connection(_host_and_port(address), _CONNECT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise LudoError(f"cannot join a Ray cluster at {brief(address)}: {error}") from error


def _host_and_port(address: str) -> tuple[str, int]:
    parts = urlsplit(address if "://" in address else f"//{address}")
    if not (parts.hostname and parts.port):
        raise ValueError("an address is HOST:PORT or auto")
    return parts.hostname, parts.port


def _explained(error: BaseException) -> BaseException:
    cause = getattr(error, "cause", None)  # What the task itself raised, if it did.
    if isinstance(cause, LudoError):
        return cause
    return LudoError(f"a job failed on the Ray cluster: {error}")


@functools.cache
def _build() -> str:
    """A hash of the code and weights that decide games."""
    digest = hashlib.sha256()
    for folder in (Path(ludo_env.__file__).parent, Path(__file__).parents[1]):
        for file in sorted([*folder.rglob("*.py"), *folder.glob("weights/*.safetensors")]):
            digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


_unpickled = functools.lru_cache(maxsize=1)(pickle.loads)


def _run(build: str, work: bytes, job: Any) -> Any:
    if build != _build():
        raise LudoError(
            f"the node {socket.gethostname()} has another build of ludo-env than this machine: "
            "install the same one on every node"
        )
    return _unpickled(work)(job)
