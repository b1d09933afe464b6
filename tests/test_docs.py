"""The README and the docs: code runs, commands parse, settings load and links lead somewhere."""

import doctest
import importlib
import pkgutil
import re
import shlex
import tomllib

import pytest
import typer.main

from ludo_app.cli import app
from ludo_env import Game
from ludo_training.config import Config
from support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(*languages):
    chosen = [page for page in PAGES if any(blocks(page, language) for language in languages)]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


@pages_with("python")
def test_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), names)


@pages_with("sh")
def test_commands_and_their_flags_exist(page):
    commands = typer.main.get_command(app).commands
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        program, *words = shlex.split(line, comments=True) or [""]
        if program == "ludo":
            commands[words[0]].make_context(words[0], words[1:])
        elif program == "make":
            assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text()
        for path in (word for word in words if word.startswith("configs/")):
            assert (ROOT / path).exists()


@pytest.mark.parametrize("name", ["training.md", "ppo.md"])
def test_example_configs_load(name):
    (text,) = blocks(ROOT / "docs" / name, "toml")
    assert Config.from_dict(tomllib.loads(text)) != Config()


def test_the_example_game_loads():
    (text,) = blocks(ROOT / "docs" / "files.md", "json")
    assert Game.from_json(text).position.pieces["red"][0] == 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r'(?:\]\(|src=")(?!http)([^)"#]*)#?([^)"]*)', page.read_text()
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


@pytest.mark.parametrize("package", ["ludo_env", "ludo_agents", "ludo_training"])
def test_the_docstrings_examples_hold(package):
    root = importlib.import_module(package)
    names = [
        package,
        *(found.name for found in pkgutil.walk_packages(root.__path__, f"{package}.")),
    ]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.failed for result in results) == 0 < sum(each.attempted for each in results)
