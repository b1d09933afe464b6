"""The HTTP server: its routes, the guard against other web sites, and its socket.

Other web sites cannot use the server. The header `Host` must be `localhost`, a loopback address or
the `--host` value (with 0.0.0.0 or `::`, any numeric address). An `Origin` must be the page's own,
and a POST must be JSON. A request can seat only the agents that were offered at start-up.

A body over 16 KiB gets the status 413, and a saved game over 1 MiB or 5,000 rolls 413 or 400.
Beyond 200 open games it is 429, unless one is finished or has been idle for 15 minutes. Beyond 256
connections it is 503. A refused request returns `{"error": "..."}`, and changes nothing.

The routes are under `/api`, and count pieces from 0.

- `GET /setup` gives the agents, the presets, the house rules, the artwork and the first `form`.
- `POST /forms` takes `rules` and `changes`, and gives the form after the change.
- `POST /games` takes `rules` and `seats`, such as `["human", "hard"]`, and gives the game's `id`.
- `GET /games/{id}` gives `step`, `frames` and `record`; a person's `die` and `moves`; and an
  agent's `agentDie`, seconds of `thinking`, `fault` or `isStopped`. With `?after=12` it gives no
  `record`, and only the frames after 12 rolls.
- `POST /games/{id}/actions` takes `step`, and a `piece` to move or none to roll. It gives the game.
  A computer's roll includes its move, if that takes under half a second.
- `POST /games/{id}/stop` takes `step`, and stops an agent that is thinking.
- `GET /games/{id}/hint?step=3` gives `chances` by piece, and `policies`. Ask again while one of
  those `isThinking`.
- `POST /continuations` takes `id`, `record`, `seats` and `die`, and restores that game if the
  server's copy is missing or behind.
- `POST /replays` takes a saved game, and gives its frames, win chances and blunders.
"""

import errno
import ipaddress
import mimetypes
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import anyio.to_thread
import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ludo_app.web import views
from ludo_app.web.export import STATIC
from ludo_app.web.games import Refusal, Session, SessionStore
from ludo_env import Game, LudoError, Rules
from ludo_env.files.reading import decode, parse_json
from ludo_env.files.validation import convert, named_fields
from ludo_env.rules import OPTIONS

MAX_REQUEST_BYTES = 16 * 2**10
MAX_REPLAY_BYTES = 2**20
MAX_CONNECTIONS = 256

_SHUTDOWN_SECONDS = 0.4
_HOST = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::\d{1,5})?")
_RESPONSE_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


def create_app(store: SessionStore, host: str = "127.0.0.1") -> Starlette:
    # Some Windows registries call scripts plain text, and browsers then refuse to run them.
    mimetypes.add_type("text/javascript", ".js")
    app = Starlette(
        routes=[
            Route("/api/setup", _setup),
            Route("/api/forms", _form, methods=["POST"]),
            Route("/api/games", _open, methods=["POST"]),
            Route("/api/games/{id}", _view),
            Route("/api/games/{id}/actions", _act, methods=["POST"]),
            Route("/api/games/{id}/stop", _stop, methods=["POST"]),
            Route("/api/games/{id}/hint", _hint),
            Route("/api/continuations", _carry_on, methods=["POST"]),
            Route("/api/replays", _replay, methods=["POST"]),
            Mount("/", StaticFiles(directory=STATIC, html=True)),
        ],
        middleware=[Middleware(_Guard, host=host)],
        exception_handlers={LudoError: _refusal},
    )
    app.state.store = store
    return app


async def _in_own_thread(work: Callable[..., Any], *arguments: Any) -> Any:
    """Run work outside the small pool of threads that serves files, which it could fill."""
    return await anyio.to_thread.run_sync(work, *arguments, limiter=anyio.CapacityLimiter(1))


def _setup(request: Request) -> Response:
    return JSONResponse(request.app.state.store.setup() | {"art": views.art()})


async def _form(request: Request) -> Response:
    fields = await _fields(request, "rules", "changes")
    changes = named_fields(fields.get("changes", {}), [*OPTIONS, "preset"])
    return JSONResponse(await _in_own_thread(request.app.state.store.form, _rules(fields), changes))


