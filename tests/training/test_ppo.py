import copy
import dataclasses
import itertools
import pickle
import random

import numpy as np
import pytest
import torch

import ludo_agents
import ludo_env
from ludo_agents.models.model_file import Model
from ludo_agents.models.policy import PolicyAgent
from ludo_env import LudoError, Position, PositionBatch, Rules, observe
from ludo_training import train
from ludo_training.config import Config
from ludo_training.ppo.backprop import CompiledPasses
from ludo_training.ppo.learner import PpoLearner
from ludo_training.ppo.lookahead import observe_afterstates
from ludo_training.ppo.objective import FIGURES, Objective
from ludo_training.ppo.passes import TorchPasses
from ludo_training.ppo.rivals import Rivals
from ludo_training.ppo.rollouts import Collector
from ludo_training.ppo.settings import PpoSettings
from ludo_training.ppo.soap import Soap
from strategies import crowded_position
from support import FIXTURES

TWO = Rules(players=2)
TINY = {"envs": 16, "rollout_steps": 8, "batch_size": 64}
SAVED_POLICY = FIXTURES / "policy-v1.safetensors"


def learner_for(rules=TWO, workers=1, **settings):
    return PpoLearner(Config(seed=0, rules=rules, ppo=PpoSettings(**TINY | settings)), workers)


def learn(learner, rounds):
    return [learner.learn(index / rounds, lambda: False) for index in range(rounds)]


def same_tensors(a, b):
    return a.keys() == b.keys() and all(np.array_equal(a[name], b[name]) for name in a)


def win_rate(agent, opponent, games=2000):
    return ludo_agents.evaluate(agent, opponent, TWO, games, seed=99).win_rate


def test_a_short_run_clearly_beats_random(tmp_path):
    settings = PpoSettings(opponents=("random",), envs=256, rollout_steps=16, batch_size=1024)
    config = Config(seed=0, steps=200_000, rules=TWO, ppo=settings, evaluations=1, workers=1)
    untrained = PolicyAgent(PpoLearner(config, 1).export(), "untrained")
    train(dataclasses.replace(config, evaluation_games=200, final_games=12), tmp_path)
    trained = win_rate(ludo_agents.load(tmp_path), "random")
    assert trained > 0.85
    assert trained > win_rate(untrained, "random") + 0.1


@pytest.mark.parametrize(
    ("rules", "observation", "reward"),
    [
        (Rules(players=3, pieces=3), "tactical", "place"),
        (Rules(players=2, two_colours=True), "onehot", "shaped"),
        (TWO, "board", "win"),
        (Rules(teams=True), "board", "win"),
    ],
)
def test_the_exported_agent_plays_as_the_torch_network_does(rules, observation, reward, tmp_path):
    learner = learner_for(rules, observation=observation, reward=reward, policy_layers=(37, 8, 16))
    learn(learner, 3)
    learner.export().save(tmp_path / "model.safetensors")
    agent = pickle.loads(pickle.dumps(ludo_agents.load(tmp_path / "model.safetensors")))
    rng, batch, alone = random.Random(0), [], []
    for _ in range(40):
        position, die = crowded_position(rules, rng), rng.randint(1, 6)
        if legal := position.legal_moves(die):
            seen = observe(position, die, observation)[None]
            inputs = torch.tensor(learner.network.prepare(seen)).float()
            scores = torch.tensor(agent.scores(seen))[0]
            assert torch.allclose(scores, learner.network(inputs)[0][0], atol=1e-4)
            assert scores[agent.choose(position, die)] >= scores[list(legal)].max() - 1e-3
            batch.append(seen[0])
            alone.append(scores.numpy())
    assert np.array_equal(agent.scores(np.stack(batch)), alone)


def test_a_seed_repeats_a_run_and_a_checkpoint_holds_all_of_it():
    options = {"opponents": ("self", "easy"), "snapshots": 2, "snapshot_every": 128}
    first = learner_for(**options)
    learn(first, 5)
    saved = first.checkpoint()
    second = learner_for(workers=2, **options)
    learn(second, 5)
    assert same_tensors(second.checkpoint(), saved)
    assert not np.array_equal(saved["snapshot.0.context"], saved["snapshot.1.context"])

    resumed = learner_for(**options)
    resumed.restore(Model("checkpoint", TWO, 1, saved))
    assert same_tensors(resumed.checkpoint(), saved)
    learn(resumed, 1)
    assert resumed.steps == 6 * 128
    assert not same_tensors(resumed.export().tensors, first.export().tensors)


