import pickle
import random
import re
import warnings
from functools import partial

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given, settings
from hypothesis import strategies as st
from pettingzoo import test as checks
from pettingzoo.utils.conversions import turn_based_aec_to_parallel

import ludo_env
import reference
from ludo_env import Game, LudoError, Position, Rules
from strategies import SIZES, any_rules

TWO = Rules(players=2)


def legal(env):
    return np.flatnonzero(env.observe(env.agent_selection)["action_mask"]).tolist()


def play_out(env, seed=0):
    """Each agent's rewards as `last` reports them, and its final info."""
    rng, rewards, infos = random.Random(seed), {agent: [] for agent in env.agents}, {}
    for agent in env.agent_iter():
        _, reward, terminated, truncated, infos[agent] = env.last()
        rewards[agent].append(reward)
        env.step(None if terminated or truncated else rng.choice(legal(env)))
    return rewards, infos


def with_masked_action(**options):
    """An environment in which piece 3 is home, and so can never move."""
    env = ludo_env.env(**options)
    pieces = dict.fromkeys(env.rules.colours, (1, 3, 5, 56))
    env.reset(seed=0, options={"position": Position(env.rules, pieces)})
    return env


@pytest.mark.parametrize("size", SIZES, ids=str)
@pytest.mark.parametrize(
    ("observation", "reward"), [("tactical", "win"), ("onehot", "place"), ("board", "shaped")]
)
def test_api_test_passes_without_warnings(size, observation, reward):
    with warnings.catch_warnings(action="error"):
        checks.api_test(ludo_env.env(Rules(**size, pieces=2), observation, reward), num_cycles=300)


def test_pettingzoos_other_checks_pass():
    make = partial(pettingzoo.make, "aec", "ludo/ludo_v0", rules=Rules(players=2, pieces=2))
    checks.seed_test(make, num_cycles=50)
    checks.state_test(make(), turn_based_aec_to_parallel(make()))
    checks.parallel_api_test(turn_based_aec_to_parallel(make()), num_cycles=200)
    checks.render_test(make)


@settings(max_examples=40)
@given(any_rules, st.integers(0, 2**70), st.booleans())
def test_it_plays_the_game_of_the_same_seed_and_masks_by_the_reference(rules, seed, auto_move):
    env, game, rng = ludo_env.env(rules, auto_move=auto_move), Game(rules, seed), random.Random(1)
    env.reset(seed=seed)
    while (position := game.position).winner is None:
        die, own = game.roll(), position.pieces[position.to_move]
        moves = list(reference.moves(rules, position.pieces, position.to_move, position.sixes, die))
        if len({own[piece] for piece in moves}) <= auto_move:
            game.play(min(moves, default=None))
            continue
        assert (env.position, env.die) == (position, die)
        assert (env.agent_selection, legal(env)) == (f"player_{position.player}", moves)
        env.step(game.play(rng.choice(moves)).piece)
    assert (env.position, env.die) == (game.position, None)
    assert [info["place"] for info in env.infos.values()] == list(game.position.places)


def test_masks_are_int8_and_zero_off_turn():
    env = ludo_env.env()
    env.reset(seed=0)
    masks = {agent: env.observe(agent)["action_mask"] for agent in env.agents}
    assert {mask.dtype for mask in masks.values()} == {np.dtype(np.int8)}
    assert [agent for agent, mask in masks.items() if mask.any()] == [env.agent_selection]


def test_observations_share_no_memory():
    env = ludo_env.env()
    env.reset(seed=0)
    first, second = env.last()[0], env.last()[0]
    assert not any(np.shares_memory(first[key], second[key]) for key in first)


@pytest.mark.parametrize("size", SIZES, ids=str)
@pytest.mark.parametrize("reward", ["win", "shaped"])
def test_each_agent_is_paid_its_result_exactly_once(size, reward):
    env = ludo_env.env(Rules(**size), reward=reward)
    env.reset(seed=3)
    rewards, _ = play_out(env)
    players, winners = env.rules.players, env.position.winners
    loss = -1 if env.rules.teams else -1 / (players - 1)
    expected = [1 if player in winners else loss for player in range(players)]
    assert [sum(own) for own in rewards.values()] == pytest.approx(expected)
    assert all(any(own[:-1]) == (reward == "shaped") for own in rewards.values())


