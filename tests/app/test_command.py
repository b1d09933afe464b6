"""What every command shares."""

import json
import os
import signal
import subprocess
import sys

import pytest

from ludo_env import Rules


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("bench hrad", "Did you mean 'hard'"),
        ("train --rules standrd", "Did you mean 'standard'"),
        ("train --steps 1.5", "not a whole number"),
        ("train --minutes 1 --steps 5", "not both"),
        ("train --resume", "no run to resume"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(command, tmp_path, arguments, cause):
    printed = command(*arguments.split(), status=2)
    assert cause in printed.err
    assert printed.out == ""
    assert list(tmp_path.iterdir()) == []


def test_a_mistake_ends_the_real_process_without_a_traceback(ludo):
    assert ludo("bench", "hrad", status=2).stderr.startswith("ludo: unknown agent")


def test_the_first_compile_is_announced_and_can_be_interrupted(tmp_path):
    # A fast machine finishes compiling before the notice is due, so it is made due at once.
    program = (
        "from ludo_app.cli import main\n"
        "from ludo_env.compiled import jit\n"
        "jit.SILENT_SECONDS = 0\n"
        "main()\n"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program, "bench", "hard", "--games", "1e9"],
        env=os.environ | {"LUDO_CACHE_DIR": str(tmp_path)},
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert process.stderr.readline().startswith("Compiling")
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=120) == 130
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("danish,tries=1,entry_rolls=1,6", Rules.preset("danish", tries=1, entry_rolls=(1, 6))),
        ("Star-Jumps = yes, entry_rolls=[6] players=2", Rules(star_jumps=True, players=2)),
        ("lr=0.1/house.toml", Rules(pieces=2)),
        ("lr=0.1/house.toml,blocks=repel", Rules(pieces=2, blocks="repel")),
    ],
)
def test_rules_take_changes_on_the_command_line(command, tmp_path, typed, meant):
    (tmp_path / "lr=0.1").mkdir()
    (tmp_path / "lr=0.1" / "house.toml").write_text("pieces = 2")
    result = command("bench", "hard", "--rules", typed, "--games", 4, "--json")
    assert Rules.from_dict(json.loads(result.out)["rules"]) == meant
    assert meant.describe() in command("rules", typed).out


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("danish,tires=1", "Did you mean 'tries'"),
        ("dansh,tries=1", "Did you mean 'danish'"),
        ("tries=2", "tries: should be 1 or 3"),
        ("tries=", "tries: should be 1 or 3"),
        ("tries=1,Tries=3", "given twice"),
        ("danish,exact_finish=off", "bounce needs exact_finish"),
    ],
)
def test_a_wrong_change_is_named(command, typed, cause):
    assert cause in command("bench", "hard", "--rules", typed, status=2).err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--rules danish --rules tries=1", "--rules only once, with any changes after commas"),
        ("--seed 1 --json --seed=2", "--seed only once"),
        ("--rules danish,Players=2 --players 4", "players in --rules or as --players, not both"),
        *[(f"--games {typed}", "can be read in two ways") for typed in ("10.000", "1.000.000")],
        *[(f"--games {typed}", "not a whole number") for typed in ("1,5", "0,500", "1.5", "inf")],
    ],
)
def test_flags_that_could_mean_two_things_are_refused(command, flags, cause):
    assert cause in command("bench", "hard", *flags.split(), status=2).err


@pytest.mark.parametrize("typed", ["1200", "1,200", "1_200", "1.2e3", "1200.0"])
def test_a_count_can_be_typed_in_many_ways(command, typed):
    flags = ["--opponent", "easy", "--opponent", "random", "--players", 3, "--json", "--json"]
    assert json.loads(command("bench", "hard", "--games", typed, *flags).out)["games"] == 1200


def test_every_option_is_listed_and_every_preset_is_in_the_help(command):
    assert set(Rules().to_dict()) <= set(command("rules").out.split())
    presets = json.loads(command("rules", "--json").out)
    assert list(presets) == ["classic", "standard", "danish"]
    assert all(preset in command("bench", "--help").out for preset in presets)
