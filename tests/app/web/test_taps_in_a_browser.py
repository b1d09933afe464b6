"""A tap plays the move that it is on, or asks. It never plays another."""

import math

import pytest
from playwright.sync_api import expect

from browsing import centre, piece, saved_game, start, waiting_for
from ludo_app.web import views
from ludo_env import Position, Rules

COLOURS = ("red", "green", "yellow", "blue")
FOUR = Rules()

# Each tap is sent to the page itself. The choice is then offered afresh, so that one position can
# take hundreds of taps.
TAP_EVERYWHERE = """async ([view, points, hints]) => {
  const { Board } = await import("./board.js");
  const { Offer } = await import("./offer.js");
  document.querySelector("dialog").close();
  const { setLayout } = await import("./panel.js");
  setLayout("playing");
  const board = new Board(view.table, ["", "", "", ""]);
  board.show(view.frame);
  return points.map(([x, y]) => {
    const stop = new AbortController();
    let result = "nothing";
    const offer = new Offer(board, view.moves, stop.signal, {
      onMove: (move) => (result = move.piece),
      onDoubt: (stuck, moves) => (result = { stuck, moves: moves.map((move) => move.piece) }),
      ignores: () => false,
    });
    offer.pick(view.moves[0].piece);
    offer.showChances(hints);
    const [a, b] = x === "tag" ? offer.tags[y].at : [x, y];
    const at = new DOMPoint(a, b).matrixTransform(document.getElementById("board").getScreenCTM());
    const pixel = { clientX: Math.round(at.x), clientY: Math.round(at.y) };
    const click = new MouseEvent("click", { ...pixel, bubbles: true });
    document.elementFromPoint(at.x, at.y).dispatchEvent(click);
    stop.abort();
    return result;
  });
}"""


def around(x, y, radius):
    turns = (n * math.tau / 8 + 0.2 for n in range(8))
    return [(x, y), *((x + radius * math.cos(a), y + radius * math.sin(a)) for a in turns)]


def offered(colour, own, die):
    """With a rival's piece one square behind the first piece."""
    after = COLOURS[(COLOURS.index(colour) + 1) % 4]
    pieces = dict.fromkeys(COLOURS, (-1,) * 4) | {colour: own, after: (own[0] + 38, -1, -1, -1)}
    position = Position(FOUR, pieces, colour)
    game = views.Game(start=position)
    return {
        "table": views.seating(game),
        "frame": views.frames(game)[0],
        "moves": views.moves(position, die),
    }


@pytest.mark.parametrize("size", [(375, 553), (1280, 800)])
def test_the_centre_and_rim_of_every_piece_and_ring_mean_only_that(new_page, url, size):
    page = new_page(*size)
    page.goto(url)
    expect(page.get_by_role("button", name="Start")).to_be_visible()
    for colour in COLOURS:
        # Neighbours, a piece that ends on another, and one that needs an exact roll.
        view = offered(colour, (3, 4, 7, 54), 3)
        spots = [each["spot"] for each in view["frame"]["pieces"][colour]]
        targets = {move["piece"]: move["target"] for move in view["moves"]}
        either = {"stuck": None, "moves": [2, 1]}
        wanted = [0, 1, either, {"stuck": 3, "moves": []}]
        for spot, result in zip(spots, wanted, strict=True):
            taps = around(*spot[:2], 0.38)
            assert page.evaluate(TAP_EVERYWHERE, [view, taps, None]) == [result] * 9, colour
        for number in (0, 2):
            taps = around(*targets[number], 0.42)
            assert page.evaluate(TAP_EVERYWHERE, [view, taps, None]) == [number] * 9, colour
        for number, target in targets.items():
            for result in page.evaluate(TAP_EVERYWHERE, [view, around(*target, 0.5), None]):
                assert result == number or number in result["moves"], colour
        tags, hints = [("tag", n) for n in range(3)], {0: 0.2, 1: 0.4, 2: 0.1}
        assert page.evaluate(TAP_EVERYWHERE, [view, tags, hints]) == [0, 1, 2]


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
    expect(page.locator("#log li")).to_have_text(["Red rolls 6: piece 2 leaves the yard"])


def test_a_piece_that_cannot_move_says_why_and_enter_plays_nothing(page, url, stage):
    roll(page, url, stage, "red:51,54", 4)
    page.keyboard.press("2")
    expect(page.locator("#status")).to_contain_text("Piece 2 cannot move: an exact roll is needed")
    page.keyboard.press("Enter")
    page.mouse.click(*centre(piece(page, "red", 1)))
    page.keyboard.press("h")
    expect(page.locator(".tag")).to_have_count(1)
    assert saved_game(page).turns == ()


def test_a_double_tap_on_roll_plays_no_move(new_page, url, stage):
    stage("red:4,9 yellow:-1,-1 to_move:red", 5)
    page = new_page(390, 844, touch=True)
    start(page, url, "Pass and play")
    x, y = centre(page.get_by_role("button", name="Roll", exact=True))
    page.evaluate(
        """async ([x, y]) => {
          const tap = new MouseEvent("click", { clientX: x, clientY: y, detail: 1, bubbles: true });
          const late = performance.now() + 400;
          document.elementFromPoint(x, y).dispatchEvent(tap);
          for (let n = 0; n < 9999 && !document.querySelector(".move"); n++)
            await new Promise((go) => setTimeout(go, 5));
          window.wasHeld = performance.now() > late || document.querySelector(".move").disabled;
        }""",
        [x - 20, y],
    )
    assert page.evaluate("wasHeld")
    page.get_by_role("button", name="Piece 2 moves").tap()
    expect(page.locator("#log li")).to_have_text(["Red rolls 5: piece 2 moves 5 squares"])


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
    page.keyboard.press("a")
    expect(page.get_by_role("button", name="Auto")).to_have_attribute("aria-pressed", "false")
    page.keyboard.press("Enter")
    expect(page.locator("#log li")).to_have_count(1)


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
