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


@pytest.fixture
def console():
    """The errors that pages have logged. A test that expects some must take them out."""
    errors = []
    yield errors
    assert errors == []


@pytest.fixture
def new_page(browser, console):
    contexts = []

    def open_page(width=1000, height=640, motion="reduce", touch=False):
        size = {"width": width, "height": height}
        context = browser.new_context(viewport=size, reduced_motion=motion, has_touch=touch)
        context.set_default_timeout(60_000)
        context.on("console", lambda entry: entry.type == "error" and console.append(entry.text))
        context.on("weberror", lambda failure: console.append(str(failure.error)))
        contexts.append(context)
        return context.new_page()

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture
def page(new_page):
    return new_page()
