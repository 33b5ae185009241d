"""ASGI middleware that protects transcripts. The checks apply to HTTP requests and WebSocket handshakes alike."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from dactd.errors import UsageError
from dactd.transport.access import AccessPolicy

# Any port matches, because the server's port may be forwarded.
LOOPBACK_HOST_PATTERN = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?", re.IGNORECASE)
DEFAULT_PORTS = {"http": 80, "https": 443}
SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def parse_origin(url: str) -> str:
    """Return the `Origin` header that a browser sends from the page at `url`."""
    with suppress(ValueError):
        parts = urlsplit(url.strip())
        if parts.scheme in DEFAULT_PORTS and parts.hostname and "*" not in parts.hostname:
            host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname.encode("idna").decode()
            port_suffix = "" if parts.port in (None, DEFAULT_PORTS[parts.scheme]) else f":{parts.port}"
            return f"{parts.scheme}://{host}{port_suffix}"
    # This includes "null", the origin of a file:// page, because any site can send it.
    raise UsageError(f"--allow-origin {url!r} is not a single HTTP origin. Give a URL such as http://localhost:8000.")


def _add_response_headers(send: Send, headers: Mapping[str, str]) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).update(headers)
        await send(message)

    return send_with_headers


def _create_refusal(scope: Scope, reason: str) -> ASGIApp:
    """The server turns a WebSocket that is closed during its handshake into a 403 too."""
    return WebSocketClose() if scope["type"] == "websocket" else PlainTextResponse(reason, HTTPStatus.FORBIDDEN)


class SecurityHeadersMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, _add_response_headers(send, SECURITY_HEADERS))


class LoopbackHostMiddleware:
    """Prevents DNS rebinding, by which another site would pass as the server's own origin."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or LOOPBACK_HOST_PATTERN.fullmatch(Headers(scope=scope).get("Host", "")):
            await self._app(scope, receive, send)
        else:
            await _create_refusal(scope, "The Host header must be 127.0.0.1, localhost or [::1].")(scope, receive, send)


class OriginMiddleware:
    """Route middleware that refuses other sites, which CORS alone does not. It relies on `LoopbackHostMiddleware`."""

    def __init__(self, app: ASGIApp, allowed_origins: Iterable[str]) -> None:
        self._app, self._allowed_origins = app, set(map(parse_origin, allowed_origins))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        if (origin := headers.get("Origin")) is None:
            # Not only the server's own page and other programs omit Origin: another site's <script> or <img> does too.
            is_allowed = headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        elif is_allowed := origin in self._allowed_origins or origin == f"http://{headers['Host']}":
            send = _add_response_headers(send, {"Access-Control-Allow-Origin": origin})
        app = self._app if is_allowed else _create_refusal(scope, "Allow this origin with --allow-origin URL.")
        await app(scope, receive, send)


class UserAccessMiddleware:
    """Route middleware that applies `policy` to the TCP peer's user. The server must ignore proxy headers."""

    def __init__(self, app: ASGIApp, policy: AccessPolicy) -> None:
        self._app, self._policy = app, policy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_allowed = scope["client"] and self._policy.allows_tcp_peer(scope["server"], scope["client"])
        app = self._app if is_allowed else _create_refusal(scope, "Allow this user with --allow-user NAME.")
        await app(scope, receive, send)
