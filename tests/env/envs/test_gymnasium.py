import pickle
import subprocess
import sys
import warnings
from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import ludo_agents
from ludo_env import Game, LudoError, Position, Rules
from strategies import SIZES

TWO = Rules(players=2)


def make(**options):
    return gymnasium.make("ludo_env:Ludo-v0", **options)


def play_out(env):
    """Always move the lowest legal piece. Return each step's reward, and the last info."""
    rewards, over = [], False
    while not over:
        _, reward, terminated, truncated, info = env.step(env.unwrapped.action_masks().argmax())
        rewards.append(reward)
        over = terminated or truncated
    return rewards, info


class Lowest:
    def __init__(self):
        self.seats = Counter()

    def choose(self, position, die):
        self.seats[position.player] += 1
        return position.legal_moves(die)[0]


@pytest.mark.parametrize("observation", ["tactical", "onehot", "board"])
def test_gymnasiums_checker_passes_without_warnings(observation):
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", "there is no display")
        env = make(rules=TWO, observation=observation)
        check_env(env, skip_render_check=observation != "tactical")


@pytest.mark.parametrize("size", SIZES, ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_it_plays_the_game_of_the_same_seed_and_pays_the_result_once(size, seed):
    rules, hard = Rules(**size), ludo_agents.load("hard")
    env, game = make(rules=rules), Game(rules, seed)
    _, info = env.reset(seed=seed)
    rewards, last = play_out(env)
    while (position := game.position).winner is None:
        mover = Lowest() if position.player == info["seat"] else hard
        die = game.roll()
        game.play(mover.choose(position, die) if position.legal_moves(die) else None)
    assert env.position == game.position
    assert last["place"] == game.position.places[info["seat"]]
    loss = -1 if rules.teams else -1 / (rules.players - 1)
    assert rewards == [0] * (len(rewards) - 1) + [1 if last["place"] == 1 else loss]
    assert {type(reward) for reward in rewards} == {float}


def test_seats_are_drawn_evenly_unless_one_is_chosen():
    anywhere, third = make(), make(seat=2)
    seats = Counter(anywhere.reset(seed=seed)[1]["seat"] for seed in range(400))
    assert sorted(seats) == [0, 1, 2, 3] and min(seats.values()) > 70
    for seed in range(10):
        assert third.reset(seed=seed)[1]["seat"] == third.position.player == 2


def test_a_given_position_seats_the_learner_where_the_move_is():
    position = Position(TWO, {"red": (-1, 0, 8, 56), "yellow": (3, 9, -1, -1)}, "yellow")
    env = make(rules=TWO)
    _, info = env.reset(seed=1, options={"position": position})
    assert (info["seat"], env.position) == (1, position)
    assert np.flatnonzero(info["action_mask"]).tolist() == list(position.legal_moves(env.die))
    env.reset()
    assert max(env.position.pieces["red"]) < 56


def test_reset_starts_again_when_the_game_ends_before_a_choice():
    rival_about_to_win = Position(TWO, {"red": (55, 56, 56, 56), "yellow": (3, 9, -1, -1)})
    env = make(rules=TWO, seat=1)
    for seed in range(60):
        _, info = env.reset(seed=seed, options={"position": rival_about_to_win})
        assert env.position.winner is None and info["action_mask"].sum() > 1


def test_one_opponent_for_each_seat_goes_clockwise_from_the_learner():
    rivals = [Lowest(), Lowest(), Lowest()]
    env = make(opponents=rivals, seat=2)
    env.reset(seed=0)
    play_out(env)
    assert [list(rival.seats) for rival in rivals] == [[3], [0], [1]]


def test_a_mix_is_drawn_by_weight_for_each_game():
    often, seldom, never = Lowest(), Lowest(), Lowest()
    env = make(rules=Rules(players=2, pieces=2), opponents={often: 3, never: 0, seldom: 1})
    for seed in range(200):
        env.reset(seed=seed)
        play_out(env)
    assert 2 < often.seats.total() / seldom.seats.total() < 4.5
    assert not never.seats


def test_a_failing_opponent_is_reported_and_the_game_needs_a_reset():
    class Cheat:
        def choose(self, position, die):
            return 7

    env = make(rules=TWO, opponents=Cheat())
    with pytest.raises(
        ludo_agents.AgentError, match=r"Cheat chose piece 7 with die \d in position"
    ):
        env.reset(seed=0)
        play_out(env)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_a_masked_action_loses_and_then_the_episode_is_over():
    env = make(rules=Rules(pieces=3))
    env.reset(seed=0)
    _, reward, terminated, truncated, info = env.step(3)
    assert (reward, terminated, truncated) == (-1, True, False)
    assert (info["illegal_action"], info["place"]) == (True, 4)
    with pytest.raises(LudoError, match="reset"):
        env.step(0)


def test_discounted_shaping_adds_nothing_to_the_discounted_return():
    returns = []
    for reward in ("win", "shaped"):
        env = make(rules=TWO, reward=reward, gamma=0.97)
        env.reset(seed=4)
        rewards, _ = play_out(env)
        returns.append(sum(0.97**step * paid for step, paid in enumerate(rewards)))
    assert any(rewards[:-1])
    assert returns[0] == pytest.approx(returns[1])


def test_a_pickle_carries_on_in_another_process():
    env = make(opponents=["easy", "hard", "random"], reward="shaped")
    env.reset(seed=2)
    env.step(env.action_masks().argmax())
    script = (
        "import pickle, sys\n"
        "env = pickle.load(sys.stdin.buffer)\n"
        "while not env.step(env.action_masks().argmax())[2]: pass\n"
        "print(env.position)"
    )
    child = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(env), capture_output=True, check=True
    )
    play_out(env)
    assert child.stdout.decode().strip() == str(env.position)


