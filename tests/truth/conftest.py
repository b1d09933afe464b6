import json
import sys

import pytest

from ludo_agents.solver.cache import solution_for
from ludo_agents.solver.solution import TWO_PIECES
from ludo_app import cli
from ludo_env.storage import cache_folder


def _cache_without_tables(folder):
    """Compiled kernels are shared with the real cache, and solved tables are not."""
    kernels = cache_folder() / "kernels"
    kernels.mkdir(parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    (folder / "kernels").symlink_to(kernels.resolve())
    return folder


@pytest.fixture(scope="session")
def _solved_folder(tmp_path_factory):
    return _cache_without_tables(tmp_path_factory.mktemp("solved"))


@pytest.fixture
def solved(_solved_folder, monkeypatch):
    """The classic table, in the cache. It is solved once for all tests."""
    monkeypatch.setenv("LUDO_CACHE_DIR", str(_solved_folder))
    return solution_for(TWO_PIECES)


@pytest.fixture
def use_empty_cache(tmp_path, monkeypatch):
    def switch():
        folder = _cache_without_tables(tmp_path / "cache")
        monkeypatch.setenv("LUDO_CACHE_DIR", str(folder))
        return folder

    return switch


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The command in this process: its JSON or its text. A mistake raises LudoError."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run_command(*arguments):
        cli.app(list(map(str, arguments)), standalone_mode=False)
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in arguments else printed

    return run_command
