import sys

import pytest
from PIL import Image

import ludo_agents
from ludo_agents import analyse
from ludo_env import Game, LudoError, Position, Rules
from support import FIXTURES

pytestmark = pytest.mark.usefixtures("solved")

TWO_PIECES = Rules(players=2, pieces=2)
CAPTURE = "red:30,2 yellow:7,56 to_move:red"  # A three captures.


def played(rules, *names, seed=0, start=None):
    game = Game(rules, seed, start=start, players=names)
    agents = [ludo_agents.load(name, seed) for name in names]
    while (position := game.position).winner is None:
        die = game.roll()
        legal = position.legal_moves(die)
        game.play(agents[position.player].choose(position, die) if legal else None)
    return game


@pytest.fixture
def saved(tmp_path):
    """A full two-player game that reaches the solved endgame."""
    rules = Rules(players=2)
    start = Position(rules, {"red": (56, 49, 10, -1), "yellow": (56, 56, 4, 20)})
    game = played(rules, "hard", "random", seed=1, start=start)
    game.save(tmp_path / "game.json")
    return game


@pytest.mark.parametrize("seed", range(3))
def test_luck_and_errors_explain_the_whole_result(seed):
    game = played(TWO_PIECES, "hard", "random", seed=seed)
    analysis = analyse(game)
    red, yellow = analysis.players
    explained = analysis.chances[0][0] + red.luck - red.error + yellow.error
    assert analysis.chances[-1][game.position.winner] == 1
    assert explained == pytest.approx(analysis.chances[-1][0], abs=1e-4)
    assert red.luck == pytest.approx(red.own_luck - yellow.own_luck, abs=1e-5)
    assert len(analysis.chances) == len(analysis.luck) + 1 == len(game.turns) + 1


def test_perfect_play_has_no_error():
    perfect, random = analyse(played(TWO_PIECES, "perfect", "random")).players
    assert (perfect.error, perfect.blunders) == (0, 0)
    assert perfect.decisions > 0
    assert random.error > 0


def test_a_missed_capture_is_a_blunder():
    start = Position.parse(CAPTURE, TWO_PIECES)
    game = next(g for seed in range(99) if (g := Game(seed=seed, start=start)).roll() == 3)
    game.play(1)
    (decision,) = analyse(game).decisions
    values = ludo_agents.load("perfect").move_values(start, 3)
    assert (decision.turn, decision.played, decision.best, decision.blunder) == (0, 1, 0, True)
    assert (decision.position, decision.kind) == (start, "missed capture")
    assert decision.loss == pytest.approx(values[0] - values[1])


@pytest.mark.parametrize(
    "rules",
    [Rules.preset("danish", pieces_out=1), Rules(players=2, pieces=3, two_colours=True)],
)
def test_decisions_are_the_rolls_whose_moves_differ(rules):
    game = played(rules, *["easy"] * rules.players)
    analysis = analyse(game, "champion:0")
    expected = [
        (index, turn.before.player)
        for index, turn in enumerate(game.turns)
        if len({turn.before.pieces[turn.colour][n] for n in turn.before.legal_moves(turn.die)}) > 1
    ]
    assert [(decision.turn, decision.player) for decision in analysis.decisions] == expected
    assert sum(player.luck for player in analysis.players) == pytest.approx(0, abs=1e-4)


def test_the_command_uses_a_cached_table_and_says_so(run, saved, use_empty_cache):
    arguments = ("analyse", "game.json", "--agent", "champion:0")
    result = run(*arguments, "--json")
    first = result["exact_from"]
    fewest_home = [min(p.count(56) for p in turn.before.pieces.values()) for turn in saved.turns]
    assert first == fewest_home.index(2) > 0
    exact = ludo_agents.load("perfect").win_chances(saved.turns[first].before)
    assert result["chances"][first] == list(exact)
    assert f"by the exact table from roll {first + 1}." in run(*arguments)

    cache = use_empty_cache()
    assert run(*arguments, "--json")["exact_from"] is None
    assert f"judge by {result['agent']}+exact" in run(*arguments)
    assert not (cache / "tables").exists()


def test_the_table_has_every_decision_and_marks_the_blunders(run, tmp_path):
    played(TWO_PIECES, "random", "random").save(tmp_path / "game.json")
    decisions = run("analyse", "game.json", "--agent", "perfect", "--json")["decisions"]
    lines = [line.split() for line in run("analyse", "game.json", "--agent", "perfect").split("\n")]
    rows = [words for words in lines if words[1:2] in (["red"], ["yellow"]) and words[0].isdigit()]
    assert [(int(row[0]), row[-1] == "blunder") for row in rows] == [
        (decision["turn"] + 1, decision["blunder"]) for decision in decisions
    ]
    assert any(decision["blunder"] for decision in decisions)


def test_the_plot_is_drawn_with_names_as_text(run, saved, tmp_path):
    text = saved.to_json().replace('"hard"', r'"$\\frac$ _x"')
    (tmp_path / "game.json").write_text(text)
    run("analyse", "game.json", "--agent", "champion:0", "--plot", "chances.png")
    with Image.open(tmp_path / "chances.png") as image:
        colours = {colour for _, colour in image.convert("RGB").getcolors(2**24)}
    assert {(0xE0, 0x43, 0x4B), (0xF6, 0xBB, 0x2A)} <= colours


