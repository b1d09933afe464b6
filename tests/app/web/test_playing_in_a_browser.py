"""Games in Chromium. Any console error fails a test."""

import json
import re

import pytest
from playwright.sync_api import expect

from browsing import Line, centre, is_whole, piece, run_clock_until, saved_game, start, waiting_for

FULL_SPEED = """if (location.host) localStorage.setItem("ludo.v1.speed", '"25"')"""
SET_STATUS = """async (sentence) => {
  const { setStatus } = await import("./panel.js");
  setStatus("red", "Yellow's second try · runs/a-long-name", sentence);
}"""
RECORD_ANIMATIONS = """
window.animated = [];
const animate = Element.prototype.animate;
Element.prototype.animate = function (keyframes, options) {
  animated.push([this.dataset.colour ?? this.getAttribute("class"), keyframes.transform.length]);
  return animate.call(this, keyframes, options);
};
"""


def test_a_whole_game_by_mouse_counts_once_and_only_in_the_browser(page, url):
    sent = []
    page.on("request", lambda request: sent.append(request.post_data_json))
    start(page, url)
    clicks = 0
    while (wanted := waiting_for(page)) != "results":
        clicks += wanted == "move"
        target = "#die" if wanted == "roll" else ".ring" if clicks % 2 else ".movable text"
        page.mouse.click(*centre(page.locator(target).first))
        if page.locator("#choice button").count():
            page.locator("#choice button").first.click()

    game = saved_game(page)
    won = game.position.winner == 0
    assert clicks == sum(turn.colour == "red" and turn.piece is not None for turn in game.turns)
    places = ["You", "Normal"] if won else ["Normal", "You"]
    expect(page.locator("#places b")).to_have_text(places)
    page.reload()
    expect(page.locator("#results .wins li").nth(1)).to_have_text(f"Normal{int(won)} of 1")
    assert {key for body in sent if body for key in body} == {
        *("rules", "changes", "seats", "step", "piece")
    }
    assert page.context.cookies() == []

    page.get_by_role("button", name="Review").click()
    expect(page.locator("#status")).to_contain_text(f"Roll 0 of {len(game.turns)}")


def test_a_whole_game_by_keyboard(new_page, url):
    page = new_page()
    page.add_init_script(FULL_SPEED)
    page.goto(url)
    expect(page.get_by_role("button", name="Start")).to_be_focused()
    page.keyboard.press("Enter")
    chosen = []
    while (wanted := waiting_for(page)) != "results":
        if wanted == "roll":
            page.keyboard.press("Space" if len(chosen) % 2 else "Enter")
            continue
        movable = sorted(
            page.eval_on_selector_all(".movable", "all => all.map(e => +e.dataset.piece)")
        )
        key, index = [("ArrowRight", 1), (str(movable[-1] + 1), -1), ("ArrowLeft", -1), ("4", 0)][
            len(chosen) % 4
        ]
        chosen.append(movable[index % len(movable)])
        page.keyboard.press(key)
        page.keyboard.press("Enter")

    turns = saved_game(page).turns
    assert chosen == [t.piece for t in turns if t.colour == "red" and t.piece is not None]
    assert set(chosen) == {0, 1}


def test_pass_and_play_waits_for_each_colour_and_says_why_a_turn_passed(page, url, stage):
    stage("red:-1,-1 yellow:3,-1 to_move:red", 2)
    start(page, url, "Pass and play", speed="0.5")
    expect(page.locator("#status-title")).to_have_text("Red's turn")
    page.get_by_role("button", name="Roll the die").click(force=True)
    expect(page.locator("#bubble")).to_have_text("Red rolls 2: no move, a six is needed to start")
    assert waiting_for(page) == "roll"
    expect(page.locator("#status-title")).to_have_text("Yellow's turn")
    expect(page.locator("#board > [data-colour]")).to_have_attribute("data-colour", "yellow")
    page.keyboard.press("Space")
    expect(piece(page, "yellow", 0)).to_have_class(re.compile("movable"))


