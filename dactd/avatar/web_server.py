"""Runs an ASGI app with uvicorn on a loopback port."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from starlette.types import ASGIApp

from dactd.errors import DactdError

HOST = "127.0.0.1"
SHUTDOWN_TIMEOUT_SECONDS = 0.7


def create_listener(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)  # `create_server` appends the address to `strerror`
        raise DactdError(f"Cannot serve on port {port}: {reason}. Choose another with --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # accepted sockets inherit it
    return listener


@asynccontextmanager
async def serve_app(app: ASGIApp, listener: socket.socket) -> AsyncIterator[asyncio.Task[None]]:
    """Yield the server's task. Use it outside the main thread, where uvicorn installs no signal handlers."""
    config = uvicorn.Config(
        app,
        proxy_headers=False,  # X-Forwarded-For would let a client choose the address by which its user is looked up
        server_header=False,
        access_log=False,
        log_config=None,
        log_level="error",
        lifespan="off",
        ws="none",
    )
    server = uvicorn.Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield task
    finally:
        server.should_exit = True
        # uvicorn's own shutdown timeout would log a traceback for each stalled client.
        while not (await asyncio.wait([task], timeout=SHUTDOWN_TIMEOUT_SECONDS))[0]:
            for connection in list(server.server_state.connections):
                connection.transport.abort()
        task.result()
