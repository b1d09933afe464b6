"""The committed project, installed outside the checkout as a user would install it."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import tomllib
import urllib.request
import venv
import zipfile

import pytest

from support import ROOT

pytestmark = pytest.mark.install

PINS = ("--constraint", ROOT / "constraints.txt")
CROSS_SECTION = (
    "tests/env/test_jax.py",
    "tests/env/core/test_rules_of_play.py",
    "tests/env/envs/test_pettingzoo.py",
)
BASE_USE = """
import importlib.util, gymnasium, ludo_agents, ludo_env
assert "site-packages" in ludo_env.__file__ and not importlib.util.find_spec("torch")
ludo_env.env().reset()
env = gymnasium.make("Ludo-v0", opponents="champion", render_mode="rgb_array")
env.step(env.reset()[1]["action_mask"].argmax())
assert env.render().shape[2] == 3
"""


def run(*command, cwd, status=0):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == status, result.stdout[-8000:] + result.stderr[-8000:]
    return result


def install(folder, *arguments):
    venv.create(folder / "env", with_pip=True)
    run(folder / "env" / "bin" / "pip", "install", *arguments, cwd=folder)
    return folder / "env" / "bin"


def files_under(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", f"git+{ROOT.as_uri()}", cwd=folder)
    return next(folder.glob("*.whl"))


def test_the_wheel_is_typed_and_its_weights_are_small(wheel):
    sizes = {item.filename: item.file_size for item in zipfile.ZipFile(wheel).infolist()}
    for package in ("ludo_env", "ludo_agents", "ludo_training", "ludo_app"):
        assert f"{package}/py.typed" in sizes
    assert 0 < sum(size for name, size in sizes.items() if "/weights/" in name) < 42e6


def test_the_base_install_plays_without_torch_and_writes_nothing_to_itself(wheel, tmp_path):
    scripts = install(tmp_path, wheel, *PINS)
    before = files_under(tmp_path / "env")
    run(scripts / "python", "-c", BASE_USE, cwd=tmp_path)
    run(scripts / "ludo", "bench", "champion", "--games", 8, cwd=tmp_path)
    run(scripts / "ludo", "watch", "--players", 2, "--out", "game.png", cwd=tmp_path)
    for command, extra in (("train", "train"), ("play", "play")):
        (line,) = run(scripts / "ludo", command, cwd=tmp_path, status=2).stderr.splitlines()
        assert f'pip install ".[{extra}]"' in line
    assert files_under(tmp_path / "env") == before


def check_everything_runs(scripts, folder):
    ludo = scripts / "ludo"
    for algo in ("ppo", "td"):
        run(
            ludo, "train", "--algo", algo, "--players", 2, "--steps", 2e4, "--out", algo, cwd=folder
        )
    printed = run(ludo, "bench", "ppo", "--opponent", "td", "--games", 100, "--json", cwd=folder)
    assert json.loads(printed.stdout)["games"] == 100
    run(ludo, "watch", "ppo", "champion", "--out", "game.gif", cwd=folder)
    assert (folder / "game.gif").read_bytes().startswith(b"GIF89a")

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(
        [ludo, "play", "--no-browser", "--port", str(port)], cwd=folder
    ) as server:
        try:
            assert "<title>" in front_page(port)
        finally:
            server.terminate()


def front_page(port):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(240):
        try:
            return direct.open(f"http://127.0.0.1:{port}/").read().decode()
        except OSError:
            time.sleep(0.5)
    raise AssertionError("the table never answered")


def test_an_install_from_git_trains_benchmarks_watches_and_serves(tmp_path):
    # Older pips refuse a requirement whose URL names no host.
    url = ROOT.as_uri().replace("file://", "file://localhost", 1)
    scripts = install(tmp_path, f"ludo-env[train,play] @ git+{url}", *PINS)
    check_everything_runs(scripts, tmp_path)


def test_the_oldest_allowed_versions_pass_the_tests(wheel, tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = ("train", "play", "video", "window", "ray", "jax")
    allowed = project["dependencies"] + [
        r for e in extras for r in project["optional-dependencies"][e]
    ]
    oldest = {re.sub(r">=([^,]+).*", r"==\1", requirement) for requirement in allowed}
    assert all("==" in requirement for requirement in oldest)
    tools = project["optional-dependencies"]["dev"]
    scripts = install(tmp_path, wheel, *oldest, *tools)
    chosen = os.environ.get("LUDO_OLDEST_TESTS", "tests").split()
    run(scripts / "pytest", "-q", "--disable-warnings", "--numprocesses", 2, *chosen, cwd=ROOT)


def newest_python(folder):
    """From conda-forge, the newest that has numba there. Without micromamba, the newest on PATH."""
    if shutil.which("micromamba"):
        create = ("micromamba", "create", "--yes", "--channel", "conda-forge")
        run(*create, "--prefix", folder / "conda", "python", "numba", cwd=folder)
        return folder / "conda" / "bin" / "python"
    names = (f"python3.{minor}" for minor in range(30, 11, -1))
    found = next(filter(shutil.which, names), None)
    assert found, "this needs micromamba, or Python 3.12 or later on PATH"
    return found


def test_the_newest_python_and_libraries_pass_a_cross_section(wheel, tmp_path):
    run(newest_python(tmp_path), "-m", "venv", "env", cwd=tmp_path)
    scripts = tmp_path / "env" / "bin"
    run(scripts / "pip", "install", f"{wheel}[jax,window]", "pytest", "hypothesis", cwd=tmp_path)
    run(scripts / "pytest", *CROSS_SECTION, "-k", "not crowded", cwd=ROOT)  # Those are slow.
