"""Self-play, users' observations and rewards, and what else the environments show."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box

import ludo_agents
import ludo_env
from ludo_env import LudoError, Position, PositionBatch, Rules
from strategies import SIZES

SHORT = {"players": 2, "pieces": 2, "entry_rolls": [1, 6]}


def make(**options):
    return gymnasium.make("ludo_env:Ludo-v0", **{"rules": SHORT} | options).unwrapped


def make_vec(count, **options):
    return gymnasium.make_vec("ludo_env:Ludo-v0", count, **{"rules": SHORT} | options)


def play_out(env):
    steps = [env.step(env.action_masks().argmax())]
    while not steps[-1][2]:
        steps.append(env.step(env.action_masks().argmax()))
    return steps


def progress(positions, dice, player):
    return np.c_[positions.pieces.reshape(len(positions), -1), dice, player]


def capture_bonus(transition):
    return transition.win + 0.25 * transition.captures_made - 0.5 * transition.captures_suffered


@pytest.mark.parametrize("size", SIZES, ids=str)
@pytest.mark.parametrize("reward", ["shaped", capture_bonus])
def test_self_play_plays_as_the_aec_environment_does_under_each_seed(size, reward):
    options = {"rules": Rules(**size, pieces=2), "reward": reward, "max_episode_steps": 40}
    envs, singles = ludo_env.self_play_env(3, **options), [ludo_env.env(**options) for _ in "abc"]
    step, endings = envs.reset(seed=[5, 6, 7]), 0
    for seed, env in enumerate(singles, start=5):
        env.reset(seed=seed)
    for _ in range(90):
        actions = 3 - step.action_mask[:, ::-1].argmax(axis=1)
        last, step = step, envs.step(actions)
        for row, env in enumerate(singles):
            assert env.agent_selection == f"player_{last.player[row]}"
            assert np.array_equal(env.last()[0]["observation"], last.observation[row])
            assert env.position == step.transition.before[row]
            env.step(actions[row])
            assert env.position == step.transition.after[row]
            assert list(env.rewards.values()) == step.rewards[row].tolist()
            assert env.last()[2:4] == (step.terminated[row], step.truncated[row])
            if step.terminated[row] or step.truncated[row]:
                env.reset()
                endings += 1
    assert endings >= 6


def test_a_transition_counts_the_captures_that_the_record_holds():
    env = make(rules="classic", opponents="easy", reward=capture_bonus, record=True)
    seat, before = env.reset(seed=2)[1]["seat"], len(env.game.turns)
    paid = sum(step[1] for step in play_out(env))
    captures = [turn for turn in env.game.turns[before:] if turn.captured]
    made = sum(turn.before.player == seat for turn in captures)
    suffered = sum(env.rules.player_of(turn.captured[0]) == seat for turn in captures)
    assert min(made, suffered) > 0
    win = 1 if env.position.winner == seat else -1 / 3
    assert paid == pytest.approx(win + 0.25 * made - 0.5 * suffered)
    assert ludo_env.Game.from_json(env.game.to_json()).position == env.position
    assert env.game.players[seat] == "learner"
    assert not hasattr(make(), "game")


@pytest.mark.parametrize("mode", ["NextStep", "SAME_STEP"])
def test_own_parts_are_called_once_a_step_and_agree_with_single_games(mode):
    calls = []

    def counted(*arguments):
        calls.append(len(arguments[0]))
        return progress(*arguments)

    envs = make_vec(5, observation=counted, reward=capture_bonus, autoreset_mode=mode)
    single = make(observation=progress, reward=capture_bonus)
    seen, _ = envs.reset(seed=range(5))
    assert np.array_equal(seen[3], single.reset(seed=3)[0]) and seen in envs.observation_space
    calls.clear()
    for expected in (steps := play_out(single)):
        seen, rewards, _, _, info = envs.step(envs.action_masks().argmax(axis=1))
        last = info["final_obs"] if expected[2] and mode == "SAME_STEP" else seen
        assert np.array_equal(last[3], expected[0]) and rewards[3] == expected[1]
    assert len(calls) == len(steps)


def test_an_observation_may_bring_its_space():
    def scaled(positions, dice, player):
        return dice[:, None] / 6

    scaled.space = Box(0, 1, (1,), np.float32)
    env = make(observation=scaled)
    assert env.observation_space == scaled.space and env.reset()[0] in scaled.space


def test_an_observations_type_is_inferred_from_whole_games():
    def in_column(positions, dice, player):
        furthest = positions.pieces.max(axis=(1, 2)).tolist()
        return [[0 if progress < 51 else progress / 57] for progress in furthest]

    env = make(observation=in_column)
    env.reset(seed=0)
    assert any(0 < seen[0] < 1 for seen, *_ in play_out(env))
    assert make(observation=progress).observation_space.dtype == np.int64


@pytest.mark.parametrize(
    ("value", "kind"), [(0.41, np.int64), (300, np.uint8), (np.nan, np.int8), (1e9, np.float16)]
)
def test_an_observation_that_its_space_cannot_hold_is_refused(value, kind):
    def constant(positions, dice, player):
        return np.full((len(positions), 1), value)

    constant.space = Box(0, 1, (1,), kind)
    with pytest.raises(LudoError, match=f"returned {value}, which its space's {kind.__name__}"):
        make(observation=constant).reset(seed=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observation": lambda *_: np.zeros(7)}, "a row for each"),
        ({"observation": "nowhere:nothing"}, "cannot import nowhere:nothing"),
        ({"reward": lambda transition: transition.win[:, 0]}, r"the shape \(3, 2\)"),
        ({"reward": lambda transition: transition.win + np.c_[[0, np.nan, 0]]}, "row 1"),
        ({"reward": lambda transition: [[0, 0], [0], [0, 0]]}, "rows of one length"),
        ({"observation": lambda _, dice, player: [[0] * die for die in dice]}, "one length"),
        ({"partner": "hard"}, "teams = true"),
    ],
)
def test_a_mistake_in_a_users_part_is_named(options, message):
    with pytest.raises(LudoError, match=message):
        envs = make_vec(3, **options)
        envs.step(envs.reset()[1]["action_mask"].argmax(axis=1))


def test_each_game_can_start_from_its_own_position_and_die():
    batch = PositionBatch(SHORT, [[[1, 2], [3, 4]], [[5, 9], [7, 8]]], ["red", "yellow"])
    for envs in (make_vec(2), ludo_env.self_play_env(2, SHORT)):
        envs.reset(options={"position": batch, "die": [4, 2]})
        assert (envs.positions, envs.dice.tolist()) == (batch, [4, 2])
        with pytest.raises(LudoError, match="needs 2 rows"):
            envs.reset(options={"position": batch[:1]})
        with pytest.raises(LudoError, match="Did you mean 'position'"):
            envs.reset(options={"positions": batch})
    env = make()
    env.reset(options={"position": batch[1], "die": 5, "of_another_library": 1})
    assert (env.position, env.die) == (batch[1], 5)


def test_new_opponents_sit_down_at_each_games_next_reset():
    envs = make_vec(4, opponents="easy", record=True, autoreset_mode="SameStep")
    envs.reset(seed=0)
    envs.set_opponents(ludo_agents.load("champion:0"))
    has_ended = np.zeros(4, dtype=bool)
    while not has_ended.all():
        assert ["easy" not in game.players for game in envs.games] == has_ended.tolist()
        has_ended |= envs.step(envs.action_masks().argmax(axis=1))[2]


def test_a_partner_sits_opposite_and_a_forfeit_loses_for_the_team():
    teams = {"teams": True}
    env = make(rules=teams, opponents=["easy", "random"], partner="normal", seat=1, record=True)
    env.reset(seed=0)
    assert env.game.players == ("random", "learner", "easy", "normal")

    aec = ludo_env.env(teams)
    pieces = dict.fromkeys(("red", "green", "yellow", "blue"), (1, 2, -1, -1))
    aec.reset(options={"position": Position(teams, pieces, "yellow"), "die": 1})
    aec.step(3)
    assert list(aec.rewards.values()) == [-1, 1, -1, 1]
    assert [info["place"] for info in aec.infos.values()] == [2, 1, 2, 1]


def test_options_survive_json_and_masks_survive_a_time_limit():
    env = gymnasium.make("ludo_env:Ludo-v0", 5, rules="standard", opponents={"easy": 1})
    again = gymnasium.make(type(env.spec).from_json(env.spec.to_json()))
    assert again.unwrapped.rules == Rules.preset("standard")
    mask = again.reset(seed=1)[1]["action_mask"]
    assert np.array_equal(again.get_wrapper_attr("action_masks")(), mask)
    assert gymnasium.make_vec(env.spec, 2).reset(seed=1)[0].shape[0] == 2


def test_an_info_always_has_the_same_keys_and_a_list_of_frames_is_never_empty():
    env = make(render_mode="rgb_array_list")
    first = env.reset(options={"position": Position(SHORT, {"red": (50, 51), "yellow": (1, 2)})})[1]
    assert env.render() and env.render()
    assert {frozenset(step[4]) for step in play_out(env)} == {frozenset(first)}
