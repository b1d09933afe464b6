import random
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from ludo_agents import load
from ludo_agents.loading.fingerprints import fingerprint
from support import FIXTURES

FILES = {
    "mine.py": "import helper\nclass Agent:\n  def choose(self, p, die):\n    import kit.late",
    "helper.py": "import numpy\nWEIGHTS = open('weights.txt').read()",
    "kit/late.py": "from . import deep",
    "kit/deep.py": "X = 1",
    "weights.txt": "1",
    "classmate.py": "X = 1",
}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    (tmp_path / "first/kit").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "first")
    for name, text in FILES.items():
        Path(name).write_text(text)


@pytest.mark.parametrize("name", ["mine.py", "mine:Agent"])
@pytest.mark.parametrize("edited", FILES)
def test_code_is_known_by_every_file_that_it_uses_wherever_it_lies(name, edited, monkeypatch):
    before = fingerprint(name)
    monkeypatch.chdir(shutil.copytree(".", "../moved"))
    assert fingerprint(name) == before and "mine" not in sys.modules
    Path(edited).write_text(FILES[edited] + "\n2")
    assert (fingerprint(name) == before) == (edited == "classmate.py")


def test_a_model_is_known_by_its_contents_and_its_depth():
    shutil.copytree(FIXTURES / "run-td-v1", "run")
    before = fingerprint("run")
    assert before == fingerprint(FIXTURES / "run-td-v1/best.safetensors") != fingerprint("run:1")
    shutil.copy(FIXTURES / "policy-v1.safetensors", "run/best.safetensors")
    assert fingerprint("run") != before
    assert fingerprint("champion") == fingerprint(load("champion").name) != fingerprint("hard")


class Sampling:
    skill = 0.0

    def __init__(self):
        self.weights, self.file, self.hard = np.zeros(3), "weights.txt", load("hard")

    def choose(self, position, die):
        return random.choice(position.legal_moves(die)) + OFFSET


OFFSET = 0


@pytest.mark.parametrize(
    "change",
    [
        lambda agent, patch: agent.weights.fill(1),
        lambda agent, patch: patch.setattr(Sampling, "skill", 0.9),
        lambda agent, patch: patch.setattr(Sampling, "choose", lambda self, position, die: 0),
        lambda agent, patch: patch.setitem(globals(), "OFFSET", 1),
        lambda agent, patch: Path("weights.txt").write_text("2"),
    ],
)
def test_an_object_is_known_by_its_state_code_globals_and_files(change, monkeypatch):
    before = fingerprint(agent := Sampling())
    assert fingerprint(Sampling()) == before
    change(agent, monkeypatch)
    assert fingerprint(agent) != before


@pytest.mark.parametrize("thing", [threading.Lock(), "missing.py", "missing:reward"])
def test_what_cannot_be_read_is_never_the_same_twice(thing):
    assert fingerprint(thing) != fingerprint(thing)
