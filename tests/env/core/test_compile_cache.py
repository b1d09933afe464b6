"""The kernel cache, tried on a tiny package so that each compile is quick."""

import os
import subprocess
import sys

import pytest

BOT = """
from ludo_env.compiled.jit import kernel
from ludo_probe.rule import rule

@kernel
def bot():
    return rule()
"""
RULE = "from ludo_env.core.arithmetic import inline\n@inline\ndef rule():\n    return {}\n"
MAIN = """
import logging
from ludo_probe.bot import bot
logging.basicConfig(level="INFO")
print(bot())
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "ludo_probe").mkdir()
    (tmp_path / "ludo_probe" / "bot.py").write_text(BOT)
    (tmp_path / "ludo_probe" / "rule.py").write_text(RULE.format(1))

    def launch(cache="cache"):
        return subprocess.Popen(
            [sys.executable, "-B", "-c", MAIN],
            cwd=tmp_path,
            env=os.environ | {"LUDO_CACHE_DIR": str(tmp_path / cache)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return launch


def outcome(process):
    out, err = process.communicate()
    assert process.returncode == 0, err
    return int(out), "compiling bot" in err


def test_the_cache_is_shared_reused_and_never_stale(start, tmp_path):
    together = [start() for _ in range(3)]
    assert [outcome(process)[0] for process in together] == [1, 1, 1]
    assert outcome(start()) == (1, False)

    (stored,) = (tmp_path / "cache" / "kernels").iterdir()
    stored.write_bytes(stored.read_bytes()[:-100])
    assert outcome(start()) == (1, True)

    (tmp_path / "ludo_probe" / "rule.py").write_text(RULE.format(2))
    assert outcome(start()) == (2, True)


def test_kernels_run_with_nowhere_to_cache(start, tmp_path):
    (tmp_path / "file").touch()
    assert outcome(start(cache="file/cache")) == (1, True)


@pytest.mark.parametrize(
    "imports",
    [
        "from .rule import rule",
        "from . import rule as module\nrule = module.rule",
        "from ludo_probe.shelf import rule",
        "import ludo_probe.rule\nrule = ludo_probe.rule.rule",
        "try:\n    from ludo_probe.rule import *\nfinally:\n    pass",
    ],
)
def test_no_way_of_importing_leaves_stale_code(start, tmp_path, imports):
    package = tmp_path / "ludo_probe"
    (package / "shelf").mkdir()
    (package / "shelf" / "__init__.py").write_text("from ..rule import rule")
    (package / "bot.py").write_text(BOT.replace("from ludo_probe.rule import rule", imports))
    assert outcome(start()) == (1, True)
    (package / "rule.py").write_text(RULE.format(2))
    assert outcome(start()) == (2, True)


def test_turning_the_compiler_off_gets_a_message(ludo):
    result = ludo("bench", "hard", "--games", "4", status=2, env={"NUMBA_DISABLE_JIT": "1"})
    assert "unset NUMBA_DISABLE_JIT" in result.stderr
