import copy
import json
import pickle
from collections import Counter

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

import ludo_agents
from ludo_env import Forfeit, Game, LudoError, Position, Rules
from support import FIXTURES


def finish(game, bots, rolls=10_000):
    agents = [ludo_agents.load(name, seed=0) for name in bots]
    while game.position.winner is None and len(game.turns) < rolls:
        position, die = game.position, game.roll()
        game.play(
            agents[position.player].choose(position, die) if position.legal_moves(die) else None
        )
    return game


def saved_game():
    return json.loads(finish(Game(Rules(players=2), 3), ["hard"] * 2, rolls=12).to_json())


@pytest.mark.parametrize("name", ["classic", "standard", "two-colours"])
def test_golden_games_pin_the_dice_the_rules_and_the_bots(name):
    saved = Game.load(FIXTURES / f"golden-game-{name}.json")
    replayed = finish(Game(saved.rules, 7, players=saved.players), saved.players)
    assert saved.position.winner is not None
    assert replayed.turns == saved.turns
    assert json.loads(replayed.to_json())["version"] == 2


def test_a_danish_game_is_version_2_and_keeps_its_jumps_and_tries():
    path = FIXTURES / "game-v2-danish.json"
    saved = Game.load(path)
    assert finish(Game(saved.rules, 7), ["hard", "random"]).to_json() == path.read_text()
    assert any(turn.tries_again for turn in saved.turns)
    assert any(turn.move.jumps for turn in saved.turns if turn.move)


@pytest.mark.parametrize(
    "rules", [{"teams": True}, {"blocks": "repel"}, {"pieces_out": 1}, {"tries": 3}]
)
def test_a_saved_game_keeps_its_rules(rules):
    assert Game.from_json(Game(rules).to_json()).rules == Rules(**rules)


def test_a_saved_game_replays_without_its_seed(tmp_path):
    game = finish(Game(Rules(players=3), players=["Zoë", "<b>", "李"]), ["easy"] * 3)
    game.save(tmp_path / "new folder" / "game.json")
    loaded = Game.load(tmp_path / "new folder" / "game.json")
    assert (loaded.rules, loaded.players, loaded.turns) == (game.rules, game.players, game.turns)


