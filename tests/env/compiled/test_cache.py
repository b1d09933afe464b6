"""The kernel cache, tried on a tiny package so that each compile is quick."""

import importlib
import os
import subprocess
import sys

import pytest

from ludo_env.compiled.cache import code_hash

BOT = """
from ludo_env.compiled.jit import kernel
from probe.rule import rule

@kernel
def bot():
    return rule()
"""
RULE = "from ludo_env.core.arithmetic import inline\n@inline\ndef rule():\n    return {}\n"
MAIN = """
import logging
from probe.bot import bot
logging.basicConfig()
logging.getLogger("ludo_env").setLevel("DEBUG")
print(bot())
"""


@pytest.fixture
def package(tmp_path):
    (tmp_path / "probe" / "shelf").mkdir(parents=True)
    (tmp_path / "probe" / "shelf" / "__init__.py").write_text("from ..rule import rule")
    (tmp_path / "probe" / "bot.py").write_text(BOT)
    (tmp_path / "probe" / "rule.py").write_text(RULE.format(1))
    return tmp_path / "probe"


@pytest.fixture
def start(package, tmp_path):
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


@pytest.fixture
def hash_with(package, monkeypatch):
    """The hash of the bot, imported afresh with this source for the rule."""
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def hash_of_bot(rule):
        (package / "rule.py").write_text(rule)
        try:
            return code_hash(importlib.import_module("probe.bot").bot)
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] == "probe"]:
                del sys.modules[name]

    return hash_of_bot


def result_and_whether_compiled(process):
    out, err = process.communicate()
    assert process.returncode == 0, err
    return int(out), "compiling bot" in err


def test_the_cache_is_shared_reused_and_never_stale(start, package, tmp_path):
    together = [start() for _ in range(2)]
    assert [result_and_whether_compiled(process)[0] for process in together] == [1, 1]
    assert result_and_whether_compiled(start()) == (1, False)

    (stored,) = (tmp_path / "cache" / "kernels").iterdir()
    stored.write_bytes(stored.read_bytes()[:-100])
    assert result_and_whether_compiled(start()) == (1, True)

    (package / "rule.py").write_text(RULE.format(2))
    assert result_and_whether_compiled(start()) == (2, True)


def test_kernels_run_with_nowhere_to_cache(start, tmp_path):
    (tmp_path / "file").touch()
    assert result_and_whether_compiled(start(cache="file/cache")) == (1, True)


@pytest.mark.parametrize(
    ("imports", "call"),
    [
        ("from .rule import rule", "rule"),
        ("from . import rule as module", "module.rule"),
        ("from probe.shelf import rule", "rule"),
        ("import probe.rule", "probe.rule.rule"),
        ("try:\n    from probe.rule import *\nfinally:\n    pass", "rule"),
        ("import importlib\nrule = importlib.import_module('probe.rule').rule", "rule"),
    ],
)
def test_no_way_of_importing_leaves_stale_code(hash_with, package, imports, call):
    source = BOT.replace("rule()", f"{call}()").replace("from probe.rule import rule", imports)
    (package / "bot.py").write_text(source)
    assert hash_with(RULE.format(1)) == hash_with(RULE.format(1)) != hash_with(RULE.format(2))


@pytest.mark.parametrize(
    "definition",
    [
        "X = {}",
        "X = (0.5, ({},))",
        "import numpy as np\nX = np.arange(5000)\nX[2500] = {}",
        "import numpy as np\nX = np.dtype([('a', np.int8, ({},))])",
        "import numpy as np\nfrom ludo_env.compiled.records import on_stack\n"
        "X = on_stack(np.dtype([('a', np.int8, ({},))]))",
        "import typing\nclass X(typing.NamedTuple):\n    a: int = {}",
        "import collections\nX = collections.namedtuple('X', 'a{}')",
        "X = (lambda value: lambda: value)({})",
        "def X(a={}):\n    return a",
        "from ludo_env.compiled.jit import kernel\n@kernel\ndef X():\n    return {}",
    ],
)
def test_whatever_a_kernel_reaches_is_in_its_hash(hash_with, definition):
    one, two = (RULE.format("X") + definition.format(number) for number in (1, 2))
    assert hash_with(one) == hash_with(one) != hash_with(two)


def test_comments_and_unused_code_are_not_in_the_hash(hash_with):
    documented = RULE.format(1).replace("():\n", '():\n    "{}"\n')
    edited = "# A comment.\nimport json\nUNUSED = 3\n" + documented.format("New words.")
    assert hash_with(documented.format("Words.")) == hash_with(edited)


EVERY_HASH = """
import gc, sys
import ludo_agents, ludo_env.ludopy, ludo_training.td.learner
from ludo_env.compiled import bots, cache, jit, loop
functions = [each.py_func for each in gc.get_objects() if type(each) is jit._Kernel]
functions += [*bots.BOTS.values(), *loop.specialised(0, 0)]
if sys.argv[1] == "play":
    ludo_agents.evaluate("hard", games=4, workers=1)
print(*sorted(f"{each.__qualname__}:{cache.code_hash(each)}" for each in functions))
"""


def test_every_kernel_has_the_same_hash_in_every_process():
    """Or it would be compiled anew each time, and nothing else would look wrong."""
    fresh, used = (
        subprocess.check_output([sys.executable, "-c", EVERY_HASH, work]).split()
        for work in ("nothing", "play")
    )
    assert fresh == used and len(fresh) > 30


def test_turning_the_compiler_off_gets_a_message(ludo):
    result = ludo("bench", "hard", "--games", "4", status=2, env={"NUMBA_DISABLE_JIT": "1"})
    assert "unset NUMBA_DISABLE_JIT" in result.stderr
