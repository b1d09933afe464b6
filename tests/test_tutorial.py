import nbclient
import nbformat

from support import ROOT


def test_the_tutorial_runs_and_shows_a_board_plots_tables_and_a_replay(tmp_path):
    text = (ROOT / "docs" / "tutorial.ipynb").read_text(encoding="utf-8")
    assert "STEPS = 1_000_000" in text
    shortened = text.replace("1_000_000", "50_000").replace("games=500", "games=20")
    notebook = nbformat.reads(shortened, as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    pages = "".join(data.get("text/html", "") for data in shown)
    assert [sum(kind in data for data in shown) for kind in ("image/svg+xml", "image/png")] == [
        1,
        2,
    ]
    assert "95% interval" in pages and "data:image/gif" in pages
