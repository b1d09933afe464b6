"""Results go to standard output; progress and notices go to standard error."""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager


def notice(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class _Notices(logging.Handler):
    _told_of_compiling = False

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != "ludo_env.core.jit":
            notice(record.getMessage())
        elif not self._told_of_compiling:
            self._told_of_compiling = True
            notice("Compiling the engine; later runs reuse the result...")


def show_library_notices() -> None:
    """Explain the pauses that the libraries log, such as compiling and solving."""
    handler = _Notices()
    for package in ("ludo_env", "ludo_agents"):
        log = logging.getLogger(package)
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        log.propagate = False


def print_json(result: object) -> None:
    print(json.dumps(result, indent=2, allow_nan=False))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], text: int = 1) -> None:
    """The first `text` columns align left and the rest right. Cells are never read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(
            Text(heading), justify="left" if index < text else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else 400).print(table)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[..., None]]:
    """Yield `report(fraction_done, status="")`. A log file gets a line at each tenth instead."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[status]}", markup=False),
    )
    live = console.is_terminal
    with Progress(*columns, console=console, disable=not live, redirect_stdout=False) as progress:
        task = progress.add_task(label, total=1.0, status="")
        tenths_logged = 0

        def report(fraction: float, status: str = "") -> None:
            nonlocal tenths_logged
            progress.update(task, completed=fraction, status=status)
            if not live and int(fraction * 10) > tenths_logged:
                tenths_logged = int(fraction * 10)
                notice(f"{label}: {min(fraction, 1):.0%} {status}".rstrip())

        yield report
