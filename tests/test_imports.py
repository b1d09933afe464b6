import importlib
import re
import subprocess
import sys

import pytest

from support import ROOT

PUBLIC = ["ludo_env", "ludo_env.jax", "ludo_agents", "ludo_agents.benchmark", "ludo_training"]


@pytest.mark.parametrize("package", PUBLIC)
def test_every_public_name_is_there_and_explained(package):
    module = importlib.import_module(package)
    named = {name: getattr(module, name) for name in module.__all__}
    assert [name for name, each in named.items() if callable(each) and not each.__doc__] == []


@pytest.mark.parametrize("package", PUBLIC)
def test_the_api_page_names_every_public_name(package):
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    shown = {name.rpartition(".")[2] for name in re.findall(r"`([\w.]+)`", page)}
    assert set(importlib.import_module(package).__all__) - shown <= {"__version__", "benchmark"}


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import ludo_app.cli", {"numpy"}),
        (
            "from ludo_agents import load; from ludo_env import Position, Rules; "
            "load('champion:0').choose(Position.start(Rules()), 6)",
            {"torch", "jax"},
        ),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, unwanted):
    check = f"import sys; {code}; sys.exit(bool({unwanted!r} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
