"""A tap plays the move that it is on, or asks. It never plays another."""

import itertools
import math

import pytest
from playwright.sync_api import expect

import ludo_agents
from browsing import centre, piece, resize, saved_game, start, waiting_for
from ludo_app.web import save_html, views
from ludo_env import Game, Position
from ludo_env.core.board import centre_of

# Each tap is sent to the page itself, at a whole pixel. What it did is noted and not played.
TAP_EVERYWHERE = """async ([view, points]) => {
  const { Board } = await import("./board.js");
  const { MovePicker } = await import("./moves.js");
  const { setLayout } = await import("./panel.js");
  document.querySelector("dialog").close();
  setLayout("playing");
  const board = new Board(view.table, ["", "", "", ""]);
  board.show(view.frame);
  const element = document.getElementById("board");
  const [stop, toScreen] = [new AbortController(), element.getScreenCTM()];
  let result;
  const picker = new MovePicker(board, view.moves, stop.signal, {
    onPick: () => {},
    onMove: (move) => (result = { played: move.piece }),
    onUnclear: (stuck, moves) => (result = { asked: moves.map((move) => move.piece) }),
  });
  picker.showHint(view.hint);
  const results = points.map(([x, y]) => {
    const at = new DOMPoint(x, y).matrixTransform(toScreen);
    const pixel = { clientX: Math.round(at.x), clientY: Math.round(at.y) };
    result = {};
    element.dispatchEvent(new MouseEvent("click", { ...pixel, bubbles: true }));
    return result;
  });
  stop.abort();
  return results;
}"""
ACROSS = (-0.46, -0.23, 0, 0.23, 0.46)  # A pixel of a phone is 0.04 of a square.


def crowded_choices(rules, count):
    """From real games: rolls at which a piece lands on, or next to, another that could move."""
    games = (ludo_agents.play(["random"] * 4, rules=rules, seed=n) for n in itertools.count())
    choices = (
        (turn.before, turn.die)
        for game in games
        for turn in game.turns
        if any(
            a.start != b.start and abs(a.landings[0] - b.start) <= 1
            for a, b in itertools.permutations(turn.before.moves(turn.die), 2)
        )
    )
    return list(itertools.islice(choices, 0, 3 * count, 3))


def tap_everywhere(page, position, die, points, hint=None):
    game = Game(start=position)
    view = {"table": views.table(game), "frame": views.frames(game)[0], "hint": hint}
    return page.evaluate(TAP_EVERYWHERE, [view | views.choices(position, die), points])


@pytest.mark.parametrize(("size", "rules"), [((390, 720), "classic"), ((1280, 800), "danish")])
def test_a_tap_anywhere_in_a_square_means_every_move_from_it_or_to_it(page, url, size, rules):
    resize(page, *size)
    page.goto(url)
    expect(page.get_by_role("button", name="Start")).to_be_visible()
    shared = "red:8,5,-1,-1 green:47,9,-1,-1 yellow:34,-1,-1,-1 blue:-1,-1,-1,-1 to_move:red"
    outcomes = []
    for position, die in [(Position.parse(shared, "classic"), 3), *crowded_choices(rules, 12)]:
        colour, moves = position.to_move, position.moves(die)
        own, meanings = position.pieces[colour], {}
        for move in moves:
            landings = move.landings[:1] if move.repelled else move.landings
            for progress in (move.start, *landings):
                meanings.setdefault(centre_of(colour, progress, move.piece), set()).add(move.start)
        grid = list(itertools.product(meanings, ACROSS, ACROSS))
        taps = tap_everywhere(page, position, die, [(x + a, y + b) for (x, y), a, b in grid])
        for (square, a, b), tap in zip(grid, taps, strict=True):
            where = f"{position}, die {die}, square {square}, offset {a, b}"
            if "played" in tap:
                assert {own[tap["played"]]} == meanings[square], where
            else:
                assert {own[number] for number in tap["asked"]} >= meanings[square], where
            is_plain = len(meanings[square]) == 1 and (a, b) == (0, 0)
            is_free = all(math.dist(square, centre_of(colour, at)) > 0.9 for at in own)
            if is_plain and is_free and math.dist(square, (7.5, 7.5)) > 1.9:
                assert "played" in tap, where
            outcomes += tap
    assert min(outcomes.count("played"), outcomes.count("asked")) > 100


