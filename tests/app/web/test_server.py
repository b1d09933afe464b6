"""The table's routes, called in this process."""

import json
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.testclient import TestClient

import ludo_agents
from ludo_app.web import games, views
from ludo_app.web.server import create_app
from ludo_env import Game, LudoError, Position, Rules
from ludo_env.rules import CHOICES
from support import FIXTURES, wait_until

SHORT = {"players": 2, "pieces": 2}
TWO = {"players": 2}
JSON = {"content-type": "application/json"}


def connect(guests=None, seed=1, host="127.0.0.1"):
    """A guest is an agent, or a function that loads one."""
    loaders = {
        name: guest if callable(guest) else lambda guest=guest: guest
        for name, guest in (guests or {}).items()
    }
    app = create_app(games.SessionStore(Rules(), games.guests_of(loaders), seed), host)
    return TestClient(app, base_url="http://127.0.0.1:8456")


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """However busy the machine, a computer's move comes with the answer to its roll."""
    monkeypatch.setattr(games, "QUICK_MOVE_SECONDS", 300)
    monkeypatch.setattr(games, "QUICK_HINT_SECONDS", 300)


@pytest.fixture
def client():
    with connect() as client:
        yield client


def new_game(client, seats=("human", "hard"), rules=SHORT):
    response = client.post("/api/games", json={"rules": rules, "seats": seats})
    assert response.status_code == 201, response.text
    return f"/api/games/{response.json()['id']}"


def act(client, game, step, piece=None):
    return client.post(f"{game}/actions", json={"step": step, "piece": piece})


def play_out(client, game):
    view = client.get(game).json()
    while not view["frames"] or not view["frames"][-1]["isOver"]:
        piece = view["moves"][0]["piece"] if view["moves"] else None
        view = act(client, game, view["step"], piece).json()
    return Game.from_json(client.get(game).json()["record"])


def test_the_routes_are_these(client):
    assert {route.path: getattr(route, "methods", None) for route in client.app.routes} == {
        "/api/setup": {"GET", "HEAD"},
        "/api/forms": {"POST"},
        "/api/games": {"POST"},
        "/api/games/{id}": {"GET", "HEAD"},
        "/api/games/{id}/actions": {"POST"},
        "/api/games/{id}/stop": {"POST"},
        "/api/games/{id}/hint": {"GET", "HEAD"},
        "/api/continuations": {"POST"},
        "/api/replays": {"POST"},
        "": None,
    }
    assert "default-src 'self'" in client.get("/").headers["content-security-policy"]
    assert client.get("/%2e%2e/server.py").status_code == 404


def test_the_set_up_explains_every_rule_and_offers_the_named_agents():
    setup = connect({"runs/mine": ludo_agents.load("hard")}).get("/api/setup").json()
    offered = [agent["id"] for agent in setup["agents"]]
    assert offered == ["easy", "normal", "hard", "champion", "runs/mine"]
    fields = [field for topic in setup["topics"] for field in topic["fields"]]
    assert {field["name"] for field in fields} == set(CHOICES) - {"players"}
    assert all(choice["help"] for field in fields for choice in field["choices"])
    assert setup["presets"] == ["classic", "standard", "danish"]


def changed(client, rules, **changes):
    return client.post("/api/forms", json={"rules": rules, "changes": changes}).json()


@pytest.mark.parametrize(
    ("rules", "changes", "adjusted"),
    [
        ({"teams": True}, {"players": 3}, "Teams is now off."),
        ({"teams": True}, {"two_colours": True}, "Teams is now off. Players is now 2."),
        ({"preset": "danish"}, {"exact_finish": False}, "Bounce is now off."),
        ({"pieces_out": 4}, {"pieces": 2}, "Pieces out at the start is now 2."),
        ({"blocks": "forbidden", "players": 3}, {"preset": "danish"}, ""),
    ],
)
def test_a_change_to_the_form_holds_and_what_gives_way_is_named(client, rules, changes, adjusted):
    form = changed(client, rules, **changes)
    assert form["adjusted"] == adjusted
    assert (form["rules"] | {"preset": form["preset"]}).items() >= changes.items()
    assert len(form["seats"]) == form["rules"]["players"]


def test_the_form_takes_every_value_of_every_option_from_awkward_rules(client):
    awkward = [{"pieces": 2, "blocks": "forbidden", "teams": True, "exact_finish": False}]
    for rules in [*awkward, {"preset": "danish", "pieces_out": 4, "two_colours": True} | TWO]:
        for name, values in CHOICES.items():
            for value in json.loads(json.dumps(values)):
                assert changed(client, rules, **{name: value})["rules"][name] == value