def test_the_set_up_decides_seats_and_rules(page, url):
    page.goto(url)
    page.get_by_role("radio", name="3").check()
    page.get_by_label("Green seat").select_option("Champion")
    page.get_by_label("Standard").check()
    page.get_by_text("House rules", exact=True).click()
    page.get_by_label("Leave the yard on").select_option("One or six")
    expect(page.locator("#help-entry_rolls")).to_contain_text("A one or a six brings")
    page.get_by_label("Capture bonus").uncheck()
    expect(page.locator("#help-capture_bonus")).to_have_text("A capture earns no roll.")
    page.get_by_label("Forced capture").check()
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#players b")).to_have_text(["You", "Champion", "Normal"])
    game = saved_game(page)
    assert game.rules == game.rules.preset(
        "standard",
        players=3,
        pieces=2,
        entry_rolls=(1, 6),
        forced_capture=True,
        capture_bonus=False,
    )
    page.get_by_role("button", name="Help").click()
    rolling_again = page.locator("#rules-text li", has=page.get_by_text("Rolling again"))
    expect(rolling_again).to_contain_text("A capture earns no roll.")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="New game").click()
    expect(page.locator("#modes")).to_be_in_viewport(timeout=5000)


def test_a_colour_keeps_its_level_when_the_number_of_players_changes(page, url):
    page.goto(url)
    page.get_by_role("radio", name="4").check()
    page.get_by_label("Green seat").select_option("Easy")
    page.get_by_label("Yellow seat").select_option("Hard")
    page.get_by_role("radio", name="2").check()
    expect(page.locator("#seats select")).to_have_count(2)
    expect(page.get_by_label("Yellow seat")).to_have_value("hard")
    page.get_by_role("radio", name="3").check()
    expect(page.get_by_label("Green seat")).to_have_value("easy")
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#players b")).to_have_text(["You", "Easy", "Hard"])


def test_auto_plays_only_a_lone_move_and_hints_can_be_asked_for(page, url, stage):
    stage("red:-1,-1 yellow:-1,-1 to_move:red", 6)
    start(page, url, "Pass and play")
    page.click(".die.ready")
    assert waiting_for(page) == "move"
    page.get_by_role("button", name="Auto").click()
    expect(piece(page, "red", 0)).to_have_attribute("aria-label", "Red piece 1, 56 from home")

    stage("red:4,-1 yellow:-1,-1 to_move:red", 6)
    page.get_by_role("button", name="New game").click()
    page.get_by_role("button", name="Start").click()
    expect(piece(page, "red", 0)).to_have_attribute("aria-label", "Red piece 1, 52 from home")
    page.click(".die.ready")
    assert waiting_for(page) == "move"
    page.get_by_role("button", name="Hint").click()
    expect(page.locator(".tag")).to_have_text([re.compile(r"\d\.\d%")] * 2)
    expect(page.locator(".tag.best")).to_have_count(1)
    assert saved_game(page).turns == ()
    page.keyboard.press("Enter")  # It moves, and does not press Hint again.
    expect(page.locator("#log li")).to_have_count(1)


@pytest.mark.parametrize(
    ("motion", "animated"),
    [("no-preference", [["die", 3], ["red", 7], ["burst", 3], ["yellow", 3]]), ("reduce", [])],
)
def test_a_capture_is_animated_unless_motion_is_reduced(new_page, url, stage, motion, animated):
    stage("red:27,-1 yellow:4,-1 to_move:red", 3)
    page = new_page(motion=motion)
    page.add_init_script(RECORD_ANIMATIONS)
    start(page, url, "Pass and play", speed="4")
    page.get_by_role("button", name="Roll", exact=True).click()
    page.get_by_role("button", name="Piece 1 captures yellow's piece 1").click()
    expect(piece(page, "yellow", 0)).to_have_attribute("aria-label", "Yellow piece 1, in the yard")
    assert page.evaluate("animated") == animated  # Three squares are a start and three hops.
    assert bool(page.evaluate("document.getAnimations().length")) == bool(animated)


