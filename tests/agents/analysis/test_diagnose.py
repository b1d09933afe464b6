import json
import os
import random
import re
import shlex
from html.parser import HTMLParser

import numpy as np
import pytest

import ludo_agents
from benchmarks.judge import Shunning
from ludo_agents import diagnose
from ludo_env import LudoError, Position, Rules
from ludo_env.rules import draw_rules
from support import FIXTURES

DUEL, TWO_PIECES = Rules(players=2), Rules(players=2, pieces=2)
QUICK = "champion:0"


@pytest.fixture(autouse=True)
def _no_table_unless_asked_for(use_empty_cache):
    use_empty_cache()


class Lowest:
    """Moves its lowest piece, and notes what that cost by a judge's own account."""

    name = '<img src=x onerror="ran = 1"> Zoë'

    def __init__(self, judge):
        self.judge, self.losses = ludo_agents.load(judge), []

    def choose(self, position, die):
        values = self.judge.move_values(position, die)
        self.losses.append(max(values.values()) - values[min(values)])
        return min(values)

    def move_chances(self, position, die):
        first, *others = position.legal_moves(die)
        return {first: 0.877} | dict.fromkeys(others, 0.123 / len(others))


@pytest.mark.parametrize(
    ("habit", "rules", "names"),
    [
        ("captures", DUEL, ["missed capture"]),
        ("entering", DUEL, ["staying in the yard"]),
        ("blocks", DUEL, ["missed block"]),
        ("breaking blocks", DUEL, ["holding a block"]),
        ("escapes", DUEL, ["leaving a piece in danger"]),
        ("captures", Rules(teams=True), ["missed capture"]),
        ("entering", Rules.preset("danish"), ["staying in the yard"]),
        ("blocks", Rules.preset("danish"), ["missed block on entering", "missed block"]),
    ],
)
def test_a_planted_flaw_comes_first(habit, rules, names):
    kinds = diagnose(Shunning(habit), "hard", rules, 48, 0, judge="champion:1").kinds
    *planted, costliest_other = kinds[: len(names) + 1]
    assert [kind.name for kind in planted] == names
    for kind in planted:
        assert kind.decisions > 0.9 * kind.opportunities
        assert kind.loss > 2 * costliest_other.loss


@pytest.mark.parametrize(
    "rules", [Rules.preset("danish", players=3), Rules(teams=True, pieces=2, pieces_out=1)]
)
def test_every_decision_of_the_agent_is_counted_once(rules):
    agent = Lowest(QUICK)
    report = diagnose(agent, "easy", rules, 6, 0, judge=QUICK, worst=5)
    losses = sorted(agent.losses, reverse=True)
    assert report.decisions == len(losses)
    assert all(kind.decisions <= kind.opportunities <= len(losses) for kind in report.kinds)
    assert report.mistakes == sum(loss >= 1e-6 for loss in losses)
    assert report.loss == pytest.approx(sum(losses) / 6, abs=1e-5)
    assert sum(kind.loss for kind in report.kinds) == pytest.approx(report.loss, abs=1e-12)
    assert [kind.loss for kind in report.kinds] == sorted(k.loss for k in report.kinds)[::-1]
    assert [each.loss for each in report.worst] == pytest.approx(losses[:5], abs=1e-6)
    for each in (*report.worst, *(kind.example for kind in report.kinds)):
        assert each.values == pytest.approx(agent.judge.move_values(each.position, each.die))
        assert each.move_chances[each.played] == 0.877
    assert all(kind.example.kind == kind.name for kind in report.kinds)


def test_the_games_are_those_of_evaluate_on_any_number_of_workers():
    setting = ("easy", ["normal", "hard"], Rules(players=3, pieces=2), 1000, 4)
    one, three = (diagnose(*setting, judge=QUICK, workers=workers) for workers in (1, 3))
    played = ludo_agents.evaluate(*setting)
    assert one == three
    assert one.evaluation == played


