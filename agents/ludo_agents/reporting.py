"""How results and progress are shown: as tables, in notebooks, in plots and as progress bars."""

import abc
import functools
import html
import io
import math
import sys
import textwrap
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ludo_env.errors import require
from ludo_env.files.storage import PathLike, check_writable, replacing
from ludo_env.rules import Rules

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_PANELS_IN_A_ROW = 3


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
    """The table as aligned text. No cell is ever broken over lines, or read as markup."""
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
    """The text without control characters, which could steer a terminal."""
    return "".join(c if c.isprintable() else "\ufffd" for c in text)


def shortened(name: str, length: int) -> str:
    """The end of a long name, since paths differ at their ends."""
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


class LearningCurve(NamedTuple):
    """Win rates through training. With no `x`, its one win rate is drawn as a dotted level."""

    label: str
    x: Sequence[float]
    win_rates: Sequence[float]
    ci95: Sequence[tuple[float, float]] = ()  # For each point, if it has a band.


class Panel(NamedTuple):
    """One pair of axes in a plot of learning curves."""

    curves: Sequence[LearningCurve]
    pars: Collection[float]  # The win rate of an equal player, for each game that is shown.
    title: str = ""


def plot_curves(
    panels: Sequence[Panel],
    title: str,
    *,
    x_label: str = "Training steps",
    y_label: str = "Win rate",
    legend_title: str | None = None,
) -> "Figure":
    """Plot learning curves with their bands. A label keeps its colour in every panel."""
    columns = min(len(panels), _PANELS_IN_A_ROW)
    rows = math.ceil(len(panels) / columns)
    size = (7.5, 4) if len(panels) == 1 else (2.4 + 3.2 * columns, 0.8 + 2.8 * rows)
    figure = new_figure(figsize=size, layout="constrained")
    is_one_game = len({par for panel in panels for par in panel.pars}) <= 1
    grid = figure.subplots(rows, columns, sharey=is_one_game, squeeze=False).ravel()
    labels = list(dict.fromkeys(curve.label for panel in panels for curve in panel.curves))
    lines = {}
    for axes, panel in zip(grid, panels, strict=False):
        for curve in panel.curves:
            lines[curve.label] = _draw_curve(axes, curve, f"C{labels.index(curve.label)}")
        for par in panel.pars:
            lines["Par"] = axes.axhline(par, color="grey", linestyle="--", linewidth=1)
        style_win_rates(axes)
        axes.xaxis.set_major_formatter(require("matplotlib.ticker", "plot").EngFormatter(sep=""))
        axes.set_title(panel.title, size=10, parse_math=False)
        axes.set_xlabel(x_label)
    for axes in grid[::columns]:
        axes.set_ylabel(y_label, parse_math=False)
    for axes in grid[len(panels) :]:
        axes.remove()
    legend = figure.legend(
        lines.values(), lines, title=legend_title, loc="outside right center", frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.suptitle(title, size=10, parse_math=False)
    return figure


def _draw_curve(axes: "Axes", curve: LearningCurve, colour: str) -> "Line2D":
    if not len(curve.x):
        return axes.axhline(curve.win_rates[0], color=colour, linestyle=":")
    (line,) = axes.plot(curve.x, curve.win_rates, "o-", markersize=3, color=colour)
    if len(curve.ci95):
        low, high = zip(*curve.ci95, strict=True)
        axes.fill_between(curve.x, low, high, color=colour, alpha=0.15, linewidth=0)
    return line


def style_win_rates(axes: "Axes") -> None:
    """The look that all plots of win rates share."""
    axes.yaxis.set_major_formatter(lambda rate, _: f"{round(100 * rate, 3):zg}%")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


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