def test_soap_fits_inputs_that_move_together_where_adam_is_slow():
    def error_left(make_optimiser):
        torch.manual_seed(0)
        inputs = torch.randn(512, 1) + 0.02 * torch.randn(512, 12)
        targets = 50 * (inputs[:, :6] - inputs[:, 6:])
        layer = torch.nn.Linear(12, 6)
        optimiser = make_optimiser(layer.parameters(), eps=1e-8)
        for step in range(600):
            optimiser.param_groups[0]["lr"] = 0.3 * (1 - step / 600)
            optimiser.zero_grad()
            (loss := (layer(inputs) - targets).square().mean()).backward()
            optimiser.step()
        return loss.item()

    assert error_left(Soap) < error_left(torch.optim.Adam) / 10


@pytest.mark.parametrize("steps_by_adam", [0, 50])
def test_soap_begins_with_steps_no_longer_than_adams(steps_by_adam):
    """Or else `init_from`, and resuming a run that Adam began, would wreck a trained model."""
    generator = torch.Generator().manual_seed(0)
    weight = torch.nn.Parameter(torch.zeros(32, 64))
    alive = (torch.arange(32) % 4 > 0)[:, None]

    def step(optimiser):
        before = weight.detach().clone()
        weight.grad = alive * torch.randn(weight.shape, generator=generator)
        optimiser.step()
        return float((weight.detach() - before).norm())

    adam, soap = torch.optim.Adam([weight], eps=1e-5, fused=True), Soap([weight], eps=1e-5)
    for _ in range(steps_by_adam):
        step(adam)
    soap.load_state_dict(soap.state_dict() | {"state": adam.state_dict()["state"]})
    longest = soap.defaults["lr"] * weight.numel() ** 0.5
    assert max(step(soap) for _ in range(5)) < longest * 1.01


def test_a_resumed_optimiser_takes_the_step_that_it_would_have_taken():
    first, resumed = learner_for(), learner_for()
    learn(first, 20)
    resumed.restore(saved := Model("checkpoint", TWO, 1, first.checkpoint()))
    first._collector = first._unlearned = None  # Games in play are not saved.
    for learner in (first, resumed):
        learn(learner, 1)
    assert same_tensors(first.checkpoint(), resumed.checkpoint())
    assert any(name.endswith("left_axes") for name in saved.tensors)
    plain = learner_for(optimiser="adam")
    learn(plain, 2)
    assert not any(name.endswith("left_axes") for name in plain.checkpoint())


def test_an_interrupted_rollout_changes_nothing_and_training_can_go_on():
    learner, calls = learner_for(), itertools.count()
    before = learner.checkpoint()
    assert learner.learn(0.0, lambda: next(calls) > 2) == {}
    assert same_tensors(learner.checkpoint(), before)
    assert "train/value_loss" in learn(learner, 1)[0]


def collector_for(rules=TWO, **changes):
    learner = learner_for(rules, **changes)
    settings, network = PpoSettings(**TINY | changes).settled(rules, True), learner.network
    games = ludo_env.self_play_env(settings.envs, rules, settings.observation)
    collector = Collector(games, network.prepare, settings, 0)
    return network, lambda: collector.collect(CompiledPasses(network), lambda: False)


@pytest.mark.parametrize("lookahead", [True, False])
def test_every_decision_of_every_seat_is_learned_from_once_with_what_followed_it(lookahead):
    _, collect = collector_for(Rules(players=3, pieces=2), lookahead=lookahead, gae_lambda=0)
    learned, endings, rollout = 0, [], collect()
    for _ in range(40):
        decisions, inputs = rollout.decisions.copy(), copy.deepcopy(rollout.inputs)
        following = collect()  # It is played while this one is learned from.
        assert decisions.tobytes() == rollout.decisions.tobytes()
        assert same_tensors(inputs, rollout.inputs)
        settled = decisions[rollout.rows]
        ends = settled["discount"] == 0
        later = decisions[settled["next"]]
        expected = later["value"] - later["edges"][np.arange(len(later)), later["piece"]]
        assert (settled["next"][~ends] >= 0).all()
        assert (abs(settled["edges"]).max() > 1e-5) == lookahead
        targets = np.where(ends, settled["reward"], expected)
        assert settled["value"] + settled["advantage"] == pytest.approx(targets, abs=1e-5)
        learned, waiting = learned + len(settled), len(decisions) - len(settled)
        endings += settled["reward"][ends].tolist()
        rollout = following
    assert learned + waiting == 40 * 128
    assert max(endings) > 0 > min(endings) and 0 not in endings