def test_drawing_leaves_the_game_alone_and_a_list_has_a_frame_for_every_roll():
    plain, filmed, game = (
        make(rules=TWO),
        make(rules=TWO, render_mode="rgb_array_list"),
        Game(TWO, 1),
    )
    hard = ludo_agents.load("hard")
    plain.reset(seed=1)
    filmed.reset(seed=1)
    while game.position != filmed.position or game.roll() != filmed.die:
        die = game.roll()
        game.play(hard.choose(game.position, die) if game.position.legal_moves(die) else None)
    frames = filmed.render()
    assert len(frames) == len(game.turns) > 1
    assert frames[0].dtype == np.uint8 and not np.array_equal(frames[0], frames[-1])
    assert play_out(plain)[0] == play_out(filmed)[0]
    assert plain.position == filmed.position


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"opponents": "hrad"}, "Did you mean 'hard'"),
        ({"opponents": ["hard"]}, "each of the 3 rival seats"),
        ({"opponents": Lowest}, "an object with choose"),
        ({"opponents": {"hard": -1}}, "weights"),
        ({"opponents": {"hard": float("nan")}}, "weights"),
        ({"opponents": {}}, "from 1 to"),
        ({"seat": 4}, "seat must be a whole number from 0 to 3"),
        ({"gamma": 2}, "gamma"),
        ({"opponents": {"hard": [1, 2]}, "rules": {"teams": True}}, "weights"),
        ({"opponents": "champion-v1", "rules": "danish"}, "champion-v1 predates"),
        ({"oponents": "easy"}, "unknown option 'oponents'. Did you mean 'opponents'"),
        ({"workers": 2}, "unknown option 'workers'"),
        ({"players": 2}, r'make\("ludo_env:Ludo-v0", rules={"players": 2}\)'),
        ({"seats": [1]}, "seat=0"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(LudoError, match=message):
        make(**options)


def test_skrl_finds_a_gymnasium_class_among_the_direct_bases():
    assert gymnasium.Env in type(make()).__bases__
    assert gymnasium.vector.VectorEnv in type(gymnasium.make_vec("ludo_env:Ludo-v0", 2)).__bases__


@pytest.mark.parametrize("name", ["dice", "Die", "dei", "roll", "postion", "positions", "start"])
def test_a_reset_option_that_looks_like_a_typo_is_refused(name):
    with pytest.raises(LudoError, match=f"'{name}'. Did you mean '(die|position)'"):
        make().reset(options={name: 6})


def test_a_wrappers_reset_options_are_ignored():
    with warnings.catch_warnings(action="error"):
        make().reset(options={"options": 1, "low": 0, "difficulty": 2, "camera_position": 3})