async def _open(request: Request) -> Response:
    fields = await _fields(request, "rules", "seats")
    key = await _in_own_thread(request.app.state.store.open, _rules(fields), fields.get("seats"))
    return JSONResponse({"id": key}, 201)


async def _carry_on(request: Request) -> Response:
    fields = await _fields(request, "id", "record", "seats", "die", limit=MAX_REPLAY_BYTES)
    key = convert("id", fields.get("id"), str)
    record = convert("record", fields.get("record"), str)
    carry_on = request.app.state.store.carry_on
    await _in_own_thread(carry_on, key, record, fields.get("seats"), fields.get("die"))
    return JSONResponse({"id": key}, 201)


def _view(request: Request) -> Response:
    session = _session(request)
    if "after" in request.query_params:
        view = session.news(_number(request, "after"))
    else:
        view = session.view()
    return JSONResponse(view | {"id": request.path_params["id"]})


async def _act(request: Request) -> Response:
    fields = await _fields(request, "step", "piece")
    act = _session(request).act
    return JSONResponse(await _in_own_thread(act, fields.get("step"), fields.get("piece")))


async def _stop(request: Request) -> Response:
    fields = await _fields(request, "step")
    guests = request.app.state.store.guests.values()
    await _in_own_thread(_session(request).stop, fields.get("step"), guests)
    return JSONResponse({})


async def _hint(request: Request) -> Response:
    guests = request.app.state.store.guests.values()
    hint = await _in_own_thread(_session(request).hint, _number(request, "step"), guests)
    return JSONResponse(hint)


async def _replay(request: Request) -> Response:
    saved = await _body(request, MAX_REPLAY_BYTES)
    analysis = await _in_own_thread(lambda: views.judged(Game.from_json(saved)))
    return JSONResponse(await _in_own_thread(views.replay, analysis))


def _rules(fields: dict[str, Any]) -> Rules:
    """Rules come only as options, because a request must not name a file on this machine."""
    return Rules.from_dict(fields.get("rules", {}))


def _number(request: Request, name: str) -> int:
    text = request.query_params.get(name, "")
    if not re.fullmatch("[0-9]{1,9}", text):
        raise LudoError(f"{name} must be a whole number")
    return int(text)


def _session(request: Request) -> Session:
    return request.app.state.store.find(request.path_params["id"])


async def _fields(request: Request, *known: str, limit: int = MAX_REQUEST_BYTES) -> dict[str, Any]:
    return named_fields(parse_json(decode(await _body(request, limit))), known)


async def _body(request: Request, limit: int) -> bytes:
    # A form on another site cannot send this type, even from a browser that omits Origin.
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise Refusal(415, "the Content-Type must be application/json")
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise Refusal(413, f"larger than the limit of {limit // 2**10:,} KiB")
    except ClientDisconnect:
        raise Refusal(400, "the request was cut short") from None
    return bytes(body)


def _refusal(_: Request, error: Exception) -> Response:
    message = str(error).encode(errors="replace").decode()
    return JSONResponse({"error": message}, error.status if isinstance(error, Refusal) else 400)


class _Guard:
    """Middleware that keeps other web sites away from a server that listens on `host`."""

    def __init__(self, app: ASGIApp, host: str) -> None:
        self._app = app
        self._host = host.lower()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        app = self._app
        if scope["type"] == "http" and (reason := self._why_refused(Headers(scope=scope))):
            app = JSONResponse({"error": reason}, 403)
        await app(scope, receive, send_with_headers)

    def _why_refused(self, headers: Headers) -> str | None:
        authority = headers.get("host", "").lower()
        parts = _HOST.fullmatch(authority)
        if parts is None or not self._is_this_server(parts["v6"] or parts["name"]):
            return "the Host header does not name this server"
        if headers.get("origin", f"http://{authority}").lower() != f"http://{authority}":
            return "requests from other sites are refused"
        return None

    def _is_this_server(self, name: str) -> bool:
        """Another site can point its own name at this machine, but it cannot forge an address."""
        if name in ("localhost", self._host):
            return True
        try:
            return ipaddress.ip_address(name).is_loopback or self._host in ("0.0.0.0", "::")
        except ValueError:
            return False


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
