"""Where each game's dice come from, in every interface."""

import copy
import pickle
from functools import partial

import gymnasium
import numpy as np
import pytest
from pettingzoo.utils import OrderEnforcingWrapper

import ludo_env

NAME = "ludo_env:Ludo-v0"
MAKERS = {
    "aec": lambda: OrderEnforcingWrapper(ludo_env.env()),
    "single": lambda: gymnasium.make(NAME, max_episode_steps=500, record=True),
    "vector": lambda: gymnasium.wrappers.vector.RecordEpisodeStatistics(
        gymnasium.make_vec(NAME, 3)
    ),
    "self-play": lambda: ludo_env.self_play_env(3),
}
MANY = [lambda count: gymnasium.make_vec(NAME, count), ludo_env.self_play_env]


def bare(env):
    return getattr(env, "unwrapped", env)


def future(env, steps=6):
    """Each game's position after playing the lowest legal piece for a while."""
    for _ in range(steps):
        env.step(bare(env).action_masks().argmax(axis=-1))
    return list(bare(env).positions)


def started(env, seed):
    env.reset(seed=seed)
    return env


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_deep_copy_has_dice_of_its_own_and_a_pickle_is_exact(make):
    env, truth = started(make(), 3), future(started(make(), 3))
    twins = [copy.deepcopy(env) for _ in range(3)]
    twins.append(copy.deepcopy(twins[0]))
    for twin in map(bare, twins):
        assert twin.positions == bare(env).positions and twin.np_random_seed == -1
        assert np.array_equal(twin.dice, bare(env).dice)
    assert len({bare(each).np_random.random() for each in (env, *twins)}) == 5
    futures = list(map(future, twins))
    assert len({*truth, *sum(futures, [])}) == 5 * len(truth)  # noqa: RUF017
    assert future(pickle.loads(pickle.dumps(env))) == truth == future(env)
    assert future(copy.deepcopy(started(env, 3))) == futures[0]


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_copy_does_not_know_the_next_game_either(make):
    env = started(make(), 0)
    twin = copy.deepcopy(env)
    assert not set(future(started(env, None))) & set(future(started(twin, None)))


@pytest.mark.parametrize(
    "make", [ludo_env.env, ludo_env.parallel_env, partial(gymnasium.make, NAME)]
)
def test_playing_a_copy_to_its_end_changes_nothing_in_the_original(make):
    env = started(make(reward="shaped", record=True, render_mode="ansi"), 1)
    env.notes = [1]
    before, twin = pickle.dumps(env), copy.deepcopy(copy.deepcopy(env))
    twin.notes.append(2)
    while twin.die:
        space = twin.action_space("player_0") if callable(twin.action_space) else twin.action_space
        action = space.sample(twin.action_masks().astype(np.int8))
        twin.step(dict.fromkeys(twin.agents, action) if make is ludo_env.parallel_env else action)
    assert twin.game.position == twin.position and twin.render() != env.render()
    untouched = pickle.loads(before)
    for name in ("agents", "infos", "rewards", "terminations", "notes", "position", "spec"):
        assert getattr(env, name, None) == getattr(untouched, name, None)
    own_space = env.action_space("player_0") if callable(env.action_space) else env.action_space
    assert env.game.turns == untouched.game.turns and own_space == space and own_space is not space


def test_assigning_np_random_sets_a_copys_dice():
    root = started(gymnasium.make(NAME, auto_move=False), 0)

    def future_under(seed):
        twin = copy.deepcopy(root)
        twin.np_random = np.random.default_rng(seed)
        assert (twin.position, twin.die) == (root.position, root.die)
        return future(twin)[0]

    assert len({future_under(seed) for seed in (*range(10), 0)}) == 10


@pytest.mark.parametrize("make", MANY)
def test_neighbouring_seeds_share_no_game(make):
    envs = make(64)
    games = [game for seed in (1, 2, 3) for game in future(started(envs, seed))]
    envs.np_random = np.random.default_rng(4)
    assert len({*games, *future(started(envs, None))}) == 4 * 64


@pytest.mark.parametrize(("make", "single"), [(MANY[0], MAKERS["single"]), (MANY[1], ludo_env.env)])
def test_the_first_game_is_the_single_environments_and_a_list_names_each(make, single):
    alone = [future(started(single(), seed))[0] for seed in (5, 9)]
    assert future(started(make(8), 5))[0] == alone[0]
    assert future(started(make(2), np.array([5, 9]))) == alone == future(started(make(2), [5, 9]))
    assert future(started(make(2), [None, 9]))[1] == alone[1]


@pytest.mark.parametrize("make", MANY)
def test_a_reset_mask_resets_only_its_games(make):
    envs = started(make(3), 0)
    fresh, played = list(envs.positions), future(envs)
    envs.reset(seed=0, options={"reset_mask": np.array([False, True, False])})
    assert list(envs.positions) == [played[0], fresh[1], played[2]]
    assert future(envs)[0] == future(started(make(3), 0), 12)[0]


def test_an_unseeded_environment_that_is_sent_to_two_processes_plays_two_games():
    sent = pickle.dumps(gymnasium.make_vec(NAME, 2))
    first, second = (future(started(pickle.loads(sent), None)) for _ in range(2))
    assert not set(first) & set(second)


@pytest.mark.parametrize("name", ["CartPole-v1", NAME])
def test_np_random_behaves_as_it_does_in_cartpole(name):
    def openings(env):
        return [env.reset()[0].tobytes() for _ in range(4)]

    seeded, assigned, unseeded, repeated = (gymnasium.make(name) for _ in range(4))
    assigned.np_random = np.random.default_rng(7)
    assert seeded.reset(seed=7)[0].tobytes() == assigned.reset()[0].tobytes()
    assert openings(seeded) == openings(assigned)
    assert (seeded.np_random_seed, assigned.np_random_seed) == (7, -1)
    unseeded.reset()
    repeated.reset(seed=unseeded.np_random_seed)
    assert openings(unseeded) == openings(repeated)
    seeded.np_random = assigned.np_random = np.random.default_rng(1)
    assert openings(seeded) != openings(assigned)
