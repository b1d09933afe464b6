"""The socket, and the server on it."""

import errno
import ipaddress
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from ludo_env import LudoError

MAX_CONNECTIONS = 256

_SHUTDOWN_SECONDS = 0.4


def listen(host: str, port: int) -> socket.socket:
    if not host.strip():
        raise LudoError("--host needs an address, such as 127.0.0.1")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError, ValueError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise LudoError(
                f"port {port} is in use, perhaps by another ludo play: choose one with --port, "
                "or let --port 0 find a free one"
            ) from error
        raise LudoError(f"cannot listen on {host}, port {port}: {error}") from error
    # Connections inherit this. Without it, each answer waits 40 ms between headers and body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


@contextmanager
def serving(app: ASGIApp, listener: socket.socket) -> Iterator[str]:
    """Serve from a thread and yield the page's address. Leaving never waits for a slow agent."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        limit_concurrency=MAX_CONNECTIONS,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    address, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise LudoError("the server could not start")
            time.sleep(0.01)
        yield f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
    finally:
        server.should_exit = True
        thread.join(_SHUTDOWN_SECONDS)
