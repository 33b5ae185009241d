"""The access checks on WebSocket handshakes. `test_talking_head.py` covers HTTP."""

import asyncio
from types import SimpleNamespace

import pytest

from dactd.avatar.middleware import LoopbackHostMiddleware, OriginMiddleware, UserAccessMiddleware


async def accept_websocket(scope, receive, send):
    await send({"type": "websocket.accept"})


@pytest.mark.parametrize(
    ("host", "origin", "is_user_allowed", "expected_type"),
    [
        (b"localhost", b"http://localhost", True, "websocket.accept"),
        (b"other.example", b"http://other.example", True, "websocket.close"),
        (b"localhost", b"http://other.example", True, "websocket.close"),
        (b"localhost", b"http://localhost", False, "websocket.close"),
    ],
)
def test_a_handshake_must_pass_every_check(host, origin, is_user_allowed, expected_type):
    policy = SimpleNamespace(allows_tcp_peer=lambda *_: is_user_allowed)
    app = LoopbackHostMiddleware(UserAccessMiddleware(OriginMiddleware(accept_websocket, []), policy))
    headers = [(b"host", host), (b"origin", origin)]
    scope = {"type": "websocket", "headers": headers, "server": ("127.0.0.1", 1), "client": ("127.0.0.1", 2)}
    messages = asyncio.Queue()
    asyncio.run(app(scope, None, messages.put))
    assert (messages.get_nowait()["type"], messages.qsize()) == (expected_type, 0)
