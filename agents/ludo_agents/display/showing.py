"""Results and progress, as people see them."""

import abc
import functools
import html
import io
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ludo_env.errors import require
from ludo_env.files.storage import PathLike, check_writable, replacing
from ludo_env.rules import Rules

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


class TextTable(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1  # These align left, and the numbers after them right.


class Shown(abc.ABC):
    """A result that prints as a table, and shows as one in a notebook."""

    @abc.abstractmethod
    def _title(self) -> str: ...

    @abc.abstractmethod
    def _tables(self) -> list[TextTable]: ...

    def _notes(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        notes = ["\n".join(self._notes())] if self._notes() else []
        return "\n\n".join([self._title(), *map(as_text, self._tables()), *notes])

    def _repr_html_(self) -> str:
        def row(tag: str, cells: Sequence[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        texts = (
            html.escape(text).replace("\n", "<br>") for text in (self._title(), *self._notes())
        )
        title, *notes = (f"<p>{text}</p>" for text in texts)
        tables = (
            f"<table>{row('th', headings)}{''.join(row('td', cells) for cells in rows)}</table>"
            for headings, rows, _ in self._tables()
        )
        return "".join([title, *tables, *notes])


def as_text(table: TextTable) -> str:
    """No cell is ever broken over lines, or read as markup."""
    from rich.cells import cell_len

    rows = [[printable(cell) for cell in row] for row in (table.headings, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def line(cells: Sequence[str]) -> str:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
        return "  ".join(
            cell + gap if column < table.text_columns else gap + cell
            for column, (cell, gap) in enumerate(zip(cells, gaps, strict=True))
        ).rstrip()

    return "\n".join(
        [line(rows[0]), "-" * (sum(widths) + 2 * len(widths) - 2), *map(line, rows[1:])]
    )


def printable(text: str) -> str:
    """Control characters in a name or a message could steer a terminal."""
    return "".join(c if c.isprintable() else "\ufffd" for c in text)


def shortened(name: str, length: int) -> str:
    """Paths differ at their ends, so that is what is kept."""
    return name if len(name) <= length else f"…{name[1 - length :]}"


def rules_text(rules: Rules) -> str:
    return f"{rules.players} players, {rules.summary()}"


def rules_line(rules: Rules) -> str:
    """For a result's title, so that no number is read without its rules."""
    return textwrap.fill(rules_text(rules), 80, subsequent_indent="  ", break_on_hyphens=False)


def percent_range(interval: tuple[float, float] | None) -> str:
    return "n/a" if interval is None else f"{interval[0]:.2%} to {interval[1]:.2%}"


def new_figure(**options: Any) -> "Figure":
    """A matplotlib figure that a notebook shows, whether or not pyplot has been imported."""
    figure = require("matplotlib.figure", "plot").Figure(**options)
    figure._repr_png_ = functools.partial(_png, figure)
    return figure


def _png(figure: "Figure") -> bytes:
    _draw(figure, data := io.BytesIO(), "png")
    return data.getvalue()


def _draw(figure: "Figure", file: io.BytesIO | Path, kind: str) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A name in another script.
        figure.savefig(file, format=kind, dpi=130, bbox_inches="tight")


def check_plot(path: PathLike) -> None:
    """Fail now, before long work, if a plot could not be saved there afterwards."""
    check_writable(path, _PLOT_SUFFIXES)
    require("matplotlib", "plot")


def save_figure(figure: "Figure", path: PathLike | None) -> "Figure":
    if path is not None:
        check_plot(path)
        with replacing(path) as scratch:
            _draw(figure, scratch, scratch.suffix[1:].lower())
    return figure


@contextmanager
def progress_bar(label: str, shown: bool = True) -> Iterator[Callable[..., None]]:
    """Yield `report(fraction_done, status="")`. A log file gets a line at each tenth instead."""
    if not shown:
        yield lambda fraction, status="": None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, force_jupyter=False)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[status]}", markup=False),
    )
    live = sys.stderr.isatty() and console.is_terminal
    with Progress(*columns, console=console, disable=not live, redirect_stdout=False) as progress:
        task = progress.add_task(label, total=1.0, status="")
        tenths_logged = 0

        def report(fraction: float, status: str = "") -> None:
            nonlocal tenths_logged
            progress.update(task, completed=fraction, status=status)
            if not live and int(fraction * 10) > tenths_logged:
                tenths_logged = int(fraction * 10)
                line = f"{label}: {min(fraction, 1):.0%} {status}".rstrip()
                sys.stderr.write(f"{line}\n")

        yield report
