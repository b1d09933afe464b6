import json
import sys

import pytest

from ludo_app import cli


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
