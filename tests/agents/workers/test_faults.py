"""Other people's files, with all their mistakes."""

import csv
import importlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ludo_agents import AgentError, league, load
from ludo_agents.workers import hosted
from ludo_env import Position, Rules
from support import wait_until

SHORT = Rules(players=2, pieces=2)
STUCK = 're.match("(a+)+$", "a" * 99 + "b")'  # Compiled code that keeps the GIL.


def submit(path, fault="pass", when="True", kind="Agent"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(
        f"import os, re, sys, time\nclass {kind}:\n    def choose(self, position, die):\n"
        f"        if {when}: {fault}\n        return position.legal_moves(die)[0]\n"
    )
    return path


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_files_with_equal_names_and_their_helpers_do_not_collide():
    for folder, piece in (("a", 0), ("b", 1)):
        submit(f"{folder}/test.py", "return helper.PIECE", kind="Bot")
        Path(folder, "helper.py").write_text(f"PIECE = {piece}")
        Path(folder, "test.py").write_text("import helper\n" + Path(folder, "test.py").read_text())
    agents = [load(name) for name in ("a/test.py", "b/test.py:Bot")]
    assert [agent.choose(Position.start(SHORT), 6) for agent in agents] == [0, 1]
    Path("two.py").write_text("class A:\n  choose = 1\nclass B(A): pass")
    with pytest.raises(AgentError, match=r"several classes .* as in two\.py:B"):
        load("two.py")


@pytest.mark.parametrize("fault", ["1 / 0", "os.abort()", STUCK])
def test_by_default_a_fault_stops_and_names_the_entrant_its_line_and_the_position(fault):
    with pytest.raises(
        AgentError, match=r"^agent in/x\.py .*x\.py, line 4\), with die \d.*playing"
    ):
        league([submit("in/x.py", fault)], SHORT, games=4, move_time=1)


def test_each_kind_of_fault_loses_its_own_game_and_is_reported(command):
    rare = "die == 6 and max(position.pieces[position.to_move]) in (20, 21)"
    kinds = {"exception": "sys.exit()", "illegal_move": "return 7", "dead_process": "os._exit(3)"}
    files = [submit(f"{kind}.py", fault, rare) for kind, fault in kinds.items()]
    Path("broken.py").write_text("def (")
    Path("rules.toml").write_text("players = 2\npieces = 2")
    flags = "--rules rules.toml --games 24 --seed 1 --on-fault forfeit --out here --json"
    found = json.loads(command("league", *files, "broken.py", *flags.split()).out)
    assert {match["games"] for match in found["matches"]} == {24}
    assert "SyntaxError" in found["faults"]["broken.py"]["disqualified"]
    for kind in kinds:
        faults = found["faults"][f"{kind}.py"]
        assert faults["total"] == faults[kind] > 0 and faults["seconds_per_move"] > 0
        first = faults["first"][kind]
        assert eval(
            rare, {"position": Position.parse(first["position"], SHORT), "die": first["die"]}
        )
    with Path("here/faults.csv").open(newline="") as file:
        assert {row["agent"] for row in csv.DictReader(file)} == set(found["faults"])


class Offender:
    """It plays as Hard does, but faults when it is about to win."""

    def __init__(self):
        self.hard, self.faults = load("hard"), 0

    def choose(self, position, die):
        if min(position.pieces[position.to_move]) > 44:
            self.faults += 1
            raise RuntimeError
        return self.hard.choose(position, die)


def test_in_a_mixed_game_the_offender_alone_loses(monkeypatch):
    monkeypatch.setattr("ludo_agents.arena.league.MOST_FAULTS", 10**6)
    offender, rules = Offender(), {"players": 3, "pieces": 2}
    standings = league([offender, "easy"], rules, 300, 0, mixed=True, on_fault="forfeit")
    assert standings.faults["Offender"]["exception"] == offender.faults > 20
    others = standings.head_to_head("easy", "hard")
    assert (
        others.wins > 30 and others.games + standings.head_to_head("Offender", "hard").wins == 300
    )


def test_an_agent_that_always_hangs_or_raises_is_out_and_the_rest_are_rated():
    files = [submit("hangs.py", STUCK), submit("raises.py", "1 / 0"), submit("fine.py")]
    standings = league(files, SHORT, games=200, seed=0, on_fault="forfeit", move_time=0.5)
    assert set(standings.disqualified) == {"hangs.py", "raises.py"}
    assert set(standings.ratings) == {"hard", "fine.py"}
    assert standings.faults["hangs.py"]["time_out"] < 25


def test_start_up_is_not_counted_and_a_silent_agent_is_named(monkeypatch, caplog):
    Path(submit("slow.py")).write_text(Path("slow.py").read_text() + "time.sleep(1.5)\n")
    monkeypatch.setattr(hosted, "SILENT_SECONDS", 1)
    monkeypatch.setattr(hosted._log, "warning", lambda text, *values: said.append(text % values))
    said = []
    assert league(["slow.py"], SHORT, 2, move_time=1, workers=1).faults["slow.py"]["total"] == 0
    assert "slow.py has been silent for 1 seconds" in said


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGINT])
def test_no_worker_outlives_its_parent(number):
    submit("stuck.py", f"open('pid', 'w').write(str(os.getpid())); {STUCK}")
    command = [sys.executable, "-m", "ludo_app", "league", "stuck.py"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as parent:
        worker = wait_until(lambda: Path("pid").exists() and Path("pid").read_text())
        parent.send_signal(number)
        assert "Traceback" not in parent.communicate(timeout=60)[1]  # The worker shares this pipe.
    assert int(worker) != parent.pid


@pytest.mark.skipif(sys.platform != "linux", reason="forks, and needs a name that is not UTF-8")
def test_no_mistake_in_a_file_stops_the_league_or_leaves_anything_behind(monkeypatch, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(hosted, "MOST_IDLE_HOSTS", 1)
    monkeypatch.setattr(hosted, "available_cores", lambda: 1)
    careless = submit(os.fsdecode(b"class/zo\xe9.py"), "os.fork() and os.wait()", "die == 3")
    with Path(careless).open("a") as file:
        file.write("os.makedirs('logs', exist_ok=True); os.chdir('logs'); os.fork()\n")
    odd = submit("class/odd.py", "raise Odd")
    with Path(odd).open("a") as file:
        file.write("class Odd(Exception):\n  __str__ = None\n")
        file.write("import ludo_env\nAgent.rules = ludo_env.Rules(players=3)\n")
    standings = league([careless, odd], None, 2, 0, players=2, on_fault="forfeit", out="out")
    assert standings.faults["class/zo\\udce9.py"]["total"] == 0
    assert standings.faults["class/odd.py"]["exception"] == 4
    assert len(standings.ratings) == 3 and len(hosted._idle) <= 1
    assert Path("class/logs").is_dir() and not list(scratch.iterdir())


def test_a_file_uses_its_own_helpers_and_weights_whatever_the_caller_has(monkeypatch):
    Path("ada/kit").mkdir(parents=True)
    Path("ada/library").mkdir()  # Its logs.
    Path("library.py").write_text("INSTALLED = True")
    files = {"utils.py": "import kit.piece; from library import INSTALLED"}
    files |= {"kit/piece.py": "FILE = 'w.txt'", "w.txt": "2"}
    files |= {"numpy.py": "1 / 0", "queue.py": "1 / 0"}  # A classmate's.
    for name, text in files.items():
        Path("ada", name).write_text(text)
    submit(
        "ada/agent.py",
        "import numpy, queue, utils; return int(open(utils.kit.piece.FILE).readline())",
    )
    Path("utils.py").write_text("THEIRS = True")
    Path("w.txt").write_text("1")
    monkeypatch.syspath_prepend(Path.cwd())
    callers, folder = importlib.import_module("utils"), Path.cwd()
    try:
        assert load("ada/agent.py").choose(Position.start("classic"), 6) == 2
    finally:
        assert sys.modules.pop("utils") is callers and "kit" not in sys.modules
    assert Path.cwd() == folder
