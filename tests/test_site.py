"""The site as it is built: examples, links to results, the menu and the search index."""

import json
import subprocess
import sys

import pytest
from bs4 import BeautifulSoup

from support import ROOT

pytestmark = pytest.mark.site

SITE = ROOT / "site"


@pytest.fixture(scope="module", autouse=True)
def _built():
    subprocess.run([sys.executable, ROOT / "docs" / "build_site.py"], check=True)


def read(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


def test_the_docstrings_examples_are_shown_as_code():
    texts = [
        text
        for path in (SITE / "api").glob("*.html")
        for text in read(path).article.find_all(string=lambda text: ">>>" in text)
    ]
    assert len(texts) > 30
    assert [text for text in texts if not text.find_parent("pre")] == []


def test_a_signature_links_to_what_it_returns():
    heading = read(SITE / "api" / "ludo_agents.html").find(id="ludo_agents.evaluate")
    last_link = heading.find_next(class_="doc-signature").find_all("a")[-1]
    assert last_link["href"].endswith("#ludo_agents.Evaluation")


def test_the_menu_has_every_page_and_no_other():
    links = read(SITE / "index.html").select("nav.md-nav--primary a.md-nav__link")
    in_menu = {link["href"].removeprefix("./") for link in links if "#" not in link["href"]}
    pages = [*SITE.glob("*.html"), *SITE.glob("api/*.html")]
    assert in_menu == {page.relative_to(SITE).as_posix() for page in pages} - {"404.html"}


def test_search_knows_the_guides_and_the_api_but_no_source_listing():
    index = json.loads((SITE / "search.json").read_text("utf-8"))
    places = {item["location"] for item in index["items"]}
    assert {"pettingzoo.html", "api/ludo_agents.html#ludo_agents.evaluate"} <= places
    assert [place for place in places if ".py.html" in place or ".toml.html" in place] == []
