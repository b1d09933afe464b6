"""Runs each command here and on a two-node cluster, and saves what each gave, as JSON.

It must be the first process of new network, mount and process namespaces: Ray can then reach
nothing else, and every process ends when this one does.
"""

import contextlib
import io
import json
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import ray

import ludo_agents
from ludo_app.cli import main

HOME = Path.home()
OURS = HOME / "ours"  # The nodes see an empty folder here.
STUCK = HOME / "a-job-is-stuck"

AGENT = f"""
import os, pathlib, random, time
import helper

class Agent:
    def __init__(self, seed):
        self.generator = random.Random(seed)

    def choose(self, position, die):
        return helper.pick(position.legal_moves(die), self.generator.randrange(12) + hash("text"))

class Sticking(Agent):
    def choose(self, position, die):
        stuck = pathlib.Path({str(STUCK)!r})
        if os.environ.get("FATE") == "dies":
            stuck.touch()
            time.sleep(600)
        for _ in range(6000 * (os.environ.get("FATE") == "survives")):
            if stuck.exists():
                break
            time.sleep(0.1)
        return super().choose(position, die)

class Steady:
    def choose(self, position, die):
        return helper.pick(position.legal_moves(die), die)

class Cheat:
    def choose(self, position, die):
        return 9
"""
STUDENT = """
import os, helper

class Agent:
    def choose(self, position, die):
        assert os.path.exists(".env") == ("FATE" not in os.environ)  # Only nodes have a fate.
        return position.legal_moves(die)[int(helper.PLACE.read_text())]
"""
SWEEP = """
seeds = [1]
[base]
steps = 512
evaluations = 1
evaluation_games = 12
final_games = 100
rules = { players = 2, pieces = 2 }
[base.ppo]
envs = 16
rollout_steps = 16
batch_size = 256
opponents = ["model.safetensors:1", "mine:Steady"]
"""


def ludo(*arguments):
    sys.argv = ["ludo", *arguments]
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main()
        except SystemExit as exit_:
            return json.loads(out.getvalue()) if exit_.code == 0 else err.getvalue()


def start_nodes():
    script = 'mount -t tmpfs none "$0" && exec "$1" "$2"'
    nodes = Path(__file__).with_name("nodes.py")
    command = ["unshare", "--mount", "sh", "-c", script, OURS, sys.executable, nodes]
    return subprocess.Popen(command, cwd=HOME, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def add_a_node(nodes):
    """Call this once connected: an older Ray may attach its driver to any node at one address."""
    os.write(nodes.stdin.fileno(), b"\n")
    while nodes.stdout.readline() not in (b"added\n", b""):
        pass


def kill_a_node_in_mid_job(nodes):
    deadline = time.monotonic() + 600
    while not STUCK.exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    os.write(nodes.stdin.fileno(), b"\n")


def write_our_files():
    Path("helper.py").write_text("def pick(moves, n):\n    return moves[n % len(moves)]\n")
    Path("mine.py").write_text(AGENT)
    Path("sweep.toml").write_text(SWEEP)
    for student, place in (("ada", "0"), ("bob", "-1")):
        Path(student).mkdir()
        Path(student, "agent.py").write_text(STUDENT)
        Path(student, "helper.py").write_text("import pathlib\nPLACE = pathlib.Path('place.txt')")
        Path(student, "place.txt").write_text(place)
        Path(student, ".gitignore").write_text("*.txt")
        Path(student, ".env").write_text("A secret")
    weights = Path(ludo_agents.__file__).with_name("weights")
    Path("model.safetensors").write_bytes((weights / "champion-v2-2p.safetensors").read_bytes())


def run():
    assert os.getpid() == 1 and [name for _, name in socket.if_nameindex()] == ["lo"]
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    OURS.mkdir()
    nodes = start_nodes()
    address, ray_settings = json.loads(nodes.stdout.readline())
    os.environ.update(ray_settings)
    os.chdir(OURS)
    write_our_files()

    shared = ["--players", "2", "--seed", "1", "--json"]
    found = {}

    def both_ways(name, *arguments, out=False):
        found[name] = [
            ludo(*arguments, *where, *(["--out", f"{name}-{len(where)}"] if out else []))
            for where in (["--workers", "1"], ["--ray", address, "--workers", "8"])
        ]

    both_ways("bench", "bench", "model.safetensors", "--games", "200", "--luck-adjusted", *shared)
    both_ways("files", "compare", "ada/agent.py", "bob/agent.py", "--games", "20", *shared)
    found["dead address"] = ludo("bench", "hard", "--ray", "127.0.0.1:1")
    found["no address"] = ludo("bench", "hard", "--ray", "local")
    ray.init(address, log_to_driver=False)  # Staying connected keeps the nodes' workers warm.
    add_a_node(nodes)
    found["nodes before"] = sum(node["Alive"] for node in ray.nodes())
    threading.Thread(target=kill_a_node_in_mid_job, args=(nodes,), daemon=True).start()
    both_ways("lost node", "bench", "mine:Sticking", "--games", "400", *shared)
    both_ways("league", "league", "easy", "mine:Agent", "--games", "100", *shared, out=True)
    both_ways("cheat", "bench", "mine:Cheat", *shared)
    both_ways("sweep", "sweep", "sweep.toml", "--json", out=True)
    found["nodes after"] = sum(node["Alive"] for node in ray.nodes())
    (HOME / "found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    run()
    os._exit(0)