def test_an_agent_that_is_its_own_judge_makes_no_mistake(tmp_path):
    report = diagnose(QUICK, rules=DUEL, games=4, judge=QUICK, out=tmp_path / "report.html")
    assert (report.loss, report.kinds, report.worst) == (0, [], [])
    assert "a mistake in 0 of" in repr(report)
    assert "0.00 points" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_exact_table_judges_wherever_it_applies(solved):
    small, full = (
        diagnose("hard", "perfect", TWO_PIECES, 2000, 0),
        diagnose("hard", games=4, players=2),
    )
    assert small.exact_decisions == small.decisions
    assert small.ci95[0] < 0.0679 < small.ci95[1]
    assert small.evaluation.ci95[0] < 0.5 - small.loss < small.evaluation.ci95[1]
    assert "Judged by the exact table" in repr(small)
    assert diagnose("hard", rules=DUEL, games=48, judge="champion:0+exact").exact_decisions > 0
    assert full.judge.endswith("+exact")
    assert diagnose("hard", rules=TWO_PIECES, games=4, judge=QUICK).exact_decisions == 0


def test_the_intervals_cover_the_truth_about_95_percent_of_the_time(solved):
    def run(games, seed):
        report = diagnose("easy", "hard", TWO_PIECES, games, seed, worst=0, workers=1)
        return {kind.name: kind for kind in report.kinds} | {"all": report}

    truth, runs = run(15_000, 1000), [run(120, seed) for seed in range(60)]
    for name in ("all", *list(truth)[:3]):
        low, high = np.array([found[name].ci95 for found in runs]).T
        assert ((low <= truth[name].loss) & (truth[name].loss <= high)).sum() >= 51
        spread = np.std([found[name].loss for found in runs])
        assert np.mean(high - low) == pytest.approx(2 * 1.96 * spread, rel=0.3)


@pytest.mark.parametrize(
    ("preset", "red", "yellow", "die", "kinds"),
    [
        ("classic", (30, 2), (7, 56), 3, ("needless capture", "missed capture")),
        ("classic", (-1, 14), (-1, 56), 6, ("needless entry", "staying in the yard")),
        ("classic", (10, 10, 41), (-1, -1, 56), 2, ("breaking a block", "holding a block")),
        ("classic", (10, 12), (-1, 56), 2, ("hanging back", "missed block")),
        ("classic", (0, -1), (-1, 56), 6, ("missed block on entering", "needless entry")),
        ("classic", (30, 2), (2, 56), 5, ("racing ahead", "leaving a piece in danger")),
        ("classic", (27, 2), (3, 56), 4, ("moving into danger", "hanging back")),
        ("classic", (52, 2), (-1, 56), 2, ("endgame", "endgame")),
        ("classic", (49, 2), (-1, 56), 2, ("leaving the track too soon", "endgame")),
        ("classic", (6, 14), (-1, 56), 2, ("hanging back", "missed safety")),
        ("classic", (8, 14), (-1, 56), 2, ("leaving safety", "racing ahead")),
        ("danish", (32, 14), (8, 56), 2, ("being repelled", "hanging back")),
        ("danish", (2, 14), (-1, 56), 2, ("hanging back", "missed jump")),
    ],
)
def test_a_mistake_is_named_by_how_the_two_moves_differ(preset, red, yellow, die, kinds):
    """`kinds` is for moving the first piece when the last is best, and the other way round."""
    rules = Rules.preset(preset, players=2, pieces=len(red))
    position, ends = Position(rules, {"red": red, "yellow": yellow}), (0, len(red) - 1)
    for played, kind in zip(ends, kinds, strict=True):

        def values_the_other_piece(positions, other=ends[played == 0]):
            chance = 0.25 + 0.5 * (positions.pieces[:, 0, other] != red[other])
            return np.stack([chance, 1 - chance], axis=1)

        judge = ludo_agents.from_value(values_the_other_piece, depth=0)
        moves = ludo_agents.analyse_position(position, die, judge).moves
        assert [each.kind for each in moves if each.move.piece == played] == [kind]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.ids, self.text = [], [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]
        self.ids += [f"#{value}" for name, value in attributes if name == "id"]

    def handle_data(self, data):
        self.text += data


def commands_in(path):
    """The arguments of each card's command, without its rollouts."""
    commands = re.findall(r"ludo (analyse .*?) --rollouts 10000 --seed 0", Page(path).text)
    return [shlex.split(command) for command in commands]