def test_a_tap_on_a_hints_tag_means_its_move(page, url):
    page.goto(url)
    expect(page.get_by_role("button", name="Start")).to_be_visible()
    position = Position.parse("red:3,20,30,54 yellow:-1,-1,-1,-1 to_move:red", {"players": 2})
    hint = views.hint(position, 3)
    taps = tap_everywhere(page, position, 3, [tag["at"] for tag in hint["tags"]], hint)
    assert taps == [{"played": number} for number in range(3)]


def roll(page, url, stage, text, die):
    stage(f"{text} yellow:-1,-1 to_move:red", die)
    start(page, url, "Pass and play")
    assert waiting_for(page) == "roll"
    page.keyboard.press("Space")
    expect(page.locator(".movable").first).to_be_visible()


def test_a_tap_that_could_mean_two_moves_asks(page, url, stage):
    roll(page, url, stage, "red:0,-1", 6)
    page.mouse.click(*centre(piece(page, "red", 0)))
    expect(page.locator("#choice button")).to_have_count(2)
    page.keyboard.press("Enter")
    page.locator("#choice").get_by_role("button", name="Piece 2 leaves").click()
    expect(page.locator("#log li")).to_contain_text(["Red rolls 6: piece 2 leaves the yard"])


def test_a_piece_that_cannot_move_says_why_and_enter_plays_nothing(page, url, stage):
    roll(page, url, stage, "red:51,54", 4)
    page.keyboard.press("2")
    expect(page.locator("#status")).to_contain_text("Piece 2 cannot move: an exact roll is needed")
    page.keyboard.press("Enter")
    page.mouse.click(*centre(piece(page, "red", 1)))
    page.keyboard.press("h")
    expect(page.locator(".tag")).to_have_count(1)
    assert saved_game(page).turns == ()


def pause_clock(page):
    """So that however slow the machine, taps are close together until the test says otherwise."""
    page.add_init_script(
        "Object.defineProperty(Event.prototype, 'timeStamp', { get: () => performance.now() })"
    )
    page.clock.install(time=0)
    page.clock.pause_at(3600)


def tap_twice(page, target, in_between):
    point = centre(target)
    page.touchscreen.tap(*point)
    for _ in range(45):
        expect(page.locator("body.waiting")).to_have_count(0)
        if in_between.count():
            break
        page.clock.run_for(10)
    assert in_between.count()
    page.touchscreen.tap(*point)


def test_the_second_of_two_quick_taps_does_nothing(new_page, url, stage):
    stage("red:4,9 yellow:4,9 to_move:red", 5)
    page, sent = new_page(390, 844, touch=True), []
    page.on("request", lambda request: "actions" in request.url and sent.append(request))
    pause_clock(page)
    start(page, url, "Pass and play")
    roll_button = page.get_by_role("button", name="Roll", exact=True)
    page.clock.run_for(1000)
    expect(roll_button).to_be_visible()

    tap_twice(page, roll_button, page.locator("#actions .move"))
    page.clock.run_for(1000)
    tap_twice(page, piece(page, "red", 1), page.locator("#choice button"))
    page.clock.run_for(1000)
    assert len(sent) == 1
    tap_twice(page, page.locator("#actions .move").last, roll_button)
    page.clock.run_for(1000)
    expect(page.locator("#status-title")).to_have_text("Yellow's turn")
    assert len(sent) == 2
    with page.expect_request("**/actions"):
        roll_button.tap()