def test_a_danish_game_shows_jumps_and_says_why_pieces_return_and_players_try_again(
    new_page, url, stage
):
    stage("red:26,-1 yellow:11,11 to_move:red", 4)
    page = new_page(motion="no-preference")
    page.add_init_script(RECORD_ANIMATIONS)
    page.goto(url)
    page.get_by_label("Danish").check()
    expect(page.locator("#preset-help")).to_contain_text("Stars jump")
    page.get_by_label("Pass and play").check()
    page.get_by_role("button", name="Start").click()
    page.get_by_label("Speed").select_option("4")
    page.get_by_role("button", name="Roll", exact=True).click()
    expect(page.locator(".ring.repels")).to_have_count(2)
    page.get_by_role("button", name="Help").click()
    expect(page.locator("#help")).to_contain_text("violet ring is a move that would be repelled")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Piece 1 jumps from a star and is repelled").click()
    expect(page.locator("#status-title")).to_have_text("Yellow's turn")
    expect(page.locator("#log")).to_contain_text("is repelled to its yard by a block")
    assert page.evaluate("animated")[1:] == [["red", 9], ["red", 17], ["burst", 3], ["red", 3]]

    stage("red:-1,-1 yellow:11,11 to_move:red", 4)
    page.get_by_role("button", name="New game").click()
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#status-title")).to_have_text("Red's turn")
    page.get_by_role("button", name="Roll", exact=True).click()
    expect(page.locator("#status-title")).to_have_text("Red's second try")
    expect(page.locator("#status-detail")).to_contain_text("With no piece out")


def test_a_reload_keeps_the_roll_and_each_tab_has_its_own_game(page, url, stage):
    stage("red:4,9 yellow:-1,-1 to_move:red", 5)
    start(page, url, "Pass and play")
    page.click(".die.ready")
    assert waiting_for(page) == "move"
    other = page.context.new_page()
    start(other, url, "Pass and play")
    page.reload()
    expect(page.locator("#die")).to_have_attribute("aria-label", "Red rolled 5")
    assert (waiting_for(page), waiting_for(other)) == ("move", "roll")

    other.goto(page.url)
    other.get_by_role("button", name="Piece 2 moves").click()
    expect(page.locator("#notice")).to_contain_text("another tab")
    expect(page.locator("#log li")).to_have_text(["Red rolls 5: piece 2 moves 5 squares"])
    expect(page.locator("#status-title")).to_have_text("Yellow's turn")


def second_tab(page):
    """Another tab on the same game. Also a list of the actions that it sends."""
    tab, sent = page.context.new_page(), []
    tab.on("request", lambda request: "actions" in request.url and sent.append(request))
    tab.goto(page.url)
    return tab, sent


def test_a_second_tab_follows_auto_and_never_plays_by_it(new_page, url, stage):
    page = new_page()
    stage("red:4,56 yellow:4,56 to_move:red", 2)
    page.clock.install()
    start(page, url, "Pass and play")
    page.get_by_role("button", name="Auto").click()
    other, sent = second_tab(page)
    expect(other.locator("#auto")).to_have_attribute("aria-pressed", "true")
    page.get_by_role("button", name="Roll", exact=True).click()
    expect(other.locator("#log li")).to_have_count(1)

    page.get_by_role("button", name="Auto").click()
    expect(other.locator("#auto")).to_have_attribute("aria-pressed", "false")
    page.get_by_role("button", name="Roll", exact=True).click()
    expect(other.locator(".movable")).to_have_count(1)
    page.clock.run_for(10_000)
    assert (len(saved_game(other).turns), sent) == (1, [])