def test_a_game_with_no_rolls_can_be_analysed(run, tmp_path):
    Game(Rules(players=3), 0).save(tmp_path / "game.json")
    assert "0 rolls, unfinished" in run("analyse", "game.json", "--plot", "chances.svg")
    assert "<svg" in (tmp_path / "chances.svg").read_text()


def test_the_plot_names_the_extra_that_it_needs(run, saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(LudoError, match='install the "plot" extra'):
        run("analyse", "game.json", "--plot", "chances.png")


def test_a_position_is_judged_and_rolled_out(run):
    arguments = ("analyse", "--position", CAPTURE, "--die", 3, "--rollouts", 2000, "--seed", 0)
    result = run(*arguments, "--json")
    assert (result["best"], result["exact"], result["rules"]["pieces"]) == (0, True, 2)
    for move in result["moves"]:
        low, high = move["rollout"]["ci95"]
        assert low < move["chance"] < high
    table = run(*arguments, "--rollout-agent", "hard")
    assert "piece 1 from 30 to 33, capturing yellow's piece 1" in table
    assert "Rollouts by hard: 2,000 games a move, seed 0" in table


def test_one_roll_of_a_game_is_judged_as_in_the_whole(run, saved):
    arguments = ("analyse", "game.json", "--agent", "champion:1", "--json")
    decision = run(*arguments)["decisions"][0]
    result = run(*arguments, "--roll", decision["turn"] + 1)
    assert result["played"] == decision["played"]
    values = {str(move["piece"]): move["chance"] for move in result["moves"]}
    assert values == pytest.approx(decision["values"], abs=1e-6)


def test_a_policys_chances_are_shown_for_a_position_and_for_a_game(run):
    path = FIXTURES / "policy-v1.safetensors"
    policy = ludo_agents.load(path)
    game = played(policy.rules, *["easy"] * policy.rules.players)
    game.save("game.json")
    analysis = analyse(game, path)
    decision = analysis.decisions[0]
    chances = policy.move_chances(decision.position, decision.die)
    assert analysis.agent.startswith("champion")
    assert decision.move_chances == chances
    assert "Policy" in repr(analysis)
    arguments = ("analyse", "game.json", "--roll", decision.turn + 1, "--agent", path)
    assert {m["piece"]: m["move_chance"] for m in run(*arguments, "--json")["moves"]} == chances
    assert all(f"{chance:.2%}" in run(*arguments) for chance in chances.values())
    found = ludo_agents.analyse_position(decision.position, decision.die, path)
    assert found.best == policy.choose(decision.position, decision.die)
    assert {each.move.piece: each.chance for each in found.moves} == pytest.approx(decision.values)


def test_a_forfeit_is_shown_with_the_chance_that_it_threw_away(run):
    game = Game(start=Position.parse(CAPTURE, TWO_PIECES))
    game.record_forfeit("piece 3 cannot move", 3)
    game.save("game.json")
    chance = ludo_agents.load("perfect").win_chances(game.start)[0]
    printed = run("analyse", "game.json", "--plot", "chances.svg")
    assert f"red forfeits a {chance:.1%} chance: piece 3 cannot move" in printed
    assert TWO_PIECES.summary() in printed
    result = run("analyse", "game.json", "--json")
    assert result["forfeit"]["colour"] == "red"
    assert [player["error"] for player in result["players"]] == [chance, 0]
    assert run("analyse", "game.json", "--roll", 1, "--json")["best"] == 0


def test_a_roll_with_no_move_is_explained(run):
    position = "Red: -1, -1, -1 green:1,2,3 yellow:4,5,6 to-move:red"
    printed = run("analyse", "--position", position, "--die", 2, "--rollouts", 10)
    assert "no move, a six is needed" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "either a saved game, or --position"),
        (("game.json", "--position", CAPTURE), "either a saved game, or --position"),
        (("missing.json",), "missing.json"),
        (("game.json", "--die", 3), "--die is only for --position"),
        (("game.json", "--rollouts", 10), "pick it with --roll"),
        (("game.json", "--roll", 9999), "there is no roll 9,999"),
        (("game.json", "--plot", "chances.bmp"), "must end in .png"),
        (("game.json", "--plot", "game.json/chances.png"), "cannot write"),
        (("game.json", "--agent", "hard"), "hard picks moves but gives no win chances"),
        (("game.json", "--agent", "exploiter"), "cannot judge"),
        (("--position", CAPTURE, "--die", 3, "--rollout-agent", "hard"), "needs a number of"),
        (("game.json", "--agent", "perfect"), "at most two pieces left"),
        (("--position", CAPTURE), "give --die"),
        (("--position", CAPTURE, "--die", 3, "--plot", "a.png"), "--plot is only for a whole game"),
        (("--position", "nonsense", "--die", 3), "cannot read the position"),
        (("--position", "red:56,56 yellow:1,2 to_move:red", "--die", 3), "the game is over"),
    ],
)
def test_a_mistake_is_named(arguments, message, run, saved):
    with pytest.raises(LudoError, match=message):
        run("analyse", *arguments)