# Every control that Tab should reach. Of a group of radio buttons, that is the checked one.
MARK_CONTROLS = """() => {
  const scope = document.querySelector("dialog[open]") ?? document;
  const controls = [...scope.querySelectorAll("button, select, input, summary, a, [tabindex='0']")]
    .filter((each) => each.checkVisibility() && !each.disabled && each.tabIndex >= 0)
    .filter((each) => each.type !== "radio" || each.checked);
  window.unreached = new Set(controls);
  document.addEventListener("focusin", ({ target }) => unreached.delete(target));
  return controls.length;
}"""


def tab_through_everything(page):
    for key in ("Tab", "Shift+Tab"):
        count = page.evaluate(MARK_CONTROLS)
        assert count >= 2
        for _ in range(count + 3):
            page.keyboard.press(key)
        assert page.evaluate("[...unreached].map((each) => each.outerHTML)") == []


def test_tab_reaches_every_control_and_leaves_it_again(page, url, stage, tmp_path):
    page.goto(url)
    page.get_by_text("House rules", exact=True).click()
    tab_through_everything(page)
    roll(page, url, stage, "red:4,9", 5)
    tab_through_everything(page)
    page.get_by_label("Speed").focus()
    page.keyboard.press("ArrowUp")
    expect(page.get_by_label("Speed")).to_have_value("4")
    page.get_by_role("button", name="Help").click()
    tab_through_everything(page)

    game = ludo_agents.play(["random"] * 2, rules={"pieces": 2}, seed=1)
    save_html(game, tmp_path / "game.html")
    page.goto((tmp_path / "game.html").as_uri())
    expect(page.get_by_label("Speed")).to_be_visible()
    tab_through_everything(page)


def test_controls_give_the_keys_back_to_the_game(page, url, stage):
    stage("red:4,9 yellow:-1,-1 to_move:red", 5)
    start(page, url, "Pass and play")
    for name in ("Auto", "Help"):
        page.get_by_role("button", name=name).focus()
        page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    expect(page.locator("#help")).to_be_hidden()
    page.keyboard.press("Space")
    expect(page.locator(".movable")).to_have_count(2)
    page.get_by_label("Speed").focus()
    page.keyboard.press("Escape")
    page.keyboard.press("a")
    expect(page.get_by_role("button", name="Auto")).to_have_attribute("aria-pressed", "false")
    page.keyboard.press("Enter")
    expect(page.locator("#log li")).to_have_count(1)


def test_tab_keeps_the_pick_and_speed_keeps_its_keys(page, url, stage):
    roll(page, url, stage, "red:4,9", 5)
    picked = page.locator(".piece.picked")
    for key, number in (("2", "1"), ("1", "0")):
        page.keyboard.press(key)
        page.get_by_role("button", name="Auto").focus()
        for _ in range(3):  # The list of moves so far, the picked move, and Speed.
            page.keyboard.press("Tab")
            expect(picked).to_have_attribute("data-piece", number)
        expect(page.get_by_label("Speed")).to_be_focused()
        page.keyboard.press("Escape")

    page.get_by_label("Speed").focus()
    prevented = page.evaluate(SEND_KEYS, ["2", "h", "ArrowDown", "Enter"])
    assert prevented == []
    expect(picked).to_have_attribute("data-piece", "0")
    expect(page.locator("#hint")).to_have_attribute("aria-pressed", "false")
    assert saved_game(page).turns == ()


# It gives the keys that the game took. Real keys would open the menu, which is outside the page.
SEND_KEYS = """(keys) => keys.filter((key) => {
  const event = new KeyboardEvent("keydown", { key, bubbles: true, cancelable: true });
  return !document.activeElement.dispatchEvent(event);
})"""


def test_a_key_straight_after_a_dialog_closes_reaches_the_game(page, url, stage):
    stage("red:4,9 yellow:-1,-1 to_move:red", 5)
    start(page, url, "Pass and play")
    page.get_by_role("button", name="Help").click()
    page.evaluate(
        """() => {
          const button = document.querySelector("#help button");
          document.getElementById("help").close();
          button.dispatchEvent(new KeyboardEvent("keydown", { key: " ", bubbles: true }));
        }"""
    )
    expect(page.locator(".movable")).to_have_count(2)
