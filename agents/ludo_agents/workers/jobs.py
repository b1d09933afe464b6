"""One function over many jobs: on threads, in processes or on a Ray cluster.

A job's result must depend on the job alone. Then it does not matter where one runs, and one that
was lost can be run again.
"""

import functools
import hashlib
import itertools
import json
import logging
import os
import pickle
import socket
import tempfile
import threading
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import urlsplit

import ludo_env
from ludo_agents.workers.launch import worker_environment
from ludo_agents.workers.processes import Worker
from ludo_env.compiled.threads import MAX_WORKERS, available_cores
from ludo_env.errors import LudoError, brief, require
from ludo_env.files.validation import whole_number

Place = Literal["threads", "processes", "caller"]
"""Where jobs run. "caller" is the calling thread, and "processes" is a new process for each."""

Job = TypeVar("Job")
Result = TypeVar("Result")

_JOBS_PER_WORKER = 4  # Handed out ahead, so that one slow job leaves no worker idle.

_MAX_RETRIES = 10  # Of a Ray task whose worker dies, so that one that always crashes is reported.
_CONNECT_SECONDS = 5
_MOST_BYTES_SENT = 500 * 10**6  # Ray takes no larger package.
_PACKAGE_SECONDS = 24 * 3600  # How long Ray keeps a package that is no part of a job's own setup.
_COPIES = "LUDO_SENT_PATHS"  # On a node, this variable says where the sent paths' copies are.


@contextmanager
def running(
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    workers: int | None = None,
    ray: str | None = None,
    *,
    place: Place = "threads",
    in_order: bool = True,
    send: Sequence[Path] = (),
    leave_out: Sequence[Path] = (),
) -> Iterator[Iterator[tuple[Job, Result]]]:
    """Yield an iterator over each job with its result. Leaving the block stops the rest.

    Args:
        work: For processes and Ray, it is pickled by name, and so are the jobs.
        jobs: They are drawn only as they are needed.
        workers: Local cores, all of them by default. On Ray it caps the jobs that run at once.
        ray: The address of a running cluster.
        place: On Ray, only "processes" makes a difference.
        in_order: Whether a result waits for those of earlier jobs.
        send: Folders and files that jobs on Ray need. `local_copy` finds them there. A job in a
            process starts in the first, which is then a folder.
        leave_out: Paths within those that need not travel.
    """
    if workers is not None:
        whole_number("workers", workers, 1, MAX_WORKERS)
    send = [path.resolve() for path in send]
    if place == "processes":
        work = functools.partial(_in_new_process, work, send[0] if send else None)
    pool: _Threads | _Cluster
    if ray is not None:
        pool = _Cluster(work, ray, workers, send, leave_out)
    elif place == "caller":
        yield ((job, work(job)) for job in jobs)
        return
    else:
        pool = _Threads(work, workers or available_cores())
    with closing(pool):
        yield _results(pool, iter(jobs), in_order)


def _results(
    pool: "_Threads | _Cluster", jobs: Iterator[Any], in_order: bool
) -> Iterator[tuple[Any, Any]]:
    """Only a few jobs for each worker exist at a time, so memory is flat in their number."""
    started: deque[tuple[Any, Future[Any]]] = deque()
    while True:
        for job in itertools.islice(jobs, pool.backlog - len(started)):
            started.append((job, pool.submit(job)))
        if not started:
            return
        awaited = [started[0]] if in_order else list(started)
        # The timeout lets Ctrl-C through, even when the signal lands on another thread.
        done, _ = wait([future for _, future in awaited], 0.2, FIRST_COMPLETED)
        for job, future in awaited:
            if future in done:
                started.remove((job, future))
                yield job, future.result()


# Threads and processes.

_this_thread = threading.local()


class _Threads:
    def __init__(self, work: Callable[[Any], Any], size: int) -> None:
        self.backlog = _JOBS_PER_WORKER * size  # How many jobs it holds at a time.
        self._work = work
        self._stopped = threading.Event()
        self._executor = ThreadPoolExecutor(size, initializer=self._start_thread)

    def _start_thread(self) -> None:
        _this_thread.check_stop = self._check_stop

    def _check_stop(self) -> None:
        if self._stopped.is_set():
            raise CancelledError

    def submit(self, job: Any) -> Future[Any]:
        return self._executor.submit(self._work, job)

    def close(self) -> None:
        self._stopped.set()
        self._executor.shutdown(cancel_futures=True)


def check_stop() -> None:
    """Raise if this thread's job is no longer wanted. Nothing else can end a long job."""
    stop_checker()()


def stop_checker() -> Callable[[], None]:
    """This thread's `check_stop`, for another thread to call while this one waits."""
    return getattr(_this_thread, "check_stop", _never_stop)


def _never_stop() -> None:
    pass


def _in_new_process(work: Callable[[Any], Any], folder: Path | None, job: Any) -> Any:
    with closing(Worker(local_copy(folder) if folder else None)) as worker:
        return worker.call(stop_checker(), work, job)


# Ray. This joins a running cluster, and never starts one.


