"""A game outlives the server, the network and the player's other errands."""

import re

import pytest
from playwright.sync_api import expect

import ludo_agents
from browsing import Line, saved_game, start, waiting_for
from ludo_env import Game, Rules
from support import FIXTURES

SHORT = Rules(players=2, pieces=2)


def download(page):
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save this game").click()
    return Game.load(saved.value.path())


@pytest.mark.parametrize("reloads", [False, True])
def test_a_game_is_saved_with_no_server_and_goes_on_with_a_new_one(
    new_page, server, url, stage, console, reloads
):
    page = new_page()
    stage("red:4,9 yellow:-1,-1 to_move:red", 6)
    line = Line(page)
    start(page, url, "Pass and play")
    for key in ("Space", "Enter", "Space"):
        expect(page.locator(".die.ready" if key == "Space" else ".movable").first).to_be_visible()
        page.keyboard.press(key)
    assert waiting_for(page) == "move"
    before, die = saved_game(page), page.locator("#die").get_attribute("aria-label")

    line.is_cut = True
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_contain_text("can be saved")
    assert download(page).to_json() == before.to_json()

    server.restart()
    line.is_cut = False
    page.reload() if reloads else page.keyboard.press("Space")
    assert waiting_for(page) == "move"
    expect(page.locator("#die")).to_have_attribute("aria-label", die)
    expect(page.locator("#toast")).to_be_empty()
    page.keyboard.press("Enter")
    expect(page.locator("#log li")).to_have_count(2)
    assert saved_game(page).turns[:1] == before.turns
    console.clear()


def test_after_a_restart_hints_and_moves_work_and_an_idle_tab_loses_nothing(
    page, server, url, stage, console
):
    stage("red:4,9 yellow:4,9 to_move:red", 6)
    start(page, url, "Pass and play")
    page.click(".die.ready")
    assert waiting_for(page) == "move"
    idle = page.context.new_page()
    idle.add_init_script("BroadcastChannel.prototype.__defineSetter__('onmessage', () => {})")
    idle.goto(page.url)  # It hears nothing, like a tab that the browser has frozen.
    assert waiting_for(idle) == "move"

    server.restart()
    page.keyboard.press("h")
    expect(page.locator(".tag")).to_have_count(2)
    server.restart()
    page.get_by_role("button", name="Piece 2 moves").click()
    expect(page.locator("#status-title")).to_have_text("Red's bonus roll")
    expect(page.locator("#toast")).to_be_empty()

    server.restart()
    idle.get_by_role("button", name="Piece 1 moves").click()
    expect(idle.locator("#log li")).to_contain_text(["piece 2 moves"])
    assert [turn.piece for turn in saved_game(idle).turns] == [1]
    console.clear()


def test_a_new_tab_offers_the_game_that_start_left_behind(new_page, url, stage):
    page = new_page()
    stage("red:4,9 yellow:4,9 to_move:red", 2)
    start(page, url, "Pass and play")
    page.click(".die.ready")
    page.get_by_role("button", name="Piece 2 moves").click()
    expect(page.locator("#log li")).to_have_count(1)
    first, tab = page.url, page.context.new_page()
    page.close()
    start(tab, url)
    tab.get_by_role("button", name="New game").click()
    tab.get_by_role("link", name="Red, Yellow · 1 roll").click()
    expect(tab.locator("#log li")).to_have_count(1)
    assert tab.url == first


def test_an_answer_that_is_cut_off_is_made_good(new_page, url, stage):
    page = new_page()

    def cut_off(route):
        route.fulfill(response=route.fetch(), body='{"step": 1, "fra')

    stage("red:4,9 yellow:-1,-1 to_move:red", 5)
    page.route("**/actions", cut_off, times=1)
    start(page, url, "Pass and play")
    assert waiting_for(page) == "roll"
    page.keyboard.press("Space")
    expect(page.locator(".movable")).to_have_count(2)


def test_back_finds_each_replay_and_a_button_finds_the_game(page, url, tmp_path):
    start(page, url, "Pass and play")
    assert waiting_for(page) == "roll"
    address = page.url
    for seed in (1, 2):
        ludo_agents.play(["easy", "easy"], rules=SHORT, seed=seed).save(tmp_path / f"{seed}.json")
        page.set_input_files("#file", tmp_path / f"{seed}.json")
        expect(page.locator("#file-name")).to_have_text(f"{seed}.json")
    page.go_back()
    expect(page.locator("#file-name")).to_have_text("1.json")
    page.get_by_role("button", name="Back to game").click()
    assert (waiting_for(page), page.url) == ("roll", address)


def test_a_slow_open_gives_way_to_a_game_started_after_it(new_page, url):
    page = new_page()
    held = []
    page.route("**/replays", lambda route: held.append(route))
    page.goto(url)
    expect(page.get_by_role("button", name="Start")).to_be_visible()
    page.set_input_files("#file", FIXTURES / "golden-game-classic.json")
    expect(page.locator("#setup .notice")).to_contain_text("Analysing golden-game-classic.json")
    page.get_by_label("Pass and play").check()
    page.get_by_role("button", name="Start").click()
    assert waiting_for(page) == "roll"
    held[0].continue_()
    expect(page.locator("#setup .notice")).to_be_empty()
    assert "#game=" in page.url


def test_a_team_game_names_both_winners_counts_once_and_is_played_again(new_page, url, stage):
    stage("red:55,56 green:3,4 yellow:56,56 blue:5,6 to_move:red", 1)
    page = new_page()
    page.goto(url)
    page.get_by_role("radio", name="4").check()
    page.get_by_text("House rules", exact=True).click()
    page.get_by_label("Teams").check()
    page.get_by_label("Standard").check()
    page.get_by_label("Yellow seat").select_option("Hard")
    page.get_by_role("button", name="Start").click()
    page.get_by_role("button", name="Roll", exact=True).click()
    page.get_by_role("button", name="Piece 1 reaches home").click()
    expect(page.locator("#results-title")).to_have_text("You and Hard win!")
    expect(page.locator("#places .won")).to_have_count(2)
    expect(page.locator("#results .wins li")).to_contain_text(["0 of 0", "1 of 1", "0 of 0"])

    elsewhere = new_page()
    elsewhere.goto(finished := page.url)
    expect(elsewhere.locator("#results-title")).to_be_visible()
    expect(elsewhere.locator("#results .wins")).to_be_empty()

    page.keyboard.press("Escape")
    page.get_by_role("button", name="New game").click()
    page.get_by_role("radio", name="2").check()
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Results").click()
    page.get_by_role("button", name="Play again").click()
    expect(page.locator("#results")).to_be_hidden()
    assert waiting_for(page) == "roll"
    assert page.url != finished
    assert saved_game(page).rules == Rules.preset("standard", teams=True, pieces=2)


def test_an_agent_is_offered_only_where_it_can_play(page, server, url):
    server.restart({"runs/mine": lambda: ludo_agents.load(FIXTURES / "policy-v1.safetensors")})
    page.goto(url)
    expect(page.get_by_label("Yellow seat")).to_have_value("runs/mine")
    page.get_by_role("radio", name="4").check()
    expect(page.get_by_label("Green seat")).to_have_value("normal")
    expect(page.locator("#unfit")).to_contain_text(re.compile("runs/mine is not offered: it .*4"))
    page.get_by_role("radio", name="2").check()
    page.get_by_label("Pass and play").check()
    page.get_by_role("radio", name="3").check()
    expect(page.get_by_label("Yellow seat")).to_have_value("human")