def test_two_colours_each_can_be_played_against_the_champion(client):
    rules = SHORT | {"two_colours": True, "preset": "standard"}
    game = new_game(client, ["human", "champion"], rules)
    record, view = play_out(client, game), client.get(game).json()
    assert record.rules == Rules.preset("standard", players=2, pieces=2, two_colours=True)
    assert len(view["frames"]) == len(record.turns) + 1
    assert view["frames"][-1]["winners"] == [record.position.winner]
    assert view["table"]["rulesSummary"] == "Standard rules · pieces: 2 · two colours each: on"
    assert act(client, game, view["step"]).json() == {"error": "the game is over"}


def test_dice_repeat_only_with_a_seed():
    def records(seed):
        with connect(seed=seed) as client:
            return [play_out(client, new_game(client, ["easy"] * 2)).to_json() for _ in range(2)]

    seeded = records(7)
    assert records(7) == seeded
    assert len({*seeded, *records(8), *records(None)}) == 6


@pytest.mark.parametrize(
    ("step", "piece", "status", "reason"),
    [
        (0, None, 409, "moved on"),
        (0, 0, 409, "moved on"),
        (2, 0, 409, "moved on"),
        (1, None, 409, "rolled already"),
        (1, 1, 400, "legal pieces are [0]"),
        (1, -1, 400, "whole number"),
        (1, "0", 400, "whole number"),
        (True, 0, 400, "whole number"),
        (None, 0, 400, "whole number"),
    ],
)
def test_a_bad_action_is_refused_and_changes_nothing(client, stage, step, piece, status, reason):
    stage("red:4,-1 yellow:-1,-1 to_move:red", 3)
    game = new_game(client)
    act(client, game, 0)
    before = client.get(game).json()
    response = act(client, game, step, piece)
    assert response.status_code == status
    assert reason in response.json()["error"]
    assert client.get(game).json() == before


def test_nobody_moves_before_rolling_or_for_a_computer(client, stage):
    for colour in ("red", "yellow"):
        stage(f"red:4,5 yellow:4,5 to_move:{colour}", 3)
        game = new_game(client)
        assert act(client, game, 0, 0).status_code == 409
        assert client.get(f"{game}/hint?step=0").status_code == 409


def test_of_requests_that_race_only_one_counts(client):
    game = new_game(client, ["hard", "hard"])
    with ThreadPoolExecutor(8) as pool:
        statuses = sorted(pool.map(lambda _: act(client, game, 0).status_code, range(8)))
    assert statuses == [200] + [409] * 7
    assert len(client.get(game).json()["frames"]) == 2


def test_a_hint_is_the_champions_value_of_each_move(client, stage):
    text = "red:4,30 yellow:7,-1 to_move:red"
    stage(text, 3)
    game = new_game(client)
    act(client, game, 0)
    values = ludo_agents.load("champion").move_values(Position.parse(text, Rules(**SHORT)), 3)
    hint = client.get(f"{game}/hint?step=1").json()
    assert (hint["chances"], hint["policies"]) == ({"0": values[0], "1": values[1]}, [])


def test_a_hint_has_each_policys_chances_and_outlives_a_broken_one(stage):
    class Broken(Fickle):
        def move_chances(self, position, die):
            return {0: float("nan")}

    policy, text = ludo_agents.load(FIXTURES / "policy-v1.safetensors"), "red:4,30 yellow:7,-1"
    client = connect({"plain": Fickle(), "runs/mine": policy, "broken": Broken()})
    stage(f"{text} to_move:red", 3)
    act(client, game := new_game(client), 0)
    mine, broken = client.get(f"{game}/hint?step=1").json()["policies"]
    chances = policy.move_chances(Position.parse(f"{text} to_move:red", SHORT), 3)
    assert mine == {"label": "runs/mine", "chances": {"0": chances[0], "1": chances[1]}}
    assert "no probabilities" in broken["error"]


@pytest.mark.parametrize("seat", ["runs/other", "json:loads", "champion:6", "perfect", 3, ["hard"]])
def test_a_request_can_seat_only_what_was_offered(client, monkeypatch, seat):
    monkeypatch.setattr(ludo_agents, "load", lambda *_: pytest.fail("a request loaded an agent"))
    response = client.post("/api/games", json={"rules": SHORT, "seats": ["human", seat]})
    assert response.status_code == 400
    assert "unknown seat" in response.json()["error"]


