"""Keeps other web sites away from the server."""

import ipaddress
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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


class Guard:
    """Middleware for a server that listens on `host`."""

    def __init__(self, app: ASGIApp, host: str) -> None:
        self._app = app
        self._host = host.lower()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        app = self._app
        if scope["type"] == "http" and (objection := self._objection(Headers(scope=scope))):
            app = JSONResponse({"error": objection}, 403)
        await app(scope, receive, send_with_headers)

    def _objection(self, headers: Headers) -> str | None:
        authority = headers.get("host", "").lower()
        parts = _HOST.fullmatch(authority)
        if parts is None or not self._is_ours(parts["v6"] or parts["name"]):
            return "the Host header does not name this server"
        if headers.get("origin", f"http://{authority}").lower() != f"http://{authority}":
            return "requests from other sites are refused"
        return None

    def _is_ours(self, name: str) -> bool:
        """Another site can point its own name at this machine, but it cannot forge an address."""
        if name in ("localhost", self._host):
            return True
        try:
            return ipaddress.ip_address(name).is_loopback or self._host in ("0.0.0.0", "::")
        except ValueError:
            return False
