"""Steps that the browser tests share."""

from ludo_env import Game

WANTED = """() => {
  const signs = { roll: ".die.ready", move: ".piece.movable", results: "#results[open]" };
  return Object.keys(signs).find((wanted) => document.querySelector(signs[wanted]));
}"""
IS_WHOLE = """(element) => {
  const { left, top, right, bottom } = element.getBoundingClientRect();
  const fits = element.scrollWidth <= element.clientWidth;
  const isUncut = getComputedStyle(element).overflow === "visible";
  return fits && isUncut && left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight;
}"""
DESKTOP, PHONE = (1280, 720), (390, 844)


def start(page, url, mode="Vs computer", speed="25"):
    page.goto(url)
    page.get_by_label(mode).check()
    page.get_by_role("button", name="Start").click()
    page.get_by_label("Speed").select_option(speed)
    page.get_by_label("Speed").blur()


def resize(page, width, height):
    page.set_viewport_size({"width": width, "height": height})


def waiting_for(page):
    """What the page wants next: a roll, a move, or nothing but to show its results."""
    return page.wait_for_function(WANTED).json_value()


def saved_game(page):
    game_id = page.url.partition("#game=")[2]
    view = page.evaluate(f"fetch('api/games/{game_id}').then(answer => answer.json())")
    return Game.from_json(view["record"])


def piece(page, colour, number):
    return page.locator(f'.piece[data-colour="{colour}"][data-piece="{number}"]')


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def is_whole(locator):
    """Whether all of an element is on the screen, with none of its text cut off."""
    return locator.evaluate(IS_WHOLE)


def run_clock_until(page, locator):
    """Move a paused clock on in small steps, until the page shows something."""
    for _ in range(2000):
        if locator.count():
            return
        page.clock.run_for(1)
    raise AssertionError(f"{locator} did not appear")


class Line:
    """The page's line to the server, which a test can cut.

    Make it before the page loads: a request can slip past a route that was added just before it.
    """

    def __init__(self, page):
        self.is_cut = False
        page.route("**/api/**", lambda route: route.abort() if self.is_cut else route.fallback())
