"""An opponent that is given as a file runs in a process of its own."""

import copy
import os

import gymnasium
import pytest

NAME = "ludo_env:Ludo-v0"
SOURCE = """
import os, random

with open("process.txt", "w") as file:
    print(os.getpid(), file=file)

class Agent:
    def choose(self, position, die):
        return random.choice(position.legal_moves(die))
"""


@pytest.fixture
def options(tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    return {"rules": {"players": 2}, "opponents": tmp_path / "mine.py"}


def test_a_seed_repeats_its_random_choices(options):
    env = gymnasium.make(NAME, **options)
    ends = []
    for _ in range(2):
        env.reset(seed=1)
        while env.die:
            env.step(env.action_masks().argmax())
        ends.append(env.position)
    assert ends[0] == ends[1]


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_closing_the_environment_but_not_a_copy_ends_the_process(make, options, tmp_path):
    env = make(NAME, **options)
    env.reset(seed=0)
    process = int((tmp_path / "process.txt").read_text())
    copy.deepcopy(env).close()
    os.kill(process, 0)  # Signal 0 only asks whether the process exists.
    env.close()
    with pytest.raises(ProcessLookupError):
        os.kill(process, 0)
