"""Options take effect or are refused, and a forfeit is never silent."""

from collections import UserDict, UserList

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import ludo_env
from ludo_env import Game, LudoError, Position

NAME = "ludo_env:Ludo-v0"
THREE_PIECES = {"players": 2, "pieces": 3}  # So action 3 is never legal.


def test_assigned_opponents_sit_down_at_the_next_reset_through_any_wrapper():
    env = gymnasium.make(NAME, 50, rules={"teams": True}, seat=0, record=True)
    env.set_wrapper_attr("opponents", "easy")
    env.set_wrapper_attr("partner", "normal")
    env.reset(seed=0)
    assert env.unwrapped.game.players == ("learner", "easy", "normal", "easy")
    assert env.get_wrapper_attr("opponents") == "easy"


def test_an_assigned_render_mode_draws():
    env = ludo_env.env()
    env.reset(seed=0)
    env.render_mode = "ansi"
    assert "red" in env.render().lower()


@pytest.mark.parametrize(
    "env",
    [ludo_env.env(), ludo_env.self_play_env(2), gymnasium.make(NAME), gymnasium.make_vec(NAME, 2)],
    ids=["aec", "self-play", "single", "vector"],
)
def test_assigning_any_other_option_is_refused(env):
    names = "rules observation reward gamma auto_move illegal max_episode_steps record seat workers"
    for name in names.split():
        with pytest.raises(LudoError, match=f"{name} is fixed|no option '{name}'"):
            setattr(env, name, None)
    env.reset(options={"rules": "classic"})  # It asks for no change.


def test_options_may_come_in_numpys_or_hydras_containers():
    def players(opponents):
        envs = gymnasium.make_vec(NAME, 1, opponents=opponents, seat=np.int8(0), record=True)
        envs.reset(seed=UserList([1]))
        return envs.games[0].players[1:]

    names = ("easy", "hard", "normal")
    assert players(np.array(names)) == players(UserList(names)) == names
    assert players(UserDict(easy=np.float32(1))) == ("easy",) * 3


@pytest.mark.parametrize(
    ("weights", "message"),
    [([[1, 1]], r"shape \(3, 2\)"), ([[1, 1], [1], [1, 1]], "one length"), (np.eye(3, 2), "all 0")],
)
def test_weights_that_cannot_seat_every_rival_are_refused(weights, message):
    with pytest.raises(LudoError, match=message):
        ludo_env.self_play_env(2).seat_others([None, None], weights)


def test_minus_one_means_no_limit():
    envs = gymnasium.make_vec(NAME, 2, max_episode_steps=-1)
    envs.reset(seed=0)
    assert not envs.step(envs.action_masks().argmax(axis=1))[3].any()


@pytest.mark.parametrize(
    ("make", "action"),
    [
        (lambda **options: ludo_env.env(**options), 3),
        (lambda **options: ludo_env.self_play_env(2, **options), [3, 3]),
        (lambda **options: gymnasium.make_vec(NAME, 2, **options), [3, 3]),
        (lambda **options: gymnasium.make_vec(NAME, 2, "sync", **options), [3, 3]),
    ],
    ids=["aec", "self-play", "vector", "singles"],
)
def test_losing_by_an_illegal_move_is_said_once(make, action, caplog):
    for illegal, said in (("random", 0), ("lose", 1)):
        env = make(rules=THREE_PIECES, illegal=illegal)
        for seed in range(3):
            env.reset(seed=seed)
            env.step(action)
        assert caplog.text.count("lost the game at once") == said


def test_a_recorded_game_shows_its_forfeit_and_outlasts_the_reset():
    env = gymnasium.make(NAME, rules=THREE_PIECES, record=True)
    seat, die = env.reset(seed=0)[1]["seat"], env.die
    assert env.finished_game is None
    env.step(3)
    saved = Game.from_json(env.game.to_json())
    assert (saved.forfeit.player, saved.forfeit.die, saved.winners) == (seat, die, (1 - seat,))
    env.reset()
    assert env.game.forfeit is None and env.finished_game.to_json() == saved.to_json()


def test_recording_changes_no_game_and_keeps_every_roll_of_long_ones():
    options = {"opponents": {"random": 1, "hard": 1}, "autoreset_mode": "SameStep"}
    plain, recorded = (gymnasium.make_vec(NAME, 20, record=on, **options) for on in (False, True))
    plain.reset(seed=0)
    recorded.reset(seed=0)
    for _ in range(120):
        actions = plain.action_masks().argmax(axis=1)
        assert data_equivalence(plain.step(actions), recorded.step(actions), exact=True)
    assert [game.position for game in recorded.games] == list(plain.positions)
    finished = list(filter(None, recorded.finished_games))
    assert all(game.winners for game in finished)
    assert max(len(game.turns) for game in finished) > 512


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_an_episode_that_is_reset_at_once_can_still_be_saved(mode):
    rules, options = {"players": 2, "pieces": 2}, {"opponents": {"easy": 1, "hard": 1}}
    start = {"position": Position(rules, {"red": (30, 40), "yellow": (35, 41)})}
    envs = gymnasium.make_vec(NAME, 3, rules=rules, record=True, autoreset_mode=mode, **options)
    envs.reset(seed=[0, 1, 2], options=start)
    single = gymnasium.make(NAME, rules=rules, record=True, **options)
    single.reset(seed=1, options=start)
    while not single.step(single.action_masks().argmax())[2]:
        pass
    while not envs.step(envs.action_masks().argmax(axis=1))[2][1]:
        assert envs.finished_games[1] is None
    envs.step(envs.action_masks().argmax(axis=1))
    assert envs.finished_games[1].to_json() == single.game.to_json()
    assert single.game.start == start["position"] and not envs.games[1].is_over
