"""Namespaces that hold only loopback and end with the test, for whatever starts Ray."""

import importlib.util
import os
import shutil
import subprocess
import sys

import pytest

from ludo_env.files.storage import cache_folder

ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]

# docs/clusters.md says what Ray would contact without each of these.
QUIET_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


def run_isolated(script, home, *arguments):
    """Run a script as the first process of new namespaces, and return what it printed.

    `home` needs a short name, since Ray keeps its sockets under it.
    """
    if missing := _what_is_missing():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {missing}")
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    folders = {"HOME": home, "RAY_TMPDIR": home, "LUDO_CACHE_DIR": cache_folder()}
    result = subprocess.run(
        [*ISOLATED, sys.executable, script, *map(str, arguments)],
        cwd=home,
        env=inherited | QUIET_RAY | {name: str(folder) for name, folder in folders.items()},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def _what_is_missing():
    if importlib.util.find_spec("ray") is None:
        return "the ray extra"
    if not (shutil.which("unshare") and shutil.which("ip")):
        return "the unshare and ip commands"
    trial = subprocess.run([*ISOLATED, "ip", "link", "set", "lo", "up"], capture_output=True)
    return f"namespaces ({trial.stderr.decode().strip()})" if trial.returncode else None
