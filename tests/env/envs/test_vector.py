import multiprocessing
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import ludo_agents
from ludo_env import LudoError, Position, Rules
from support import FIXTURES

SHORT = Rules(players=2, pieces=2, entry_rolls=(1, 6))


def make_vec(count, **options):
    return gymnasium.make_vec("ludo_env:Ludo-v0", num_envs=count, **options)


def play(envs, steps=60):
    return [envs.step(envs.action_masks().argmax(axis=1)) for _ in range(steps)]


class InPython:
    """Hard, without the compiled shortcut."""

    def choose(self, position, die):
        return ludo_agents.load("hard").choose(position, die)


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize(
    "options",
    [
        {"rules": SHORT, "opponents": "easy", "observation": "onehot"},
        {"rules": Rules(pieces=2), "opponents": {"random": 1, InPython(): 1}, "reward": "place"},
        {"rules": Rules(players=3, pieces=3), "observation": "board", "max_episode_steps": 9},
        {"rules": Rules(players=2, two_colours=True), "reward": "shaped", "illegal": "random"},
        {"rules": Rules.preset("danish", pieces=2), "opponents": "normal"},
    ],
    ids=["short", "python", "limit", "two-colours", "danish"],
)
def test_it_gives_what_single_environments_give_for_many_episodes(mode, options):
    ours = make_vec(5, autoreset_mode=mode, workers=2, **options)
    singles = [lambda: gymnasium.make("ludo_env:Ludo-v0", **options)] * 5
    theirs, rng, episodes = SyncVectorEnv(singles, autoreset_mode=mode), np.random.default_rng(0), 0
    assert ours.metadata["autoreset_mode"] is mode
    assert ours.observation_space == theirs.observation_space
    assert data_equivalence(ours.reset(seed=range(7, 12)), theirs.reset(seed=7), exact=True)
    for _ in range(220):
        now_and_then_illegal = ours.action_masks() | (rng.random((5, 4)) < 0.02)
        actions = (rng.random((5, 4)) * now_and_then_illegal).argmax(axis=1)
        step = ours.step(actions)
        assert data_equivalence(step, theirs.step(actions), exact=True)
        ended = step[2] | step[3]
        episodes += ended.sum()
        if mode is AutoresetMode.DISABLED and ended.any():
            seen = [envs.reset(options={"reset_mask": ended})[0] for envs in (ours, theirs)]
            assert np.array_equal(*seen)
    assert episodes >= 5


def test_compiled_and_python_opponents_give_the_same_episodes():
    compiled, asked = (make_vec(8, rules=SHORT, opponents=who) for who in ("hard", InPython()))
    compiled.reset(seed=0)
    asked.reset(seed=0)
    assert data_equivalence(play(compiled), play(asked), exact=True)


def test_more_than_four_agents_play_inside_the_loop_as_they_do_from_python():
    class Outside:
        def __init__(self, agent):
            self.choose_many = agent.choose_many

    names = "normal hard champion-v1:0 champion-v2:0 exploiter:0"
    agents = list(map(ludo_agents.load, [*names.split(), FIXTURES / "policy-v1.safetensors"]))
    runs = []
    for mix, workers in ((agents, 2), (map(Outside, agents), 1)):
        opponents = {"easy": 1} | dict.fromkeys(mix, 1)
        envs = make_vec(300, rules={"players": 2}, opponents=opponents, workers=workers)
        envs.reset(seed=0)
        runs.append(play(envs, 20))
    assert data_equivalence(*runs, exact=True)


def test_steps_share_no_memory():
    envs = make_vec(4)
    envs.reset(seed=0)
    first, second = ([*step[:4], *step[4].values()] for step in play(envs, 2))
    assert not any(np.shares_memory(a, b) for a in first for b in second)


def test_the_action_after_an_ending_is_ignored():
    envs = make_vec(2, rules=SHORT)
    envs.reset(seed=0)
    assert envs.step(np.array([3, 3]))[2].all()
    _, rewards, terminated, _, info = envs.step(np.array([-1, 99]))
    assert not rewards.any() and not terminated.any() and info["action_mask"].any(axis=1).all()


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([0, 0, 4], "environment 2: action 4"),
        ([0, -1, 0], "environment 1: action -1"),
        ([0, 256, 0], "environment 1: action 256"),
        ([0, 3, 0], "environment 1: action 3 is not a legal piece"),
        ([0, 0], r"shape \(3,\)"),
        ([0.0, 0.0, 0.0], "whole numbers"),
        ([0, [0, 1], 0], "actions must have rows of one length"),
    ],
)
def test_one_bad_action_changes_no_game(actions, message):
    envs = make_vec(3, rules=SHORT, illegal="raise")
    envs.reset(seed=0, options={"position": Position(SHORT, {"red": (1, 2), "yellow": (1, 2)})})
    untouched = pickle.loads(pickle.dumps(envs))
    with pytest.raises(LudoError, match=message):
        envs.step(actions)
    assert data_equivalence(play(envs), play(untouched), exact=True)


def test_limits_and_order_of_calls_are_checked():
    for count in (0, 2**18 + 1):
        with pytest.raises(LudoError, match="num_envs must be a whole number from 1 to 262144"):
            make_vec(count)
    envs = make_vec(2, rules=SHORT, autoreset_mode="Disabled")
    with pytest.raises(LudoError, match="reset"):
        envs.step([0, 0])
    envs.reset(seed=0)
    envs.step([3, 3])
    with pytest.raises(LudoError, match="reset_mask"):
        envs.step([0, 0])


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_threads_give_the_same_episodes_against_a_network_in_large_batches(mode):
    runs = []
    for workers in (1, 2):
        options = {"opponents": "champion:0", "autoreset_mode": mode, "max_episode_steps": 7}
        envs = make_vec(1024, rules=SHORT, workers=workers, **options)
        envs.reset(seed=0)
        runs.append(play(envs, 20))
    assert data_equivalence(*runs, exact=True)


def test_threads_survive_pickling_and_forking():
    envs = make_vec(16, rules=SHORT, workers=2)
    envs.reset(seed=0)
    play(envs, 3)
    read_only = []  # As Ray sends arrays.
    sent = pickle.dumps(envs, 5, buffer_callback=lambda each: read_only.append(bytes(each.raw())))
    twin = pickle.loads(sent, buffers=read_only)
    fork = multiprocessing.get_context("fork")
    results = fork.Queue()
    child = fork.Process(target=lambda: results.put(play(envs)), daemon=True)
    child.start()
    expected = play(envs)
    for result in (results.get(timeout=120), play(twin)):
        assert data_equivalence(result, expected, exact=True)
    child.join()


def test_gymnasiums_wrappers_and_rendering_work():
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(
        make_vec(3, rules=SHORT, render_mode="ansi")
    )
    _, info = envs.reset(seed=0)
    for _ in range(100):
        *_, info = envs.step(info["action_mask"].argmax(axis=1))
    assert set(envs.return_queue) == {-1, 1}
    assert len(set(envs.render())) == 3
