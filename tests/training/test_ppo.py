import dataclasses
import itertools
import pickle
import random
import shutil
import threading

import numpy as np
import pytest
import torch

import ludo_agents
import ludo_env
from ludo_agents.models.model_file import Model
from ludo_agents.models.policy import PolicyAgent
from ludo_env import LudoError, Position, Rules, observe
from ludo_training import PpoBatch, ppo_loss, to_torch, train
from ludo_training.config import Config, PpoSettings
from ludo_training.ppo import lookahead
from ludo_training.ppo.algorithm import Collector, sampled_targets
from ludo_training.ppo.learner import PpoLearner, Rivals
from ludo_training.ppo.network import sample_of_random_play
from ludo_training.ppo.soap import Soap
from strategies import crowded_position
from support import FIXTURES

TWO = Rules(players=2)
TINY = {"envs": 16, "rollout_steps": 8, "batch_size": 64}
QUICK = {"rules": TWO, "evaluations": 1, "evaluation_games": 12, "final_games": 12, "workers": 1}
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
    settings = PpoSettings(opponents=("random",), envs=256, batch_size=1024)
    config = Config(seed=0, steps=150_000, rules=TWO, ppo=settings, evaluations=1, workers=1)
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
            scores = torch.tensor(agent.scores(seen))[0]
            assert torch.allclose(scores, learner.network(torch.tensor(seen))[0][0], atol=1e-4)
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
    first, resumed = learner_for(lookahead=False), learner_for(lookahead=False)
    learn(first, 20)
    resumed.restore(saved := Model("checkpoint", TWO, 1, first.checkpoint()))
    first._collector = first._next_rollout = None  # Games in play are not saved.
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


def test_every_decision_of_every_seat_is_learned_from_once_with_what_followed_it():
    rules = Rules(players=3, pieces=2)
    network = learner_for(rules, lookahead=False).network
    collector = Collector(ludo_env.self_play_env(16, rules), PpoSettings(**TINY), seed=0)
    learned, endings = 0, []
    for _ in range(40):
        rollout = collector.collect(network, None, lambda: False)
        decisions, rows = rollout.decisions, rollout.complete_rows
        complete = decisions[rows]
        ends = complete["discount"] == 0
        one_step = np.where(ends, complete["reward"], decisions["value"][complete["next_row"]])
        assert sampled_targets(decisions, 16, 0).returns[rows] == pytest.approx(one_step, abs=1e-5)
        returns = sampled_targets(decisions, 16, 1).returns
        all_steps = np.where(ends, complete["reward"], returns[complete["next_row"]])
        assert returns[rows] == pytest.approx(all_steps, abs=1e-5)
        assert complete["action_mask"][np.arange(len(rows)), complete["action"]].all()
        learned += len(rows)
        endings += complete["reward"][ends].tolist()
    assert learned + len(decisions) - len(rows) == 40 * 128
    assert set(endings) == {1, -0.5}


def test_episode_steps_is_the_length_of_the_games_that_ended():
    learner = learner_for(Rules(players=2, pieces=2), lookahead=False)
    lengths = [
        (metrics["rollout/episode_steps"], 8 * (index + 1))
        for index, metrics in enumerate(learn(learner, 8))
        if "rollout/episode_steps" in metrics
    ]
    assert lengths and all(1 <= length <= steps_so_far for length, steps_so_far in lengths)


def test_the_loss_is_the_papers_for_the_piece_that_was_played():
    generator = torch.Generator().manual_seed(0)
    scores, old_scores = torch.randn(2, 64, 4, generator=generator)
    values, returns, advantages = torch.randn(3, 64, generator=generator)
    actions = torch.randint(4, (64,), generator=generator)
    played = torch.eye(4)[actions]
    masks = (torch.rand(64, 4, generator=generator) < 0.6) | played.bool()
    new, old = (
        torch.distributions.Categorical(logits=each.masked_fill(~masks, -1e8))
        for each in (scores, old_scores)
    )
    batch = PpoBatch(
        observations=torch.empty(64, 0),
        action_masks=masks,
        actions=actions,
        old_log_probs=old.logits,
        old_values=values,
        advantages=played * advantages[:, None],
        weights=played,
        returns=returns,
        clip_range=torch.tensor(0.2),
        entropy_bonus=torch.tensor(0.1),
    )
    ratio = (new.log_prob(actions) - old.log_prob(actions)).exp()
    objective = torch.min(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages)
    expected = (2 * (values - returns) ** 2 - objective - 0.1 * new.entropy()).mean()
    torch.testing.assert_close(ppo_loss(scores, values, batch), expected)


