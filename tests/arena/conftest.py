import sys

import pytest

from ludo_app.cli import main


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

    yield run
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
