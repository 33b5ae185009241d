"""Broadcasts server-sent events, through a bounded queue for each client."""

import asyncio
import threading
from collections.abc import AsyncIterator
from dataclasses import asdict, dataclass

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from dactd.avatar.expression_mapper import AnimationCommand, ExpressionCommand, MouthCommand
from dactd.events import encode_event
from dactd.subscribers.messages import Connection, Loss, Message, Restart, WireEvent

MAX_QUEUE_BYTES = 4 * 2**20
RETRY_FIELD = b"retry: 500\n\n"  # the browser's reconnection delay in milliseconds


@dataclass(frozen=True)
class RunSource:
    """Maps a `run` to its `endpoint`, which the relayed wire events do not contain."""

    endpoint: str
    run: str


EVENT_NAMES: dict[type, bytes] = {
    ExpressionCommand: b"cue",
    MouthCommand: b"mouth",
    RunSource: b"source",
    Connection: b"connection",
    Loss: b"loss",
    Restart: b"restart",
}


def encode_sse(message: Message | AnimationCommand | RunSource) -> bytes:
    """Wire events are unnamed and unchanged, so `onmessage` receives what a ZeroMQ subscriber receives."""
    if isinstance(message, WireEvent):
        return b"data: %s\n\n" % encode_event(message.raw)
    return b"event: %s\ndata: %s\n\n" % (EVENT_NAMES[type(message)], encode_event(asdict(message)))


class SseClientQueue:
    """On overflow it discards its contents and ends the stream; the client then reconnects."""

    def __init__(self) -> None:
        self._chunks: asyncio.Queue[bytes] = asyncio.Queue()
        self._byte_count, self._is_closed = 0, False

    def put_chunk(self, chunk: bytes) -> None:
        if self._is_closed:
            return
        self._chunks.put_nowait(chunk)
        self._byte_count += len(chunk)
        if self._byte_count > MAX_QUEUE_BYTES:
            self.close(discard=True)

    def close(self, *, discard: bool = False) -> None:
        self._is_closed = True
        self._chunks.shutdown(immediate=discard)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while True:
            try:
                chunk = await self._chunks.get()
            except asyncio.QueueShutDown:
                return
            self._byte_count -= len(chunk)
            yield chunk


class SseBroadcaster:
    """An ASGI endpoint. Only `client_connected` may be used from outside the event loop."""

    def __init__(self) -> None:
        self.client_connected = threading.Event()  # set while there is at least one client
        self._queues: set[SseClientQueue] = set()
        # The latest of each endpoint, replayed to a new client. Transcripts are never stored.
        self._connections: dict[str, Connection] = {}
        self._sources: dict[str, RunSource] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        queue = SseClientQueue()
        replayed: list[Connection | RunSource] = [*self._connections.values(), *self._sources.values()]
        queue.put_chunk(RETRY_FIELD + b"".join(map(encode_sse, replayed)))
        self._queues.add(queue)
        self.client_connected.set()
        try:
            await StreamingResponse(queue, media_type="text/event-stream")(scope, receive, send)
        finally:
            self._queues.remove(queue)
            if not self._queues:
                self.client_connected.clear()

    def broadcast_message(self, message: Message | AnimationCommand) -> None:
        chunk = encode_sse(message)
        if isinstance(message, Connection):
            self._connections[message.endpoint] = message
        elif isinstance(message, WireEvent):
            source = RunSource(message.endpoint, message.run)
            if self._sources.get(message.endpoint) != source:
                self._sources[message.endpoint] = source
                chunk = encode_sse(source) + chunk
        for queue in self._queues:
            queue.put_chunk(chunk)

    def close_streams(self) -> None:
        """End each stream after the events that are already in its queue."""
        for queue in self._queues:
            queue.close()
