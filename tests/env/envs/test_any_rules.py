"""Whole episodes under Danish and drawn rules, and what they tell of captures."""

import random
from collections import Counter

import gymnasium
import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import ludo_env
from ludo_env import Game, Position, Rules
from strategies import any_rules, crowded_position

NAME = "ludo_env:Ludo-v0"
COUNTS = ("captures_made", "captures_suffered", "repelled")
DANISH = Rules.preset("danish")
SEEDS = st.integers(0, 2**32)


def counts_in(game):
    """By player and by the name in an info."""
    counts = Counter()
    for turn in game.turns:
        counts[turn.before.player, "captures_made"] += len(turn.victims)
        counts[turn.before.player, "repelled"] += turn.repelled
        for colour, _ in turn.victims:
            counts[game.rules.player_of(colour), "captures_suffered"] += 1
    return counts


@pytest.mark.parametrize(
    ("yellow", "made", "repelled"),
    [((30, 37, -1), 2, 0), ((30, 37, 37), 1, 1), ((37, 37, -1), 0, 1)],
    ids=["on both stars", "captures and is repelled", "repelled"],
)
def test_a_double_capture_is_told_from_a_repelled_mover(yellow, made, repelled):
    rules = Rules.preset("danish", players=2, pieces=3)
    start = Position(rules, {"red": (1, 20, -1), "yellow": yellow})  # Red's stars are 4 and 11.
    envs = ludo_env.self_play_env(1, rules, auto_move=False)
    single = gymnasium.make(NAME, rules=rules, auto_move=False)
    for each in (envs, single):
        each.reset(seed=0, options={"position": start, "die": 3})
    change, info = envs.step([0]).transition, single.step(0)[4]
    assert change.captures_made.tolist() == [[made, 0]]
    assert change.captures_suffered.tolist() == [[0, made]]
    assert change.repelled.tolist() == [[repelled, 0]]
    assert [info[name] for name in COUNTS] == [made, 0, repelled]


@settings(max_examples=20)
@given(any_rules, SEEDS)
@example(DANISH, 0)
def test_an_episode_is_a_legal_game_that_its_infos_and_rewards_add_up_to(rules, seed):
    start = crowded_position(rules, random.Random(seed)) if seed % 2 else None
    assume(start is None or max(map(min, start.pieces.values())) < 50)  # Or nobody may be asked.
    options = {"rules": rules, "opponents": "normal", "reward": "shaped", "auto_move": False}
    env, envs = gymnasium.make(NAME, record=True, **options), gymnasium.make_vec(NAME, 2, **options)
    infos, paid, over = [env.reset(seed=seed, options={"position": start})[1]], 0, False
    envs.reset(seed=seed, options={"position": start})
    while not over:
        seen, reward, over, _, info = env.step(env.action_masks().argmax())
        many = envs.step(envs.action_masks().argmax(axis=1))
        assert np.array_equal(many[0][0], seen) and many[1][0] == reward
        assert all(many[4][name][0] == info[name] for name in COUNTS)
        infos, paid = [*infos, info], paid + reward
    game, seat = Game.from_json(env.game.to_json()), info["seat"]
    assert game.start == (start or Game(rules, seed).start) and game.position == env.position
    loss = -1 if rules.teams else -1 / (rules.players - 1)
    assert paid == pytest.approx(1 if seat in game.winners else loss)
    counts = counts_in(game)
    assert all(sum(info[name] for info in infos) == counts[seat, name] for name in COUNTS)


@settings(max_examples=8)
@given(any_rules, SEEDS, st.sampled_from([None, 40]))
@example(DANISH, 0, None)
def test_each_agent_is_told_of_each_capture_exactly_once(rules, seed, limit):
    env, told = ludo_env.env(rules, record=True, max_episode_steps=limit), Counter()
    env.reset(seed=seed)
    for agent in env.agent_iter():
        seen, _, terminated, truncated, info = env.last()
        told.update({(env.possible_agents.index(agent), name): info[name] for name in COUNTS})
        env.step(None if terminated or truncated else seen["action_mask"].argmax())
    assert told == counts_in(env.game)


def test_a_reset_keeps_the_tries_that_a_position_has_used():
    rules = Rules.preset("danish", players=2)
    last_try = Position(rules, {"red": (-1,) * 4, "yellow": (5, 9, -1, -1)}, tried=2)
    env = ludo_env.env(rules, record=True)
    env.reset(seed=0, options={"position": last_try, "die": 1})
    assert env.game.start.tried == 2 and env.game.turns[0].after.to_move == "yellow"
