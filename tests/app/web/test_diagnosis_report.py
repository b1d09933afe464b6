"""The report of `diagnose`, in a browser."""

import pytest

import ludo_agents
from browsing import DESKTOP, PHONE


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_chart_shows_each_kinds_meaning_count_and_rate(size, new_page, tmp_path):
    path = tmp_path / "report.html"
    report = ludo_agents.diagnose("easy", players=2, games=8, seed=0, judge="champion:0", out=path)
    page = new_page(*size)
    page.goto(path.as_uri())
    kind = report.kinds[0]
    shown = page.locator(".chart tbody tr").first.inner_text()
    assert kind.meaning in shown
    assert f"{kind.decisions / report.games:.2f}" in shown
    assert f"rate {kind.decisions / kind.opportunities:.0%}" in shown
    page.locator("summary").first.click()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.title() == "Diagnosis of easy"
