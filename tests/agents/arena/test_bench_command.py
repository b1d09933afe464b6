import json
import os
import signal
import subprocess
import sys

import pytest

from support import wait_until

CHATTY = """
print("importing")

class Agent:
    def choose(self, position, die):
        print("thinking")
        return position.legal_moves(die)[0]
"""

STUCK = """
import os, pathlib, time

class Agent:
    def choose(self, position, die):
        pathlib.Path(f"{os.getpid()}.pid").touch()
        time.sleep(600)
"""


def test_json_holds_the_result_and_the_seed_that_repeats_it(command):
    flags = ["bench", "normal", "--opponent", "easy", "--players", 3, "--games", "1e3", "--json"]
    result = json.loads(command(*flags).out)
    assert (result["games"], result["rules"]["players"]) == (1000, 3)
    assert result["ci95"][0] < result["wins"] / 1000 == result["win_rate"] < result["ci95"][1]
    assert sum(seat["wins"] for seat in result["by_seat"]) == result["wins"]
    assert json.loads(command(*flags, "--seed", result["seed"]).out) == result


def test_the_table_shows_what_the_json_holds(command):
    flags = ["bench", "hard", "--opponent", "easy", "--players", 2, "--games", 200, "--seed", 1]
    result = json.loads(command(*flags, "--luck-adjusted", "--json").out)
    table = command(*flags, "--luck-adjusted").out
    adjusted = result["luck_adjusted"]
    for share in (result["win_rate"], *result["ci95"], adjusted["win_rate"], *adjusted["ci95"]):
        assert f"{share:.2%}" in table
    assert f"{adjusted['variance_ratio']:.1f} times" in table
    assert "yellow" in table and "green" not in table


def test_one_game_is_enough_to_print(command):
    assert "n/a" in command("bench", "hard", "--games", 1, "--luck-adjusted").out


def test_a_precision_picks_the_games_and_luck_cuts_them(command):
    flags = ["bench", "hard", "--opponent", "normal", "--players", 2, "--seed", 0, "--json"]
    raw = json.loads(command(*flags, "--precision", "2%").out)
    lucky = json.loads(command(*flags, "--precision", 0.02, "--luck-adjusted").out)
    for low, high in (raw["ci95"], lucky["luck_adjusted"]["ci95"]):
        assert 0.025 < high - low <= 0.04
    assert lucky["games"] < raw["games"] / 2
    assert json.loads(command(*flags, "--games", raw["games"]).out)["wins"] == raw["wins"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["hardd"], "Did you mean 'hard'"),
        (["hard", "--precision", "1"], "0.01 or 1%"),
        (["hard", "--precision", "nan"], "0.01 or 1%"),
        (["hard", "--precision", "fine"], "not a share"),
        (["hard", "--precision", "1%", "--games", "5"], "not both"),
        (["hard", "--games", "1e15"], "games must be"),
        (["model.zip"], "--allow-pickle"),
    ],
)
def test_a_mistake_is_explained(command, tmp_path, flags, message):
    (tmp_path / "model.zip").touch()
    assert message in command("bench", *flags, status=2).err


def test_an_agent_that_prints_still_gives_clean_json(ludo, tmp_path):
    (tmp_path / "chatty.py").write_text(CHATTY)
    result = ludo("bench", "chatty:Agent", "--players", 2, "--games", 4, "--json")
    assert json.loads(result.stdout)["games"] == 4
    assert "importing" in result.stderr and "thinking" in result.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_the_command(tmp_path, stop):
    (tmp_path / "stuck.py").write_text(STUCK)
    arguments = [sys.executable, "-m", "ludo_app", "bench", "stuck:Agent", "--workers", "1"]
    with subprocess.Popen(arguments, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as bench:
        wait_until(lambda: bench.poll() is not None or list(tmp_path.glob("*.pid")))
        assert bench.poll() is None, bench.stderr.read()
        os.kill(bench.pid, stop)
        # The worker shares this pipe, so it closes only when both have ended.
        _, errors = bench.communicate(timeout=60)
    assert bench.returncode == (130 if stop == signal.SIGINT else -stop)
    assert "Traceback" not in errors
