"""A user's agent plays as it was written, whether it is a file, a module or an object."""

import copy
import os
import pickle
import random
import runpy
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from ludo_agents import AgentError, analyse_position, evaluate, load
from ludo_agents.arena import referee
from ludo_agents.loading.names import identity_of
from ludo_env import LudoError, Position, Rules
from support import FIXTURES

SMALL = Rules(players=2, pieces=2)
START = Position.start("classic")

RESTLESS = """
import random
import numpy as np
import ludo_agents

NOISE_AT_IMPORT = random.randrange(9)

class Agent:
    def __init__(self, seed):
        self.calls = np.random.randint(9)
        self.generator = np.random.default_rng(seed)
        self.bot = ludo_agents.load("random", seed)

    def choose(self, position, die):
        self.calls += 1
        noise = random.randrange(9) + np.random.randint(9) + self.generator.integers(9)
        noise += self.bot.choose(position, die) + hash("text") % 7 + NOISE_AT_IMPORT
        moves = position.legal_moves(die)
        return moves[(noise + self.calls) % len(moves)]
"""

GLOBALS = """
import taste

TABLE = None

def fill():
    global TABLE
    TABLE = {progress: progress for progress in range(-1, 57)}

class Agent:
    def choose(self, position, die):
        if TABLE is None:
            fill()
        taste.direction = 1
        return taste.best(position, die, TABLE)
"""

TASTE = """
direction = -1

def best(position, die, table):
    own = position.pieces[position.to_move]
    return max(position.legal_moves(die), key=lambda piece: direction * table[own[piece]])
"""


class Delegate:
    def __init__(self, choose):
        self.choose = choose


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)
    return path


def answering(expression, before=""):
    return f"{before}\nclass Agent:\n  def choose(self, position, die): return {expression}\n"


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_file_with_state_and_randomness_gives_one_result_on_any_workers():
    write("restless.py", RESTLESS)
    before = random.getstate()
    alone = evaluate("restless.py", "easy", SMALL, 301, seed=3, workers=1)
    assert alone == evaluate("restless.py", "easy", SMALL, 301, seed=3, workers=2)
    assert random.getstate() == before


def test_a_file_and_its_helper_keep_their_globals(monkeypatch):
    write("taste.py", TASTE)
    by_name = evaluate(write("mine.py", GLOBALS), "random", SMALL, 120, seed=0)
    assert "taste" not in sys.modules
    monkeypatch.syspath_prepend(Path.cwd())
    as_written = evaluate(runpy.run_path("mine.py")["Agent"](), "random", SMALL, 120, seed=0)
    del sys.modules["taste"]
    assert by_name._result == as_written._result


def test_each_instance_has_a_seed_of_its_own_and_meets_no_deal_twice():
    logging = """
import pathlib, random
class Agent:
    def __init__(self, seed):
        self.log = pathlib.Path(f"{seed}.log")
    def new_game(self, position, player):
        with self.log.open("a") as file:
            print(player, random.random(), file=file)
    def choose(self, position, die):
        return position.legal_moves(die)[0]
"""
    evaluate(write("logs.py", logging), "easy", SMALL, 8, seed=0)
    logs = [[line.split() for line in log.read_text().splitlines()] for log in Path().glob("*.log")]
    assert sorted([seat for seat, _ in log] for log in logs) == [["0"] * 4, ["1"] * 4]
    assert len({draw for log in logs for _, draw in log}) == 8


def test_a_python_agent_gets_the_same_games_and_luck_as_a_compiled_one():
    rules, champion = Rules(players=3), load("champion:0")
    expected = evaluate(champion, "easy", rules, 30, seed=0, luck_adjusted=True)
    found = evaluate(Delegate(champion.choose), "easy", rules, 30, seed=0, luck_adjusted=True)
    assert found._result == expected._result


@pytest.mark.parametrize("options", [{"workers": 2}, {"move_time": 600}])
def test_an_object_is_never_copied(options):
    lock, threads = threading.Lock(), set()  # Pickle would refuse the lock.

    def choose(position, die):
        with lock:
            threads.add(threading.get_ident())
        return position.legal_moves(die)[0]

    evaluate(Delegate(choose), "hard", SMALL, 200, seed=0, **options)
    assert threads == {threading.get_ident()}
    with pytest.raises(LudoError, match=r"Delegate is an object .* give its file"):
        evaluate("hard", Delegate(choose), SMALL, 10, ray="127.0.0.1:1")


def test_an_objects_late_answer_is_judged_when_it_comes(monkeypatch):
    clock = []
    monkeypatch.setattr(referee, "thinking_clock", lambda: sum(clock))

    def choose(position, die):
        clock.append(3 if len(clock) in (5, 50) else 0.5)
        return position.legal_moves(die)[0]

    with pytest.raises(AgentError, match="Delegate failed: it took more than 2 seconds, with die"):
        evaluate(Delegate(choose), "hard", SMALL, 20, seed=0, move_time=2)
    result = evaluate(Delegate(choose), "hard", SMALL, 20, seed=0, move_time=2, on_fault="forfeit")
    assert result.faults["Delegate"]["total"] == result.faults["Delegate"]["time_out"] == 1


