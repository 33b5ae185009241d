"""The talking head: a subscriber that serves a page and relays events to it."""

import asyncio
import logging
import socket
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import Response
from starlette.routing import Route

from dactd.avatar.expression_mapper import ExpressionMapper
from dactd.avatar.expressions import ExpressionSettings, load_expressions
from dactd.avatar.middleware import (
    LoopbackHostMiddleware,
    OriginMiddleware,
    SecurityHeadersMiddleware,
    UserAccessMiddleware,
)
from dactd.avatar.sse import SseBroadcaster
from dactd.avatar.web_server import HOST, create_listener, serve_app
from dactd.subscribers.client import AsyncClient
from dactd.subscribers.messages import Connection
from dactd.transport.access import AccessPolicy
from dactd.utils.filesystem import get_asset_path

MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
POLL_INTERVAL_SECONDS = 0.1
DRAIN_TIMEOUT_SECONDS = 0.5

log = logging.getLogger(__name__)


def create_app(broadcaster: SseBroadcaster, allowed_origins: Iterable[str], access_policy: AccessPolicy) -> Starlette:
    """The page's files are public on this machine. Every route with transcripts needs `access_checks`."""
    access_checks = [Middleware(UserAccessMiddleware, access_policy), Middleware(OriginMiddleware, allowed_origins)]
    endpoints = {
        f"/{path.name}": Response(path.read_bytes(), media_type=MEDIA_TYPES[path.suffix])
        for path in get_asset_path("head").iterdir()
        if path.suffix in MEDIA_TYPES
    }
    endpoints["/"] = endpoints["/index.html"]
    routes = [
        Route("/events", broadcaster, methods=["GET"], middleware=access_checks),
        *(Route(path, endpoint, methods=["GET"]) for path, endpoint in endpoints.items()),
    ]
    middleware = [Middleware(SecurityHeadersMiddleware), Middleware(LoopbackHostMiddleware)]
    return Starlette(routes=routes, middleware=middleware)


class EventRelay:
    def __init__(self, client: AsyncClient, mapper: ExpressionMapper, broadcaster: SseBroadcaster) -> None:
        self._client, self._mapper, self._broadcaster = client, mapper, broadcaster

    async def relay_message(self) -> bool:
        """Return False if no message arrives within POLL_INTERVAL_SECONDS."""
        if (message := await self._client.receive(POLL_INTERVAL_SECONDS)) is None:
            return False
        self._broadcaster.broadcast_message(message)
        if command := self._mapper.map_message(message):
            self._broadcaster.broadcast_message(command)
        if isinstance(message, Connection) and message.state == "refused":
            log.warning("%s", message)  # the only state that is fixed on the command line
        return True

    async def drain_messages(self) -> None:
        """Relay what is in transit: a page that misses the `stopping` status reports an error."""
        deadline = time.monotonic() + DRAIN_TIMEOUT_SECONDS
        while self._broadcaster.client_connected.is_set() and time.monotonic() < deadline:
            if not await self.relay_message():
                break
        self._broadcaster.close_streams()


async def _run_server(app: Starlette, listener: socket.socket, relay: EventRelay, stop: threading.Event) -> None:
    async with serve_app(app, listener) as server_task:
        while not stop.is_set() and not server_task.done():
            await relay.relay_message()
        await relay.drain_messages()


class TalkingHead:
    def __init__(self, url: str, broadcaster: SseBroadcaster, server_future: Future[None]) -> None:
        self.url, self._broadcaster, self._server_future = url, broadcaster, server_future

    def wait_for_page(self, timeout: float | None) -> bool:
        """Return whether a client reads `/events`, or starts to within `timeout` seconds."""
        return self._broadcaster.client_connected.wait(timeout)

    def wait_for_exit(self) -> None:
        """Block until a signal handler raises, or re-raise the server's exception."""
        self._server_future.result()


@contextmanager
def serve_talking_head(
    endpoints: str | Sequence[str],
    port: int,
    *,
    allowed_origins: Iterable[str] = (),
    access_policy: AccessPolicy | None = None,
    expressions: ExpressionSettings | None = None,
    **client_options: Any,
) -> Iterator[TalkingHead]:
    """Serve from a background thread. `port` 0 selects a free port. By default only this user may read events."""
    broadcaster, stop = SseBroadcaster(), threading.Event()
    app = create_app(broadcaster, allowed_origins, access_policy or AccessPolicy())
    with (
        closing(AsyncClient(endpoints, levels=True, **client_options)) as client,
        create_listener(port) as listener,
        ThreadPoolExecutor(1, "head") as executor,
    ):
        url = f"http://{HOST}:{listener.getsockname()[1]}/"
        relay = EventRelay(client, ExpressionMapper(expressions or load_expressions()), broadcaster)
        try:
            server_future = executor.submit(asyncio.run, _run_server(app, listener, relay, stop))
            yield TalkingHead(url, broadcaster, server_future)
        finally:
            stop.set()