def test_shaping_pays_the_change_in_lead_and_sums_to_zero():
    def lead(position):
        red, yellow = (sum(p + 12 for p in own if p >= 0) for own in position.pieces.values())
        return (red - yellow) / 272

    env = ludo_env.env(TWO, reward="shaped")
    env.reset(seed=0)
    env.step(legal(env)[0])
    for _ in range(20):
        before = lead(env.position)
        env.step(random.Random(before).choice(legal(env)))
        gain = lead(env.position) - before
        assert env.rewards == pytest.approx({"player_0": gain, "player_1": -gain})


def test_place_rewards_are_evenly_spaced_and_ties_share():
    rules = Rules(pieces=2, exact_finish=False)
    pieces = {"red": (55, 56), "green": (3, 56), "yellow": (-1, 2), "blue": (2, -1)}
    env = ludo_env.env(rules, reward="place", auto_move=False)
    env.reset(seed=0, options={"position": Position(rules, pieces)})
    env.step(0)
    assert list(env.rewards.values()) == pytest.approx([1, 1 / 3, -2 / 3, -2 / 3])


def test_a_masked_action_is_the_offenders_loss():
    env = with_masked_action()
    offender, position = env.agent_selection, env.position
    env.step(3)
    assert env.position == position
    assert all(env.terminations.values()) and not any(env.truncations.values())
    rewards, infos = play_out(env)
    assert rewards.pop(offender) == [-1]
    assert list(rewards.values()) == [[1 / 3]] * 3
    endings = {agent: (info["illegal_action"], info["place"]) for agent, info in infos.items()}
    assert endings == dict.fromkeys(infos, (False, 1)) | {offender: (True, 4)}


def test_a_masked_action_can_raise_and_change_nothing():
    env = with_masked_action(illegal="raise")
    untouched = pickle.loads(pickle.dumps(env))
    with pytest.raises(LudoError, match=r"action 3 is not a legal piece .* \[0, 1, 2\]"):
        env.step(3)
    assert play_out(env) == play_out(untouched)


def test_a_masked_action_can_become_a_random_legal_one():
    env, moved = with_masked_action(illegal="random", auto_move=False), set()
    start = env.position
    for seed in range(30):
        env.reset(seed=seed, options={"position": start})
        env.step(3)
        assert env.infos["player_0"]["illegal_action"] and not env.infos["player_0"]["place"]
        moved |= {n for n in range(4) if env.position.pieces["red"][n] != start.pieces["red"][n]}
    assert moved == {0, 1, 2}


@pytest.mark.parametrize("action", [-1, 4, 1.0, "1", None, True, [0], 2**80])
def test_an_action_outside_the_space_raises_and_changes_nothing(action):
    env = with_masked_action(illegal="random")
    untouched = pickle.loads(pickle.dumps(env))
    with pytest.raises(LudoError, match="an action must be a whole number from 0 to 3"):
        env.step(action)
    assert play_out(env) == play_out(untouched)


def test_use_before_reset_or_after_the_end_says_to_reset():
    env = ludo_env.env(TWO)
    for use in (partial(env.step, 0), partial(env.observe, "player_0"), env.last, env.state):
        with pytest.raises(LudoError, match="reset"):
            use()
    env.reset(seed=0)
    play_out(env)
    with pytest.raises(LudoError, match="reset"):
        env.step(None)


@pytest.mark.parametrize("limit", [{"max_episode_steps": 6}, {"max_cycles": 3}])
def test_a_step_limit_truncates(limit):
    env = pettingzoo.make("aec", "ludo/ludo_v0", rules=TWO, **limit)
    assert (env.max_episode_steps, env.max_cycles) == (6, 3)
    env.reset(seed=0)
    for _ in range(6):
        assert not any(env.truncations.values())
        env.step(legal(env)[0])
    assert all(env.truncations.values()) and not any(env.terminations.values())
    assert play_out(env)[0] == {"player_0": [0], "player_1": [0]}


def test_a_pickle_carries_on_identically_and_independently():
    env = ludo_env.env(TWO, reward="shaped", render_mode="ansi")
    env.reset(seed=5)
    for _ in range(10):
        env.step(legal(env)[-1])
    twin, position = pickle.loads(pickle.dumps(env)), env.position
    assert twin.render() == env.render()
    result = play_out(twin)
    assert env.position == position
    assert play_out(env) == result
    env.reset()
    twin.reset()
    assert env.position == twin.position


