"""Draw the docs' pictures again: `python docs/images/redraw.py`. It needs Chromium."""

import io
import itertools
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

import ludo_agents
import ludo_training
from ludo_app.web import save_html
from ludo_app.web.games import SessionStore
from ludo_app.web.server import create_app, listen, serving
from ludo_env import Game, Rules
from ludo_env.position import Turn
from ludo_env.render.animation import write_gif
from ludo_env.render.picture import patches, picture
from ludo_env.render.scene import Moment, turn_frames

FOLDER = Path(__file__).parent
PLAYERS = ["champion", "hard", "normal", "easy"]
SHORT_RUN = {"rules": {"players": 2}, "steps": 200_000, "evaluations": 6, "seed": 0}
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
]


def is_lively(turn: Turn) -> bool:
    """A capture by red from some way off, by a jump if there are any, on a busy board."""
    progress = list(itertools.chain(*turn.after.pieces.values()))
    busy = 3 <= progress.count(-1) <= 5 and 1 <= progress.count(56) <= 3
    if not (busy and turn.colour == "red" and turn.die >= 4 and turn.move):
        return False
    return turn.move.captures and turn.move.jumps == turn.after.rules.star_jumps


def lively_game(rules: str) -> tuple[Game, int]:
    games = (ludo_agents.play(PLAYERS, rules=rules, seed=seed) for seed in itertools.count())
    return next((game, n) for game in games for n, turn in enumerate(game.turns) if is_lively(turn))


def draw_board(turn: Turn, name: str) -> None:
    picture(Moment(turn.after, None, [turn], PLAYERS), 60).save(FOLDER / name, optimize=True)


def draw_clip(game: Game, index: int) -> None:
    clip = game.turns[index - 16 : index + 12]
    frames = [frame for turn in clip for frame in turn_frames(turn, PLAYERS, between=12)]
    write_gif(FOLDER / "game.gif", frames, lambda moments: patches(moments, 30))


def draw_annotated() -> None:
    """Two frames of an annotated film: a policy that is unsure, and a blunder."""
    agents = ["ppo-duel", "hard"]
    analysis = ludo_agents.analyse(ludo_agents.play(agents, seed=3), agents)
    late = analysis.decisions[len(analysis.decisions) // 2 :]
    unsure = min(late, key=lambda each: max((each.move_chances or {0: 1}).values()))
    blunder = max(analysis.decisions, key=lambda each: each.loss)
    pauses = [moment for moment, _ in analysis._frames(between=0) if moment.die]
    left = picture(next(each for each in pauses if each.position == unsure.position))
    right = picture(next(each for each in pauses[::-1] if each.position == blunder.position))
    both = Image.new("RGB", (2 * left.width, left.height))
    both.paste(left, (0, 0))
    both.paste(right, (left.width, 0))
    both.save(FOLDER / "annotated.png", optimize=True)


def game_with_a_choice(store: SessionStore) -> str:
    """Play until the person has three moves on a busy board."""
    while True:
        key = store.open(Rules(), ["human", "champion", "hard", "normal"])
        session = store.find(key)
        view = session.view()
        while not session.game.is_over:
            moves, step = view["moves"], view["step"]
            captures = any(move["text"].startswith("captures") for move in moves)
            is_busy = len({move["start"] for move in moves}) >= 3 and step > 250
            if is_busy and captures and max(session.hint(step, [])["chances"].values()) > 0.25:
                return key
            if not view["thinking"]:
                session.act(step, moves[-1]["piece"] if moves else None)
            view = session.news(len(session.game.turns))


def photograph(page: Page, name: str) -> None:
    Image.open(io.BytesIO(page.screenshot())).convert("RGB").save(FOLDER / name, optimize=True)


@contextmanager
def new_page(height: int) -> Iterator[Page]:
    with sync_playwright() as playwright:
        program = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)
        yield browser.new_page(viewport={"width": 1160, "height": height}, reduced_motion="reduce")


def photograph_report() -> None:
    with new_page(height=760) as page, tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.html")
        ludo_agents.diagnose("hard", players=2, seed=1, out=report)
        page.goto(report.as_uri())
        photograph(page, "diagnosis.png")


def photograph_browser(game: Game) -> None:
    store = SessionStore(Rules(), seed=0)
    with (
        listen("127.0.0.1", 0) as listener,
        serving(create_app(store), listener) as url,
        new_page(height=840) as page,
        tempfile.TemporaryDirectory() as scratch,
    ):
        page.goto(f"{url}#game={game_with_a_choice(store)}")
        page.get_by_role("button", name="Hint").click()
        page.locator("#actions .best").first.focus()
        page.evaluate("document.activeElement.blur()")
        photograph(page, "browser.png")
        saved = game.to_json().encode()
        page.set_input_files(
            "#file", {"name": "game.json", "mimeType": "text/plain", "buffer": saved}
        )
        page.locator("#blunders button").last.click()
        photograph(page, "replay.png")
        save_html(ludo_training.train(SHORT_RUN), learning := Path(scratch, "learning.html"))
        page.set_viewport_size({"width": 1280, "height": 800})
        page.goto(learning.as_uri())
        page.locator("#evaluation-list button").first.click()
        page.locator("#blunders button").first.click()
        photograph(page, "learning.png")


if __name__ == "__main__":
    danish, roll = lively_game("danish")
    draw_board(danish.turns[roll], "danish.png")
    classic, roll = lively_game("classic")
    draw_board(classic.turns[roll], "board.png")
    draw_clip(classic, roll)
    draw_annotated()
    photograph_report()
    photograph_browser(classic)