class Fickle:
    fails = False

    def choose(self, position, die):
        if self.fails:
            raise RuntimeError("not for me")
        return position.legal_moves(die)[0]


def test_an_agent_that_fails_is_reported_and_its_roll_is_kept(stage):
    agent = Fickle()
    client = connect({"mine": agent})
    stage("red:4,5 yellow:4,5 to_move:yellow", 3)
    game = new_game(client, ["human", "mine"])
    agent.fails = True
    fault = act(client, game, 0).json()["fault"]
    assert re.search(r"not for me \(.*\), with die 3 in position 'red:4,5", fault)
    assert client.get(game).json()["fault"] == fault
    assert act(client, game, 0, 1).status_code == 409
    agent.fails = False
    answer = act(client, game, 0).json()
    assert (answer["frames"][0]["turn"]["die"], answer["fault"]) == (3, None)


def test_an_agent_gets_the_questions_and_plays_the_game_that_watch_gives_it():
    class TwoMinded:
        def __init__(self):
            self.questions = []

        def choose(self, position, die):
            return position.legal_moves(die)[0]

        def choose_many(self, positions, dice):
            self.questions.append((positions[0], dice[0]))
            return [positions[0].legal_moves(dice[0])[-1]]

    served, watched = TwoMinded(), TwoMinded()
    client = connect({"mine": served}, seed=4)
    client.get("/api/setup")
    game = play_out(client, new_game(client, ["mine", "easy"]))
    assert game.turns == ludo_agents.play([watched, "easy"], rules=SHORT, seed=4).turns
    assert served.questions == watched.questions != []


HANGS_ON_THREE = """
import os, time

class Agent:
    def choose(self, position, die):
        if die == 3 and not os.path.exists("hung"):
            with open("hung", "w") as file:
                file.write(f"{os.getpid()}\\n")
            time.sleep(600)
        return 0
"""


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_a_hung_file_holds_up_no_other_game_and_can_be_stopped(stage, tmp_path, monkeypatch):
    (tmp_path / "hangs.py").write_text(HANGS_ON_THREE)
    monkeypatch.setattr(games, "QUICK_MOVE_SECONDS", 0)
    monkeypatch.setattr(games, "BUSY_SECONDS", 0.01)
    client = connect({"mine": lambda: ludo_agents.load(tmp_path / "hangs.py")})
    stage("red:4,5 yellow:4,5 to_move:yellow", 3)
    act(client, hung := new_game(client, ["human", "mine"]), 0)
    note = tmp_path / "hung"
    wait_until(lambda: note.exists() and note.read_text().endswith("\n"))
    pid = int(note.read_text())
    assert pid != os.getpid()

    act(client, later := new_game(client, ["human", "mine"]), 0)
    wait_until(lambda: client.get(later).json()["step"])
    assert client.get(hung).json()["thinking"]

    assert client.post(f"{hung}/stop", json={"step": 0}).status_code == 200
    wait_until(lambda: not is_running(pid))
    view = client.get(hung).json()
    assert (view["isStopped"], view["fault"], view["agentDie"]) == (True, None, 3)
    act(client, hung, 0)
    wait_until(lambda: client.get(hung).json()["step"])


def test_a_game_that_waits_behind_hung_ones_gets_out_by_stopping(stage, monkeypatch):
    class Hangs:
        def choose(self, position, die):
            asked.append(die)
            if die == 3:
                release.wait()
            return 0

    asked, release = [], threading.Event()
    monkeypatch.setattr(games, "QUICK_MOVE_SECONDS", 0)
    monkeypatch.setattr(games, "MAX_INSTANCES", 1)
    client, opened = connect({"mine": Hangs}), []
    for die in (3, 2):
        stage("red:4,5 yellow:4,5 to_move:yellow", die)
        opened.append(new_game(client, ["human", "mine"]))
        act(client, opened[-1], 0)
        wait_until(lambda: asked)
    client.post(f"{opened[1]}/stop", json={"step": 0})
    assert [client.get(game).json()["isStopped"] for game in opened] == [True, True]
    act(client, opened[1], 0)
    wait_until(lambda: client.get(opened[1]).json()["step"])
    release.set()
    assert asked == [3, 2]


class Remembers:
    """It lists all that it is told."""

    def __init__(self):
        self.told = []

    def new_game(self, position, player):
        self.told.append((position, f"new game as {player}"))

    def choose(self, position, die):
        self.told.append((position, die))
        return position.legal_moves(die)[0]

    def move_chances(self, position, die):
        raise AssertionError("a hint would spoil its memory")


def record(client, game):
    return Game.from_json(client.get(game).json()["record"])


