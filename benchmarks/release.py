"""The first release as a peer: the same work, done in a process that imports that commit."""

import contextlib
import inspect
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from benchmarks.timing import Work

COMMIT = "6ec69c7"
_ROOT = Path(__file__).parent.parent
_SLICE_SECONDS = 0.05  # Long enough that asking the other process costs nothing beside it.

_SERVE = """
import sys, time
work = {name}(*{arguments!r})
for _ in sys.stdin:
    steps, started = 0, time.perf_counter()
    while time.perf_counter() - started < {seconds}:
        steps += work()
    print(steps, flush=True)
"""


@contextlib.contextmanager
def release_environment() -> Iterator[dict[str, str]]:
    """Environment variables under which `python -P` imports the release's packages."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", _ROOT, folder], check=True)
        subprocess.run(["git", "-C", folder, "checkout", "--quiet", COMMIT], check=True)
        paths = [str(Path(folder, part)) for part in ("", "agents", "training")]
        yield os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


@contextlib.contextmanager
def in_process(
    environment: Mapping[str, str], make_work: Callable[..., Work], *arguments: object
) -> Iterator[Work]:
    """`make_work(*arguments)` in a process of its own. It must import all that it uses itself."""
    serve = _SERVE.format(name=make_work.__name__, arguments=arguments, seconds=_SLICE_SECONDS)
    source = f"from __future__ import annotations\n{inspect.getsource(make_work)}{serve}"
    with subprocess.Popen(
        [environment.get("BENCH_PYTHON", sys.executable), "-P", "-c", source],
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def work() -> int:
            assert process.stdin and process.stdout
            print(file=process.stdin, flush=True)
            return int(process.stdout.readline())

        yield work
