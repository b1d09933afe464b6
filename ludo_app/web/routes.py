"""The HTTP interface. Work runs in threads, so a slow agent holds up only its own games."""

import mimetypes
import re
from collections.abc import Callable
from typing import Any

import anyio.to_thread
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ludo_app.web import views
from ludo_app.web.export import STATIC
from ludo_app.web.guard import Guard
from ludo_app.web.session import Refusal, Session
from ludo_app.web.store import SessionStore
from ludo_env import Game, LudoError, Rules
from ludo_env.files.reading import decode, parse_json
from ludo_env.files.validation import convert, named_fields
from ludo_env.rules import OPTIONS

MAX_REQUEST_BYTES = 16 * 2**10
MAX_REPLAY_BYTES = 2**20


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
            Route("/api/games/{id}/hint", _hint),
            Route("/api/continuations", _carry_on, methods=["POST"]),
            Route("/api/replays", _replay, methods=["POST"]),
            Mount("/", StaticFiles(directory=STATIC, html=True)),
        ],
        middleware=[Middleware(Guard, host=host)],
        exception_handlers={LudoError: _explain},
    )
    app.state.store = store
    return app


async def _in_own_thread(work: Callable[..., Any], *arguments: Any) -> Any:
    """Outside the small pool that serves files, which slow agents could otherwise fill."""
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
    key, record = (convert(name, fields.get(name), str) for name in ("id", "record"))
    carry_on = request.app.state.store.carry_on
    await _in_own_thread(carry_on, key, record, fields.get("seats"), fields.get("die"))
    return JSONResponse({"id": key}, 201)


def _view(request: Request) -> Response:
    session, is_news = _session(request), "after" in request.query_params
    view = session.news(_number(request, "after")) if is_news else session.view()
    return JSONResponse(view | {"id": request.path_params["id"]})


async def _act(request: Request) -> Response:
    fields = await _fields(request, "step", "piece")
    act = _session(request).act
    return JSONResponse(await _in_own_thread(act, fields.get("step"), fields.get("piece")))


async def _hint(request: Request) -> Response:
    hint, guests = _session(request).hint, request.app.state.store.guests.values()
    return JSONResponse(await _in_own_thread(hint, _number(request, "step"), guests))


async def _replay(request: Request) -> Response:
    saved = await _body(request, MAX_REPLAY_BYTES)
    analysis = await _in_own_thread(lambda: views.judged(Game.from_json(saved)))
    return JSONResponse(await _in_own_thread(views.replay, analysis))


def _rules(fields: dict[str, Any]) -> Rules:
    """Only ever from fields: a request must not name a file on this machine."""
    return Rules.from_dict(fields.get("rules", {}))


def _number(request: Request, name: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", text := request.query_params.get(name, "")):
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


def _explain(_: Request, error: Exception) -> Response:
    message = str(error).encode(errors="replace").decode()
    return JSONResponse({"error": message}, error.status if isinstance(error, Refusal) else 400)
