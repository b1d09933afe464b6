import contextlib
import itertools
import os
import shutil

import pytest

from ludo_app.web.games import SessionStore, guests_of
from ludo_app.web.server import create_app, listen, serving
from ludo_env import Game, Position, Rules

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture
def stage(monkeypatch):
    """Make new games start from a position, with the given first roll."""

    def arrange(text, die):
        def staged(rules, _seed, players):
            start = Position.parse(text, rules)
            games = (Game(seed=seed, start=start, players=players) for seed in itertools.count())
            seed = next(seed for seed, game in enumerate(games) if game.roll() == die)
            return Game(seed=seed, start=start, players=players)

        staged.from_json = Game.from_json
        monkeypatch.setattr("ludo_app.web.games.Game", staged)

    return arrange


class Server:
    """A real server, set up for the short game of two players with two pieces."""

    def __init__(self, stack):
        self._app = create_app(None)
        self.restart()
        listener = stack.enter_context(listen("127.0.0.1", 0))
        self.url = stack.enter_context(serving(self._app, listener))

    def restart(self, agents=None):
        """Forget every game. `agents` has a function that loads each agent on offer."""
        rules = Rules(players=2, pieces=2)
        self._app.state.store = SessionStore(rules, guests_of(agents or {}), seed=1)


@pytest.fixture
def server():
    with contextlib.ExitStack() as stack:
        yield Server(stack)


@pytest.fixture
def url(server):
    return server.url


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("the browser tests need Chromium on PATH (apt-get install chromium)")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)


def open_page(browser, errors, width=1000, height=640, motion="reduce", touch=False):
    """A page in a profile of its own. What its tabs log as errors is added to `errors`."""
    size = {"width": width, "height": height}
    context = browser.new_context(viewport=size, reduced_motion=motion, has_touch=touch)
    context.set_default_timeout(60_000)
    context.on("console", lambda entry: entry.type == "error" and errors.append(entry.text))
    context.on("weberror", lambda failure: errors.append(str(failure.error)))
    return context.new_page()


@pytest.fixture(scope="module")
def _errors():
    return []


@pytest.fixture
def console(_errors):
    """The errors that pages have logged. A test that expects some must take them out."""
    _errors.clear()
    yield _errors
    assert _errors == []


# Pages depend on the server so that they close before it does, and log no failed request.
@pytest.fixture
def new_page(browser, console, server):
    pages = []

    def opened(*size, **options):
        pages.append(open_page(browser, console, *size, **options))
        return pages[-1]

    yield opened
    for each in pages:
        each.context.close()


@pytest.fixture(scope="module")
def _shared_page(browser, _errors):
    return open_page(browser, _errors)


@pytest.fixture
def page(_shared_page, console, server):
    """One tab serves many tests, as a new one costs more than most tests do.

    A test that adds a script, a route or a clock, or closes the tab, needs `new_page` instead.
    """
    _shared_page.set_viewport_size({"width": 1000, "height": 640})
    yield _shared_page
    for tab in _shared_page.context.pages:
        if tab is not _shared_page:
            tab.close()
    _shared_page.goto("about:blank")
    # A later server may get the same port, and must not find this one's games.
    session = _shared_page.context.new_cdp_session(_shared_page)
    origin = server.url.rstrip("/")
    session.send("Storage.clearDataForOrigin", {"origin": origin, "storageTypes": "all"})
    session.detach()