class _Cluster:
    """Ray runs a lost task again, and resolves its future only once."""

    def __init__(
        self,
        work: Callable[[Any], Any],
        address: str,
        workers: int | None,
        send: Sequence[Path],
        leave_out: Sequence[Path],
    ) -> None:
        self._ray = ray = require("ray", "ray")
        pickled_work = pickle.dumps(work)
        self._sent = list(dict.fromkeys(map(str, send)))
        self._joined_here = not ray.is_initialized()
        runtime_env: dict[str, Any] = {"env_vars": worker_environment()}
        with _package_of(self._sent, leave_out) as package:
            if self._joined_here:
                _join(ray, address.strip(), package)
            elif package:
                runtime_env["working_dir"] = _upload(package)
        cores = max(int(ray.cluster_resources().get("CPU", 0)), 1)
        self.backlog = workers or _JOBS_PER_WORKER * cores
        self._work = ray.put(pickled_work)
        as_task = ray.remote(num_cpus=1, max_retries=_MAX_RETRIES, runtime_env=runtime_env)
        self._task = as_task(_run_on_node)
        self._unfinished: set[Any] = set()

    def submit(self, job: Any) -> Future[Any]:
        future: Future[Any] = Future()
        task = self._task.remote(_build_hash(), self._sent, self._work, pickle.dumps(job))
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


def _join(ray: Any, address: str, package: Path | None) -> None:
    runtime_env = {"working_dir": str(package)} if package else None
    try:
        if address != "auto":
            # Ray itself keeps trying a dead address for minutes.
            socket.create_connection(_host_and_port(address), _CONNECT_SECONDS).close()
        ray.init(address, runtime_env=runtime_env, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise LudoError(f"cannot join a Ray cluster at {brief(address)}: {error}") from error


def _host_and_port(address: str) -> tuple[str, int]:
    parts = urlsplit(address if "://" in address else f"//{address}")
    if not (parts.hostname and parts.port):
        raise ValueError("an address is HOST:PORT or auto")
    return parts.hostname, parts.port


def _upload(package: Path) -> str:
    """For a caller who has called `ray.init` already: Ray has no public way to upload after it."""
    from ray._private.runtime_env import packaging

    uri: str = packaging.get_uri_for_package(package)
    packaging.pin_runtime_env_uri(uri, expiration_s=_PACKAGE_SECONDS)
    packaging.upload_package_to_gcs(uri, package.read_bytes())
    return uri


@contextmanager
def _package_of(sent: Sequence[str], leave_out: Sequence[Path]) -> Iterator[Path | None]:
    """A zip file that holds each path under its index, as a `runtime_env` has only one folder."""
    if not sent:
        yield None
        return
    unwanted = {path.resolve() for path in leave_out}
    entries: dict[Path, Path] = {}
    size = 0
    for index, top in enumerate(map(Path, sent)):
        for path in _contents(top, unwanted):
            entries[Path(str(index), path.relative_to(top.parent))] = path
            size += path.stat().st_size
            if size > _MOST_BYTES_SENT:
                raise LudoError(
                    f"{top} must travel to the Ray cluster, which takes at most "
                    f"{_MOST_BYTES_SENT // 10**6} MB: use a folder that holds only what is needed"
                )
    with tempfile.TemporaryDirectory(prefix="ludo-") as scratch:
        package = Path(scratch, "package.zip")
        with zipfile.ZipFile(package, "w", strict_timestamps=False) as archive:
            for name, path in entries.items():
                archive.write(path, name)
        yield package


def _contents(path: Path, unwanted: set[Path]) -> Iterator[Path]:
    """The path and all under it, but for hidden files, caches and virtual environments."""
    if path.is_file():
        yield path
    elif path.is_dir():
        yield path
        # A link to a folder that it is in would lead round in a circle.
        unwanted = unwanted | {path.resolve(), *path.resolve().parents}
        for child in sorted(path.iterdir()):
            is_clutter = child.name.startswith(".") or child.name == "__pycache__"
            if not (is_clutter or child.resolve() in unwanted or (child / "pyvenv.cfg").exists()):
                yield from _contents(child, unwanted)


def local_copy(path: Path) -> Path:
    """Where this machine has a path that was sent to Ray. Any other comes back as it is."""
    for sent, copy in json.loads(os.environ.get(_COPIES, "{}")).items():
        if path.is_relative_to(sent):
            return Path(copy, path.relative_to(sent))
    return path


def _explained(error: BaseException) -> BaseException:
    cause = getattr(error, "cause", None)  # What the task itself raised, if it did.
    if isinstance(cause, LudoError):
        return cause
    return LudoError(f"a job failed on the Ray cluster: {error}")


@functools.cache
def _build_hash() -> str:
    """A hash of the code and weights that decide games."""
    digest = hashlib.sha256()
    for folder in (Path(ludo_env.__file__).parent, Path(__file__).parents[1]):
        for file in sorted([*folder.rglob("*.py"), *folder.glob("weights/*.safetensors")]):
            digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


# The tasks of one match share their agents, and so the processes that those have started.
_unpickled_work = functools.lru_cache(maxsize=1)(pickle.loads)


def _run_on_node(build: str, sent: list[str], work: bytes, job: bytes) -> Any:
    if build != _build_hash():
        raise LudoError(
            f"the node {socket.gethostname()} has another build of ludo-env than this machine: "
            "install the same one on every node"
        )
    # Ray starts its worker in the unpacked package.
    copies = {path: str(Path.cwd() / str(n) / Path(path).name) for n, path in enumerate(sent)}
    os.environ[_COPIES] = json.dumps(copies)
    return _unpickled_work(work)(pickle.loads(job))