def test_a_second_tab_plays_the_computers_only_when_asked_or_left_alone(new_page, url, stage):
    page = new_page()
    stage("red:4,9 yellow:4,9 to_move:red", 2)
    page.clock.install(time=0)
    page.clock.pause_at(3600)  # So that the pause comes before the first roll.
    start(page, url, "Watch")
    page.get_by_role("button", name="Pause").click()
    other, sent = second_tab(page)
    run_clock_until(other, other.get_by_role("button", name="Play here"))
    expect(other.locator("#status-detail")).to_have_text("Another tab is playing this game")
    page.clock.run_for(10_000)
    assert (saved_game(other).turns, sent) == ((), [])

    page.clock.resume()
    other.get_by_role("button", name="Play here").click()
    other.get_by_role("button", name="Pause").click()
    other.get_by_role("button", name="Next roll").click()
    expect(page.get_by_role("button", name="Play here")).to_be_visible()

    # The leading tab closes while this one still asks the server for the last roll.
    held = []
    page.route("**/games/*", lambda route: held.append(route))
    with page.expect_request("**/games/*"):
        other.get_by_role("button", name="Next roll").click()
    other.goto("about:blank")
    page.wait_for_timeout(200)  # For that tab's last message to arrive.
    for route in held:
        route.continue_()
    page.unroute("**/games/*")
    expect(page.get_by_role("button", name="Play", exact=True)).to_be_visible()


def test_a_lost_server_or_game_is_explained(new_page, url, console):
    page = new_page()
    line = Line(page)
    start(page, url, "Pass and play")
    line.is_cut = True
    page.click(".die.ready")
    expect(page.locator("#status")).to_contain_text("can be saved")
    expect(page.locator("#status")).to_contain_text("server does not answer")
    line.is_cut = False
    page.keyboard.press("Enter")
    assert waiting_for(page) == "roll"

    page.goto(f"{url}#game=gone")
    expect(page.locator("#setup .problem")).to_contain_text("no longer open")
    assert all("Failed to load resource" in entry for entry in console)
    console.clear()


def test_computers_play_alone_with_pause_and_step(new_page, url, stage):
    page = new_page()
    stage("red:10,56 yellow:10,56 to_move:red", 1)
    page.clock.install(time=0)
    page.clock.pause_at(3600)  # So that the pause comes before the first roll.
    start(page, url, "Watch")
    page.get_by_role("button", name="Pause").click()
    page.clock.resume()
    page.get_by_role("button", name="Next roll").dblclick()
    expect(page.locator("#log li")).to_have_count(2)
    page.clock.run_for(10_000)
    assert len(saved_game(page).turns) == 2
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.locator("#results-title")).to_contain_text("wins")
    assert json.loads(page.evaluate("JSON.stringify(localStorage)")).keys() == {"ludo.v1.speed"}


@pytest.mark.parametrize(("width", "height"), [(320, 568), (390, 844), (667, 375)])
def test_a_phone_fits_everything_and_forgives_a_near_miss(new_page, url, stage, width, height):
    stage("red:-1,3,20,30 green:-1,-1,-1,-1 yellow:-1,-1,-1,-1 blue:-1,-1,-1,-1 to_move:red", 6)
    page = new_page(width, height, touch=True)
    page.goto(url)
    page.get_by_text("House rules", exact=True).tap()
    page.get_by_label("Pieces", exact=True).select_option("4")
    page.get_by_role("radio", name="4").tap()
    page.get_by_role("button", name="Start").tap()
    page.get_by_role("button", name="Hint").tap()
    page.locator(".die.ready").tap()
    expect(page.locator(".tag")).to_have_count(4)

    for control in page.locator(
        "#board, .top button:visible, #bar :is(button, select):visible"
    ).all():
        box = control.bounding_box()
        assert min(box["x"], box["y"]) >= 0
        assert box["x"] + box["width"] <= width
        assert box["y"] + box["height"] <= height
        assert min(box["width"], box["height"]) >= 38
    assert page.locator("#board").bounding_box()["width"] > 0.9 * min(width, height)
    x, y = centre(page.get_by_role("button", name="Auto"))
    assert x > 0.8 * width
    assert y < 60

    sentence = "Piece 1 jumps from a star and is repelled to its yard by a block. " * 3
    page.evaluate(SET_STATUS, sentence)
    assert is_whole(page.locator("#status-title")) and is_whole(page.locator("#status-detail"))
    expect(page.locator("#actions .move").last).to_be_in_viewport(ratio=1)

    x, y = centre(piece(page, "red", 2))
    page.touchscreen.tap(x, y - 17)
    expect(page.locator("#log li")).to_contain_text(["Red rolls 6: piece 3 moves 6 squares"])