@pytest.mark.parametrize(
    ("choose", "message"),
    [
        (lambda position, die: 3, "chose piece 3 with die"),
        (lambda position, die: 1 / 0, "raised ZeroDivisionError: division by zero .*, with die"),
    ],
)
def test_a_failing_agent_is_reported_with_the_position_and_die(choose, message):
    with pytest.raises(AgentError, match=message) as caught:
        evaluate(load("hard"), Delegate(choose), SMALL, 500, seed=0)
    assert Position.parse(str(caught.value).split("'")[1], SMALL).winner is None


def test_a_crash_in_a_batch_is_blamed_on_its_own_game():
    crashing = """
import os
class Agent:
    def choose_many(self, positions, dice):
        if ((positions.moves(dice).start == 20).any(axis=1) & (dice == 6)).any():
            os._exit(7)
        return positions.legal_mask(dice).argmax(axis=1)
"""
    with pytest.raises(AgentError, match=r"status 7.* with die 6 in position '.*20"):
        evaluate(write("crash.py", crashing), "hard", SMALL, 400, seed=0)


def test_a_loaded_file_runs_in_its_folder_and_only_its_methods_are_in_reach():
    source = answering("int(open('piece').read())", "import os")
    source += "  epsilon = 1\n  def move_chances(self, position, die): return {0: os.getpid()}"
    write("ada/piece", "2")
    agent = load(write("ada/agent.py", source))
    assert (agent.name, agent.choose(START, 6)) == ("ada/agent.py", 2)
    assert agent.move_chances(START, 6)[0] != os.getpid()
    assert not hasattr(agent, "win_chances")
    with pytest.raises(AttributeError, match="import it"):
        _ = agent.epsilon
    with pytest.raises(AttributeError, match="import it"):
        agent.epsilon = 0
    assert copy.deepcopy(agent) is agent
    assert pickle.loads(pickle.dumps(agent)).choose(START, 6) == 2


def test_a_files_process_flushes_its_files_and_runs_atexit_as_it_ends():
    before = "import atexit, os\nLOG = open('log', 'w')\natexit.register(os.mkdir, 'saved')"
    write("logs.py", answering("print(die, file=LOG) or position.legal_moves(die)[0]", before))
    # One ends when it is no longer used, and the other as Python exits.
    program = """
import os, ludo_agents, ludo_env
ludo_agents.play(["logs.py", "hard"], seed=0)
assert os.path.getsize("log") > 20
os.rmdir("saved")
agent = ludo_agents.load("logs.py")
agent.choose(ludo_env.Position.start("classic"), 6)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert Path("log").read_text() == "6\n" and Path("saved").is_dir()


def test_a_file_with_a_value_function_searches_and_judges():
    source = """
import ludo_agents
def by_distance(positions):
    distance = (positions.pieces + 2).sum(axis=2)
    return distance / distance.sum(axis=1, keepdims=True)
Agent = ludo_agents.from_value(by_distance, 0)
"""
    here = runpy.run_path(write("value.py", source))["Agent"].with_depth(1)
    position = Position(SMALL, {"red": (30, 2), "yellow": (7, 20)})
    there = load("value.py:1")
    assert there.move_values(position, 3) == here.move_values(position, 3)
    judged = [analyse_position(position, 3, agent).to_dict()["moves"] for agent in (here, there)]
    assert judged[0] == judged[1]


def test_a_file_that_is_edited_in_mid_use_is_refused_rather_than_mixed_with_the_old():
    agent = load(write("mine.py", answering("0")))
    write("mine.py", answering("1"))
    agent.stop()
    with pytest.raises(AgentError, match=r"mine\.py has changed since it was loaded") as caught:
        agent.choose(START, 6)
    assert caught.value.fault.kind == "dead_process"  # A match soon stops waiting for those.


@pytest.mark.parametrize("name", ["kit/mine.py", "kit.mine:Agent"])
def test_code_is_reused_only_on_the_callers_word_and_is_known_by_its_bytes(name, monkeypatch):
    write("kit/__init__.py", "1 / 0")
    write("kit/mine.py", "1 / 0")
    key = identity_of(name).key
    Path("elsewhere").mkdir()
    Path("kit").rename("elsewhere/kit")
    assert not identity_of(name).matches(None, reuse=True)
    monkeypatch.chdir("elsewhere")
    assert identity_of(name).matches(key, reuse=True) and not identity_of(name).matches(key)
    write("kit/mine.py", "2 / 0")
    assert not identity_of(name).matches(key, reuse=True)


def test_bots_are_known_by_version_models_by_bytes_and_objects_not_at_all():
    assert identity_of("Champion:1").matches(load("champion:1").name)
    model = FIXTURES / "run-td-v1" / "best.safetensors"
    Path("copy.safetensors").write_bytes(model.read_bytes())
    key = identity_of(model.parent).key
    assert identity_of("copy.safetensors").matches(key)
    assert not identity_of("copy.safetensors:1").matches(key)
    Path("copy.safetensors").write_bytes(model.read_bytes() + b" ")
    assert not identity_of("copy.safetensors").matches(key)
    write("pickled.zip", "It may import any module.")
    assert identity_of("pickled.zip").has_user_code
    agent = Delegate(print)
    assert not identity_of(agent).matches(identity_of(agent).key, reuse=True)
