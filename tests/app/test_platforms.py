"""What other computers do to a command."""

import subprocess
import sys
from pathlib import Path

import pytest

from ludo_app.console import quoted


def test_a_name_that_the_output_cannot_encode_is_escaped(ludo, tmp_path):
    (tmp_path / "агент.py").write_text("import ludo_agents\nAgent = ludo_agents.load('easy')")
    printed = ludo("bench", "агент.py", "--games", 4, env={"PYTHONIOENCODING": "cp1252"}).stdout
    assert "\\u0430" in printed and "Win rate" in printed


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", ["bench hard --games 4", "watch --players 2"])
def test_a_full_output_is_one_message(arguments):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "ludo_app", *arguments.split()]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 2
    assert result.stderr.endswith("ludo: cannot write the output: No space left on device\n")


def test_the_engine_says_that_it_needs_its_compiler(ludo):
    assert (
        "NUMBA_DISABLE_JIT"
        in ludo("bench", "hard", status=2, env={"NUMBA_DISABLE_JIT": "1"}).stderr
    )


@pytest.mark.parametrize(
    ("platform", "path", "typed"),
    [
        ("linux", "my runs/a", "'my runs/a'"),
        ("win32", r"runs\a", r"runs\a"),
        ("win32", r"my runs\a", r'"my runs\a"'),
        ("win32", r"R&D\a", r'"R&D\a"'),
    ],
)
def test_a_printed_command_is_quoted_for_its_shell(monkeypatch, platform, path, typed):
    monkeypatch.setattr(sys, "platform", platform)
    assert quoted(path) == typed
