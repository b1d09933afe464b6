"""Playing in the browser. Python decides and places everything; the page only shows it."""

from ludo_app.web.export import save_html

__all__ = ["save_html"]
