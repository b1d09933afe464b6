import random
from contextlib import closing

import numpy as np
import pytest

import ludo_agents
from ludo_agents.builtin import value_agent
from ludo_agents.models.features import HOUSE_RULES
from ludo_agents.models.model_file import Model
from ludo_agents.models.value_network import ValueNetwork, Workspace, evaluate_all, weights_of
from ludo_env import LudoError, Position, Rules
from ludo_env.core.flags import BOUNCE, NO_STACKING, SHELTER
from ludo_env.position import to_states
from ludo_env.rules import CHOICES, draw_rules, pack, teams_of
from ludo_training import train
from ludo_training.config import Config, TdSettings
from ludo_training.td.actor import GameStarter, Samples, lambda_returns
from ludo_training.td.learner import TdLearner
from ludo_training.td.network import Adam, add_gradient, feature_matrix
from strategies import SIZES, crowded_position
from support import WEIGHTS

WHITENED = {"optimiser": "whitened", "batch_size": 4096}


def version_2_network(rules):
    size = "two-sides" if rules.teams or rules.two_colours else f"{rules.players}p"
    return Model.load(WEIGHTS / f"champion-v2-{size}.safetensors")


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_each_layers_gradient_matches_a_finite_difference(size):
    rules, rng = Rules(**size), random.Random(0)
    states = to_states(crowded_position(rules, rng) for _ in range(20))
    states = states[states["winner"] < 0]
    adam = Adam(weights_of(version_2_network(rules)))
    space, first_team_wins = Workspace.of(2, adam.weights), np.array(teams_of(rules)) == 0
    targets = np.tile(first_team_wins, (len(states), 1)).astype(np.float32)
    samples = Samples(np.full(len(states), pack(rules)), states, targets)
    add_gradient(samples, np.arange(len(states)), space, adam.gradient, adam.used)

    def loss():
        evaluate_all(pack(rules), states, space, chances := np.empty_like(targets))
        return -np.log(chances[:, 0].astype(float)).sum()

    for weights, gradient in zip(adam.weights, adam.gradient, strict=True):
        before, norm = loss(), np.linalg.norm(gradient)
        weights += 1e-3 * gradient / norm
        assert loss() - before == pytest.approx(1e-3 * norm, rel=0.05)


def test_targets_carry_corrections_back_within_a_game_only():
    expected = np.array([0.5, 0.7, 0.9, 0.4]).reshape(4, 1, 1)
    reached = np.array([0.6, 0.8, 1.0, 0.3]).reshape(4, 1, 1)
    ended = np.array([False, False, True, False]).reshape(4, 1)
    targets = lambda_returns(expected, reached, ended, trace_decay=0.5)
    assert targets.ravel() == pytest.approx([0.575, 0.75, 0.9, 0.4])


def test_a_short_run_of_self_play_clearly_beats_random(tmp_path):
    rules = Rules.preset("standard", players=2, pieces=2, blocks="passable")
    config = Config(algo="td", seed=0, steps=300_000, evaluations=1, final_games=12, rules=rules)
    train(config, tmp_path)
    result = ludo_agents.evaluate(tmp_path, "random", rules, 2000, seed=1)
    assert result.ci95[0] > 0.65


def learned(rounds, rules, workers=1, start=None, **settings):
    learner = TdLearner(Config(algo="td", seed=0, rules=rules, td=TdSettings(**settings)), workers)
    with closing(learner):
        if start:
            learner.start_from(start, None)
        for done in range(rounds):
            learner.learn(done / rounds, lambda: False)
        return learner.export()


def test_a_best_response_learns_its_own_win_rate_from_either_seat():
    rules, bot = Rules(players=2, pieces=2, exact_finish=False), "random"
    model = learned(60, rules, opponent=bot, actors=1, rolls_per_round=64, games_per_actor=48)
    won = ludo_agents.evaluate(value_agent(model, "mine"), bot, rules, 2000, seed=0).win_rate
    starts = to_states(Position.start(rules, colour) for colour in rules.colours)
    for team in (0, 1):
        expected = ValueNetwork(model).for_team(team).chances(rules, starts)[:, team].mean()
        assert expected == pytest.approx(won, abs=0.05)
    assert won > 0.7


def test_a_best_response_starts_as_the_network_that_it_is_given():
    rules = Rules(teams=True)
    given = version_2_network(rules)
    model = learned(0, rules, start=given, opponent="easy", first_layer=256)
    states = to_states(crowded_position(rules, random.Random(seed)) for seed in range(9))
    expected = ValueNetwork(given).chances(rules, states)
    assert ValueNetwork(model).for_team(1).chances(rules, states) == pytest.approx(expected)
    with pytest.raises(LudoError, match="fitted to easy"):
        learned(0, rules, start=model, first_layer=256)


@pytest.mark.parametrize("settings", [{"opponent": "easy"}, WHITENED], ids=str)
def test_a_run_is_the_same_on_any_number_of_workers(settings):
    one, two = (learned(2, Rules(players=3), workers, **settings) for workers in (1, 2))
    assert np.array_equal(one.tensors["first"], two.tensors["first"])


def test_a_short_run_learns_the_danish_rules():
    rules = Rules.preset("danish", players=2, pieces=2)
    agent = value_agent(learned(40, rules, actors=1), "mine")
    assert ludo_agents.evaluate(agent, "random", rules, 2000, seed=0).ci95[0] > 0.65


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_it_trains_and_plays_under_rules_drawn_from_every_option(size):
    rng = random.Random(str(size))
    for opponent in ("self", "hard"):
        rules = draw_rules(rng, **size)
        mixing = {"mixed_rules": 0.9, "mixed_pieces": 0.5, "feature_version": 3}
        model = learned(2, rules, opponent=opponent, actors=1, games_per_actor=48, **mixing)
        agent = value_agent(model, "mine").with_depth(1)
        assert ludo_agents.evaluate(agent, "random", rules, 12, seed=0).games == 12