@pytest.mark.parametrize("lookahead", [True, False])
def test_a_users_loss_is_what_the_network_learns_from(lookahead):
    teacher = to_torch("ppo-duel")

    def imitation(scores, values, batch):
        assert scores.shape == batch.weights.shape and values.shape == batch.returns.shape
        torch.testing.assert_close(batch.weights.sum(1), torch.ones(len(values)))
        best = teacher(batch.observations).masked_fill(~batch.action_masks, -1e8).argmax(1)
        return torch.nn.functional.cross_entropy(
            scores.masked_fill(~batch.action_masks, -1e8), best
        )

    def same_loss(scores, values, batch):
        return ppo_loss(scores, values, batch)

    learners = [
        learner_for(loss=each, lookahead=lookahead) for each in (None, same_loss, imitation)
    ]
    for learner in learners:
        learn(learner, 100 if learner is learners[-1] else 3)
    assert same_tensors(learners[0].checkpoint(), learners[1].checkpoint())
    assert win_rate(learners[2].agent(learners[2].export()), "hard", 600) > 0.4


@pytest.mark.parametrize(
    "loss", [lambda s, v, b: 0.0, lambda s, v, b: v, lambda s, v, b: b.clip_range]
)
def test_a_loss_that_cannot_be_minimised_is_explained(loss):
    with pytest.raises(LudoError, match=r"ppo\.loss must return a tensor of one number"):
        learn(learner_for(loss=loss, lookahead=False), 1)


@pytest.mark.parametrize(
    ("rules", "opponent"),
    [
        (Rules.preset("danish", players=3), "hard"),
        (Rules(teams=True), "hard"),
        (Rules(players=2, two_colours=True), "self"),
    ],
)
def test_a_moves_value_is_the_movers_expected_reward_after_it(rules, opponent, monkeypatch):
    monkeypatch.setattr(lookahead, "_FIRST_PHASE_ROLLS", 1)
    config = Config(seed=0, rules=rules, ppo=PpoSettings(opponents=(opponent,)))
    critic = lookahead.LookaheadCritic(config, 1)
    critic.learn(0.0, lambda: False)
    model = critic._td.export()
    assert model.details.get("opponent", "self") == opponent
    network = lookahead.ValueNetwork(model)
    games = ludo_env.self_play_env(24, rules)
    step = games.reset(seed=0)
    for _ in range(100):
        step = games.step(step.action_mask.argmax(axis=1))
    values = critic.frozen()(games.positions, games.dice)
    loss = -0.5 if rules.players == 3 else -1
    for game, (position, die) in enumerate(zip(games.positions, games.dice.tolist(), strict=True)):
        team = position.player % 2 if rules.teams else position.player
        judge = network if opponent == "self" else network.for_team(team)
        for piece in position.legal_moves(die):
            after = ludo_env.position.to_states([position.play(die, piece)])
            chance = judge.chances(rules, after)[0, position.player]
            assert values[game, piece] == pytest.approx(chance + (1 - chance) * loss, abs=1e-5)


def test_a_critic_that_faces_a_bot_is_resumed_and_started_from(monkeypatch):
    monkeypatch.setattr(lookahead, "_FIRST_PHASE_ROLLS", 1)
    first = learner_for(lookahead_rolls=20)
    learn(first, 3)
    saved = Model("checkpoint", TWO, 1, first.checkpoint())
    assert not saved.tensors["lookahead.in_first_phase"]
    resumed, started, selfish = learner_for(), learner_for(), learner_for(opponents=("self",))
    resumed.restore(saved)
    assert same_tensors(resumed.checkpoint(), saved.tensors)
    for learner in (started, selfish):
        learner.start_from(first.export(), saved)
        learn(learner, 1)
    assert (started.steps, selfish.steps) == (128, 0)  # The second must wait for a new critic.


def test_a_run_from_before_the_td_critic_trains_one_before_its_policy_moves(tmp_path):
    folder = shutil.copytree(FIXTURES / "run-ppo-lookahead-v3", tmp_path / "run")
    seen = []
    run = train(None, folder, resume=True, steps=256, callback=lambda each: seen.append(dict(each)))
    assert seen[0]["steps"] == 1024 <= seen[0]["lookahead/rolls"]
    assert "train/loss" not in seen[0]
    assert run.steps == 1280


def test_a_run_starts_from_a_narrower_policy_and_plays_as_it_does():
    model = Model.load(SAVED_POLICY)
    learner = learner_for(policy_layers=(80, 70), lookahead=False)
    learner.start_from(model, None)
    seen = sample_of_random_play(TWO, "tactical", seed=0)
    scores = learner.agent(learner.export()).scores(seen)
    assert scores == pytest.approx(PolicyAgent(model, "narrow").scores(seen), abs=1e-3)
    for widths in (4, 4), (80, 70, 60):
        with pytest.raises(LudoError, match=r"it needs ppo\.policy_layers = \[\d+, \d+\]"):
            learner_for(policy_layers=widths, lookahead=False).start_from(model, None)
    with pytest.raises(LudoError, match="players = 2"):
        learner_for(Rules(), lookahead=False).start_from(model, None)