@settings(max_examples=150)
@given(st.lists(st.text(st.characters(exclude_categories=["Cc", "Cs"])), min_size=3, max_size=3))
@example(["Zoë", "GPT→4", "½"])
def test_any_text_that_we_write_reads_back_the_same(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "names.json"
    game = Game({"players": 2}, players=texts[:2])
    game.record_forfeit(texts[2])
    game.save(path)
    assert (Game.load(path).players, Game.load(path).forfeit) == (tuple(texts[:2]), game.forfeit)


def half_played():
    game = finish(Game(seed=1), ["hard"] * 4, rolls=50)
    game.roll()
    return game


def future(game):
    return finish(game, ["hard"] * 4, rolls=90).turns


def test_a_pickle_or_a_file_with_the_seed_carries_on_identically():
    game = half_played()
    twins = [pickle.loads(pickle.dumps(game)), Game.from_json(game.to_json(), 1)]
    assert [future(twin) for twin in twins] == [future(game)] * 2


@pytest.mark.parametrize("clone", [copy.deepcopy, copy.copy])
def test_a_copy_has_dice_of_its_own_that_follow_from_the_seed(clone):
    def futures():
        game = half_played()
        twins = [clone(game), clone(game)]
        twins += [clone(twin) for twin in twins]
        assert all((twin.turns, twin.die) == (game.turns, game.die) for twin in twins)
        return [future(each) for each in (*twins, game)]

    first = futures()
    assert len(set(first)) == 5
    assert first[-1] == future(half_played())
    assert first == futures()


def test_a_forfeit_ends_the_game_and_is_saved():
    game = half_played()
    expected = Forfeit(game.position.player, game.position.to_move, game.die, "piece 3 cannot move")
    game.record_forfeit("piece 3\ncannot move")
    assert game.to_json() == (FIXTURES / "game-v2-forfeit.json").read_text()
    for ended in (game, Game.load(FIXTURES / "game-v2-forfeit.json")):
        assert (ended.forfeit, ended.is_over, ended.position.winner) == (expected, True, None)
        assert f"forfeited by player_{expected.player}" in repr(ended)
        for call, *arguments in ([ended.roll], [ended.play, 0], [ended.record_forfeit, "again"]):
            with pytest.raises(LudoError, match="the game is over"):
                call(*arguments)


@pytest.mark.parametrize(
    ("rules", "places", "winners"),
    [({}, (2, 4, 1, 3), ()), ({"teams": True}, (1, 2, 1, 2), (0, 2))],
)
def test_a_side_that_forfeits_comes_last(rules, places, winners):
    text = "red:2,2,2,2 green:9,9,9,9 yellow:3,3,3,3 blue:1,1,1,1 to_move:green"
    game = Game(start=Position.parse(text, rules))
    game.record_forfeit("no answer")
    assert (game.places, game.winners) == (places, winners)


def test_each_colour_has_its_own_dice():
    games = [finish(Game(Rules(players=2), 5), [bot, "normal"], 80) for bot in ("hard", "random")]
    first, second = ([t.die for t in game.turns if t.colour == "yellow"][:25] for game in games)
    assert first == second
    assert games[0].turns != games[1].turns


def test_dice_and_first_players_are_fair():
    games = [Game(Rules(players=3), seed) for seed in range(1800)]
    counts = Counter((game.position.to_move, game.roll()) for game in games)
    assert len(counts) == 18
    assert chisquare(list(counts.values())).pvalue > 0.001


def test_a_refused_move_changes_nothing():
    game = Game(Rules(players=2), 0)
    with pytest.raises(LudoError, match="roll before"):
        game.play(None)
    die = game.roll()
    with pytest.raises(LudoError):
        game.play(9)
    assert (game.roll(), game.turns) == (die, ())


@pytest.mark.parametrize(
    ("position", "die", "reason"),
    [
        ("red:-1,-1,-1,56 yellow:0,0,0,0", 3, "entry_roll"),
        ("red:54,-1,-1,56 yellow:0,0,0,0", 3, "exact_roll"),
        ("red:54,25,-1,56 yellow:0,0,0,0", 3, "block"),
        ("red:-1,-1,-1,-1 yellow:26,26,0,0", 6, "block"),
        ("red:1,2,3,4 yellow:0,0,0,0 sixes:2", 6, "third_six"),
    ],
)
def test_a_turn_says_why_it_passed(position, die, reason):
    start = Position.parse(f"{position} to_move:red", Rules(players=2))
    saved = json.loads(Game(start=start).to_json()) | {"turns": [{"die": die, "piece": None}]}
    assert Game.from_json(json.dumps(saved)).turns[0].pass_reason == reason


def test_a_game_as_people_might_retype_it(tmp_path):
    data = saved_game()
    retyped = {key.upper(): value for key, value in data.items()}
    retyped["RULES"] = {"Players": "2", "two-colors": False}
    retyped["TURNS"] = [{"Die": str(turn["die"]), "Piece": turn["piece"]} for turn in data["turns"]]
    (tmp_path / "game.json").write_text(json.dumps(retyped, indent=1), "utf-16", newline="\r\n")
    assert json.loads(Game.load(tmp_path / "game.json").to_json()) == data


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 3, "clock": 1}, "newer ludo-env"),
        ({"format": "chess"}, "format must be 'ludo-game'"),
        ({"players": ["a"]}, "2 names"),
        ({"rules": {"players": 9}}, "rules: players"),
        ({"forfeit": {"die": 7}}, "forfeit: a die must be"),
        ({"start": "red"}, "start: cannot read"),
        (
            {"turns": [{"die": 1}, {"die": 2, "piece": 0}]},
            "move 2: .* cannot move piece 0 with a 2",
        ),
        ({"turns": [{"die": 9}]}, "move 1: a die must be"),
        ({"turns": [{"die": True}]}, "move 1: die"),
        ({"turns": [{"die": 1}] * 50_001}, "at most 50,000"),
    ],
)
def test_errors_name_the_file_and_the_place(tmp_path, change, cause):
    (tmp_path / "game.json").write_text(json.dumps(saved_game() | change))
    with pytest.raises(LudoError, match=rf"game\.json: .*{cause}"):
        Game.load(tmp_path / "game.json")


def loads_or_gives_our_error(text):
    try:
        game = Game.from_json(text)
    except LudoError:
        return
    assert Game.from_json(game.to_json().encode()).turns == game.turns


any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(max_examples=200)
@given(st.data(), any_json)
def test_fuzzed_fields(data, value):
    game = saved_game()
    parent = data.draw(st.sampled_from([game, game["rules"], game["players"], game["turns"][0]]))
    key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else [0, 1]))
    parent[key] = value
    loads_or_gives_our_error(json.dumps(game))


@settings(max_examples=300)
@given(st.integers(0, 800), st.integers(0, 20), st.binary(max_size=6))
def test_fuzzed_bytes(start, cut, insert):
    raw = json.dumps(saved_game()).encode()
    loads_or_gives_our_error(raw[:start] + insert + raw[start + cut :])
