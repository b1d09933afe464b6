"""Playing in the browser. Python decides and places everything; the page only shows it."""

from pathlib import Path

STATIC = Path(__file__).parent / "static"
