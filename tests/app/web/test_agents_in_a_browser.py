"""A user's agent that is slow, hangs or fails never leaves the player without a way on."""

import threading

import pytest
from playwright.sync_api import expect

from browsing import DESKTOP, PHONE, resize, saved_game, start, waiting_for


@pytest.fixture
def release(monkeypatch):
    """What a hung agent waits for. The page offers to stop it at once."""
    monkeypatch.setattr("ludo_app.web.games.SLOW_SECONDS", 0)
    monkeypatch.setattr("ludo_app.web.games.BUSY_SECONDS", 0.01)
    event = threading.Event()
    yield event
    event.set()


class MovesSecondPiece:
    def choose(self, position, die):
        return 1


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_a_hung_agent_holds_up_no_new_game_and_can_be_stopped(page, server, stage, release, size):
    class Hangs:
        def choose(self, position, die):
            release.wait()

    instances = iter([Hangs(), MovesSecondPiece()])
    server.restart({"mine": lambda: next(instances)})
    stage("red:4,9 yellow:4,9 to_move:yellow", 1)
    resize(page, *size)
    start(page, server.url)
    expect(page.locator("#status-detail")).to_contain_text("hinking")
    hung = page.url
    page.get_by_role("button", name="New game").click()
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#log li")).to_have_text(["Yellow rolls 1: piece 2 moves one square"])

    page.goto(hung)
    page.get_by_role("button", name="Stop it").click()
    expect(page.locator("#status-title")).to_have_text("You stopped mine")
    expect(page.locator("#fault")).to_be_empty()
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#log li")).to_have_text(["Yellow rolls 1: piece 2 moves one square"])


def test_a_slow_policy_holds_back_neither_the_hint_nor_the_game(page, server, stage, release):
    class SlowPolicy(MovesSecondPiece):
        def move_chances(self, position, die):
            asked.append(die)
            release.wait()
            return {0: 0.25, 1: 0.75}

    asked = []
    server.restart({"mine": SlowPolicy})
    stage("red:4,9 yellow:4,9 to_move:red", 6)
    start(page, server.url)
    page.get_by_role("button", name="Hint").click()
    for _ in range(2):
        page.get_by_role("button", name="Roll", exact=True).click()
        expect(page.locator(".tag")).to_have_count(2)
        expect(page.locator("#policies")).to_contain_text("mine is thinking…")
        if not saved_game(page).turns:
            page.get_by_role("button", name="Piece 2 moves").click()
    page.get_by_role("button", name="Stop it").click()
    expect(page.locator("#policies")).to_have_text("mine was stopped")
    assert asked == [6]

    release.set()
    page.get_by_role("button", name="Piece 2 moves").click()
    assert waiting_for(page) == "roll"
    page.keyboard.press("Space")
    expect(page.locator("#policies li")).to_have_text(["125%", "275%"])
    expect(page.locator("#toast")).to_be_empty()


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_an_error_stays_beside_the_board_and_its_roll_outlives_a_restart(
    page, server, stage, release, console, size
):
    class Fails:
        def choose(self, position, die):
            release.wait()
            raise RuntimeError("out of ideas " * 30)

    server.restart({"my agent.py": Fails})
    stage("red:4,9 yellow:4,9 to_move:yellow", 5)
    resize(page, *size)
    start(page, server.url)
    expect(page.locator("#status-detail")).to_contain_text("hinking")
    page.get_by_role("button", name="New game").click()
    release.set()
    expect(page.locator("#status-title")).to_have_text("my agent.py could not move")
    page.keyboard.press("Escape")
    expect(page.locator("#fault")).to_contain_text("out of ideas")
    expect(page.locator("#fault")).to_be_in_viewport()
    fault, board = page.locator("#fault").bounding_box(), page.locator("#board").bounding_box()
    assert fault["x"] >= board["x"] + board["width"] or fault["y"] >= board["y"] + board["height"]

    server.restart()
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#status-detail")).to_contain_text('with --agent "my agent.py"')
    page.reload()
    expect(page.locator("#status-detail")).to_contain_text('with --agent "my agent.py"')

    server.restart({"my agent.py": MovesSecondPiece})
    with page.expect_request("**/continuations") as carried_on:
        page.get_by_role("button", name="Try again").click()
    assert carried_on.value.post_data_json["die"] == 5
    expect(page.locator("#log li")).to_have_text(["Yellow rolls 5: piece 2 moves 5 squares"])
    expect(page.locator("#fault")).to_be_empty()
    assert all("Failed to load resource" in entry for entry in console)
    console.clear()
