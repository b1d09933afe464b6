"""Measuring and watching from Python."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

import ludo_agents
from ludo_agents import AgentError, analyse, compare, evaluate, from_policy, from_value, load, play
from ludo_env import (
    Game,
    LudoError,
    Position,
    PositionBatch,
    Rules,
    observation_layout,
    self_play_env,
)

TWO, TEAMS, SHORT = {"players": 2}, {"teams": True}, {"players": 2, "pieces": 2}


class Counting:
    def __init__(self):
        self.seats = set()

    def choose(self, position, die):
        self.seats.add(position.player)
        return position.legal_moves(die)[0]


def mid_game(rules):
    envs = self_play_env(50, rules)
    envs.reset(seed=0)
    for _ in range(25):
        envs.step(envs.action_masks().argmax(axis=1))
    return envs.positions, envs.dice


def test_python_and_the_commands_give_the_same_and_python_leaves_no_trace(
    command, tmp_path, capsys
):
    found = evaluate("champion:0", "easy", TWO, games=200, seed=3, luck_adjusted=True)
    both = compare("hard", "normal", rules=TWO, games=200, seed=3)
    game = play(["champion:0", "easy"], seed=3)
    review = analyse(game, "champion:0")
    assert capsys.readouterr() == ("", "") and not list(tmp_path.iterdir())

    def printed(line):
        return json.loads(command(*line.split(), "--json").out)

    flags = "--players 2 --games 200 --seed 3"
    assert found.to_dict() == printed(f"bench champion:0 --opponent easy --luck-adjusted {flags}")
    assert both.to_dict() == printed(f"compare hard normal {flags}")
    command("watch", "champion:0", "easy", "--seed", 3, "--save", "game.json")
    assert Game.load("game.json").to_json() == game.to_json()
    assert review.to_dict() == printed("analyse game.json --agent champion:0")
    assert found.agent == game.players[0] == f"{load('champion').name}:0"


def test_a_comparison_of_two_agents_with_one_name_says_which_is_better():
    class Mine:
        def __init__(self, bot):
            self.choose = load(bot).choose

    report = str(compare(Mine("normal"), Mine("hard"), "normal", {"players": 4}, 600, 0, workers=1))
    assert "Mine (first)" in report and "Mine (second) does better." in report


def test_a_comparison_is_paired_and_its_interval_covers_the_truth():
    same = compare("hard", "hard", "easy", TWO, games=1000, seed=0)
    assert same.difference == 0 and 0 < same.ci95[1] < 0.01
    truth = compare("hard", "normal", "easy", TWO, games=60_000, seed=0)
    assert truth.difference == pytest.approx(truth.a.win_rate - truth.b.win_rate)
    found = (compare("hard", "normal", "easy", TWO, 200, seed).ci95 for seed in range(1, 301))
    assert 0.92 < np.mean([low <= truth.difference <= high for low, high in found]) < 0.99


def test_several_opponents_are_rotated_and_a_wrong_number_is_refused():
    rivals = [Counting() for _ in range(3)]
    result = evaluate("hard", rivals, games=48, seed=0)
    assert [rival.seats for rival in rivals] == [{0, 1, 2, 3}] * 3
    assert len(result.to_dict()["opponents"]) == 3
    with pytest.raises(LudoError, match="each of the 3 rival seats, not 2"):
        evaluate("hard", ["easy", "normal"])


def test_under_teams_par_is_a_half_and_a_partner_matters():
    assert evaluate("hard", "hard", TEAMS, games=400, seed=0).win_rate == 0.5
    weak = evaluate("hard", "hard", TEAMS, games=2000, seed=0, partner="random")
    strong = evaluate("champion:0", "hard", TEAMS, games=400, seed=0, luck_adjusted=True)
    assert weak.ci95[1] < 0.4 < 0.55 < strong.luck_adjusted.ci95[0]
    review = analyse(play(["hard"] * 4, rules=TEAMS | {"pieces": 2}, seed=0), "champion:0")
    assert all(a == c and b == d for a, b, c, d in review.chances)


def test_precision_is_met_when_wins_are_rare():
    found = [evaluate("random", "hard", precision=0.008, seed=seed) for seed in range(20)]
    widths = [max(x.win_rate - x.ci95[0], x.ci95[1] - x.win_rate) for x in found]
    assert max(x.win_rate for x in found) < 0.05 and sum(width > 0.008 for width in widths) <= 1


def test_from_policy_plays_the_best_legal_piece():
    layout = observation_layout("tactical", TWO)

    def furthest(seen):
        moves = seen[:, layout.fields["moves"]].reshape(len(seen), 4, layout.move_size)
        return moves[:, :, layout.move_fields["rank"].start]

    positions, dice = mid_game(TWO)
    own = positions.pieces[np.arange(50), positions.to_move]
    expected = np.where(positions.legal_mask(dice), own, -2).argmax(axis=1)
    assert np.array_equal(from_policy(furthest).choose_many(positions, dice), expected)
    with pytest.raises(AgentError, match=r"shape \(\d+, 4\)"):
        evaluate(from_policy(lambda seen: seen), games=4)


@pytest.mark.parametrize("rules", [TWO, TEAMS])
def test_from_value_searches_as_the_champion_does(rules):
    positions, dice = mid_game(rules)
    mine, champion = from_value(load("champion:0").win_chances_many, depth=1), load("champion:1")
    assert np.array_equal(mine.choose_many(positions, dice), champion.choose_many(positions, dice))
    assert champion.win_chances_many(positions)[7].tolist() == list(
        champion.win_chances(positions[7])
    )
    with pytest.raises(LudoError, match="NaN"):
        from_value(lambda batch: np.full((len(batch), 4), np.nan)).win_chances_many(
            PositionBatch.start(Rules(), 2)
        )


@pytest.mark.parametrize("value", [-0.5, 1.01, np.inf])
def test_from_value_refuses_what_is_no_chance(value):
    agent = from_value(lambda batch: np.full((len(batch), 4), value))
    with pytest.raises(LudoError, match=r"from 0 \(lost\) to 1 \(won\).*tanh"):
        agent.move_values(Position.start("classic"), 6)


def test_a_padded_policy_is_asked_in_three_sizes_and_plays_the_same():
    sizes = set()

    def scores(seen):
        sizes.add(len(seen))
        return seen[:, -40:].reshape(-1, 4, 10).sum(axis=2)

    padded = evaluate(from_policy(scores, pad=True), rules=SHORT, games=2500, seed=0)
    assert sizes == {16, 128, 1024}
    assert padded == evaluate(from_policy(scores, pad=False), rules=SHORT, games=2500, seed=0)
    assert len(sizes) > 20


def test_a_jitted_policy_compiles_three_times_at_most():
    jax, compiled_for = pytest.importorskip("jax"), []

    @jax.jit
    def scores(seen):
        compiled_for.append(len(seen))
        return seen[:, -4:]

    assert evaluate(from_policy(scores), rules=SHORT, games=300, seed=0).games == 300
    assert sorted(compiled_for) == [16, 128, 1024]


def test_a_tensor_that_needs_a_gradient_is_an_answer_and_ragged_rows_are_explained():
    positions, dice = mid_game(TWO)
    weight = torch.ones(1, requires_grad=True)
    assert len(from_policy(lambda s: weight.expand(len(s), 4)).choose_many(positions, dice)) == 50
    judge = from_value(lambda batch: weight.expand(len(batch), 2) / 2)
    assert judge.win_chances(positions[0]) == (0.5, 0.5)
    for adapter in (from_policy, from_value):
        with pytest.raises(AgentError, match="rows of one length"):
            evaluate(adapter(lambda seen: [[0.5], [0.5, 0.5]]), games=4)


def test_agents_that_were_trained_under_different_rules_need_rules_to_be_compared():
    a, b = Counting(), Counting()
    a.rules, b.rules = Rules(**SHORT), Rules(**SHORT, blocks="forbidden")
    for pair in ((a, b), (b, a)):
        with pytest.raises(LudoError, match=r"different rules .* give the rules"):
            compare(*pair, games=2)
    standings = ludo_agents.league([a, b], b.rules, games=2)
    for result in (compare(a, b, rules=b.rules, games=2), evaluate(b, games=2), standings):
        assert b.rules.summary() in " ".join(str(result).split())


def test_results_show_in_a_notebook_with_names_as_text(tmp_path):
    agent = Counting()
    agent.name = "<b>mine</b>"
    short = TWO | {"pieces": 2, "entry_rolls": [1, 6]}
    game = play([agent], rules=short, seed=0)
    standings = ludo_agents.league([agent], short, games=20)
    review = analyse(game, "champion:0")
    for result in (evaluate(agent, rules=short, games=20), standings, review, game):
        assert "&lt;b&gt;mine" in result._repr_html_() and "<b>" not in result._repr_html_()
    assert standings.plot()._repr_png_()[1:4] == review.plot()._repr_png_()[1:4] == b"PNG"
    game.save_animation(tmp_path / "game.gif")
    assert Image.open(tmp_path / "game.gif").n_frames > len(game.turns)


@pytest.mark.parametrize(
    ("function", "keyword"),
    [("evaluate", "opponents"), ("diagnose", "ray"), ("win_rates", "worker")],
)
def test_a_keyword_that_a_function_does_not_take_is_refused(function, keyword):
    with pytest.raises(TypeError, match=f"unexpected keyword argument '{keyword}'"):
        getattr(ludo_agents, function)("hard", **{keyword: 1})
