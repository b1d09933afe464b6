"""CSV files that a spreadsheet opens as they were written."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from ludo_env.files.storage import write_atomically

Cell = str | int | float | None


def _as_text(cell: Cell) -> Cell:
    """An apostrophe stops a name from being read as a formula, a number, a date or a truth."""
    if isinstance(cell, str) and (not cell[:1].isalpha() or cell.lower() in ("true", "false")):
        return f"'{cell}"
    return cell


def write_csv(path: Path, rows: Iterable[Sequence[Cell]]) -> None:
    text = io.StringIO()
    # Quoting all text keeps a name whole where the separator is a semicolon or a tab.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_as_text, row) for row in rows)
    content = text.getvalue()
    # Excel needs a byte-order mark to read accents, but other readers are better off without.
    write_atomically(path, content.encode("ascii" if content.isascii() else "utf-8-sig"))