def test_afterstates_are_what_the_mover_would_see_after_each_legal_move():
    games = ludo_env.self_play_env(64, "danish")
    step = games.reset(seed=0)
    for _ in range(150):
        step = games.step(step.action_mask.argmax(axis=1))
    seen, rows = observe_afterstates(games)
    for game, (position, die) in enumerate(zip(games.positions, games.dice.tolist(), strict=True)):
        for move in position.moves(die):
            if position.pieces[position.to_move].index(move.start) == move.piece:  # Not a twin.
                (expected,) = PositionBatch.of([move.after]).observe(player=position.player)
                assert np.array_equal(seen[rows[game, move.piece]], expected)


def loss_as_written(network, rollout, rows, objective):
    """The clipped objective, with a term for each legal piece, for torch to differentiate."""
    decisions = rollout.decisions[rows]
    d = {name: torch.tensor(decisions[name].copy()) for name in decisions.dtype.names}
    tables = [torch.tensor(table[rows]).float() for table in rollout.inputs.values()]
    scores, values, legal = network(tables[0])[0], network(tables[-1])[1], d["legal"].bool()
    logs = scores.masked_fill(~legal, -1e9).log_softmax(1)
    sampled = objective.sample_weight * (d["advantage"] - objective.advantage_mean)
    weights = d["chances"] * d["edges"] + torch.eye(4)[d["piece"]] * sampled[:, None]
    weights, ratios = weights / objective.advantage_std, logs.exp() / d["chances"].where(legal, 1)
    clipped = ratios.clamp(1 - objective.clip_range, 1 + objective.clip_range)
    gains = torch.minimum(weights * ratios, weights * clipped)
    gains = gains - objective.entropy_bonus * logs.exp() * logs
    errors = (values - d["value"] - d["advantage"]).square()
    return objective.value_weight * errors.mean() - (gains * legal).sum(1).mean()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"lookahead": False, "policy_layers": (37, 8, 16), "value_layers": (5,)},
        {"observation": "onehot", "policy_layers": (20,), "value_layers": (70, 3, 9)},
    ],
)
def test_both_kinds_of_pass_give_the_gradient_of_the_loss_as_written(settings):
    network, collect = collector_for(**settings)
    rollout = [collect() for _ in range(4)][-1]
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():  # So that some ratios are clipped.
        for parameter in network.parameters():
            parameter += 0.2 * torch.randn(parameter.shape, generator=generator)
    rows = rollout.rows[:77]
    objective = Objective(len(rows), 0.05, 0.1, 2.0, 0.3, 0.01, 0.2)
    loss = loss_as_written(network, rollout, rows, objective)
    expected = torch.autograd.grad(loss, list(network.parameters()))
    for passes in (CompiledPasses(network), TorchPasses(network, "cpu")):
        network.zero_grad()
        figures = passes.backward(rollout.inputs, rows, rollout.decisions, objective, 0)
        assert 0 < figures[FIGURES.index("clip_fraction")] < 1
        for parameter, gradient in zip(network.parameters(), expected, strict=True):
            torch.testing.assert_close(parameter.grad, gradient, rtol=1e-3, atol=1e-4)


class WithDropout(torch.nn.Sequential):
    def __init__(self, space):
        nn = torch.nn
        super().__init__(nn.LazyLinear(16), nn.Dropout(), nn.BatchNorm1d(16), nn.Linear(16, 5))

    def forward(self, observations):
        outputs = super().forward(observations.mul_(2))
        return outputs[:, :4], outputs[:, 4:]


def distances(positions, dice, players):
    return np.column_stack([positions.pieces.reshape(len(positions), -1) / 56, dice])


