"""Which Python the Makefile's environment comes from."""

import os
import shutil
import subprocess
import sys

import pytest

from support import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def make(tmp_path):
    """Start from the environment of another Python. Return whether a call to make kept it."""
    script(tmp_path / ".venv/bin/python", "echo /usr 3.11.0")
    (tmp_path / ".venv/pyvenv.cfg").touch()
    installed = tmp_path / ".venv/installed-demo"

    def run(*settings, status=0):
        installed.touch()
        command = ["make", "--file", ROOT / "Makefile", ".venv/pyvenv.cfg", *settings]
        bare = {"PATH": os.environ["PATH"]}  # An outer make passes its own PYTHON down.
        assert subprocess.run(command, cwd=tmp_path, env=bare).returncode == status
        return installed.exists()

    return run


def test_a_named_python_replaces_the_environment_of_another_once(make, tmp_path):
    quick = script(tmp_path / "quick", f'exec "{sys.executable}" "$@" --without-pip')
    assert not make(f"PYTHON={quick}")
    assert make(f"PYTHON={quick}")


def test_an_environment_is_kept_when_no_python_is_named(make):
    assert make()


def test_an_environment_is_kept_when_the_named_python_does_not_run(make, tmp_path):
    assert make(f"PYTHON={tmp_path / 'missing'}", status=2)