class Convolution(torch.nn.Module):
    def __init__(self, space):
        super().__init__()
        layer = torch.nn.Conv2d(space.shape[0], 5, 3)
        self.layer = layer.to(memory_format=torch.channels_last)

    def forward(self, observations):
        outputs = self.layer(observations).mean((2, 3))
        return outputs[:, :4], outputs[:, 4]


def test_a_channels_last_network_resumes_with_its_moments_in_place():
    first, resumed = (learner_for(observation="board", network=Convolution) for _ in range(2))
    learn(first, 2)
    resumed.restore(Model("checkpoint", TWO, 1, first.checkpoint()))
    first._collector = first._next_rollout = None  # Games in play are not saved.
    for learner in (first, resumed):
        learn(learner, 1)
    assert same_tensors(first.checkpoint(), resumed.checkpoint())


def test_a_gpu_is_used_from_one_thread(monkeypatch):
    threads = set()

    class Watched(WithDropout):
        def forward(self, observations):
            threads.add(threading.get_ident())
            return super().forward(observations)

    learn(learner_for(workers=2, network=Watched), 2)
    assert len(threads) > 1
    threads.clear()
    # The learner is told that it has a GPU, and its tensors stay on the CPU.
    monkeypatch.setattr("ludo_training.ppo.learner._checked_device", lambda _: torch.device("mps"))
    monkeypatch.setattr(torch.nn.Module, "to", lambda module, _: module)
    learn(learner_for(workers=2, network=Watched), 2)
    assert threads == {threading.get_ident()}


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


def test_ordinary_ppo_learns_to_beat_random_by_self_play_alone():
    """It would not if the rival's rewards were taken for the learner's own."""
    sizes = {"envs": 256, "rollout_steps": 16, "batch_size": 1024}
    snapshots = {"snapshots": 2, "snapshot_every": 20_000}
    learner = learner_for(opponents=("self",), lookahead=False, **snapshots, **sizes)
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


def test_an_opponent_of_weight_0_is_never_met():
    settings = PpoSettings(
        opponents=("easy", "normal", "self", "hard"), opponent_weights=(0, 1, 0, 2), curriculum=0.5
    )
    rivals = Rivals(Config(rules=TWO, ppo=settings), 0, Model.load(SAVED_POLICY), PolicyAgent)
    assert rivals.weights(0.0).tolist() == [[0, 1, 0, 0, 0, 0]]
    assert rivals.weights(0.5).tolist() == [[0, 1, 0, 2, 0, 0]]
    assert not rivals.include_self
    ppo = TINY | {"opponents": ["easy", "hard"], "opponent_weights": [0, 1]}
    assert train(QUICK | {"steps": 128, "ppo": ppo}).steps == 128


@pytest.mark.parametrize(
    ("given", "lookahead"),
    [
        ({}, True),
        ({"ppo": {"observation": "board", "reward": "place"}}, True),
        ({"ppo": {"reward": "shaped"}}, False),
        ({"ppo": {"network": "mine:Network"}}, False),
        ({"init_from": "earlier"}, False),
        ({"ppo": {"gamma": 0.99}}, False),
        ({"rules": {"players": 3}}, True),
        ({"rules": {"players": 3}, "ppo": {"reward": "place"}}, False),
        ({"opponent": "self"}, True),
        ({"opponent": "champion:0"}, False),
        ({"ppo": {"opponents": ["easy", "hard"]}}, False),
        ({"ppo": {"opponents": ["easy", "hard"], "opponent_weights": [0, 1]}}, True),
        ({"rules": {"teams": True}, "ppo": {"partner": "hard"}}, False),
        ({"opponent": "champion:0", "ppo": {"lookahead": True}}, True),
    ],
)
def test_lookahead_is_on_by_default_only_where_its_critic_knows_the_task_and_is_stored(
    given, lookahead
):
    assert Config.from_dict({"rules": TWO} | given).to_dict()["ppo"]["lookahead"] is lookahead


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"opponents": ["easy", "hard"], "opponent_weights": [1]}, "one weight for each"),
        ({"lookahead": True, "reward": "shaped"}, 'lookahead needs the reward "win"'),
        ({"lookahead": True, "gamma": 0.9}, "gamma = 1"),
        ({"opponent_weights": [0]}, "cannot all be 0"),
        ({"loss": "kl"}, "module:attribute"),
        ({"envs": 65_536, "rollout_steps": 64}, "at most 2,097,152"),
        ({"envs": 65_536, "observation": "board"}, "at most 262,144"),
        ({"opponents": []}, "opponents"),
        ({"policy_layers": [0]}, "policy_layers"),
    ],
)
def test_impossible_settings_are_named(table, message):
    with pytest.raises(LudoError, match=message):
        Config.from_dict({"ppo": table})