@pytest.mark.parametrize(
    "settings",
    [
        {"network": WithDropout},
        {"network": WithDropout, "lookahead": True},
        {"observation": distances, "lookahead": True},
        {"torch_threads": 2},
    ],
)
def test_other_networks_repeat_too_and_leave_torchs_generator_alone(settings):
    before = torch.get_rng_state()
    learners = [learner_for(workers=workers, **settings) for workers in (1, 2)]
    untrained = learners[0].export().tensors
    for learner in learners:
        learn(learner, 4)
    assert same_tensors(*(learner.checkpoint() for learner in learners))
    model = learners[0].export()
    assert not same_tensors(untrained, model.tensors)
    chances = learners[0].agent(model).move_chances(Position.start(TWO), 6)
    assert sum(chances.values()) == pytest.approx(1)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("device", ["cuda", "mps"])
@pytest.mark.parametrize("settings", [{}, {"network": WithDropout}])
def test_a_run_on_a_gpu_learns_resumes_and_leaves_its_generator_alone(device, settings):
    if not (module := torch.get_device_module(device)).is_available():
        pytest.skip(f"no {device} device")
    before, learner = module.get_rng_state(), learner_for(device=device, **settings)
    learn(learner, 3)
    learner.restore(Model("checkpoint", TWO, 1, learner.checkpoint()))
    assert np.isfinite(learn(learner, 1)[0]["train/value_loss"])
    assert torch.equal(before, module.get_rng_state())


def test_self_play_alone_learns_to_beat_random():
    """It would not if the rival's rewards were taken for the learner's own."""
    sizes = {"envs": 256, "rollout_steps": 16, "batch_size": 1024}
    learner = learner_for(opponents=("self",), snapshots=2, snapshot_every=20_000, **sizes)
    learn(learner, 40)
    assert win_rate(PolicyAgent(learner.export(), "self-taught"), "random") > 0.85


def test_the_champion_can_be_a_rival_and_a_wrong_name_is_explained():
    assert learn(learner_for(Rules(), opponents=("champion:0", "self")), 1)[0]
    with pytest.raises(LudoError, match=r"ppo\.opponents: .*Did you mean 'hard'"):
        learner_for(opponents=("hrad",))


def test_a_curriculum_brings_in_opponents_in_order_and_snapshots_share_one_weight():
    settings = PpoSettings(
        opponents=("easy", "hard", "self"), opponent_weights=(1, 2, 6), curriculum=0.5, snapshots=3
    )
    model = Model.load(SAVED_POLICY)
    config = Config(rules=TWO, ppo=dataclasses.replace(settings, past_selves=0.5))
    rivals = Rivals(config, 0, model, PolicyAgent)
    assert [agent and agent.name for agent in rivals.agents] == ["easy", "hard", None, "self", None]
    assert rivals.weights(0.0).tolist() == [[1, 0, 0, 0, 0]]
    assert rivals.weights(0.3).tolist() == [[1, 2, 0, 0, 0]]
    assert rivals.weights(0.5).tolist() == [[1, 2, 3, 3, 0]]
    rivals.add_snapshot(model)
    assert rivals.weights(0.9).tolist() == [[1, 2, 3, 1.5, 1.5, 0]]


@pytest.mark.parametrize(
    ("given", "lookahead"),
    [
        ({}, True),
        ({"ppo": {"observation": "board", "reward": "place"}}, True),
        ({"ppo": {"reward": "shaped"}}, False),
        ({"ppo": {"network": "mine:Network"}}, False),
        ({"init_from": "earlier"}, False),
        ({"rules": {"players": 3}}, False),
        ({"rules": {"players": 2, "two_colours": True}}, False),
        ({"rules": {"teams": True}, "ppo": {"lookahead": True}}, True),
    ],
)
def test_lookahead_is_on_by_default_only_where_it_helps_and_is_stored(given, lookahead):
    assert Config.from_dict({"rules": TWO} | given).to_dict()["ppo"]["lookahead"] is lookahead


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"opponents": ["easy", "hard"], "opponent_weights": [1]}, "one weight for each"),
        ({"lookahead": True, "reward": "shaped"}, 'lookahead needs the reward "win"'),
        ({"envs": 65_536, "rollout_steps": 64}, "at most 2,097,152"),
        ({"envs": 65_536, "observation": "board"}, "at most 262,144"),
        ({"opponents": []}, "opponents"),
        ({"policy_layers": [0]}, "policy_layers"),
    ],
)
def test_impossible_settings_are_named(table, message):
    with pytest.raises(LudoError, match=message):
        Config.from_dict({"ppo": table})