def play_a_step(client, game):
    view = client.get(game).json()
    return act(client, game, view["step"], view["moves"][0]["piece"] if view["moves"] else None)


def test_an_agent_with_memory_is_told_of_each_game_and_sees_no_other():
    instances = []
    client = connect({"mine": lambda: instances.append(Remembers()) or instances[-1]})
    line_ups = [["mine", "human", "mine"], ["easy", "mine", "human"]]
    opened = [new_game(client, seats, {"players": 3, "pieces_out": 4}) for seats in line_ups]
    for _ in range(12):
        for game in opened:
            answer = play_a_step(client, game).json()
            if answer["moves"]:
                assert client.get(f"{game}/hint?step={answer['step']}").json()["policies"] == []

    expected = []
    for game, players in zip(opened, ([0, 2], [1]), strict=True):
        played = record(client, game)
        moves = [turn for turn in played.turns if turn.move and turn.before.player in players]
        starts = [(played.start, f"new game as {player}") for player in players]
        expected.append(starts + [(turn.before, turn.die) for turn in moves])
        assert client.get(game).json()["notes"] == []
    told = [instance.told for instance in instances]
    assert told in (expected, expected[::-1])


CRASHES_ONCE = """
import os

class Agent:
    def new_game(self, position, player):
        self.moves = 0

    def choose(self, position, die):
        self.moves += 1
        if self.moves == 2:
            os._exit(1)
        return position.legal_moves(die)[0]
"""


def test_a_file_with_memory_is_told_of_the_game_again_after_a_crash(stage, tmp_path):
    (tmp_path / "mine.py").write_text(CRASHES_ONCE)
    client = connect({"mine": lambda: ludo_agents.load(tmp_path / "mine.py")})
    stage("red:4,5 yellow:4,5 to_move:red", 3)
    game = new_game(client, ["mine", "mine"])
    moved, crashed, retried = (play_a_step(client, game).json() for _ in range(3))
    assert (moved["step"], crashed["step"], retried["step"]) == (2, 2, 4)
    assert "mine.py" in crashed["fault"]
    assert retried["frames"][0]["turn"]["die"] == crashed["agentDie"]
    assert "started again at roll 2" in retried["notes"][0]


def test_an_agent_that_lost_its_memory_starts_again_and_the_page_is_told(stage, monkeypatch):
    monkeypatch.setattr(games, "MAX_INSTANCES", 1)
    agent = Remembers()
    client = connect({"mine": agent})
    stage("red:4,5 yellow:4,5 to_move:red", 3)
    first, second = (new_game(client, ["mine", "mine"]) for _ in range(2))
    for game in (first, second):
        assert play_a_step(client, game).json()["notes"] == []
    [note] = play_a_step(client, first).json()["notes"]
    assert note == "mine started again at roll 2, with no memory of the rolls before."
    turn = record(client, first).turns[1]
    assert agent.told[-3:] == [
        (turn.before, said) for said in ("new game as 0", "new game as 1", turn.die)
    ]


@pytest.mark.parametrize(
    ("listening", "headers", "status"),
    [
        ("127.0.0.1", {"host": "localhost:8456", "origin": "http://localhost:8456"}, 200),
        ("127.0.0.1", {"host": "[::1]:8456"}, 200),
        ("127.0.0.1", {"host": "other.test"}, 403),
        ("127.0.0.1", {"host": "127.0.0.1.other.test"}, 403),
        ("127.0.0.1", {"host": "192.0.2.7:8456"}, 403),
        ("127.0.0.1", {"host": ""}, 403),
        ("127.0.0.1", {"origin": "http://other.test"}, 403),
        ("127.0.0.1", {"origin": "http://127.0.0.1:9"}, 403),
        ("127.0.0.1", {"origin": "null"}, 403),
        ("0.0.0.0", {"host": "192.0.2.7:8456", "origin": "http://192.0.2.7:8456"}, 200),
        ("0.0.0.0", {"host": "other.test"}, 403),
    ],
)
def test_host_and_origin_are_checked(listening, headers, status):
    client = connect(host=listening)
    assert client.get("/", headers=headers).status_code == status
    opened = client.post("/api/games", json={"seats": ["human"] * 4}, headers=headers)
    assert opened.status_code == (201 if status == 200 else status)


