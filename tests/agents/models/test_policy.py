import dataclasses
import pickle
import random
import subprocess
import sys

import gymnasium
import numpy as np
import pytest

import ludo_agents
import ludo_env
from ludo_agents.models.compiled_policy import MoveInputs
from ludo_agents.models.model_file import Model
from ludo_agents.models.policy import PolicyAgent
from ludo_env import LudoError, Position, PositionBatch, Rules, observe
from ludo_env.observations.encoder import Encoder
from strategies import crowded_position
from support import FIXTURES

TWO = Rules(players=2)
SAVED_POLICY = FIXTURES / "policy-v1.safetensors"


def untrained(rules, observation="tactical", widths=(24, 8), seed=0):
    network, encoder = (
        "moves" if observation == "tactical" else "track",
        Encoder(observation, rules),
    )
    context, move = MoveInputs(network, encoder).sizes
    shapes = {"context": (context, widths[0])}
    for index, shape in enumerate(zip((move, *widths), (*widths, 1), strict=True)):
        shapes |= {f"weight.{index}": shape, f"bias.{index}": shape[1:]}
    rng = np.random.default_rng(seed)
    tensors = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    details = {"observation": observation, "network": network}
    return PolicyAgent(Model("policy", rules, encoder.version, tensors, details), f"policy{seed}")


class AskedBetweenSteps:
    """It plays by the agent's scores, and not through its compiled bot."""

    def __init__(self, agent):
        observation = agent.model.details["observation"]
        self.choose_many = ludo_agents.from_policy(agent.scores, observation).choose_many


def positions_after_play(rules, opponents):
    envs = gymnasium.make_vec("Ludo-v0", 40, rules=rules, opponents=opponents, workers=2)
    envs.reset(seed=0)
    for _ in range(80):
        envs.step(envs.action_masks().argmax(axis=1))
    return list(envs.positions)


@pytest.mark.parametrize(
    ("rules", "observation", "widths"),
    [
        (TWO, "tactical", (24, 8)),
        (Rules.preset("danish"), "tactical", (700,)),
        (Rules(teams=True), "onehot", (24, 8)),
        (Rules.preset("danish", players=3), "board", (24, 8)),
    ],
)
def test_a_policy_plays_inside_the_step_as_it_does_outside(rules, observation, widths, monkeypatch):
    agent = untrained(rules, observation, widths)
    outside = positions_after_play(rules, AskedBetweenSteps(agent))
    copy = pickle.loads(pickle.dumps(agent))
    monkeypatch.setattr(PolicyAgent, "scores", None)  # Asking from Python would now raise.
    assert positions_after_play(rules, copy) == outside


def test_any_number_of_policies_keep_their_own_seats():
    def positions_among(agents):
        envs = ludo_env.self_play_env(40, Rules())
        envs.seat_others(agents, np.ones((3, len(agents))))
        step = envs.reset(seed=0)
        for _ in range(60):
            step = envs.step(step.action_mask.argmax(axis=1))
        return list(envs.positions)

    agents = [untrained(Rules(), seed=seed) for seed in range(7)]
    outside = positions_among(list(map(AskedBetweenSteps, agents)))
    assert positions_among(agents) == outside != positions_among(agents[::-1])


def test_a_policy_too_wide_for_the_step_is_asked_between_steps():
    agent = untrained(TWO, widths=(2048, 4, 4, 4))
    assert agent.bot_for(TWO) is None
    assert ludo_agents.evaluate(agent, "hard", games=12, seed=0).games == 12


def test_move_chances_are_the_softmax_of_the_legal_scores():
    agent, rng, spread = ludo_agents.load(SAVED_POLICY), random.Random(0), []
    for _ in range(60):
        position, die = crowded_position(TWO, rng), rng.randint(1, 6)
        if legal := list(position.legal_moves(die)):
            odds = np.exp(agent.scores(observe(position, die)[None])[0, legal].astype(float))
            chances = agent.move_chances(position, die)
            assert chances == pytest.approx(dict(zip(legal, odds / odds.sum(), strict=True)))
            assert chances[agent.choose(position, die)] > max(chances.values()) - 1e-3
            spread.append(max(chances.values()))
    assert min(spread) < 0.9
    with pytest.raises(LudoError):
        agent.move_chances(Position.start(TWO), 3)


def test_a_users_scores_are_not_taken_for_logits():
    assert not hasattr(ludo_agents.from_policy(lambda seen: seen[:, :4]), "move_chances")


@pytest.mark.parametrize("players", [2, 3])
def test_the_track_network_reads_the_same_from_either_raw_observation(players):
    rules, rng = Rules(players=players), random.Random(0)
    batch = PositionBatch.of(crowded_position(rules, rng) for _ in range(50))
    onehot, board = (
        MoveInputs("track", Encoder(name, rules))(batch.observe(name, 4))
        for name in ("onehot", "board")
    )
    assert np.array_equal(onehot, board) and onehot.any()


def test_a_model_from_the_first_version_still_beats_hard():
    assert ludo_agents.evaluate(SAVED_POLICY, "hard", TWO, 2000, seed=99).win_rate > 0.54


def test_a_model_plays_without_torch():
    script = (
        "import sys, ludo_agents, ludo_env\n"
        "agent = ludo_agents.load(sys.argv[1])\n"
        "agent.choose(ludo_env.Position.start(agent.rules), 6)\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, SAVED_POLICY], check=True)


def test_a_model_plays_other_house_rules():
    agent = ludo_agents.load(SAVED_POLICY)
    assert agent.choose(Position.start(Rules.preset("standard", players=2, pieces=3)), 6) == 0


@pytest.mark.parametrize(
    ("name", "rules", "learned", "asked"),
    [
        ("ppo-duel", Rules(), "players = 2", "players = 4"),
        ("ppo-duel", Rules.preset("danish", players=2), "tries = 1", "tries = 3"),
        ("ppo-duel-raw", Rules.preset("danish", players=2), "tries = 1", "tries = 3"),
        (
            "ppo-duel",
            Rules(players=2, two_colours=True),
            "two_colours = false",
            "two_colours = true",
        ),
        ("ppo-teams", Rules(), "teams = true", "teams = false"),
        ("ppo-danish", Rules(players=2), "players = 4, tries = 3", "players = 2, tries = 1"),
    ],
)
def test_a_refusal_names_the_rules_that_are_its_cause(name, rules, learned, asked):
    message = f"learned a game with {learned} and cannot play one with {asked}:"
    with pytest.raises(LudoError, match=message):
        ludo_agents.load(name).choose(Position.start(rules), 6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"feature_version": 2}, "feature version 2"),
        ({"details": {}}, "observation"),
        ({"details": {"observation": "onehot"}}, "has the shape"),
        ({"tensors": {}}, "lacks the tensor"),
    ],
)
def test_a_mismatched_model_is_refused(changes, message, tmp_path):
    dataclasses.replace(Model.load(SAVED_POLICY), **changes).save(tmp_path / "odd.safetensors")
    with pytest.raises(LudoError, match=message):
        ludo_agents.load(tmp_path / "odd.safetensors")
