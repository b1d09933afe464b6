import os
import re
import signal
import socket
import subprocess
import sys

import httpx

from support import wait_until

STUCK_AGENT = """
import time

class Agent:
    def choose(self, position, die):
        open("thinking", "w").close()
        time.sleep(600)
"""


def test_it_serves_on_loopback_and_ctrl_c_stops_it_while_an_agent_thinks(tmp_path):
    (tmp_path / "stuck.py").write_text(STUCK_AGENT)
    arguments = ["play", "--no-browser", "--port=0", "--agent=stuck:Agent", "--players=2"]
    server = subprocess.Popen(
        [sys.executable, "-m", "ludo_app", *arguments],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    with server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
            client = httpx.Client(base_url=url, trust_env=False, timeout=120)
            line_up = {"rules": {"pieces_out": 1}, "seats": ["stuck:Agent"] * 4}
            game = client.post("api/games", json=line_up).json()["id"]
            assert client.post(f"api/games/{game}/actions", json={"step": 0}).json()["thinking"]
            wait_until((tmp_path / "thinking").exists)
            assert client.get("api/setup").json()["form"]["rules"]["players"] == 2
            server.send_signal(signal.SIGINT)
            assert "Traceback" not in server.communicate(timeout=60)[1]
            assert server.returncode == 0
        finally:
            server.kill()


def test_it_opens_the_page_once_it_is_served(command, monkeypatch):
    pages = []

    def visit(url):
        try:
            pages.append(httpx.get(url, trust_env=False).text)
        finally:
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr("webbrowser.open", visit)
    command("play", "--port=0")
    assert "<title>Ludo</title>" in pages[0]


def test_a_busy_port_gets_a_clear_message(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        printed = command("play", "--no-browser", f"--port={port}", status=2)
    assert f"port {port} is in use" in printed.err


def test_a_missing_extra_is_named(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert 'install the "play" extra' in command("play", "--no-browser", "--port=0", status=2).err
