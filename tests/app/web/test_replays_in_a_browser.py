"""Saved games in Chromium, served and standing alone."""

import dataclasses
import json
import re

import pytest
from playwright.sync_api import expect

import ludo_agents
import ludo_training
from browsing import DESKTOP, PHONE, resize
from ludo_app.web import save_html
from ludo_env import Game, Position, Rules

MARKUP_NAMES = [
    "</script><script>window.ran = 1</script>",
    '<img src=x onerror="ran = 1"> \\1 <!--',
]


@pytest.fixture(scope="module")
def game():
    game = Game(Rules(players=2), seed=2, players=MARKUP_NAMES)
    agent = ludo_agents.load("random", 2)
    while game.position.winner is None:
        die = game.roll()
        game.play(agent.choose(game.position, die) if game.position.legal_moves(die) else None)
    return game


def shows(page, position):
    for colour, own in position.pieces.items():
        for number, progress in enumerate(own):
            where = {-1: "in the yard", 56: "home"}.get(progress, f"{56 - progress} from home")
            label = f"{colour.capitalize()} piece {number + 1}, {where}"
            expect(page.get_by_label(label, exact=True)).to_be_visible()


def names_are_text(page):
    for label, name in zip(page.locator("#players b").all(), MARKUP_NAMES, strict=False):
        expect(label).to_have_attribute("title", name)
    expect(page.locator("#players b")).to_have_count(2)
    assert page.evaluate("window.ran") is None
    expect(page.locator("img")).to_have_count(0)


def test_a_saved_game_can_be_scrubbed_studied_reloaded_and_saved(page, url, game, tmp_path):
    game.save(tmp_path / "game.json")
    page.goto(url)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Open a game").click()
    chooser.value.set_files(tmp_path / "game.json")
    names_are_text(page)
    expect(page.locator("#graph .curve")).to_have_count(2)

    page.get_by_label("Roll", exact=True).fill("60")
    shows(page, game.turns[59].after)
    page.get_by_role("button", name="Previous roll").click()
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#status")).to_contain_text("Roll 58 of")

    blunders = [each for each in ludo_agents.analyse(game).decisions if each.blunder]
    expect(page.locator("#graph .blunder")).to_have_count(len(blunders))
    page.locator("#graph .blunder").last.click()
    expect(page.locator("#status-title")).to_contain_text(f"at roll {blunders[-1].turn + 1}")
    page.locator("#blunders button").first.click()
    shows(page, game.turns[blunders[0].turn].before)

    page.reload()
    names_are_text(page)
    shows(page, game.turns[blunders[0].turn].before)
    expect(page.locator("#file-name")).to_have_text("game.json")
    for mark, blunder in zip(page.locator("#graph .blunder").all(), blunders, strict=True):
        mark.click()
        expect(page.locator("#status-title")).to_contain_text(f"at roll {blunder.turn + 1}")
        expect(page.locator("#blunders [aria-current]")).to_be_in_viewport()
        expect(page.locator("#status-detail")).to_contain_text(f"moved piece {blunder.played + 1}")
        marks = [f"Played {blunder.played + 1}: ", f"Best {blunder.best + 1}: "]
        expect(page.locator(".marks text")).to_contain_text(marks)
    with page.expect_download() as download:
        page.get_by_role("button", name="Save this game").click()
    assert Game.load(download.value.path()).to_json() == game.to_json()


def test_a_file_that_is_no_game_is_named_and_the_game_goes_on(page, url, tmp_path, console):
    (tmp_path / "notes.json").write_text('{"version": 99}')
    page.goto(url)
    page.get_by_label("Pass and play").check()
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".die.ready")).to_be_visible()
    page.set_input_files("#file", tmp_path / "notes.json")
    expect(page.locator("#toast")).to_contain_text("Cannot open notes.json: not a saved game")
    expect(page.locator(".die.ready")).to_be_visible()
    assert "400" in console.pop()


def test_the_exported_page_plays_with_no_server(page, game, tmp_path):
    path = tmp_path / "game.html"
    save_html(game, path)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(path.as_uri())
    names_are_text(page)
    expect(page.get_by_role("button", name="New game")).to_be_hidden()
    page.get_by_role("button", name="Help").click()
    assert "recorded game" in (told := page.locator("#help").inner_text()) and "Auto" not in told
    page.keyboard.press("Escape")
    page.get_by_label("Speed").select_option("25")
    page.get_by_label("Roll", exact=True).fill(str(len(game.turns) - 5))
    page.get_by_role("button", name="Play").click()
    expect(page.locator("#status-title")).to_contain_text("wins")
    shows(page, game.position)
    expect(page.locator("#board .medal")).to_have_count(2)
    assert [url for url in requested if not url.startswith("data:")] == [path.as_uri()]


