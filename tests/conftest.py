import logging
import os
import signal
import subprocess
import sys

import hypothesis
import pytest

from ludo_agents.solver.perfect import solution_for
from ludo_agents.solver.table import TWO_PIECES
from ludo_app.cli import main
from ludo_env.files.storage import cache_folder

os.environ.setdefault("SDL_VIDEODRIVER", "dummy")

# A shell's background job ignores Ctrl-C, and so would every command that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def ludo(tmp_path):
    """Run the real command in a scratch folder, and check its exit status."""

    def run(*arguments, status=0, env=None):
        result = subprocess.run(
            [sys.executable, "-m", "ludo_app", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run `ludo` in this process and in a scratch folder, and return what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    # Left armed, it would end pytest at the first compile after any test's Ctrl-C.
    monkeypatch.setattr("ludo_app.cli.exit_at_once_if_compiling", lambda: None)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["ludo", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        printed = capsys.readouterr()
        assert exit_.value.code == status, printed.err
        return printed

    loggers = [logging.getLogger(name) for name in ("ludo_env", "ludo_agents", "ludo_training")]
    for logger in loggers:  # The command takes these over, which later tests must not see.
        monkeypatch.setattr(logger, "handlers", logger.handlers.copy())
        monkeypatch.setattr(logger, "propagate", logger.propagate)

    yield run
    for logger in loggers:
        logger.setLevel(logging.NOTSET)
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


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