def test_state_is_the_same_whoever_is_asked():
    env = ludo_env.env(observation="onehot")
    env.reset(seed=0)
    for _ in range(10):
        env.step(legal(env)[0])
        assert np.array_equal(env.state(), env.observe("player_0")["observation"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observation": "tactcal"}, "Did you mean 'tactical'"),
        ({"reward": "dense"}, "win, place, shaped"),
        ({"illegal": "ignore"}, "lose, raise, random"),
        ({"render_mode": "rgb"}, "rgb_array"),
        ({"rules": 4}, "must be a Rules"),
        ({"auto_move": "no"}, "True or False"),
        ({"max_episode_steps": 0}, "max_episode_steps"),
        ({"max_episode_steps": 4, "max_cycles": 9}, "not both"),
        ({"opponent": "hard"}, "Did you mean 'opponents'"),
        ({"opponents": "hard", "seats": 1}, r"such as seats=\[0\]"),
        ({"opponents": "hard", "seats": []}, r"such as seats=\[0\]"),
        ({"opponents": "hard", "seats": [4]}, "from 0 to 3"),
        ({"opponents": "hard", "seats": [1, 1]}, "twice"),
        ({"opponents": "hard", "seats": range(4)}, "no seat for the opponents"),
        ({"opponents": ["hard"] * 3, "seats": [0, 2]}, "each of the 2 rival seats"),
        ({"opponents": "hard", "partner": "easy"}, "teams = true"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(LudoError, match=message):
        ludo_env.env(**options)


@pytest.mark.parametrize(
    ("reset", "message"),
    [
        ({"seed": -1}, "a seed is a whole number"),
        ({"seed": 1, "options": {"rules": "standard"}}, "cannot change rules"),
        ({"options": {"opponents": "easy"}}, "call set_opponents"),
        ({"options": {"seed": 1}}, r"reset\(seed="),
        ({"options": {"reset_mask": [False]}}, "many games"),
        ({"options": {"position": "start"}}, "must be a Position"),
        ({"options": {"position": Position.start(Rules())}}, "other rules"),
        ({"options": {"position": Position(TWO, {"red": [56] * 4, "yellow": [0] * 4})}}, "over"),
    ],
)
def test_a_bad_reset_leaves_the_game_as_it_was(reset, message):
    env = with_masked_action(rules=TWO)
    untouched = pickle.loads(pickle.dumps(env))
    with pytest.raises(LudoError, match=message):
        env.reset(**reset)
    assert play_out(env) == play_out(untouched)


@pytest.mark.parametrize(
    ("guess", "call"),
    [
        ({"players": 2}, 'ludo_env.env(rules={"players": 2})'),
        ({"num_players": 2, "pieces": 3}, 'ludo_env.env(rules={"players": 2, "pieces": 3})'),
        ({"rules": "danish", "players": 3}, 'env(rules={"preset": "danish", "players": 3})'),
        ({"rules": TWO, "pieces": 3}, 'ludo_env.env(rules={"players": 2, "pieces": 3})'),
        ({"seat": 1}, 'ludo_env.env(opponents="hard", seats=[1])'),
        ({"seats": [1]}, 'ludo_env.env(opponents="hard", seats=[1])'),
        ({"seed": 7}, "reset(seed=7)"),
        ({"num_envs": 8}, "ludo_env.self_play_env"),
    ],
)
def test_a_wrong_guess_is_answered_with_the_right_call(guess, call):
    with pytest.raises(LudoError, match=re.escape(call)):
        ludo_env.env(**guess)


SEATINGS = [
    {},
    {"rules": TWO, "opponents": "hard"},
    {"opponents": ["easy", "random"], "seats": [3, 1]},
    {"rules": {"teams": True}, "opponents": {"easy": 1, "hard": 1}, "seats": [2]},
    {"rules": {"players": 2, "two_colours": True}, "opponents": "normal", "seats": [1]},
]


@pytest.mark.parametrize("options", SEATINGS)
def test_pettingzoos_checks_pass_with_any_seats(options):
    aec = partial(pettingzoo.make, "aec", "ludo/ludo_v0", **options)
    parallel = partial(pettingzoo.make, "parallel", "ludo/ludo_v0", **options)
    with warnings.catch_warnings(action="error"):
        checks.api_test(aec(), num_cycles=200)
        checks.seed_test(aec, num_cycles=50)
        checks.state_test(aec(), parallel())
        checks.parallel_api_test(parallel())
        checks.parallel_seed_test(parallel)


@pytest.mark.parametrize("rules", [TWO, Rules(), Rules(teams=True)], ids=str)
def test_one_seat_against_opponents_is_the_gymnasium_episode(rules):
    options = {"rules": rules, "opponents": {"random": 1, "hard": 1}, "reward": "shaped"}
    env = ludo_env.env(seats=[1], **options)
    single = gymnasium.make("ludo_env:Ludo-v0", seat=1, **options)
    for seed in range(4):
        env.reset(seed=seed)
        observation, info = single.reset(seed=seed)
        expected = (observation, 0, False, False, info)
        for agent in env.agent_iter():
            seen, reward, terminated, _, info = env.last()
            assert agent == "player_1" and np.array_equal(seen["observation"], expected[0])
            assert (reward, terminated) == expected[1:3]
            assert info == {key: expected[4][key] for key in info}
            action = None if terminated else legal(env)[-1]
            env.step(action)
            expected = None if terminated else single.step(action)


def test_opponents_fill_the_other_seats_clockwise_from_the_callers_first():
    env = ludo_env.env(opponents=["easy", "normal"], seats=[3, 1], record=True)
    env.reset(seed=0)
    assert env.possible_agents == env.agents == ["player_1", "player_3"]
    assert env.game.players == ("normal", "learner", "easy", "learner")
    env.opponents = "random"
    env.reset()
    assert env.game.players == ("random", "learner", "random", "learner")
    assert ludo_env.env(opponents="hard").possible_agents == ["player_0"]
    with pytest.raises(LudoError, match="plays every seat"):
        ludo_env.env().set_opponents("hard")


@pytest.mark.parametrize("options", SEATINGS)
def test_every_seat_gets_its_last_reward_once_whoever_wins(options):
    env = ludo_env.env(**options)
    for seed in range(12):
        env.reset(seed=seed)
        rewards, infos = play_out(env)
        loss = -1 if env.rules.teams else -1 / (env.rules.players - 1)
        for agent, own in rewards.items():
            player = int(agent[-1])
            assert own == [0] * (len(own) - 1) + [1 if player in env.position.winners else loss]
            assert infos[agent]["place"] == env.position.places[player]


def test_a_seat_that_is_never_asked_still_gets_its_reward():
    rules = Rules(players=3, exact_finish=False)
    pieces = {"red": (1, 2, 3, 4), "green": (55, 56, 56, 56), "yellow": (1, 2, 3, 4)}
    env = ludo_env.env(rules, opponents="hard", seats=[0, 2])
    env.reset(seed=0, options={"position": Position(rules, pieces), "die": 1})
    assert play_out(env)[0] == {"player_0": [0, -0.5], "player_2": [-0.5]}


@pytest.mark.parametrize("options", SEATINGS)
def test_the_parallel_environment_plays_the_aec_episode(options):
    options = options | {"reward": "shaped"}
    env, parallel = ludo_env.env(**options), ludo_env.parallel_env(**options)
    env.reset(seed=2)
    observations, infos = parallel.reset(seed=2)
    while parallel.agents:
        agent = env.agent_selection
        assert data_equivalence(observations, {each: env.observe(each) for each in env.agents})
        assert infos[agent] == env.infos[agent] | {"active_agent": agent}
        action = legal(env)[-1]
        env.step(action)
        actions = dict.fromkeys(parallel.agents, 99) | {agent: action}
        observations, rewards, terminations, truncations, infos = parallel.step(actions)
        assert (rewards, terminations, truncations) == (
            env.rewards,
            env.terminations,
            env.truncations,
        )
    assert infos == {agent: info | {"active_agent": None} for agent, info in env.infos.items()}
    with pytest.raises(LudoError, match="reset"):
        parallel.step(actions)


def test_the_parallel_environment_needs_the_active_agents_action_and_counts_steps_as_cycles():
    env = ludo_env.parallel_env(max_cycles=3)
    observations, infos = env.reset(seed=0)
    with pytest.raises(LudoError, match=f"an action for '{infos['player_0']['active_agent']}'"):
        env.step({})
    for step in range(3):
        agent = infos["player_0"]["active_agent"]
        action = observations[agent]["action_mask"].argmax()
        observations, _, terminations, truncations, infos = env.step({agent: action})
        assert set(truncations.values()) == {step == 2} and not any(terminations.values())
    assert not env.agents


def test_a_position_with_no_choice_left_is_refused():
    forced = Position(TWO, {"red": (50, 56, 56, 56), "yellow": (50, 56, 56, 56)})
    with pytest.raises(LudoError, match="auto_move=False"):
        ludo_env.env(TWO).reset(options={"position": forced})