def test_an_export_shows_a_forfeit_and_holds_no_folder(page, tmp_path):
    mine = "/home/ann/secret-project/mine.py"
    game = Game(start=Position.start({"players": 2}), players=[mine, "hard"])
    game.record_forfeit(f"agent {mine} chose piece <b>3</b>")
    save_html(game, path := tmp_path / "game.html")
    assert "secret-project" not in path.read_text(encoding="utf-8")
    page.goto(path.as_uri())
    page.get_by_role("button", name="Red forfeits: agent mine.py chose piece <b>3</b>").click()
    expect(page.locator("#status-title")).to_have_text("Red forfeits")
    expect(page).to_have_title("mine.py vs hard · Ludo")
    expect(page.locator("#players li")).to_contain_text(["mine.py2nd", "hard1st"])


def short_run(rules, folder):
    pytest.importorskip("torch")
    sizes = {"steps": 600, "evaluations": 2, "evaluation_games": 20, "final_games": 20}
    return ludo_training.train(sizes | {"algo": "td", "rules": rules, "seed": 0}, folder)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return short_run({"players": 2, "pieces": 2}, tmp_path_factory.mktemp("runs") / "first")


def test_a_runs_page_shows_the_same_dice_at_each_evaluation(page, run, tmp_path):
    save_html(run, path := tmp_path / "run.html")
    save_html(run.folder, tmp_path / "folder.html")
    assert path.read_bytes() == (tmp_path / "folder.html").read_bytes()

    page.goto(path.as_uri())
    expect(page).to_have_title("first, as training goes on · Ludo")
    rates = [f"{point.win_rate:.0%}" for point in (run.curve[0], run.curve[-1])]
    expect(page.locator("#evaluation-list .gain")).to_have_text(rates)
    page.get_by_label("Roll", exact=True).fill("40")
    shows(page, run.replays[0].turns[39].after)
    page.keyboard.press("ArrowDown")  # The slider still has the focus.
    expect(page.locator("#file-name")).to_have_text(f"first after {run.steps:,} steps")
    shows(page, run.replays[-1].turns[39].after)


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_a_runs_page_hides_no_evaluation_and_keeps_the_roll(page, run, tmp_path, monkeypatch, size):
    monkeypatch.setattr("ludo_app.web.export.MOST_EVALUATIONS", 9)
    long = run.replays[0]
    saved = json.loads(long.to_json())
    short = Game.from_json(json.dumps(saved | {"turns": saved["turns"][:10]}))
    replays = [long, short, long] + [short] * 7
    ten = dataclasses.replace(run, curve=run.curve[:1] * 10, replays=replays)
    save_html(ten, path := tmp_path / "run.html")
    resize(page, *size)
    page.goto(path.as_uri())
    page.get_by_label("Roll", exact=True).fill("40")
    for count, roll in (("2 of 9", "Roll 10 of 10"), ("3 of 9", "Roll 40 of")):
        page.keyboard.press("ArrowDown")
        expect(page.locator("#evaluation-count")).to_have_text(count)
        expect(page.locator("#evaluation-count")).to_be_in_viewport()
        expect(page.locator("#status-detail")).to_contain_text(roll)
    expect(page.locator("#evaluations")).to_contain_text("the run's 10 evaluations")
    expect(page.locator("#evaluation-list button").last).to_be_in_viewport(ratio=0.9)
    if size == DESKTOP:
        expect(page.locator("#graph")).to_be_in_viewport(ratio=1)


def test_a_teams_runs_page_counts_both_of_the_learners_seats(tmp_path):
    run = short_run({"teams": True, "pieces": 2}, None)
    save_html(run, path := tmp_path / "run.html")
    embedded = re.search(r'id="embedded">(.*?)</script>', path.read_text(encoding="utf-8"))[1]
    first = json.loads(embedded)["run"]["evaluations"][0]
    red, _, yellow, _ = ludo_agents.analyse(run.replays[0], "champion").players
    assert min(red.error, yellow.error) > 0
    assert first["loss"] == pytest.approx(red.error + yellow.error)