def values_in(found):
    return {move["piece"]: move["chance"] for move in found["moves"]}


def test_the_report_is_one_page_with_the_chart_the_boards_and_the_policy(tmp_path):
    report = diagnose(Lowest(QUICK), rules=DUEL, games=4, seed=0, judge=QUICK, worst=3)
    report.save_html(tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert Lowest.name in page.text
    assert not {"img", "script", "link"} & set(page.tags)
    assert page.links == page.ids
    assert not re.search(r"url\(|@import", page.text)
    assert all(kind.name in page.text.lower() for kind in report.kinds)
    assert page.tags.count("article") == page.text.count("was played") == 3 + len(page.links)
    for each in report.worst:
        assert f"played Piece {each.played + 1} " in page.text
        assert f"best Piece {each.best + 1} " in page.text
        assert f"{each.values[each.played]:.1%}87.7%" in page.text
    assert "Policy is the probability" in page.text


def test_a_card_says_which_move_breaks_a_block_and_numbers_no_square(tmp_path):
    report = diagnose("random", rules=DUEL, games=24, seed=0, judge=QUICK, worst=200)
    report.save_html(tmp_path / "report.html")
    cards = (tmp_path / "report.html").read_text(encoding="utf-8").split("<article")[1:]
    told = []
    for decision, card in zip(report.worst, cards, strict=False):
        for piece, move in decision.moves.items():
            words = re.search(rf"Piece {piece + 1} ([^<]*)", card)[1]
            assert ("breaks a block" in words) == move.breaks_block
            assert not re.search(r"(from|to|at) \d", words)
            told.append(words)
    assert any(re.search(r", .* and breaks a block", words) for words in told)  # Its third deed.


@pytest.mark.parametrize(
    "rules",
    [
        Rules.preset("danish", players=3, entry_rolls=(1, 6), pieces_out=2),
        Rules(players=2, pieces=2, two_colours=True, three_sixes="send_back"),
        Rules.preset("standard", teams=True, pieces=3, six_bonus=False),
    ],
)
def test_the_report_gives_a_command_that_looks_at_the_same_decision(rules, run, tmp_path):
    report = diagnose("random", rules=rules, games=8, seed=0, judge=QUICK, out="report.html")
    found = run(*commands_in(tmp_path / "report.html")[0], "--json")
    worst = report.worst[0]
    assert found["judge"] == report.judge
    assert values_in(found) == pytest.approx(worst.values, abs=1e-6)
    assert (found["rules"], found["best"]) == (rules.to_dict(), worst.best)
    assert [move["kind"] for move in found["moves"] if move["piece"] == worst.played] == [
        worst.kind
    ]


@pytest.mark.parametrize("judge", [QUICK, "champion:0+exact", "my judge's $HOME.py"])
def test_a_cards_command_repeats_the_verdict_although_a_table_is_cached(
    judge, solved, run, tmp_path
):
    (tmp_path / "my judge's $HOME.py").write_text(
        "import ludo_agents\nAgent = ludo_agents.load('champion-v1:0')\n"
    )
    report = diagnose("random", rules=TWO_PIECES, games=4, seed=0, judge=judge, out="report.html")
    found = run(*commands_in(tmp_path / "report.html")[0], "--json")
    assert found["exact"] == judge.endswith("+exact")
    assert values_in(found) == pytest.approx(report.worst[0].values, abs=1e-6)


def test_a_judge_that_has_no_name_gets_a_python_call_on_its_cards(solved, tmp_path):
    judge = ludo_agents.load("champion:1")
    report = diagnose("random", rules=TWO_PIECES, games=4, seed=0, judge=judge)
    report.save_html(tmp_path / "report.html")
    call = re.search(r"(ludo_agents\..*?) rollouts=", Page(tmp_path / "report.html").text)[1]
    found = eval(f"{call})", {"ludo_agents": ludo_agents, "judge": judge})
    chances = {each.move.piece: each.chance for each in found.moves}
    assert chances == pytest.approx(report.worst[0].values, abs=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_any_rules_can_be_diagnosed_drawn_analysed_and_rolled_out(seed, tmp_path):
    rules = draw_rules(random.Random(seed))
    report = diagnose("random", "normal", rules, 8, 0, judge=QUICK, out=tmp_path / "report.html")
    worst = report.worst[0]
    found = ludo_agents.analyse_position(worst.position, worst.die, QUICK, rollouts=12, seed=0)
    assert {each.move.piece: each.chance for each in found.moves} == pytest.approx(worst.values)
    assert found.rollouts.moves.keys() == worst.values.keys()
    game = ludo_agents.play(["easy"] * rules.players, rules=rules, seed=0)
    totals = ludo_agents.analyse(game, QUICK).players
    assert sum(player.luck for player in totals) == pytest.approx(0, abs=1e-3)


def test_the_command_explains_a_trained_policy(run, tmp_path):
    policy = FIXTURES / "policy-v1.safetensors"
    arguments = ("diagnose", policy, "--games", 12, "--seed", 1, "--judge", QUICK)
    found = run(*arguments, "--json", "--out", "report.html")
    report = diagnose(policy, games=12, seed=1, judge=QUICK)
    assert found == report.to_dict() == json.loads(json.dumps(found))
    worst = report.worst[0]
    assert worst.move_chances == ludo_agents.load(policy).move_chances(worst.position, worst.die)
    assert "Policy" in Page(tmp_path / "report.html").text
    printed = run(*arguments)
    assert all(text in printed for text in (report.rules.summary(), f"{report.loss:.2%}"))


def test_an_agent_in_a_file_is_diagnosed_in_its_own_processes(tmp_path):
    (tmp_path / "last.py").write_text(
        "import os\n"
        "class Agent:\n"
        "    def choose(self, position, die):\n"
        f"        assert os.getpid() != {os.getpid()}\n"
        "        return position.legal_moves(die)[-1]\n"
        "    def move_chances(self, position, die):\n"
        "        return {self.choose(position, die): 1.0}\n"
    )
    setting = {"rules": DUEL, "games": 8, "seed": 0, "judge": QUICK}
    apart = diagnose(tmp_path / "last.py", workers=1, **setting)
    here = diagnose(ludo_agents.load(tmp_path / "last.py"), **setting)
    assert (apart.loss, apart.ci95) == (here.loss, here.ci95)
    worst = apart.worst[0]
    assert worst.move_chances == {piece: float(piece == worst.played) for piece in worst.values}
    apart.save_html(tmp_path / "report.html")
    text = Page(tmp_path / "report.html").text
    assert "Where last.py loses its games" in text
    assert tmp_path.name not in text


class Remembering:
    """Checks that it is asked about one game at a time, in order."""

    games = 0

    def new_game(self, position, player):
        self.games += 1
        self.player, self.home = player, 0

    def choose(self, position, die):
        home = position.pieces[position.to_move].count(56)
        assert position.player == self.player
        assert home >= self.home
        self.home = home
        return position.legal_moves(die)[0]

    def move_chances(self, position, die):
        pytest.fail("it was asked about a position outside its game")


def test_an_agent_with_memory_plays_whole_games_and_is_never_asked_outside_them():
    agent = Remembering()
    report = diagnose(agent, rules=DUEL, games=6, seed=0, judge=QUICK)
    worst = report.worst[0]
    assert (agent.games, worst.move_chances) == (6, None)
    game = ludo_agents.play([agent, "hard"], seed=0)
    assert not any(
        each.move_chances for each in ludo_agents.analyse(game, [agent, "hard"]).decisions
    )
    with pytest.raises(LudoError, match="has new_game"):
        ludo_agents.analyse(game, agent)
    with pytest.raises(LudoError, match="has new_game"):
        ludo_agents.analyse_position(worst.position, worst.die, agent)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"games": 3}, "games must be a whole number from 4"),
        ({"worst": -1}, "worst must be a whole number"),
        ({"judge": "hard"}, "hard picks moves but .* cannot judge"),
        ({"judge": "exploiter"}, "cannot judge"),
        ({"judge": "perfect"}, "at most two pieces left"),
        ({"out": "mine.py", "games": 10**9}, "must end in .html"),
    ],
)
def test_a_mistake_in_the_call_is_named(options, message):
    with pytest.raises(LudoError, match=message):
        diagnose("easy", rules=DUEL, **{"judge": QUICK} | options)