def test_a_network_from_before_the_danish_rules_gains_the_features_to_learn_them():
    given, states = version_2_network(Rules()), to_states([Position.start(Rules())])
    model = learned(0, Rules.preset("danish"), start=given, first_layer=256)
    assert (given.feature_version, model.feature_version) == (2, 3)
    expected = ValueNetwork(given).chances(Rules(), states)
    assert ValueNetwork(model).chances(Rules(), states) == pytest.approx(expected)
    with pytest.raises(LudoError, match="feature_version = 2 predates tries = 3"):
        learned(0, Rules(tries=3), feature_version=2)


@pytest.mark.parametrize("opponent", ["self", "hard"])
def test_a_wider_run_gives_the_values_that_its_model_did_and_has_few_dead_units(opponent):
    rules = Rules(players=2)
    given = version_2_network(rules)
    model = learned(0, rules, start=given, first_layer=320, second_layer=128, opponent=opponent)
    turns = ludo_agents.play(["hard", "hard"], rules=rules, seed=0).turns
    states, before, after = (
        to_states(t.before for t in turns),
        ValueNetwork(given),
        ValueNetwork(model),
    )
    after = after if opponent == "self" else after.for_team(0)
    assert np.abs(after.chances(rules, states) - before.chances(rules, states)).mean() < 0.005

    def working_units(model):
        weights = weights_of(model)
        samples = Samples(np.full(len(states), pack(rules)), states, np.zeros((len(states), 2)))
        layer = feature_matrix(2, samples, len(weights.first)) @ weights.first + weights.first_bias
        return (np.maximum(layer, 0) @ weights.second + weights.second_bias > 0).any(axis=0).sum()

    assert working_units(given) < 48 and working_units(model) > 100
    with pytest.raises(LudoError, match="needs first_layer = 320 and second_layer = 128, or more"):
        learned(0, rules, start=model, first_layer=384, opponent=opponent)


def test_the_whitened_optimiser_learns_from_nothing_and_resumes(tmp_path):
    rules = Rules(players=2, pieces=2, exact_finish=False)
    td = TdSettings(first_layer=64, learning_rate=0.02, actors=1, games_per_actor=256, **WHITENED)
    settings = {"algo": "td", "seed": 0, "evaluations": 1, "final_games": 12, "rules": rules}
    steps = train(Config(steps=400_000, td=td, **settings), tmp_path).steps
    assert train(out=tmp_path, resume=True, steps=30_000).steps > steps
    model = tmp_path / "last.safetensors"
    assert ludo_agents.evaluate(model, "random", rules, 2000, seed=1).ci95[0] > 0.65


def test_the_whitened_optimiser_refuses_batches_that_would_make_it_crawl():
    with pytest.raises(LudoError, match="needs a batch_size of at least 4,096, not 256"):
        TdSettings(optimiser="whitened")


def test_mixed_rules_draws_what_it_drew_before_the_danish_options():
    settings = TdSettings(mixed_rules=0.7, mixed_pieces=0.5)
    starter = GameStarter(Rules(players=2), settings, HOUSE_RULES[2])
    flags, states = starter.start(6, np.random.default_rng(1))
    assert flags.tolist() == [8534, 9082, 9526, 9082, 9891, 9771]
    assert states["colour"].tolist() == [2, 0, 2, 0, 0, 2]


@pytest.mark.parametrize(("share", "expected"), [(0, 0.1), (0.5, 0.3), (1, 0.5)])
def test_mixed_blockades_starts_more_games_with_bounce_and_blocks(share, expected):
    settings = TdSettings(mixed_rules=0.5, mixed_blockades=share)
    flags, _ = GameStarter(Rules(), settings, HOUSE_RULES[3]).start(
        20_000, np.random.default_rng(0)
    )
    blockades = (flags & BOUNCE != 0) & (flags & (SHELTER | NO_STACKING) == 0)
    assert blockades.mean() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("settings", [{"mixed_rules": 0.5}, {"feature_version": 3}], ids=str)
def test_mixed_blockades_is_refused_where_none_can_be_drawn(settings):
    with pytest.raises(LudoError, match="needs mixed_rules above 0, and feature_version = 3"):
        learned(0, Rules(), mixed_blockades=0.5, **settings)


def test_the_newest_features_know_every_option():
    """A new option needs a new version of the features, and a champion that is trained on it."""
    sizes = ("players", "pieces", "two_colours", "teams")
    options = {name: set(values) for name, values in CHOICES.items() if name not in sizes}
    assert {name: set(values) for name, values in HOUSE_RULES[max(HOUSE_RULES)].items()} == options


def test_a_run_ignores_the_callers_numpy_settings():
    expected = learned(2, Rules(players=2), actors=1)
    with np.errstate(all="raise"):
        found = learned(2, Rules(players=2), actors=1)
    assert np.array_equal(found.tensors["first"], expected.tensors["first"])


def test_four_players_learn_the_game_in_few_rolls():
    """With 96 games for each actor, there are too few rounds for a result to reach the opening."""
    config = {"algo": "td", "seed": 0, "steps": 300_000, "evaluations": 1, "evaluation_games": 12}
    config |= {"final_games": 1200, "rules": {"players": 4}}
    short, usual = (train(config | {"td": td}) for td in ({}, {"games_per_actor": 96}))
    assert short.ci95[0] > usual.ci95[1]