@pytest.mark.parametrize(
    ("path", "content", "headers", "status"),
    [
        ("games", "{}", {"content-type": "text/plain"}, 415),
        ("games", " " * 20_000, JSON, 413),
        ("replays", iter([b" " * 2**19] * 3), JSON, 413),
        ("games", "[" * 9000, JSON, 400),
        ("games", b"\xff\xfe\x00", JSON, 400),
        ("games", '{"\\ud800": 1}', JSON, 400),
        ("games", '{"rules": "house.toml", "seats": []}', JSON, 400),
        ("games", '{"rules": {"players": 9}}', JSON, 400),
        ("games", '{"seats": ["human"]}', JSON, 400),
        ("forms", '{"changes": {"players": 9}}', JSON, 400),
        ("forms", '{"changes": {"stars": true}}', JSON, 400),
        ("continuations", '{"id": "a", "record": ""}', JSON, 400),
        ("games/absent/actions", "{}", JSON, 404),
        ("replays", "", JSON, 400),
    ],
    ids=lambda value: str(value)[:16] if isinstance(value, str | int) else "",
)
def test_a_bad_request_gets_a_reason(client, path, content, headers, status):
    response = client.post(f"/api/{path}", content=content, headers=headers)
    assert response.status_code == status
    assert response.json()["error"]


def test_at_the_limit_only_a_finished_or_idle_game_makes_room(client, monkeypatch):
    monkeypatch.setattr(games, "MAX_OPEN_GAMES", 2)
    oldest, finished = new_game(client), new_game(client)
    assert client.post("/api/games", json={"seats": ["human"] * 4}).status_code == 429
    play_out(client, finished)
    newest = new_game(client)
    assert [client.get(game).status_code for game in (finished, newest, oldest)] == [404, 200, 200]
    monkeypatch.setattr(games, "IDLE_SECONDS", 0)
    new_game(client)
    assert [client.get(game).status_code for game in (newest, oldest)] == [404, 200]


def test_a_saved_game_opens_in_any_encoding_and_a_bad_move_is_named(client, monkeypatch):
    game = play_out(client, new_game(client))
    replay = client.post("/api/replays", content=game.to_json().encode("utf-16"), headers=JSON)
    assert replay.json()["record"] == game.to_json()
    assert len(replay.json()["chances"]) == len(replay.json()["frames"]) == len(game.turns) + 1
    assert replay.json()["chances"][-1][game.position.winner] == 1

    edited = json.loads(game.to_json())
    edited["turns"][0] = {"die": 3, "piece": 0}
    assert client.post("/api/replays", json=edited).json()["error"].startswith("move 1: ")
    monkeypatch.setattr(views, "MAX_REPLAY_ROLLS", 10)
    with pytest.raises(LudoError, match="at most 10 rolls"):
        views.judged(game)


def test_games_that_wait_for_a_slow_agent_hold_up_nothing_else(stage, monkeypatch):
    class Slow:
        def choose(self, position, die):
            release.wait()
            return position.legal_moves(die)[0]

    release = threading.Event()
    monkeypatch.setattr(games, "QUICK_MOVE_SECONDS", 0)
    stage("red:4,5 yellow:4,5 to_move:yellow", 3)
    client = connect({"slow": Slow()})
    try:
        waiting = [new_game(client, ["human", "slow"]) for _ in range(50)]
        assert all(act(client, game, 0).json()["thinking"] is not None for game in waiting)
        assert act(client, waiting[0], 0).status_code == 409
        assert client.get("/api/setup").status_code == 200
        assert act(client, new_game(client, ["human"] * 2), 0).json()["die"] == 3
    finally:
        release.set()
    wait_until(lambda: all(client.get(f"{game}?after=0").json()["frames"] for game in waiting))


def kept(game, die=None):
    return {"id": "k" * 22, "record": game.to_json(), "seats": ["human"] * 2, "die": die}


@pytest.mark.parametrize(("die", "status"), [(None, 201), (6, 201), (3, 400), ("6", 400)])
def test_a_kept_game_goes_on_only_with_a_roll_that_could_be_waiting(client, die, status):
    response = client.post("/api/continuations", json=kept(Game(SHORT, 0), die))
    assert response.status_code == status
    if status == 201:
        assert client.get(f"/api/games/{'k' * 22}").json()["die"] == die


def test_of_two_kept_copies_the_further_stands_whichever_comes_first():
    behind, ahead = Game(SHORT, 0), Game(SHORT, 0)
    ahead.play(next(iter(ahead.position.legal_moves(ahead.roll())), None))
    for copies in ((behind, ahead), (ahead, behind)):
        client = connect()
        for copy in copies:
            client.post("/api/continuations", json=kept(copy))
        assert client.get(f"/api/games/{'k' * 22}").json()["record"] == ahead.to_json()
