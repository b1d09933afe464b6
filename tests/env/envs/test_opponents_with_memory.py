"""An opponent with `new_game` is told of each game, or refused where games interleave."""

import copy
import os

import gymnasium
import pytest

import ludo_env
from ludo_env import LudoError, Position, Rules

NAME = "ludo_env:Ludo-v0"
RULES = Rules(players=3, pieces=2)


class Remembering:
    def __init__(self):
        self.told = []
        self.asked = 0

    def new_game(self, position, player):
        self.told.append((dict(position.pieces), player))

    def choose(self, position, die):
        assert position.player in [player for _, player in self.told[-2:]]
        self.asked += 1
        return position.legal_moves(die)[0]


def play_out(env):
    while env.die:
        env.step(env.action_masks().argmax())


@pytest.mark.parametrize(
    "make",
    [
        lambda **options: gymnasium.make(NAME, seat=1, **options),
        lambda **options: ludo_env.env(seats=[1], record=True, **options),
    ],
)
def test_it_is_told_of_each_game_before_any_move_once_for_each_seat(make):
    opponent, start = Remembering(), Position.start(RULES).pieces
    env = make(rules=RULES, opponents=opponent, auto_move=False)
    for game in range(1, 4):
        env.reset(seed=game)
        play_out(env)
        assert opponent.told == [(start, 0), (start, 2)] * game
    assert opponent.asked


def test_a_vector_environment_of_one_game_tells_it_at_each_automatic_reset():
    opponent = Remembering()
    envs = gymnasium.make_vec(
        NAME, 1, rules=RULES, opponents=opponent, max_episode_steps=2, auto_move=False
    )
    envs.reset(seed=0)
    for _ in range(6):
        envs.step(envs.action_masks().argmax(axis=1))
    assert len(opponent.told) == 3 * 2


def test_it_is_refused_where_games_interleave():
    opponent = Remembering()
    separate = gymnasium.make_vec(NAME, 2, "sync", rules=RULES, opponents=opponent)
    separate.reset(seed=0)
    for interleave in (
        lambda: gymnasium.make_vec(NAME, 2, opponents={"hard": 1, opponent: 1}),
        lambda: gymnasium.make_vec(NAME, 2).set_opponents(opponent),
        lambda: ludo_env.self_play_env(2).seat_others([opponent], [[1]] * 3),
        lambda: separate.step([0, 0]),
    ):
        with pytest.raises(LudoError, match="Remembering has new_game, so it must play one game"):
            interleave()


def test_a_copy_of_the_environment_has_a_copy_of_its_memory():
    env = gymnasium.make(NAME, rules=RULES, opponents=Remembering())
    env.reset(seed=0)
    asked, twin = env.opponents.asked, copy.deepcopy(env)
    play_out(twin)
    assert twin.opponents.asked > asked == env.opponents.asked
    play_out(env)


def test_a_file_plays_in_a_process_of_its_own_and_is_told_too(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os\n"
        "class Agent:\n"
        "    def new_game(self, position, player):\n"
        "        with open('told.txt', 'a') as file:\n"
        "            print(os.getpid(), player, file=file)\n"
        "    def choose(self, position, die):\n"
        "        return position.legal_moves(die)[0]\n"
    )
    env = ludo_env.env({"players": 2}, opponents=tmp_path / "mine.py")
    env.reset(seed=0)
    play_out(env)
    process, player = map(int, (tmp_path / "told.txt").read_text().split())
    assert process != os.getpid() and player == 1
